"""`control` steers a running job through its checkpoint folder."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

from cases import CASES
from conftest import BLOCKS, ENDLESS, read_grid, running, sciagents, settings, solve, write

SAVING = ["--checkpoint", "saves", "-o", "out.hdf"]
# u rises everywhere at this rate.
RAMP = "[parameters]\nrate = 2\nk = 1\n" + BLOCKS.replace("source = 6", 'source = "3 * rate"').replace(
    "diffusion = 1", 'diffusion = "k * (1 + x)"'
)
# Much smaller steps would count as a stall.
CRAWLING = ["solve.relaxation=dirichlet-neumann", "solve.omega=4e-5", "solve.max_iterations=1e8"]


def control(*words):
    outcome = sciagents("control", "saves", *words)
    assert outcome.status == 0, outcome.stderr
    return outcome


def stop(job):
    assert "saved" in control("stop").stdout
    outcome = job.outcome()
    assert (outcome.status, outcome.summary["status"]) == (3, "stopped")
    return outcome.summary


def test_without_a_job_it_says_so(blocks):
    for _ in range(2):
        outcome = sciagents("control", "saves", "status")
        assert (outcome.status, "no job is running" in outcome.stderr) == (2, True)
        solve(blocks, *SAVING)


def test_status_save_snapshot_and_stop(blocks, ranks):
    with running(blocks, *ENDLESS, *SAVING, ranks=ranks) as job:
        status = control("status", "--json").summary
        assert (status["state"], [*status["subdomains"]], [*status["interfaces"]]) == ("stepping", ["a", "b"], ["a|b"])
        assert "a|b" in control("status").stdout
        assert Path(control("save").stdout.split()[1]).is_file()
        assert control("snapshot").stdout == "wrote saves/snapshot-1.hdf\n"
        summary = stop(job)

    u, [time] = read_grid("saves/snapshot-1.hdf", "PointData/u", "Steps/Values")
    assert status["time"] <= time <= summary["time"]
    np.testing.assert_allclose(u, 2 * time, rtol=1e-6)
    assert summary["probes"]["mean"] == pytest.approx(2 * summary["time"])


def test_set_changes_the_run_and_is_recorded_and_saved():
    with running(write("ramp.toml", RAMP), *ENDLESS, *SAVING, ranks=2) as job:
        for setting, words in [
            ("rat=1", "no parameter `rat`"),
            ("rate", "expected KEY=VALUE"),
            ("k=-1", "`diffusion` is -"),
            ("solve.relaxation=magic", "magic"),
            ("subdomain.a.cells=[2, 2]", "cannot change this key"),
            ("solve.accuracy=0.01", "cannot change this key"),
        ]:
            outcome = sciagents("control", "saves", "set", setting)
            assert (outcome.status, words in outcome.stderr) == (2, True), outcome.stderr
        control("set", "rate=5")
        control("set", "solve.relaxation=robin", "solve.tolerance=1e-9")
        end = round(stop(job)["time"] + 1, 1)

    summary = solve("ramp.toml", *ENDLESS, "--set", f"time.end={end}", *SAVING, "--resume")
    rate, method = summary["control"]
    assert (rate["settings"], method["settings"][0]) == (["rate=5"], "solve.relaxation=robin")
    assert summary["interfaces"]["a|b"]["relaxation"] == "robin"
    assert summary["probes"]["mean"] == pytest.approx(2 * rate["time"] + 5 * (end - rate["time"]))
    with h5py.File("out.hdf") as file:
        assert json.loads(file["sciagents/summary"][()])["control"] == summary["control"]


def test_set_gives_a_method_to_an_interface_that_no_table_declares():
    third = "c = { rectangle = [[2, 0], [3, 1]], cells = [2, 2] }"
    model = write("three.toml", f'{BLOCKS}[subdomain]\n{third}\n[interface."b|c"]\njump = 1\n')
    with running(model, *ENDLESS, *SAVING) as job:
        assert "no interface" in sciagents("control", "saves", "set", "interface.a|c.relaxation=schur").stderr
        control("set", "interface.a|b.relaxation=schur")
        control("set", "interface.b|c.relaxation=robin")
        summary = stop(job)
    assert [it["relaxation"] for it in summary["interfaces"].values()] == ["schur", "robin"]


def test_run_outlives_a_set_that_makes_it_fail():
    model = RAMP.replace('"3 * rate"', '"6 + (rate - 2) * x"')
    with running(write("ramp.toml", model), *ENDLESS, *SAVING) as job:
        control("set", "rate=9", *CRAWLING[:2], "solve.acceleration=none", "solve.max_iterations=1")
        outcome = job.outcome()
    assert outcome.status == 1, outcome.stderr

    end = round(outcome.summary["time"] + 1, 1)
    summary = solve("ramp.toml", *ENDLESS, "--set", f"time.end={end}", *SAVING, "--resume")
    assert (summary["checkpoints"]["resumed"], summary["probes"]["mean"]) == (True, pytest.approx(2 * end))


def test_run_that_fails_after_a_set_has_the_flux_that_it_solved():
    # The steady profile u = x has the flux -k.
    text = (
        RAMP.replace('"k * (1 + x)"', '"k"')
        .replace('"3 * rate"', '"(rate - 2) * x"')
        .replace("initial = 0", 'initial = "x"')
    )
    with running(write("ramp.toml", text + "[boundary]\nleft.value = 0\nright.value = 2"), *ENDLESS, *SAVING) as job:
        control("set", "k=5", "rate=9", *CRAWLING[:2], "solve.acceleration=none", "solve.max_iterations=1")
        assert job.outcome().status == 1
    np.testing.assert_allclose(read_grid("out.hdf", "PointData/flux")[0][:, 0], -1, rtol=1e-5)


def test_reset_starts_over_with_what_was_set():
    with running(write("ramp.toml", RAMP), *ENDLESS, *SAVING) as job:
        control("set", "rate=5")
        control("reset")
        summary = stop(job)

    assert [entry["command"] for entry in summary["control"]] == ["set", "reset"]
    with h5py.File("out.hdf") as file:
        times, means = file["sciagents/times"][...], file["sciagents/probes/mean"][:, 0]
    assert len(times) == summary["steps"] + 1
    np.testing.assert_allclose(means, 5 * times, rtol=1e-6)


@pytest.mark.parametrize("policy", ["global", "asynchronous"])
def test_crawling_iteration_is_given_a_better_method(policy):
    model = CASES / "agents/parts/strips.toml"
    slow = settings(*CRAWLING, "solve.acceleration=none", f"solve.policy={policy}")
    with running(model, *slow, *SAVING, ranks=2) as job:
        status = control("status", "--json").summary
        control("snapshot")
        control("set", "solve.relaxation=robin", "solve.omega=auto")
        outcome = job.outcome()

    assert {agent["state"] for agent in status["interfaces"].values()} == {"relaxing"}
    assert outcome.status == 0, outcome.stderr
    assert outcome.summary["probes"] == pytest.approx(solve(model)["probes"], rel=1e-6)
