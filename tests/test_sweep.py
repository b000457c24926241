"""`sciagents sweep`: its rows against closed forms and single runs, what it reuses, and how it goes on."""

import csv
import json
import os
import signal
from pathlib import Path

import pytest

from conftest import BLOCKS, names, sciagents, solve, started, wait_until, write

JOINT = """
parameters = { k = 2, R = 0.05, L = 0.1, hot = 100 }
material = { wool.diffusion = 0.04, brick.diffusion = "k" }
subdomain.a = { rectangle = [["-L", 0], [0, 1]], material = "brick", cells = [4, 4] }
subdomain.b = { rectangle = [[0, 0], [0.1, 1]], diffusion = 1, cells = [3, 3] }
interface."a|b".resistance = "R"
boundary.hot = { subdomain = "a", on = "left", value = "hot" }
boundary.cold = { subdomain = "b", on = "right", value = 0 }
probe.inner = { at = [0, 0.5], subdomain = "b" }
"""

DIES = """
parameters = { a = 1, b = 1, width = 0.1, k = 1, slope = 0 }
subdomain.board = { rectangle = [[0, 0], [1, 0.2]], diffusion = "k * (1 + slope * (u - 300))" }
subdomain.first = { rectangle = [[0.2, 0.2], [0.3, 0.25]], diffusion = 5, total_source = "a" }
subdomain.second.rectangle = [[0.6, 0.2], [0.8, 0.25]]
subdomain.second.diffusion = 5
subdomain.second.source = "100 * b * exp(-((x - 0.7) / width)^2)"
boundary.under = { subdomain = "board", on = "bottom", convection = 20, ambient = 300 }
probe.peak.reduce = "max"
probe.between.at = [0.45, 0.2]
"""


def sweep(model, *arguments, status=0, **options):
    outcome = sciagents("sweep", model, "--json", *arguments, **options)
    assert outcome.status == status, outcome.stderr
    return outcome.summary["runs"]


