"""Extrusions, copies and wildcards, and the meshes that Gmsh makes of solids."""

import math
import re

import pytest

from cases import gmsh
from conftest import AS_STATED, sciagents, solve, write

BAR = """\
[subdomain.bar]
rectangle = [[0, 0], [3, 2]]
extrude = [1, 1.5]
diffusion = 2

[[subdomain.bar.holes]]
disk = { center = [0.5, 0.5], radius = 0.2 }
repeat = [{ count = 3, step = [1, 0] }, { count = 2, step = [0, 1] }]

[boundary]
bottom.value = 0
top.value = 1
front.influx = 0
back.influx = 0
left.influx = 0
"""
LINEAR = """\
defaults = { mesh = "part.msh", diffusion = 1, exact = "x - 2 * y + 3 * z" }
boundary.skin = { rest = true, value = "x - 2 * y + 3 * z" }
"""


def test_extrusion_keeps_its_holes_and_names_its_sides(ranks):
    boundaries, section = solve(write("bar.toml", BAR), ranks=ranks)["boundaries"], 6 - 6 * math.pi * 0.2**2

    measures = {name: boundary["measure"] for name, boundary in boundaries.items()}
    assert measures == pytest.approx(
        {"bottom": section, "top": section, "front": 1.5, "back": 1.5, "left": 1}, rel=1e-4
    )
    assert boundaries["bottom"]["flow"] == pytest.approx(4 * section, rel=1e-4)


def test_mesh_file_can_be_extruded():
    gmsh(write("part.geo", 'SetFactory("OpenCASCADE");\nDisk(1) = {0, 0, 0, 1};\n'), "-2", "-order", 2)
    summary = solve(write("rod.toml", LINEAR + "subdomain.rod.extrude = [0, 2]\n"), *AS_STATED)

    assert summary["boundaries"]["skin"]["measure"] == pytest.approx(6 * math.pi, rel=1e-3)
    assert summary["error"]["max"] < 1e-6


def test_copies_are_numbered_and_one_can_differ():
    model = """\
[subdomain]
slab = { rectangle = [[0, 0], [1, 1]], diffusion = 1, repeat = { count = 3, step = [1, 0] } }
slab_2.diffusion = 0.5

[boundary]
left.value = 8
right.value = 0
"""
    summary = solve(write("slabs.toml", model))
    assert {name: part["max"] for name, part in summary["subdomains"].items()} == pytest.approx(
        {"slab_1": 8, "slab_2": 6, "slab_3": 2}
    )


def test_wildcard_makes_a_subdomain_of_each_group():
    squares = "".join(f'Rectangle({i}) = {{{i}, 0, 0, 1, 1}}; Physical Surface("{name}") = {{{i}}};\n'
                      for i, name in enumerate(["cell1", "cell2", "lid"], 1))  # fmt: skip
    gmsh(write("part.geo", f'SetFactory("OpenCASCADE");\n{squares}'), "-2")
    summary = solve(
        write("cells.toml", LINEAR.replace(" + 3 * z", "") + '[subdomain]\n"cell*" = {}\nlid = {}\n'), *AS_STATED
    )

    assert list(summary["subdomains"]) == ["cell1", "cell2", "lid"]
    assert summary["error"]["max"] < 1e-6


@pytest.mark.parametrize("order", [1, 2])
def test_pyramids_carry_a_linear_field(order, ranks):
    geometry = """\
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 1, 1, 1};
Transfinite Curve{:} = 4; Transfinite Surface{1}; Recombine Surface{1};
"""
    gmsh(write("part.geo", geometry), "-3", "-order", order)
    summary = solve(write("box.toml", LINEAR + "subdomain.box = {}\n"), *AS_STATED, ranks=ranks)

    assert summary["boundaries"]["skin"]["measure"] == pytest.approx(6)
    assert summary["error"]["max"] < 1e-6


def test_tangled_cells_are_straightened_and_counted():
    geometry = """\
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 30, 30, 6}; Cylinder(2) = {0, 15, 3, 30, 0, 0, 2.7};
BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}
"""
    gmsh(write("part.geo", geometry), "-3", "-order", 2, "-clmin", 4, "-clmax", 4)
    summary = solve(write("plate.toml", LINEAR + "subdomain.plate = {}\n"), *AS_STATED)

    assert any(re.search(r"\b[1-9]\d* .*cell.* straightened", warning) for warning in summary["warnings"])
    assert summary["error"]["max"] < 1e-4


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("extrude = [1, 1.5]", "extrude = [1, 1]", "extrude"),
        ("rectangle = [[0, 0], [3, 2]]", "box = [[0, 0, 0], [3, 2, 1]]", "extrude"),
        ("count = 3", "count = 0", "count"),
        ("count = 3", "count = 1e9", "count"),
        ("step = [1, 0]", "step = [0, 0]", "step"),
        ("subdomain.bar", 'subdomain."bar*"', "repeat"),
    ],
)
def test_bad_solid_is_refused(old, new, cause):
    outcome = sciagents("run", write("bar.toml", BAR.replace(old, new)))
    assert outcome.status == 2
    assert re.search(rf"bar.toml:\d.*{cause}", outcome.stderr)
