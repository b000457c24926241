"""A signal stops a run with exit status 4, and keeps what it has solved."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from test_control import CRAWLING

from cases import BINARY, CASES, ENVIRONMENT, ROOT, TIMEOUT
from conftest import ANNOUNCING, ENDLESS, assert_same, names, running, sciagents, settings, solve, wait_until, write
from outside_models import wall, warming_wall
from test_bridge import bridged, outcomes

PACKAGE = {"PYTHONPATH": str(ROOT / "python")}
# A layer that warms up. From its solve number STALL on, it notes its process and never answers.
LAYER = """\
import os, pathlib, time
import numpy as np
from sciagents import Part

part = Part()
points = part.points[part.points[:, 0] == 1]
level, solves = np.zeros(len(points)), 0

def solve(request):
    global solves
    solves += 1
    if solves == int(os.environ.get("STALL", 0)):
        pathlib.Path("pid.new").write_text(str(os.getpid()))
        os.rename("pid.new", "pid")
        time.sleep(1e3)
    level[:] += 0.1 * (1 - level) if request.step else 0
    return None, (request.values + request.values**3 - level - 1) * request.areas

part.serve(solve, points, state=level)
"""


@pytest.fixture(autouse=True)
def _unshielded():
    """The tests may themselves run under nohup, or in the background."""
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGHUP)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def stored(path):
    with h5py.File(path) as file:
        return json.loads(file["sciagents/summary"][()]), file["sciagents/times"][...]


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGINT, None), (signal.SIGHUP, None), (signal.SIGTERM, 3), (signal.SIGUSR1, None)]
)
def test_transient_run_keeps_its_steps_without_a_checkpoint(number, ranks):
    with running(write("blocks.toml", ANNOUNCING), *ENDLESS, until=["fired"], ranks=ranks) as job:
        job.signal(number, rank=-1)
        outcome = job.outcome()
    summary, times = stored("blocks.hdf")
    assert (outcome.status, summary["reason"]) == (4, f"the job received {number.name}")
    assert (summary["steps"] > 0, len(times)) == (True, summary["steps"] + 1)
    assert summary["probes"]["mean"] == pytest.approx(2 * times[-1])
    assert ("--resume" in outcome.stderr, "checkpoints" in summary) == (False, False)
    assert names() == ["blocks.hdf", "blocks.toml"]


@pytest.mark.parametrize("policy", ["global", "asynchronous"])
def test_steady_run_keeps_its_iterate_beside_the_converged_result(policy):
    model = CASES / "agents/parts/strips.toml"
    solve(model)
    converged = Path("strips.hdf").read_bytes()
    slow = settings(*CRAWLING, "solve.acceleration=none", f"solve.policy={policy}")
    with running(model, *slow, until=["iteration 3"]) as job:
        job.signal(signal.SIGINT)
        outcome = job.outcome()
    assert (outcome.status, "is in strips.unfinished.hdf" in outcome.stderr) == (4, True)
    assert stored("strips.unfinished.hdf")[0]["iterations"] >= 3
    assert Path("strips.hdf").read_bytes() == converged


def test_signal_to_one_bridged_job_stops_all(blocks):
    with bridged(blocks, {"a": None, "b": None}, *ENDLESS) as jobs:
        jobs["b"].wait_for("step ")
        jobs["b"].signal(signal.SIGTERM)
        outcomes(jobs, 4)
    np.testing.assert_array_equal(stored("a.hdf")[1], stored("b.hdf")[1])


def test_nohup_shields_a_run(blocks):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    command = [BINARY, "run", blocks, "--json", *ENDLESS, "--checkpoint", "saves"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=ENVIRONMENT) as run:
        try:
            wait_until(lambda: sciagents("control", "saves", "save").status == 0)
            run.send_signal(signal.SIGHUP)
            assert [sciagents("control", "saves", word).status for word in ("save", "stop")] == [0, 0]
            assert run.wait(TIMEOUT) == 3
        finally:
            run.kill()


def test_closed_terminal():
    terminal, device = pty.openpty()
    command = ["setsid", "--ctty", BINARY, "run", write("blocks.toml", ANNOUNCING), *ENDLESS]
    with subprocess.Popen(command, stdin=device, stdout=device, stderr=device, env=ENVIRONMENT) as run:
        try:
            os.close(device)
            shown = b""
            while b"fired" not in shown:
                shown += os.read(terminal, 1000)
            os.close(terminal)
            assert run.wait(TIMEOUT) == 4
        finally:
            run.kill()
    assert stored("blocks.hdf")[0]["reason"] == "the job received SIGHUP"


def layer():
    return {"command": [sys.executable, write("layer.py", LAYER)]}


def stalled_solver():
    wait_until(Path("pid").exists)
    return int(Path("pid").read_text())


@pytest.mark.parametrize(("is_signalled", "ranks"), [(True, None), (True, 2), (False, None)])
def test_run_is_saved_without_its_solver(is_signalled, ranks):
    model, saving = warming_wall(layer(), boundary={"left": {"value": 0}}), ["--checkpoint", "saves"]
    with running(model, *ENDLESS, *saving, ranks=ranks, env=PACKAGE | {"STALL": "40"}) as job:
        solver = stalled_solver()
        for rank in range(ranks or 1):
            job.signal(signal.SIGTERM, rank)
        if is_signalled:
            os.kill(solver, signal.SIGTERM)
        outcome = job.outcome()
    assert (outcome.status, outcome.summary["steps"] > 0) == (4, True), outcome.stderr

    end = [*ENDLESS, "--set", f"time.end={outcome.summary['time'] + 0.3:.1f}"]
    solve(model, *end, *saving, "--resume", env=PACKAGE)
    solve(model, *end, "-o", "whole.hdf", env=PACKAGE)
    assert_same("whole.hdf", "model.hdf")


def test_steady_run_keeps_its_iterate_without_its_solver():
    with running(wall(layer(), boundary={"left": {"value": 3}}), env=PACKAGE | {"STALL": "7"}) as job:
        solver = stalled_solver()
        job.signal(signal.SIGTERM)
        os.kill(solver, signal.SIGTERM)
        assert job.outcome().status == 4
    assert stored("model.hdf")[0]["status"] == "stopped"


@pytest.mark.parametrize("saving", [[], ["--checkpoint", "saves"]])
def test_signal_before_anything_is_solved_leaves_nothing(wall, saving, ranks):
    solve(wall)
    earlier = Path("wall.hdf").read_bytes()
    # The run cannot get past opening a pipe that nobody reads.
    os.mkfifo("pipe")
    with running(wall, "--trace", "pipe", *saving, ranks=ranks, until=[""]) as job:
        wait_until(Path("wall.hdf.partial").exists)
        job.signal(signal.SIGINT)
        outcome = job.outcome()
    assert (outcome.status, outcome.summary["reason"]) == (4, "the job received SIGINT")
    assert Path("wall.hdf").read_bytes() == earlier
    assert [name for name in names() if name != "saves"] == ["pipe", "wall.hdf", "wall.toml"]


def test_second_ctrl_c_quits_at_once(blocks):
    os.mkfifo("pipe")
    with running(blocks, *ENDLESS, "--trace", "pipe", until=[""]) as job, Path("pipe").open() as trace:
        # Once the pipe is full, the run waits and reaches no cut.
        while trace.read(1 << 16) and "step 1 of" not in job.log:
            pass
        trace.read(1 << 20)
        time.sleep(0.3)
        job.signal(signal.SIGINT)
        job.wait_for("Ctrl-C again")
        job.signal(signal.SIGINT)
        assert job.outcome().status in (-signal.SIGINT, 128 + signal.SIGINT)
    assert names() == ["blocks.toml", "pipe"]
