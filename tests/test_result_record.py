"""The group /sciagents: what was solved, and how it went."""

import json

import h5py
import numpy as np
import pytest

from conftest import WALL, sciagents, solve, write

MAIN = """\
title = "Mauer, außen"
include = ["wall.toml"]

[probe.across]
line = [[0, 0.5], [3, 0.5]]
points = 4
"""


def texts(dataset):
    return list(dataset.asstr())


@pytest.fixture
def run(wall, ranks):
    summary = solve(write("main.toml", MAIN), "--set", "hot=8", "--refine", 1, ranks=ranks)
    with h5py.File("main.hdf") as file:
        yield summary, file["sciagents"]


def test_record_says_what_was_solved(run):
    _, record = run
    assert record.attrs["format_version"] == 1
    assert sciagents("--version").stdout.split() == ["sciagents", record.attrs["program_version"]]
    assert texts(record["subdomains"]) == ["brick", "stone"]
    assert texts(record["model/paths"]) == ["main.toml", "wall.toml"]
    assert texts(record["model/texts"]) == [MAIN, WALL]
    assert texts(record["model/overrides"]) == ["hot=8"]
    assert record["model"].attrs["refine"] == 1


def test_record_has_the_printed_summary_and_the_probes(run):
    summary, record = run
    assert json.loads(record["summary"][()]) | {"seconds": None} == summary | {"seconds": None}
    assert summary["probes"]["across"] == pytest.approx([0, 6, 8, None])
    np.testing.assert_allclose(record["probes/joint"], [[6]])
    np.testing.assert_allclose(record["probes/across"], [[0, 6, 8, np.nan]], atol=1e-7)


def test_record_has_the_error_of_every_iteration(run):
    summary, record = run
    error, by_interface = record["convergence/error"][:], record["convergence/interface_error"][:]
    assert texts(record["convergence/interfaces"]) == ["brick|stone"]
    assert error.shape == (summary["iterations"] + 1,)
    assert by_interface.shape == (len(error), 1)
    assert (by_interface[:, 0] <= error).all()
    assert error[-1] <= 1e-8
