"""Separate jobs solve one model, and give the single job's answer."""

import json
import random
import re
import shutil
import signal
import socket
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from cases import CASES
from conftest import AS_STATED, ENDLESS, HEATER, WALL, assert_same, running, sciagents, settings, solve, started, write

ISO = CASES / "steady/iso10211-case2.toml"
PARTS = {"sink": 2, "chip": None, "lid": None}


def joining(only):
    return ["--only", only, "--join", "meet", "-o", result(only)]


def result(only):
    return re.sub(r"\W", "_", only) + ".hdf"


@contextmanager
def bridged(model, hosts, *arguments, saves=False):
    """`hosts` maps each job's --only to its ranks. They start in this order."""
    with ExitStack() as stack:
        jobs = {}
        for only, ranks in hosts.items():
            saving = ["--checkpoint", f"saves-{only}"] if saves else []
            job = running(model, *joining(only), *saving, *arguments, ranks=ranks, until=["listening"])
            jobs[only] = stack.enter_context(job)
        yield jobs


def outcomes(jobs, status):
    ended = [job.outcome() for job in jobs.values()]
    assert [outcome.status for outcome in ended] == [status] * len(jobs), [outcome.stderr for outcome in ended]
    assert all(outcome.stdout == ended[0].stdout for outcome in ended) or status == 1
    return ended


def together(model, hosts, *arguments, status=0, **options):
    with bridged(model, hosts, *arguments, **options) as jobs:
        return outcomes(jobs, status)[0]


def test_a_job_that_listens_on_its_hosts_name_gives_the_others_no_loopback_address(blocks):
    with bridged(blocks, {"a": None, "b": None}, "--listen", socket.gethostname()) as jobs:
        assert outcomes(jobs, 0)[0].summary["probes"]["mean"] == pytest.approx(2)
        assert not re.search(r"listening on (127\.|\[::1)", jobs["a"].log)


def test_iso_10211_is_solved_stopped_and_resumed():
    hosts = {"wood,insulation": 2, "concrete,alu*": None}
    solve(ISO, "-o", "whole.hdf")
    together(ISO, hosts, "--time-limit", 0, saves=True, status=4)
    summary = together(ISO, dict.fromkeys(hosts), "--resume", saves=True).summary

    assert (summary["checkpoints"]["resumed"], summary["subdomains"]["wood"]["ranks"]) == (True, [1])
    assert_same("whole.hdf", *map(result, hosts), within=1e-5)
    assert [path.name for path in Path("meet").iterdir()] == ["secret"]


def test_three_jobs_whose_parts_all_touch_are_stopped_and_resumed():
    rest = [*settings("time.end=0.2"), *AS_STATED, "--resume"]
    solve(HEATER, *rest[:-1], "-o", "whole.hdf")
    together(HEATER, dict.fromkeys(PARTS), *AS_STATED, "--set", "time.end=0.1", saves=True)
    assert together(HEATER, PARTS, *rest, "--time-limit", 0, saves=True, status=4).summary["steps"] == 3
    # One job has lost the last checkpoint, so all go back to the one before.
    max(Path("saves-lid").glob("checkpoint-*")).write_text("")

    outcome = together(HEATER, {"chip": None, "lid": 2, "sink": None}, *rest, saves=True)

    assert "resuming after step 2," in outcome.stderr
    assert_same("whole.hdf", *map(result, PARTS))


@pytest.mark.parametrize(
    "setting", ["solve.policy=asynchronous", "solve.policy=local", "solve.relaxation=multilevel", "solve.accuracy=1e-3"]
)
def test_any_method_crosses_the_bridge(setting):
    model, hosts = CASES / "agents/parts/board.toml", {"s1_*": None, "s0_*,s2_*,s3_*": 2}
    if "accuracy" in setting:
        model, hosts = write("wall.toml", re.sub(r"(cells|size) = .*", "source = 1", WALL)), {"brick": 2, "stone": None}
    solve(model, "--set", setting, "-o", "whole.hdf")
    together(model, hosts, "--set", setting)
    assert_same("whole.hdf", *map(result, hosts), within=1e-5)


def test_a_job_needs_only_its_own_mesh_files():
    shutil.copy(CASES / "steady/odd-tags.msh", ".")
    text = (CASES / "steady/odd-tags.toml").read_text()
    Path("elsewhere").mkdir()
    text += "\n[subdomain.added]\nrectangle = [[0, -1], [1, 0]]\ndiffusion = 1\nsource = 1\n"
    model, without = write("model.toml", text), write("elsewhere/model.toml", text)
    [read] = solve(model, "-o", "whole.hdf")["subdomains"].keys() - {"added"}
    with bridged(without, {"added": None}) as one, bridged(model, {read: 2}) as other:
        outcomes(one | other, 0)
    assert_same("whole.hdf", "added.hdf", result(read))


def test_trace_shows_the_two_phase_scheme(blocks):
    with (
        bridged(blocks, {"a": None}, *AS_STATED, "--trace", "trace", saves=True) as a,
        bridged(blocks, {"b": 2}, *AS_STATED, saves=True) as b,
    ):
        outcomes(a | b, 0)
    messages = [json.loads(line).get("message", "") for line in Path("trace").read_text().splitlines()]
    for matter, times in [("time_advance", 10), ("save", 1)]:
        for word in ["let_me_know_when_all_but_me_have_saved", "all_but_you_have_saved"]:
            assert sum(word in text and bool(re.search(rf"\b{matter}\b", text)) for text in messages) == 2 * times


