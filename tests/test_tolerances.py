"""A `where` with a tolerance claims what the same `where` without it does."""

import pytest

from cases import gmsh
from conftest import solve, write

TOLERANCES = [1e-3, 1e-6, 1e-7, 1e-8, 1e-13]
SHAPES = {
    "rectangle": "rectangle = [[0, 0], ['L', 'L']]",
    "grid": "rectangle = [[0, 0], ['L', 'L']], cells = [5, 5]",
    "polygon": "polygon = [[0, 0], ['L', 0], ['L', 'L'], [0, 'L']], size = 'L / 6'",
    "box": "box = [[0, 0, 0], ['L', 'L', 'L']], size = 'L / 3'",
    "file": "mesh = 'square.msh', place = { scale = 'L' }",
}
# u = 1 - x / L, if each side gets its own condition.
SIDES = """
parameters = {{ L = {size}, tol = "{tolerance} * L" }}
subdomain.a = {{ {shape}, diffusion = 1, exact = "1 - x / L" }}
boundary.held = {{ where = "x > L - tol", value = 0 }}
boundary.heated = {{ where = "abs(x) < tol", influx = "1 / L" }}
boundary.floor = {{ where = "y <= tol && x > -tol", influx = 0 }}
"""


def measures(summary, section="boundaries"):
    return {name: entry["measure"] for name, entry in summary[section].items()}


@pytest.mark.parametrize("tolerance", TOLERANCES)
@pytest.mark.parametrize("shape", SHAPES)
def test_sides_that_meet_in_a_corner(shape, tolerance):
    if shape == "file":
        gmsh(write("square.geo", 'SetFactory("OpenCASCADE");\nRectangle(1) = {0, 0, 0, 1, 1};\n'), "-2")
    for size in (1, 3.14159e-5):
        summary = solve(write("m.toml", SIDES.format(size=size, tolerance=tolerance, shape=SHAPES[shape])))
        side = size ** (2 if shape == "box" else 1)
        assert measures(summary) == pytest.approx(dict.fromkeys(["held", "heated", "floor"], side), rel=1e-9, abs=0)
        assert (summary["error"]["max"] < 1e-6, summary["warnings"]) == (True, [])


@pytest.mark.parametrize("tolerance", TOLERANCES)
def test_a_side_whose_plane_runs_through_another(tolerance):
    model = f"""
    subdomain.a = {{ polygon = [[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]], size = 0.2, diffusion = 1 }}
    boundary.held = {{ where = "abs(x - 1) < {tolerance}", value = 0 }}
    """
    assert measures(solve(write("m.toml", model))) == pytest.approx({"held": 1}, rel=1e-9)


@pytest.mark.parametrize("tolerance", TOLERANCES)
@pytest.mark.parametrize("shape", ["rectangle", "box"])
def test_two_laws_share_an_interface(shape, tolerance, ranks):
    near, far = (", 0", ", 1") if shape == "box" else ("", "")
    model = f"""
    defaults.diffusion = 1
    subdomain.a = {{ {shape} = [[0, 0{near}], [1, 1{far}]], size = 0.3 }}
    subdomain.b = {{ {shape} = [[1, 0{near}], [2, 1{far}]], size = 0.4 }}
    boundary.hot = {{ where = "x < {tolerance}", value = 3 }}
    boundary.cold = {{ where = "x > 2 - {tolerance}", value = 0 }}
    interface.low = {{ between = ["a", "b"], where = "y < 0.25 + {tolerance}", resistance = 1 }}
    interface.high = {{ between = ["a", "b"], where = "y > 0.25 - {tolerance}", resistance = 1 }}
    """
    summary = solve(write("m.toml", model), ranks=ranks)
    assert measures(summary, "interfaces") == pytest.approx({"low": 0.25, "high": 0.75}, abs=1.01 * tolerance + 1e-12)
    assert summary["boundaries"]["cold"]["flow"] == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize(
    ("selector", "measure"),
    [
        ("on = 'top', where = 'x < 1e-4'", 1e-4),
        ("where = 'y == 0 && x > 1 - 1e-4 && x <= 1'", 1e-4),
        ("where = 'abs(x - 0.5) < 1e-4'", 4e-4),
        ("where = 'x == 0 || (y < 1e-9 && abs(x - 0.5) < 1e-4)'", 1.0002),
        ("where = 'y == 0 && x <= 1 + 1e-3'", 1.001),
        ("where = 'x < 0.01'", 1.02),
    ],
)
def test_a_narrow_strip_is_no_tolerance(selector, measure):
    model = f"""
    defaults = {{ diffusion = 1, size = 0.2 }}
    subdomain.plate.rectangle = [[0, 0], [1, 1]]
    subdomain.coat.rectangle = [[1, 0], [1.001, 1]]
    boundary.strip = {{ {selector}, value = 0 }}
    """
    assert measures(solve(write("m.toml", model))) == pytest.approx({"strip": measure}, rel=1e-9)
