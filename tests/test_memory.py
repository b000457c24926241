"""Under `ulimit -v` and `ulimit -d`, a run finishes or is refused with a message."""

import itertools
import json
from pathlib import Path

import pytest

from conftest import BLOCKS, sciagents, settings, write


def capped(option, mebibytes):
    return ["bash", "-c", f'ulimit -c 0 {option} {1024 * mebibytes}; exec "$@"', "bash"]


def cubes(count, cells):
    corners = itertools.product(range(count), repeat=3)
    parts = [f"subdomain.c{i}_{j}_{k}.box = [[{i}, {j}, {k}], [{i + 1}, {j + 1}, {k + 1}]]" for i, j, k in corners]
    head = f"defaults = {{ element = 'p1', cells = {[cells] * 3}, diffusion = 1, source = 1 }}"
    return write("cubes.toml", "\n".join([head, "boundary.held = { where = 'x == 0', value = 0 }", *parts]))


@pytest.mark.parametrize("option", ["-v", "-d"])
def test_a_run_under_any_limit_finishes_or_says_why_not(option, ranks):
    model, statuses = cubes(2, 20), []
    for mebibytes in (130, 200, 240, 280, 340, 420, 1500):
        outcome = sciagents("run", model, wrapper=capped(option, mebibytes), ranks=ranks)
        assert outcome.status == 0 or (outcome.status == 2 and "memory" in outcome.errors[0]), (mebibytes, outcome)
        assert ranks or not list(Path().glob("*.partial"))
        statuses.append(outcome.status)
    assert (statuses[0], statuses[-1]) == (2, 0)


def test_memory_that_runs_out_unforeseen_ends_the_run_with_a_message(wall):
    with Path("huge.msh").open("wb") as mesh:
        mesh.truncate(1 << 30)
    outcome = sciagents(
        "run", wall, *settings("subdomain.brick={ mesh = 'huge.msh', diffusion = 1 }"), wrapper=capped("-v", 600)
    )
    assert (outcome.status, "`ulimit -v` allows 600 MiB" in outcome.errors[0]) == (2, True)
    assert sorted(path.name for path in Path().iterdir()) == ["huge.msh", wall]


def test_threads_that_do_not_fit_are_refused(wall):
    outcome = sciagents("run", wall, "--threads", 8, wrapper=capped("-v", 600))
    assert (outcome.status, "fewer --threads" in outcome.stderr) == (2, True)
    assert sciagents("run", wall, wrapper=capped("-v", 600)).status == 0


def test_a_long_history_of_probes_is_foreseen():
    model = write("blocks.toml", BLOCKS + "[probe.along]\nline = [[0, 0], [2, 1]]\npoints = 1000\n")
    outcome = sciagents("run", model, *settings("time.end=1e4"), wrapper=capped("-d", 800))
    assert (outcome.status, "step 1 " in outcome.stderr) == (2, False)
    assert 'probe "along"' in outcome.errors[0]
    assert sciagents("check", model, "--json", *settings("time.end=1e3")).summary["expected"]["bytes"] > 1.6e8


def test_the_memory_of_many_small_parts_is_foreseen():
    model = cubes(8, 4)
    forecast = sciagents("check", model, "--json", "--threads", 1).summary["expected"]["bytes"]
    assert sciagents("run", model, "--threads", 1, env={"SCIAGENTS_DATA": "data"}).status == 0
    [run] = json.loads(Path("data/history.json").read_text())["entries"]
    assert 0.6 < run["measured"]["bytes"] / forecast < 1.5
