"""Mesh files and tables as they come: what is read, and what gets a warning."""

import pytest

from cases import gmsh
from conftest import BLOCKS, settings, solve, write

BAR = 'SetFactory("OpenCASCADE");\nRectangle(1) = {0, 0, 0, 2, 1};\nMesh.MeshSizeMax = 0.5;\n'
MODEL = """
subdomain.bar = { mesh = "bar.msh", diffusion = 1, source = 1, element = "p2" }
boundary.held = { on = "1", value = 0 }
probe.far.at = [0, 0.5]
"""


def test_a_side_that_is_named_by_a_numeral_is_not_the_side_with_that_number():
    groups = 'Physical Curve("2", 1) = {4};\nPhysical Curve("1", 2) = {2};\nPhysical Surface("bar") = {1};\n'
    gmsh(write("bar.geo", BAR + groups), "-2")
    summary = solve(write("bar.toml", MODEL))
    assert (summary["probes"]["far"], summary["warnings"]) == (pytest.approx(2), [])


def test_periodic_sides_get_a_warning(ranks):
    groups = "Physical Curve(1) = {2};\nPhysical Surface(1) = {1};\n"
    gmsh(write("bar.geo", BAR + groups + "Periodic Curve{3} = {1} Translate{0, 1, 0};\n"), "-2")
    [warning] = solve(write("bar.toml", MODEL), ranks=ranks)["warnings"]
    assert warning.startswith("bar.msh has periodic sides")


@pytest.mark.parametrize(
    ("span", "expected"), [((0, 1), []), ((0, 0.5), ["outlasts it, up to 1,"]), ((0.5, 2), ["starts before it, at 0,"])]
)
def test_a_run_beyond_its_table_of_time_gets_a_warning(span, expected):
    model = write("blocks.toml", f"{BLOCKS}[table.power]\npoints = [[{span[0]}, 6], [{span[1]}, 6]]\n")
    summary = solve(model, *settings("defaults.source=power(t)"))
    assert summary["probes"]["mean"] == pytest.approx(2)
    assert all(words in warning for words, warning in zip(expected, summary["warnings"], strict=True))
