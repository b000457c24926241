"""Watches and traces, as a user meets them."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import h5py
import pytest

import spacetime
from cases import ROOT, TIMEOUT
from conftest import AS_STATED, BLOCKS, WALL, read_grid, sciagents, solve, write


def draw(*arguments):
    command = [sys.executable, ROOT / "scripts/spacetime.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)


def test_run_that_ends_just_after_a_set_has_the_flows_of_its_last_step():
    tables = "[boundary.left]\nconvection = 'h'\nambient = 0\n[parameters]\nh = 1\nlate = 9\n"
    watch = "[watch.w]\nall = { a = 't >= 0.2' }\nthen = { set = { h = 50, late = 0.21 } }"
    model = write("late.toml", BLOCKS.replace("source = 6", "source = 'sqrt(late - t)'") + tables + watch)
    failed = sciagents("run", model, "--json", *AS_STATED).summary
    assert (failed["status"], failed["steps"]) == ("failed", 2)
    whole = solve(model, *AS_STATED, "--set", "time.end=0.2")
    assert failed["boundaries"]["left"] == pytest.approx(whole["boundaries"]["left"])


def test_fields_are_those_of_the_parameters_that_they_were_solved_with(ranks):
    solid = "elasticity = { young = 'k', poisson = 0.3, expansion = 0.01, reference = 0, plane = 'stress' }"
    text = BLOCKS.replace("diffusion = 1", f"diffusion = 'k'\n{solid}").replace("= 6", "= 'sqrt(late - t)'")
    text += "[parameters]\nk = 1\nlate = 9\n[boundary]\nleft = { value = 0, displacement = { x = 0, y = 0 } }\n"
    setting = "[watch.w]\nall.a = 't >= 0.2'\nthen.set = { k = 2, late = 0.21 }\n"
    model = write("late.toml", text + setting + "[watch.keep]\nall.a = 't >= 0.2'\nthen = 'save'")
    rarely, fields = ["--set", "time.write_every=5", *AS_STATED], ["PointData/flux", "PointData/stress"]
    whole = solve(model, *rarely, "--set", "time.end=0.2", "--checkpoint", "whole", "-o", "whole.hdf")

    # The second run goes on from a checkpoint that was saved after the `set`.
    for _ in range(2):
        failed = sciagents("run", model, *rarely, "--json", "--checkpoint", "saves", "--resume", ranks=ranks).summary
        assert (failed["status"], failed["steps"]) == ("failed", 2)
        assert failed["boundaries"]["left"] == {
            key: pytest.approx(it) for key, it in whole["boundaries"]["left"].items()
        }
        for written, solved in zip(read_grid("late.hdf", *fields), read_grid("whole.hdf", *fields), strict=True):
            assert written == pytest.approx(solved, abs=1e-5 * abs(solved).max())
    assert failed["checkpoints"]["resumed"]


def test_stopped_run_writes_the_step_that_it_stopped_at(ranks):
    model = write("hot.toml", BLOCKS + "[watch.hot]\nall = { a = 'max_u > 0.5', b = 'mean_u > 0.7' }\nthen = 'stop'")
    outcome = sciagents("run", model, "--set", "time.write_every=3", ranks=ranks)
    assert (outcome.status, outcome.errors) == (3, [])
    assert outcome.stdout.startswith("STOPPED after 4 step(s)")
    times, u = read_grid("hot.hdf", "Steps/Values", "PointData/u")
    assert times == pytest.approx([0, 0.3, 0.4])
    assert u.reshape(3, -1)[-1] == pytest.approx(0.8)
    with h5py.File("hot.hdf") as file:
        summary = json.loads(file["sciagents/summary"][()])
    assert summary["status"] == "stopped"
    assert summary["watches"]["hot"]["cut"]["b"]["mean_u"] == pytest.approx(0.8)


def test_steady_run_solves_what_a_watch_has_set(ranks):
    model = write("cap.toml", WALL + "[watch.cap]\nany.stone = 'max_u > 3'\nthen.set.hot = 2")
    summary = solve(model, ranks=ranks)
    assert summary["probes"]["joint"] == pytest.approx(1.5)
    assert summary["watches"]["cap"]["set"] == {"hot": 2}


@pytest.mark.parametrize(
    ("watch", "words"),
    [
        ("all.brik = 'max_u > 1'", "no subdomain `brik`"),
        ("all.brick = 'max_t > 1'", "unknown name `max_t`"),
        ("all.brick = 'max_u > 1'\nthen.set.cold = 1", "no parameter `cold`"),
        ("all.brick = 'max_u > 1'\nthen = 'save'", "add --checkpoint"),
    ],
)
def test_bad_watch_is_refused_once(watch, words):
    outcome = sciagents("run", write("bad.toml", f"{WALL}[watch.bad]\n{watch}"), ranks=2)
    assert (outcome.status, len(outcome.errors)) == (2, 1)
    assert words in outcome.errors[0]


def test_trace_pairs_every_message_and_draws(blocks, ranks):
    assert solve(blocks, "--trace", "trace.jsonl", ranks=ranks)["probes"] == solve(blocks, ranks=ranks)["probes"]
    events = spacetime.read(Path("trace.jsonl"))
    arrows = list(spacetime.arrows(events))
    assert len(events) == (ranks or 1)
    assert 2 * len(arrows) == sum(map(len, events))
    assert {"get_solution_parameters", "iteration"} <= {arrow.verb for arrow in arrows}

    assert draw("trace.jsonl", "--length", "100000").returncode == 0
    assert len(ElementTree.parse("trace.jsonl.svg").findall(".//{*}title")) == len(arrows)


def test_diagram_refuses_a_newer_trace():
    done = draw(write("new.jsonl", '{"format": "sciagents-trace", "version": 2, "ranks": 1}\n'))
    assert done.returncode == 2
    assert "version 2" in done.stderr


@pytest.mark.parametrize(("path", "status"), [("wall.toml", 2), ("./wall.hdf", 2), ("no/folder", 1), ("/dev/full", 1)])
def test_trace_that_cannot_be_written_is_an_error(wall, path, status):
    outcome = sciagents("run", wall, "--trace", path, ranks=2)
    assert (outcome.status, len(outcome.errors)) == (status, 1)
    assert "trace" in outcome.errors[0]
    assert Path(wall).read_text(encoding="utf-8") == WALL