def table(path="model.sweep/sweep.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("ranks", "each"), [(None, 1), (3, 1), (5, 2)])
def test_all_combinations_are_solved_in_order(ranks, each):
    axes = ["--vary", "L=0.1,0.2", "--vary", "hot=0:100:3", "k=1,4", "--sensitivity", "R", "--ranks-per-run", each]
    runs = sweep(write("model.toml", JOINT), *axes, ranks=ranks)
    sets = [{"L": L, "hot": hot, "k": k} for L in (0.1, 0.2) for hot in (0, 50, 100) for k in (1, 4)]
    assert [run["set"] for run in runs] == sets
    assert {run["summary"]["ranks"] for run in runs} == ({2, 3} if each == 2 else {1})
    for run, row, (L, hot, k) in zip(runs, table(), map(dict.values, sets), strict=True):
        resistance = L / k + 0.15
        assert run["summary"]["boundaries"]["cold"]["flow"] == pytest.approx(hot / resistance, abs=1e-5)
        assert float(row["probes.inner"]) == pytest.approx(0.1 * hot / resistance, abs=1e-6)
        assert float(row["sensitivities.boundaries.cold.R"]) == pytest.approx(-hot / resistance**2, rel=1e-4)
        assert (row["result"], Path("model.sweep", run["result"]).is_file()) == (f"L={L},hot={hot},k={k}.hdf", True)
    assert json.loads(Path("model.sweep/sweep.json").read_text())["runs"] == runs
    assert sciagents("report", "model.sweep").status == 0
    assert Path("model.html").read_text() == Path("model.sweep/sweep.html").read_text()


@pytest.mark.parametrize(
    "axes", [["a=-2:4:4", "b=0:3:3"], ["width=0.2,0.1,0.004"], ["k=0.01,1,100"], ["slope=0,0.1,1", "a=1,2"]], ids=str
)
def test_reused_meshes_meet_the_accuracy_and_superposed_bars_cover_the_error(axes):
    for run in sweep(write("model.toml", DIES), "--vary", *axes):
        summary, changes = run["summary"], [f"--set={key}={value}" for key, value in run["set"].items()]
        finer = solve("model.toml", *changes, "--set=solve.accuracy=5e-4")
        spread = max(abs(part[end] - 300) for part in finer["subdomains"].values() for end in ("min", "max"))
        assert summary["warnings"] == []
        for name, value in summary["probes"].items():
            bar, error = summary["uncertainty"]["probes"][name], abs(value - finer["probes"][name])
            assert max(bar, error) <= 0.005 * spread + 1e-5, run["set"]
            if summary["seconds"]["estimate"] == 0:
                assert error <= bar + finer["uncertainty"]["probes"][name], run["set"]


def test_loads_between_others_are_neither_meshed_nor_factored_nor_checked():
    runs = sweep(write("model.toml", DIES), "--vary", "a=1:2:6", "--set", "solve.relaxation=balancing")
    inner = [run["summary"] for run in runs[1:-1]]
    assert [(it["factorisations"], it["seconds"]["estimate"]) for it in inner] == [(0, 0)] * 4
    assert runs[0]["summary"]["factorisations"] > 0


def test_the_bar_of_a_die_covers_the_error_at_its_corners():
    """Finer and finer meshes of third order lead to 300.9334."""
    summary = solve(write("model.toml", DIES))
    assert abs(summary["probes"]["peak"] - 300.9334) <= summary["uncertainty"]["probes"]["peak"]


def test_the_flux_of_a_uniform_field_causes_no_refinement():
    changes = ["boundary.cold.value=100", "probe.inner.of=flux_x"]
    runs = sweep(write("model.toml", JOINT), "--vary", "k=1,2", *(f"--set={it}" for it in changes))
    assert [run["summary"]["warnings"] for run in runs] == [[], []]


def test_a_sweep_does_not_carry_a_flame_to_a_run_that_would_stay_cold():
    model = """
        parameters.oven = 0
        defaults.source = "200 * (1 + tanh((u - 50) / 5))"
        subdomain.a = { rectangle = [[0, 0], [1, 1]], diffusion = 1e3, initial = "oven" }
        boundary.all = { rest = true, convection = 1, ambient = "oven" }
        probe.mean.reduce = "mean"
    """
    hot, cold = (run["summary"]["probes"]["mean"] for run in sweep(write("model.toml", model), "--vary", "oven=60,0"))
    assert (hot, cold) == pytest.approx((160, 0), abs=0.1)


def test_transient_runs_keep_their_own_events():
    model = "parameters.off = 1\n" + BLOCKS.replace("source = 6", 'source = "if(t < off, 6, 0)"')
    runs = sweep(write("model.toml", model), "--vary", "off=0.25,0.5,0.77")
    assert [run["summary"]["probes"]["mean"] for run in runs] == pytest.approx([0.5, 1, 1.54])


def test_a_failed_run_is_a_row_and_texts_stay_text():
    axes = ["--vary", "k=1,-1", "--vary", "subdomain.a.material=brick,wool", "--vary", "title='=1+1; @A'"]
    runs = sweep(write("model.toml", JOINT.replace("a = {", "a = { element = 'p1',")), *axes, status=1)
    assert [run["summary"]["status"] for run in runs] == ["converged", "converged", "failed", "converged"]
    assert runs[1]["summary"]["boundaries"]["cold"]["flow"] == pytest.approx(100 / 2.65)
    rows = table()
    assert ("diffusion" in rows[2]["reason"], rows[2]["probes.inner"], rows[2]["set.k"]) == (True, "", "-1")
    assert rows[0]["set.title"] == "'=1+1;' @A"


def test_a_sweep_solves_only_what_is_new_or_changed():
    def stamps():
        return {path.name: path.stat().st_ino for path in Path("model.sweep").glob("*.hdf")}

    first = sweep(write("model.toml", JOINT), "--vary", "k=1,2")
    before = stamps()
    # The links keep the files' numbers from being given out again.
    for name in before:
        os.link(f"model.sweep/{name}", name)
    again = sweep("model.toml", "--vary", "k=1,3,2")[::2]
    assert [run["summary"] | {"seconds": 0} for run in again] == [run["summary"] | {"seconds": 0} for run in first]
    assert before.items() < stamps().items()
    changed = sweep(write("model.toml", JOINT.replace("hot = 100", "hot = 50")), "--vary", "k=1,2")
    assert changed[0]["summary"]["probes"]["inner"] == pytest.approx(first[0]["summary"]["probes"]["inner"] / 2)
    assert not before.items() & stamps().items()


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_signal_ends_a_sweep_and_keeps_its_finished_runs(blocks, ranks):
    rarely = ["--set", "time.write_every=1000"]
    command = ["sweep", blocks, *rarely, "--vary", "time.end=1,1e6"]
    noting = ["sh", "-c", 'echo $$ > "pid$OMPI_COMM_WORLD_RANK"; exec "$@"', "sh"]
    with started(*command, ranks=ranks, wrapper=noting) as process:
        assert "converged" in process.stderr.readline()
        wait_until(Path("blocks.sweep/time.end=1e6.hdf.partial").exists)
        for path in Path().glob("pid*"):
            os.kill(int(path.read_text()), signal.SIGTERM)
        assert process.wait() == 4
    assert [path.name for path in Path("blocks.sweep").iterdir()] == ["time.end=1.hdf"]
    again = sciagents("sweep", blocks, *rarely, "--vary", "time.end=1,2")
    assert (again.status, "1 run(s) are kept" in again.stderr) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--vary", "hto=1,2"], "--vary hto=1: hto: there is no parameter `hto`; did you mean `hot`"),
        (["--vary", "k=1:2"], "LOW:HIGH:COUNT"),
        (["--vary", "k=1,2", "k=3"], "varied twice"),
        (["--vary", "k=1:2:1000", "R=1:2:1000"], "the limit is"),
        (["--vary", "k=1,2", "--sensitivity", "r"], "did you mean `R`"),
        (["--vary", "k=1,2", "-o", "model.toml"], "cannot make this folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, words):
    outcome = sciagents("sweep", write("model.toml", JOINT), *arguments)
    assert (outcome.status, words in outcome.stderr, names()) == (2, True, ["model.toml"]), outcome.stderr


def test_a_sweep_replaces_no_table_of_the_user():
    write("sweep.csv", "k,measured\n1,2\n")
    outcome = sciagents("sweep", write("model.toml", JOINT), "--vary", "k=1,2", "-o", ".")
    assert (outcome.status, names()) == (2, ["model.toml", "sweep.csv"])
