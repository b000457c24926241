"""`sciagents.run`, `sweep` and `fit`."""

import gc
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sciagents
from cases import BINARY, ENVIRONMENT, ROOT, TIMEOUT
from conftest import names, write

SLAB = {
    "title": 'A "slab" of 20 °C 🙂',
    "parameters": {"k": 2.0, "hot": np.float64(10)},
    "table": {"one": {"file": Path("one.csv")}},
    "subdomain": {"slab": {"rectangle": np.array([[0, 0], [1, 1]]), "diffusion": "k * one(x)", "cells": (2, 2)}},
    "boundary": {"left": {"value": "hot"}, "right": {"convection": 1, "ambient": 0}},
    "probe": {"face": {"at": [1, 0.5]}},
}


@pytest.fixture(autouse=True)
def _program(monkeypatch):
    for name, value in (ENVIRONMENT | {"SCIAGENTS": str(BINARY)}).items():
        monkeypatch.setenv(name, value)
    write("one.csv", "0,1\n1,1\n")


def test_a_dict_is_solved_with_sensitivities_and_leaves_nothing_behind(ranks):
    lines = []
    result = sciagents.run(SLAB, set={"k": np.int64(3)}, sensitivity=["k", "hot"], ranks=ranks, progress=lines.append)
    assert (result.probe("face").value, result.summary["ranks"]) == (pytest.approx(7.5), ranks or 1)
    assert (result.sensitivity("face", "k"), result.sensitivity("right", "hot")) == pytest.approx((0.625, 0.75), 1e-4)
    assert (result.summary["title"], "writing the result" in lines, names()) == (SLAB["title"], True, ["one.csv"])
    path = result.path
    del result
    gc.collect()
    assert not path.parent.exists()


def test_a_file_is_solved_into_its_output(wall, capsys):
    changes = {"boundary.right.value": "2 * hot", "subdomain.brick.cells": [2, 2]}
    with sciagents.run(wall, set=changes, output="-hot.hdf") as result:
        assert result.probe("joint").value == pytest.approx(6)
    assert ("-hot.hdf" in names(), "solving" in capsys.readouterr().err) == (True, True)


def test_errors_and_warnings_are_the_programs():
    with pytest.raises(sciagents.InputError, match=r"^model: probe.face.att: unknown key"):
        sciagents.run(SLAB | {"probe": {"face": {"att": 1}}}, progress=False)
    with pytest.raises(sciagents.RunError, match=r"steady state|Newton") as raised:
        sciagents.run(SLAB, set={"subdomain.slab.source": "exp(u)"}, progress=False)
    assert raised.value.status == 1
    with pytest.warns(sciagents.RunWarning, match="nothing uses the parameter `hot`"):
        sciagents.run(SLAB, set={"boundary.left.value": 1}, progress=False).close()


def test_a_sweep_gives_its_table_and_its_failures():
    with pytest.warns(sciagents.RunWarning, match="has failed"):
        found = sciagents.sweep(SLAB, {"k": np.linspace(-1, 3, 3), "hot": range(10, 30, 10)}, progress=False)
    assert found.table["probes.face"] == pytest.approx([np.nan, np.nan, 5, 10, 7.5, 15], nan_ok=True)
    assert (found.runs[5].open().probe("face").value, found.report.is_file()) == (pytest.approx(15), True)
    with pytest.raises(sciagents.InputError, match="did you mean `hot`"):
        sciagents.sweep(SLAB, {"hto": [1, 2]})


def test_a_fit_takes_columns():
    found = sciagents.fit(SLAB, {"k": (0, None)}, {"hot": np.array([10, 20]), "face": [8.1, 15.95]}, progress=False)
    assert (found.values, found["k"].uncertainty) == (pytest.approx({"k": 4}), pytest.approx(0.125, 1e-3))
    assert found.residuals["residual"] == pytest.approx([-0.1, 0.05], abs=1e-4)


def test_an_interruption_ends_the_program(blocks, ranks):
    def interrupt(line):
        if line.startswith("step"):
            raise KeyboardInterrupt

    endless = {"time.end": 1e6, "time.write_every": 1000, "solve.accuracy": False, "title": f"endless-{os.getpid()}"}
    with pytest.raises(KeyboardInterrupt):
        sciagents.run(blocks, set=endless, ranks=ranks, progress=interrupt)
    assert subprocess.run(["pgrep", "-f", endless["title"]], capture_output=True).stdout == b""


def test_the_example_finds_the_best_spreader():
    command, env = [sys.executable, ROOT / "inputs/optimise-spreader.py"], {"PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run(command, env=os.environ | env, capture_output=True, encoding="utf-8", timeout=TIMEOUT)
    radius, _, peak, _, grams, _ = map(float, re.findall(r"[\d.]+", done.stdout))
    assert grams == pytest.approx(40, abs=0.1), done.stderr
    for other in (0.9e-3 * radius, 1.1e-3 * radius):
        design = {"radius": other, "thickness": 0.04 / 8960 / np.pi / other**2}
        assert sciagents.run(ROOT / "inputs/spreader.toml", set=design, progress=False).probe("peak").value > peak