def test_either_end_steers_both(blocks):
    with bridged(blocks, {"a": None, "b": None}, *ENDLESS, saves=True) as jobs:
        jobs["a"].wait_for("step ")
        with started("control", "saves-a", "save") as one, started("control", "saves-b", "save") as other:
            assert ["saved" in asker.communicate()[0] for asker in (one, other)] == [True, True]
        assert sciagents("control", "saves-b", "set", "solve.relaxation=robin").status == 0
        assert sciagents("control", "saves-b", "snapshot").status == 0
        jobs["b"].signal(signal.SIGUSR1)
        summary = outcomes(jobs, 4)[0].summary

    assert summary["interfaces"]["a|b"]["relaxation"] == "robin"
    assert {path.name for path in Path("saves-a").glob("*.h*")} == {path.name for path in Path("saves-b").glob("*.h*")}


@pytest.mark.parametrize("harm", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)])
def test_a_lost_job_ends_the_others_and_is_named(harm):
    with bridged(HEATER, {"chip": 2, "lid": None, "sink": None}, *settings("time.end=1e4")) as jobs:
        jobs["sink"].wait_for("step ")
        victim = jobs.pop("sink")
        victim.signal(harm)
        for outcome in outcomes(jobs, 1):
            assert outcome.summary["status"] == "failed"
            assert 'lost the job with "sink"' in outcome.errors[0]
        if harm == signal.SIGSTOP:
            victim.signal(signal.SIGKILL)
    assert not any(Path().glob("[cl]*.hdf*"))
    together(HEATER, dict.fromkeys(PARTS), "--set", "time.end=0.05")


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (["--only", "b", "--set", "time.step=0.2"], "time.step is 0.1 in the first and 0.2 in the second"),
        (["--only", "*"], 'both host "a"'),
        (["--only", "b", "-o", "a.hdf"], "give each its own -o"),
        (["--only", "b", "--checkpoint", "saves"], "has --checkpoint"),
        (["--only", "b", "--trace", "trace"], "has --trace"),
    ],
)
def test_jobs_that_do_not_fit_are_all_refused(blocks, second, words):
    with bridged(blocks, {"a": None}) as jobs:
        for outcome in sciagents("run", blocks, "--join", "meet", *second), jobs["a"].outcome():
            assert (outcome.status, words in outcome.stderr) == (2, True), outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*joining("a"), "--join-timeout", 0.1], 'no job has come to host "b"'),
        (joining("c*"), "no subdomain is named `c*`"),
        (["--only", "a"], "--join"),
        ([*joining("a"), "--listen", "127.0.0.1:port"], "cannot listen"),
    ],
)
def test_a_job_that_cannot_join_says_why(blocks, arguments, words):
    outcome = sciagents("run", blocks, *arguments)
    assert (outcome.status, words in outcome.stderr) == (2, True), outcome.stderr


@pytest.mark.slow
def test_a_late_job_is_refused_and_harms_nobody(blocks):
    with bridged(blocks, {"a": None, "b": None}, *ENDLESS, saves=True) as jobs:
        jobs["a"].wait_for("step ")
        late = sciagents("run", blocks, *ENDLESS, *joining("b"), "--checkpoint", "more")
        assert (late.status, "already part of a run" in late.stderr) == (2, True)
        assert sciagents("control", "saves-b", "stop").status == 0
        outcomes(jobs, 3)


@pytest.mark.slow
def test_jobs_that_are_killed_within_saves_end_with_the_same_answer():
    solve(HEATER, "-o", "whole.hdf")
    generator, again = random.Random(1), ["--resume", "--checkpoint-every", 0]
    for _ in range(12):
        with bridged(HEATER, dict.fromkeys(PARTS), *again, saves=True) as jobs:
            victim = jobs[generator.choice([*PARTS])]
            victim.wait_for("saved ")
            time.sleep(generator.uniform(0, 0.02))
            with suppress(ProcessLookupError):
                victim.signal(signal.SIGKILL)
            assert all("damaged" not in job.outcome().stderr for job in jobs.values())
    together(HEATER, PARTS, *again, saves=True)
    assert_same("whole.hdf", *map(result, PARTS))


def test_a_signal_ends_the_wait(blocks):
    with bridged(blocks, {"a": None}, saves=True) as jobs:
        jobs["a"].signal(signal.SIGUSR1)
        assert "waited for the other jobs" in outcomes(jobs, 4)[0].summary["reason"]


def test_strangers_are_turned_away_and_hold_nobody_up(blocks):
    with bridged(blocks, {"a": None}) as jobs, ExitStack() as stack:
        host, port = re.search(r"listening on (.*):(\d+)", jobs["a"].log).groups()
        assert host == "127.0.0.1"
        *_silent, guesser = (stack.enter_context(socket.create_connection((host, port), 60)) for _ in range(70))
        guesser.sendall(b"\xff" * 96)
        assert len(stack.enter_context(guesser.makefile("rb")).read()) == len("sciagents bridge 1\n") + 32

        with bridged(blocks, {"b": None}) as others:
            outcomes(jobs | others, 0)

    assert [Path(name).stat().st_mode & 0o077 for name in ("meet", "meet/secret")] == [0, 0]
    Path("meet/secret").chmod(0o644)
    outcome = sciagents("run", blocks, *joining("a"))
    assert (outcome.status, "only you can read" in outcome.stderr) == (2, True)
