"""What `check` foresees, the history that corrects it, and `score`."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from conftest import sciagents, solve

DATA = {"SCIAGENTS_DATA": "data"}
HISTORY, SCORES = Path("data/history.json"), Path("data/scores.json")


def entries(path):
    content = json.loads(path.read_text())
    assert content["format"] == 1
    return content["entries"]


def warnings(outcome):
    return [line for line in outcome.stderr.splitlines() if line.startswith("warning: ")]


def expected(model, *arguments, **options):
    return sciagents("check", model, "--json", *arguments, **options).summary["expected"]


def test_check_gives_reasons_and_a_forecast_that_follows_the_work(blocks):
    text = sciagents("check", blocks).stdout
    assert "in 2D, factors cost less" in text
    assert "Expect about" in text
    small, large = expected(blocks), expected(blocks, "--refine", 5, "--set", "time.end=1e5")
    assert large["seconds"] > 1000 * small["seconds"]
    assert large["bytes"] > small["bytes"] + 1e7
    assert small["worthwhile_ranks"] == 1 < large["worthwhile_ranks"]


def test_the_solvers_and_relaxers_ask_the_adviser_through_the_bus(wall):
    solve(wall, "--trace", "trace.jsonl", ranks=2)
    messages = [json.loads(line).get("message", "") for line in Path("trace.jsonl").read_text().splitlines()]
    for verb in ("get_solution_parameters", "get_relaxation_parameters"):
        for start in ("(ask-one :sender rank_1", "(reply :sender rank_0 :receiver rank_1"):
            assert any(message.startswith(start) and verb in message for message in messages)


def test_the_forecast_follows_the_history_and_the_solution_does_not(wall):
    first = solve(wall, "--threads", 1, env=DATA)
    [run] = entries(HISTORY)
    assert run["unknowns"] == first["unknowns"]
    assert 1e6 < run["measured"]["bytes"] < 1e9
    run["measured"] = {"seconds": 1000, "bytes": 1e10}
    HISTORY.write_text(json.dumps({"format": 1, "entries": [run] * 5}))
    fitted = expected(wall, "--threads", 1, env=DATA)
    assert fitted["fitted_runs"] == 5
    assert (fitted["seconds"], fitted["bytes"]) == pytest.approx((1000, 1e10), rel=0.3)
    assert expected(wall, "--no-history", env=DATA)["fitted_runs"] == 0
    assert solve(wall, "--threads", 1, env=DATA)["probes"] == first["probes"]


def test_the_history_lies_in_the_data_folder_unless_it_is_turned_off(wall, tmp_path):
    home = {"HOME": str(tmp_path / "home"), "XDG_DATA_HOME": "", "XDG_CACHE_HOME": ""}
    solve(wall, env=home)
    solve(wall, "--no-history", env=home | {"SCIAGENTS_DATA": ""})
    assert not Path("home").exists()
    solve(wall, env=home | {"SCIAGENTS_DATA": ""})
    assert len(entries(Path("home/.local/share/sciagents/history.json"))) == 1


def test_jobs_that_end_together_all_add_their_runs(wall):
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda job: solve(wall, "-o", f"{job}.hdf", env=DATA), range(5)))
    assert len(entries(HISTORY)) == 5
    assert list(HISTORY.parent.iterdir()) == [HISTORY]


def test_a_damaged_history_is_set_aside_with_one_warning(wall, ranks):
    HISTORY.parent.mkdir()
    HISTORY.write_bytes(b"\xff\x00 not a history")
    for command in ("check", "run"):
        outcome = sciagents(command, wall, env=DATA, ranks=ranks)
        assert (outcome.status, len(warnings(outcome))) == (0, 1)
    assert Path("data/history.json.damaged-1").read_bytes() == b"\xff\x00 not a history"
    assert [run["ranks"] for run in entries(HISTORY)] == [ranks or 1]


@pytest.mark.parametrize("obstacle", ["read-only", "no folder"])
def test_a_history_that_cannot_be_written_gives_one_warning(wall, obstacle):
    path = HISTORY if obstacle == "read-only" else HISTORY.parent
    path.parent.mkdir(exist_ok=True)
    path.write_text('{"format": 1, "entries": []}')
    path.chmod(0o444)
    outcome = sciagents("run", wall, env=DATA)
    assert (outcome.status, len(warnings(outcome))) == (0, 1)
    assert entries(path) == []


def test_score_rates_the_node_and_its_messages_and_leaves_only_its_cache(tmp_path):
    SCORES.parent.mkdir()
    SCORES.write_text("{")
    Path("scratch").mkdir()
    # Open MPI keeps files of its own elsewhere.
    env = DATA | {"TMPDIR": str(tmp_path / "scratch"), "OMPI_MCA_orte_tmpdir_base": "/tmp"}
    outcome = sciagents("score", "--json", "--weights", "1,0,0", ranks=2, env=env)
    assert (outcome.status, len(warnings(outcome))) == (0, 1)
    [node], [link] = outcome.summary["nodes"], outcome.summary["links"]
    assert all(1 <= node[part] <= 5.9 for part in ("index", "processor", "memory", "disk"))
    assert node["index"] - node["processor"] == pytest.approx(0.05, abs=0.051)
    assert min(*node["rates"].values(), *node["kernels"].values(), link["bandwidth"]) > 1e3
    assert 0 < link["latency"] < 1
    assert entries(SCORES) == [node]
    left = {str(path) for path in Path().rglob("*") if path.is_file()}
    assert left == {str(SCORES), f"{SCORES}.damaged-1"}


@pytest.mark.parametrize("weights", ["1,1", "0,0,0", "1,-1,1", "1,nan,1"])
def test_senseless_weights_are_refused(weights):
    assert sciagents("score", "--weights", weights).status == 2


@pytest.mark.parametrize("accuracy", [0, -1e-3])
def test_an_accuracy_that_is_not_positive_is_refused(wall, accuracy):
    outcome = sciagents("run", wall, "--set", f"solve.accuracy={accuracy}")
    assert outcome.status == 2
    assert "accuracy" in outcome.errors[0]
