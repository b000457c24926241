"""Solvers that fail, cannot do what the model asks, or are wrong."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from conftest import sciagents, settings, solve, started, write
from outside_models import dense, wall, warming_wall


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid_file):
    try:
        return Path(f"/proc/{Path(pid_file).read_text()}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def failure(path, status=1, **options):
    outcome = sciagents("run", path, **options)
    assert outcome.status == status, outcome.stderr
    assert 'subdomain "stone"' in outcome.stderr
    return outcome.stderr


@pytest.mark.parametrize(
    ("flaw", "when", "ranks", "cause"),
    [
        ("exits", 1, None, "exited with status 7"),
        ("dies", 4, 2, "killed by signal 9"),
        ("nan", 4, None, "fluxes hold NaN at (1, 0)"),
        ("short", 2, None, "answered with 13 fluxes for 14 points"),
    ],
)
def test_fault_ends_the_job_with_the_solvers_last_words(flaw, when, ranks, cause):
    said = failure(wall(dense(f"flaw={flaw}", f"when={when}")), ranks=ranks)
    assert cause in said
    assert "dense.py" in said
    assert "the mesh is tangled" in said
    assert has_ended("stone.pid")


def test_solver_that_hangs_is_ended_with_its_children():
    assert "`timeout` of 3 s" in failure(wall(dense("flaw=hangs", "when=4") | {"timeout": 3}))
    wait_for(lambda: has_ended("stone.pid") and has_ended("child.pid"))


def test_no_child_outlives_a_job_that_is_killed():
    with started("run", wall(dense("flaw=hangs", "when=1"))):
        wait_for(lambda: Path("child.pid").exists() and Path("child.pid").read_text())
        job = Path(f"/proc/{Path('stone.pid').read_text()}/stat").read_text().split()[3]
        os.kill(int(job), signal.SIGKILL)
        wait_for(lambda: has_ended("stone.pid") and has_ended("child.pid"))


def test_failed_step_keeps_those_before_it():
    outcome = sciagents("run", warming_wall(dense("flaw=exits", "when=20", capacity=1)), "--json")
    assert (outcome.status, outcome.summary["status"]) == (1, "failed")
    assert 0 < outcome.summary["steps"] < 4
    assert Path("model.hdf").exists()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Segmentation fault", "is nonsense"),
        ("(reply :sender s :receiver r :content(get_capabilities({version: 2})))", "speaks version 2"),
        ('(reply :sender s :receiver r :content(get_capabilities({version: 1, takes: ["heat"]})))', "takes `heat`"),
        ("(reply :sender s :receiver r :content(get_capabilities({version: 1, points: f64([9, 2])})))", "status 0"),
        ('(reply :sender s :receiver r :content(error("no licence")))', "it reports: no licence"),
    ],
)
def test_reply_that_breaks_the_protocol(reply, cause):
    assert cause in failure(wall({"command": ["sh", "-c", 'echo "$0" > "$SCIAGENTS_REPLIES"', reply]}))


def test_missing_program():
    assert "`no-such-solver -v` failed: it cannot be started" in failure(wall({"command": ["no-such-solver", "-v"]}))


def test_no_shell_reads_a_command_and_check_starts_none():
    path = wall({"command": ["touch", "a; touch b"]})
    assert sciagents("check", path, "--json").summary["subdomains"]["stone"]["solver"] == ["touch", "a; touch b"]
    assert [file.name for file in Path().iterdir()] == [path]
    failure(path)
    assert Path("a; touch b").exists()
    assert not Path("b").exists()
    assert "no shell reads it" in sciagents("check", wall({"command": "python3 pump.py"})).stderr


def test_what_a_solver_prints_goes_to_its_log():
    solve(wall(dense()))
    assert "only chatter" in Path("model.solvers/stone.out").read_text()


def test_stale_answer_is_never_taken():
    once = "import os\nif not os.path.exists('done'):\n open('done', 'w'); open('out', 'w').write('1\\n' * 14)"
    solver = {"command": [sys.executable, write("once.py", once)], "input": "in", "output": "out"}
    assert "ended without writing" in failure(wall(solver))


INTERFACE_ONLY = ("states=points", "on=x==1", "holds=x==2")
COLD = {"left": {"value": 0}}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: warming_wall(dense("forgets")), "cannot roll back a time step"),
        (lambda: wall(dense(*INTERFACE_ONLY), boundary=COLD, probe={"p": {"at": [1.5, 0.5]}}), 'probe "p" needs'),
        (lambda: wall(dense(*INTERFACE_ONLY), boundary=COLD, watch={"w": {"all": {"stone": "max_u > 1"}}}), "watch"),
        (lambda: wall(dense("states=points", "on=(x==1)&(y<0.6)"), boundary=COLD), "covers only 0.5 of the 1"),
        (lambda: wall(dense("holds=x==2", held=5)), 'against boundary "right"'),
    ],
)
def test_what_a_solver_cannot_do_is_refused(make, cause):
    assert cause in failure(make(), status=2)


def test_level_that_nothing_fixes_is_refused():
    outcome = sciagents("run", wall(dense(source=1), boundary={}))
    assert outcome.status == 2, outcome.stderr


def test_elasticity_needs_the_field():
    path = wall(dense(*INTERFACE_ONLY), boundary=COLD)
    outcome = sciagents("run", path, *settings("subdomain.stone.elasticity={young=1, poisson=0, plane='stress'}"))
    assert (outcome.status, "which `elasticity` needs" in outcome.stderr) == (2, True)


def test_key_that_no_solver_would_see_is_refused():
    assert "solver.parameters" in sciagents("check", wall(dense()), *settings("subdomain.stone.source=1")).stderr


def test_run_stops_at_a_flux_of_the_wrong_sign():
    assert "sign of the flux is wrong" in failure(wall(dense("flaw=sign")))


def test_run_stops_at_a_roll_back_that_does_not_restore():
    assert "roll-back does not restore" in failure(warming_wall(dense("flaw=remembers", capacity=1)))


def test_conform_compares_the_fluxes_with_the_diffusion():
    path = wall(dense())
    assert sciagents("conform", path, *settings("subdomain.stone.diffusion=3")).status == 0
    assert "are 10 times as large" in sciagents("conform", path, *settings("subdomain.stone.diffusion=0.3")).stdout


@pytest.mark.parametrize(
    ("flaw", "verdict"),
    [
        ("sign", "sign of the flux is wrong"),
        ("order", "order of the points"),
        ("density", "does not conserve"),
        ("remembers", "roll-back does not restore"),
    ],
)
def test_conform_names_the_flaw(flaw, verdict):
    outcome = sciagents("conform", warming_wall(dense(f"flaw={flaw}", capacity=1)))
    assert outcome.status == 1
    [wrong] = [line for line in outcome.stdout.splitlines() if "WRONG" in line]
    assert verdict in wrong


@pytest.mark.parametrize("takes", ["values,fluxes,robin", "fluxes", "robin"])
def test_conform_passes_a_sound_solver(takes):
    outcome = sciagents("conform", warming_wall(dense(f"takes={takes}", capacity=1)), "--json")
    assert outcome.status == 0, outcome.stdout + outcome.stderr
    assert len(outcome.summary["subdomains"]["stone"]) == (8 if "," in takes else 7)
