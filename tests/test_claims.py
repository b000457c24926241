"""Boundaries claim faces inside a part, and faces that a part without their field covers."""

from pathlib import Path

import pytest

from cases import gmsh
from conftest import settings, solve, write

HALVES = {
    2: "Rectangle(1) = {0, 0, 0, 1, 1}; Rectangle(2) = {1, 0, 0, 1, 1};",
    3: "Box(1) = {0, 0, 0, 1, 1, 1}; Box(2) = {1, 0, 0, 1, 1, 1};",
}


def slab(dim, conditions, *options):
    """A slab from x = 0 to 2, with the group "foil" at x = 1, and "foils" there and at x = 2."""
    cells, faces = ("Surface", "Curve") if dim == 2 else ("Volume", "Surface")
    at = [f"{faces} In BoundingBox{{{x - 0.01}, -1, -1, {x + 0.01}, 2, 2}}" for x in range(3)]
    write(
        "slab.geo",
        f"""SetFactory("OpenCASCADE"); {HALVES[dim]} Coherence; MeshSize{{:}} = 0.4;
        Physical {cells}("slab") = {{1, 2}}; Physical {faces}("left") = {at[0]};
        a[] = {at[1]}; b[] = {at[2]};
        Physical {faces}("foil") = a[]; Physical {faces}("foils") = {{a[], b[]}};
        """,
    )
    gmsh("slab.geo", f"-{dim}", *options)
    far = [2, 0.5, 0.5][:dim]
    return write(
        "slab.toml",
        f"""subdomain.slab = {{ mesh = "slab.msh", diffusion = 1, split = 3 }}
        probe.far.at = {far}
        [boundary]
        left.value = 0
        {conditions}
        """,
    )


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("options", [(), ("-order", 2, "-format", "msh22")], ids=["4.1", "2.2"])
def test_a_group_inside_a_part_takes_values_and_fluxes(dim, options, ranks):
    held = solve(slab(dim, "foils.value = 1", *options), ranks=ranks)
    heated = solve(slab(dim, "foil.influx = 3", *options), "--refine", 1)

    assert held["boundaries"]["foils"] == pytest.approx({"flow": -1, "carried": 0, "measure": 2})
    assert heated["boundaries"]["foil"] == pytest.approx({"flow": -3, "carried": 0, "measure": 1})
    assert heated["probes"]["far"] == pytest.approx(3)


def test_only_a_name_claims_a_face_inside_a_part():
    summary = solve(slab(2, "air = { rest = true, influx = 1 }"))

    assert summary["boundaries"]["air"]["measure"] == pytest.approx(5)


def test_a_film_inside_a_part_applies_with_a_warning():
    summary = solve(slab(2, "foil = { convection = 1, ambient = 4 }"))

    assert summary["probes"]["far"] == pytest.approx(2)
    assert 'inside subdomain "slab"' in summary["warnings"][0]


def test_a_face_inside_a_part_is_held_but_takes_no_pressure():
    model = slab(2, "foil.displacement = { x = 0, y = 0 }\nfoils.pressure = 1")
    keys = ["subdomain.slab.elasticity={ young = 100, poisson = 0, plane = 'stress' }", "probe.far.of=disp_x"]

    assert solve(model, *settings(*keys))["probes"]["far"] == pytest.approx(-0.01)


WELD = """\
[subdomain.cell]
rectangle = [[0, -0.01], ["covered", 0]]
diffusion = 25
[subdomain.bar]
rectangle = [[0, 0], [0.1, 0.002]]
diffusion = 390
elasticity = { young = 1e11, poisson = 0.3, expansion = 1e-5, reference = 25, plane = "stress" }
[boundary]
hot = { on = "top", subdomain = "bar", value = 45 }
weld = { on = "bottom", subdomain = "bar", displacement = { x = 0, y = 0 } }
[probe]
stress = { at = [0.05, 0.001], of = "stress_xx" }
"""


@pytest.mark.parametrize("covered", [0.1, 0.0813])
def test_a_support_holds_a_face_that_a_part_without_elasticity_covers(covered, ranks):
    summary = solve(write("weld.toml", f"parameters.covered = {covered}\n{WELD}"), ranks=ranks)

    assert summary["boundaries"]["weld"]["measure"] == pytest.approx(0.1)
    assert summary["probes"]["stress"] == pytest.approx(-2e7, rel=1e-3)


def test_a_face_under_a_part_without_u_can_be_named_but_is_no_rest():
    model = """
        subdomain.plate = { rectangle = [[0, 0], [1, 1]], diffusion = 1, cells = [3, 3] }
        boundary.air = { rest = true, convection = 1, ambient = 0 }
        [subdomain.clamp]
        rectangle = [[0.2, 1], [0.7, 2]]
        diffusion = false
        elasticity = { young = 1, poisson = 0, plane = "stress" }
    """

    assert solve(write("clamp.toml", model))["boundaries"]["air"]["measure"] == pytest.approx(3.5)
    named = solve(write("clamp.toml", f"boundary.top.influx = 2\n{model}"))["boundaries"]
    assert (named["top"]["flow"], named["air"]["measure"]) == pytest.approx((-2, 3))


def test_a_held_group_that_runs_between_two_parts_is_warned_of():
    slab(2, "")
    with Path("slab.geo").open("a") as geometry:
        geometry.write('Physical Surface("near") = {1}; Physical Surface("far") = {2};\n')
    gmsh("slab.geo", "-2")
    model = """
        ignore_groups = ["slab"]
        defaults = { mesh = "slab.msh", diffusion = 1 }
        subdomain = { near = {}, far = {} }
        boundary.foils.value = 1
    """
    assert 'boundary "foils" does not hold' in solve(write("halves.toml", model))["warnings"][0]
