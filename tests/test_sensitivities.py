"""`run --sensitivity` against the derivatives of closed forms, and against differences of runs on one mesh."""

import json
from functools import reduce
from math import cosh, erf, exp, log, pi, sqrt, tanh

import pytest

from conftest import sciagents, settings, solve, write
from outside_models import dense, wall

SIGMA = 5.670374419e-8

# For each case: its parameters, its model, and closed forms by the output's path in `sensitivities`.
CLOSED_FORMS = {
    "fin": (
        {"k": 200, "h": 25, "L": 0.1, "base": 80},
        """
        subdomain.fin = { rectangle = [[0, 0], ["L", 0.002]], diffusion = "k" }
        boundary.left.value = "base"
        boundary.air = { on = ["top", "bottom"], convection = "h", ambient = 20 }
        probe.tip.at = ["L", 0.001]
        """,
        {
            "probes/tip": lambda k, h, L, base: 20 + (base - 20) / cosh(L * sqrt(1000 * h / k)),
            "boundaries/air": lambda k, h, L, base: (base - 20) * sqrt(0.004 * h * k) * tanh(L * sqrt(1000 * h / k)),
        },
    ),
    "lagged pipe": (
        {"a": 0.02, "b": 0.05, "x0": 0.3, "h": 8},
        """
        subdomain.steel.disk = { center = ["x0", 0], radius = "a" }
        subdomain.steel.holes = [{ disk = { center = ["x0", 0], radius = 0.015 } }]
        subdomain.steel.diffusion = 1
        subdomain.wool.disk = { center = ["x0", 0], radius = "b" }
        subdomain.wool.holes = [{ disk = { center = ["x0", 0], radius = "a" } }]
        subdomain.wool.diffusion = 0.2
        boundary.bore = { subdomain = "steel", on = "holes", value = 100 }
        boundary.air = { rest = true, convection = "h", ambient = 0 }
        """,
        {"boundaries/air": lambda a, b, x0, h: 200 * pi / (log(a / 0.015) + log(b / a) / 0.2 + 1 / (h * b))},
    ),
    "extruded sleeve": (
        {"r": 0.5, "H": 0.4, "angle": 25, "size": 2},
        """
        [subdomain.sleeve]
        disk = { center = [0, 0], radius = 1 }
        holes = [{ disk = { center = [0, 0], radius = "r" } }]
        extrude = [0, "H"]
        place = { scale = "size", rotate = "angle", axis = [1, 1, 0] }
        diffusion = 3
        [boundary]
        bottom.value = 0
        top.value = 10
        """,
        {"boundaries/bottom": lambda r, H, angle, size: 30 * pi * (1 - r * r) * size / H},
    ),
    "a jump and a where": (
        {"a": 0.3, "w": 0.6, "k": 4},
        """
        subdomain.slab = { rectangle = [[0, 0], [1, 1]], diffusion = "if(x < a, k, 1)" }
        subdomain.strip = { rectangle = [[0, 2], [1, 2.1]], diffusion = 1 }
        boundary.hot = { subdomain = "slab", on = "left", value = 1 }
        boundary.cold = { subdomain = "slab", on = "right", value = 0 }
        boundary.heater = { subdomain = "strip", on = "top", where = "x <= w", influx = 5 }
        boundary.sink = { subdomain = "strip", on = "bottom", value = 0 }
        """,
        {"boundaries/cold": lambda a, w, k: 1 / (a / k + 1 - a), "boundaries/sink": lambda a, w, k: 5 * w},
    ),
    "terms that are zero": (
        {"R": 0, "q": 0, "cold": 0},
        """
        subdomain.a = { rectangle = [[0, 0], [1e-3, 1e-3]], diffusion = 400 }
        subdomain.b = { rectangle = [[1e-3, 0], [2e-3, 1e-3]], diffusion = 400, source = "q" }
        interface."a|b".resistance = "R"
        boundary.left.value = 100
        boundary.right.value = "cold"
        """,
        {"boundaries/left": lambda R, q, cold: -1e-3 * (100 - cold - q * 0.5e-6 / 400) / (5e-6 + R)},
    ),
    "Kirchhoff": (
        {"b": 0.01, "hot": 200},
        """
        subdomain.slab = { box = [[0, 0, 0], [1, 0.5, 0.5]], diffusion = "1 + b * u" }
        boundary.left.value = "hot"
        boundary.right.value = 0
        probe.middle.at = [0.5, 0.2, 0.2]
        """,
        {
            "boundaries/right": lambda b, hot: 0.25 * (hot + 0.5 * b * hot**2),
            "probes/middle": lambda b, hot: (sqrt(1 + b * hot + 0.5 * (b * hot) ** 2) - 1) / b,
        },
    ),
    "radiator": (
        {"e": 0.7, "q": 5000},
        """
        absolute_zero = 0
        subdomain.plate = { rectangle = [[0, 0], [0.01, 1]], diffusion = 20 }
        boundary.left.influx = "q"
        boundary.right = { radiation = "e * 5.670374419e-8", ambient = 300 }
        probe.face.at = [0.01, 0.5]
        """,
        {"probes/face": lambda e, q: (q / (e * SIGMA) + 300**4) ** 0.25},
    ),
    "Joule heat": (
        {"volts": 0.2, "b": 0.004, "L": 0.1},
        """
        [subdomain.wire]
        rectangle = [[0, 0], ["L", 0.02]]
        diffusion = 50
        source = "dissipation(V)"
        field.V.diffusion = "1e6 / (1 + b * u)"
        [boundary]
        left = { value = 0, field.V.value = "volts" }
        right = { value = 0, field.V.value = 0 }
        [probe]
        peak.reduce = "max"
        """,
        {"probes/peak": lambda volts, b, L: (sqrt(1 + b * 1e6 * volts**2 / 200) - 1) / b},
    ),
    "controller": (
        {"gain": 3, "aim": 50},
        """
        subdomain.slab = { rectangle = [[0, 0], [1, 1]], diffusion = 2 }
        boundary.left.influx = "gain * (aim - probe(face))"
        boundary.right.value = 0
        probe.face.at = [0, 0.5]
        """,
        {"probes/face": lambda gain, aim: gain * aim / (2 + gain)},
    ),
    "pellet": (
        {"rate": 9, "D": 1},
        """
        subdomain.pellet = { rectangle = [[0, 0], [1, 0.2]], field.c = { diffusion = "D", reaction = "rate" } }
        boundary.right.field.c.value = 1
        """,
        {"fields/c/boundaries/right": lambda rate, D: -0.2 * sqrt(rate * D) * tanh(sqrt(rate / D))},
    ),
    "advection": (
        {"v": 3},
        """
        subdomain.duct = { rectangle = [[0, 0], [1, 0.1]], diffusion = 1, capacity = 1, velocity = ["v", 0] }
        boundary.left.value = 0
        boundary.right.value = 1
        probe.middle.at = [0.5, 0.05]
        """,
        {"probes/middle": lambda v: (exp(0.5 * v) - 1) / (exp(v) - 1)},
    ),
    "thick cylinder": (
        {"a": 1, "E": 2e5, "nu": 0.3, "p": 40},
        """
        [subdomain.tube]
        disk = { center = [0, 0], radius = 2 }
        holes = [{ disk = { center = [0, 0], radius = "a" } }]
        elasticity = { young = "E", poisson = "nu", plane = "stress" }
        [boundary]
        holes.pressure = "p"
        [probe]
        hoop = { at = ["a", 0], of = "stress_yy" }
        growth = { at = [2, 0], of = "disp_x" }
        """,
        {
            "probes/hoop": lambda a, E, nu, p: p * (4 + a * a) / (4 - a * a),
            "probes/growth": lambda a, E, nu, p: 4 * p * a * a / (4 - a * a) / E,
        },
    ),
    "held bar": (
        {"alpha": 1e-5, "E": 2e5, "hot": 80, "w": 0.2},
        """
        [subdomain.bar]
        rectangle = [[0, 0], [1, "w"]]
        diffusion = 1
        elasticity = { young = "E", poisson = 0, expansion = "alpha", reference = 0, plane = "stress" }
        [boundary]
        left = { value = "hot", displacement.x = 0 }
        right = { value = "hot", displacement.x = 0 }
        """,
        {"forces/boundaries/left/0": lambda alpha, E, hot, w: E * alpha * hot * w},
    ),
    "press fit": (
        {"d": 0.02, "b": 40},
        """
        defaults.elasticity = { young = 2e5, poisson = 0.3, plane = "stress" }
        subdomain.shaft.disk = { center = [0, 0], radius = 20 }
        subdomain.hub.disk = { center = [0, 0], radius = "b" }
        subdomain.hub.holes = [{ disk = { center = [0, 0], radius = 20 } }]
        interface."shaft|hub" = { mechanical = "contact", interference = "d" }
        probe.grip = { reduce = "mean", interface = "shaft|hub", of = "contact_pressure" }
        """,
        {"probes/grip": lambda d, b: 2e5 * d * (b * b - 400) / (40 * b * b)},
    ),
    "coolant": (
        {"m": 0.01, "h": 3500, "L": 0.5},
        """
        subdomain.wall = { rectangle = [[0, 0], ["L", 0.01]], diffusion = 1e7 }
        channel.water = { from = [0, 0], to = ["L", 0], mass_flow = "100 * m", specific_heat = 4180, inlet = 25 }
        boundary.top.value = 80
        boundary.bottom = { channel = "water", convection = "h" }
        """,
        {"channels/water/outlet": lambda m, h, L: 80 - 55 * exp(-h * L / (418000 * m))},
    ),
    "grey cylinders": (
        {"e": 0.3, "b": 0.2},
        """
        absolute_zero = 0
        defaults.diffusion = 1e7
        subdomain.rod.disk = { center = [0, 0], radius = 0.1 }
        subdomain.rod.holes = [{ disk = { center = [0, 0], radius = 0.05 } }]
        subdomain.tube.disk = { center = [0, 0], radius = 0.3 }
        subdomain.tube.holes = [{ disk = { center = [0, 0], radius = "b" } }]
        [boundary]
        core = { subdomain = "rod", on = "holes", value = 800 }
        hot = { subdomain = "rod", rest = true, emissivity = 0.5 }
        cold = { subdomain = "tube", on = "holes", emissivity = "e" }
        outside = { subdomain = "tube", rest = true, value = 300 }
        """,
        {"boundaries/outside": lambda e, b: 0.2 * pi * SIGMA * (800**4 - 300**4) / (2 + 0.1 / b * (1 / e - 1))},
    ),
    "Poiseuille": (
        {"mu": 0.1, "H": 0.5, "p": 3},
        """
        subdomain.duct = { rectangle = [[0, 0], [2, "H"]], fluid = { density = 1, viscosity = "mu" } }
        boundary.left.fluid.pressure = "p"
        boundary.right.fluid.pressure = 0
        """,
        {"volume_flows/boundaries/right": lambda mu, H, p: p * H**3 / (24 * mu)},
    ),
    "a pulse on a lump": (
        {"h": 40, "off": 10, "start": 30, "end": 30, "w": 0.001},
        """
        [subdomain.lump]
        rectangle = [[0, 0], ["w", 0.001]]
        diffusion = 400
        capacity = 4e6
        initial = "start"
        source = "if(t < off, 8e6, 0)"
        [boundary]
        air = { rest = true, convection = "h", ambient = 0 }
        [time]
        end = "end"
        step = 2
        [probe]
        last.reduce = "mean"
        """,
        {
            "probes/last": lambda h, off, start, end, w: (
                lambda rate: start * exp(-rate * end) + 2 / rate * (exp(rate * (off - end)) - exp(-rate * end))
            )(2 * h * (w + 0.001) / (4000 * w))
        },
    ),
    "events that fall together": (
        {"off": 1},
        """
        defaults = { diffusion = 1, capacity = 1, initial = 0 }
        subdomain.lump = { rectangle = [[0, 0], [1, 1]], source = "3 * (t < off) - (t > 1)" }
        time = { end = 2, step = 0.25 }
        probe.last.reduce = "mean"
        """,
        {"probes/last": lambda off: 3 * off - 1},
    ),
    "the time to cool from a steady start": (
        {"h": 40, "q": 3, "limit": 10},
        """
        [subdomain.lump]
        rectangle = [[0, 0], [0.001, 0.001]]
        diffusion = 400
        capacity = 4e6
        initial = "steady"
        source = "if(t > 0, 0, 4e6 * q)"
        [boundary]
        air = { rest = true, convection = "h", ambient = 0 }
        [time]
        end = 100
        [probe]
        cool = { reduce = "mean", each = "l*", time_when = "p < limit" }
        """,
        {"probes/cool/lump": lambda h, q, limit: 1000 / h * log(1000 * q / h / limit)},
    ),
    "half space": (
        {"k": 2, "depth": 0.1},
        """
        subdomain.ground = { rectangle = [[0, 0], [1, 0.1]], diffusion = "k", capacity = 1, initial = 1 }
        boundary.left.value = 0
        time.end = 0.005
        probe.below.at = ["depth", 0.05]
        """,
        {"probes/below": lambda k, depth: erf(depth / (2 * sqrt(0.005 * k)))},
    ),
}


def model(parameters, text):
    listed = ", ".join(f"{name} = {value}" for name, value in parameters.items())
    return write("model.toml", f"parameters = {{ {listed} }}\n{text}")


def slope(summary, path, name):
    keys = path.split("/")
    component = int(keys.pop()) if keys[-1].isdigit() else None
    found = reduce(dict.get, keys, summary["sensitivities"])[name]
    return found if component is None else found[component]


def assert_closed_forms(case, **options):
    parameters, text, forms = CLOSED_FORMS[case]
    summary = solve(model(parameters, text), "--sensitivity", ",".join(parameters), **options)
    assert [warning for warning in summary["warnings"] if "sensitivit" in warning] == []
    for path, form in forms.items():
        for name, value in parameters.items():
            step = 1e-6 * value or {"R": 1e-11, "q": 1e3}.get(name, 1e-6)
            above, below = (form(**parameters | {name: value + side * step}) for side in (1, -1))
            least = 1e-3 * abs(above / value) if value else 0
            assert slope(summary, path, name) == pytest.approx((above - below) / (2 * step), rel=0.01, abs=least), name


@pytest.mark.parametrize("case", CLOSED_FORMS)
def test_closed_forms(case):
    assert_closed_forms(case)


@pytest.mark.parametrize("case", ["lagged pipe", "Joule heat", "held bar", "Poiseuille", "a pulse on a lump"])
def test_closed_forms_on_three_ranks(case):
    assert_closed_forms(case, ranks=3)


ON_ONE_MESH = {
    "buoyancy": (
        {"Ra": 2e4, "mu": 0.71},
        """
        [subdomain.air]
        rectangle = [[0, 0], [1, 1]]
        cells = [8, 8]
        diffusion = 1
        capacity = 1
        fluid = { density = 1, viscosity = "mu", body_force = [0, "0.71 * Ra * (u - 0.5)"] }
        [boundary]
        left.value = 1
        right.value = 0
        [probe]
        it = { at = [0.2, 0.5], of = "vel_y" }
        """,
    ),
    "melting": (
        {"heat": 50, "q": 100, "k": 1},
        """
        [subdomain.wax]
        rectangle = [[0, 0], [1, 0.1]]
        cells = [20, 1]
        diffusion = "k"
        capacity = 1
        initial = 0
        latent = { heat = "heat", from = 5, to = 10 }
        [boundary]
        left.influx = "q"
        [time]
        end = 0.3
        step = 0.03
        [probe]
        it.at = [0, 0.05]
        """,
    ),
    "substeps, with a stress in time": (
        {"k": 3, "E": 100},
        """
        defaults = { capacity = 1, initial = 0, diffusion = 1, cells = [4, 4], element = "p1" }
        subdomain.a = { rectangle = [[0, 0], [1, 1]], diffusion = "k", substeps = 3 }
        subdomain.b.rectangle = [[1, 0], [2, 1]]
        subdomain.b.elasticity = { young = "E", poisson = 0.3, expansion = 1e-4, reference = 0, plane = "strain" }
        boundary.left.value = "10 * t"
        boundary.right.displacement = { x = 0, y = 0 }
        time = { end = 1, step = 0.25 }
        probe.it = { reduce = "mean", of = "von_mises", over_time = "integral" }
        """,
    ),
    "multigrid on meshes that do not match": (
        {"k": 30, "R": 0.01, "power": 5},
        """
        solve.relaxation = "multilevel"
        subdomain.board = { box = [[0, 0, 0], [2, 2, 1]], diffusion = 1, cells = [9, 9, 5], element = "p1" }
        material.silicon = { diffusion = "k", total_source = "power" }
        subdomain.chip = { box = [[0.5, 0.5, 1], [1.2, 1.3, 1.2]], material = "silicon", cells = [4, 4, 2] }
        interface."board|chip".resistance = "R"
        boundary.bottom = { convection = 3, ambient = 300 }
        probe.it = { reduce = "mean", subdomain = "chip" }
        """,
    ),
    "finite differences": (
        {"k": 2, "L": 1.5},
        """
        subdomain.a = { rectangle = [[0, 0], ["L", 1]], diffusion = "k", source = 1, element = "fd", cells = [6, 6] }
        boundary.all = { rest = true, value = 0 }
        probe.it.reduce = "mean"
        """,
    ),
}


@pytest.mark.parametrize("case", ON_ONE_MESH)
def test_differences_on_one_mesh(case):
    parameters, text = ON_ONE_MESH[case]
    fixed = [model(parameters, text), *settings("solve.accuracy=false", "solve.tolerance=1e-11")]
    summary = solve(*fixed, "--sensitivity", ",".join(parameters))
    for name, value in parameters.items():
        above, below = (solve(*fixed, "--set", f"{name}={value * side}")["probes"]["it"] for side in (1.001, 0.999))
        assert slope(summary, "probes/it", name) == pytest.approx((above - below) / (0.002 * value), rel=1e-3), name


def test_an_outside_solver_takes_part():
    model = wall(dense(), parameters={"hot": 4}, boundary={"left": {"value": 0}, "right": {"value": "hot"}})
    assert slope(solve(model, "--sensitivity", "hot"), "probes/joint", "hot") == pytest.approx(0.75, rel=1e-4)


def test_sensitivities_change_no_other_number_and_are_stored():
    parameters, text, _ = CLOSED_FORMS["fin"]
    plain, more = (solve(model(parameters, text), *options) for options in ([], ["--sensitivity", "k, L"]))
    assert more.pop("sensitivities")["parameters"] == {"k": 200, "L": 0.1}
    assert plain | {"seconds": 0} == more | {"seconds": 0}
    assert "change for 1% more" in sciagents("run", "model.toml", "--sensitivity", "h").stdout


SLAB = """
    subdomain.a = { rectangle = [[0, 0], ["L", 1]], diffusion = "max(k, 2)", cells = ["n", "floor(m + 0.5)"] }
    subdomain.b = { rectangle = [[1, 0], [2, 1]], diffusion = "if(c > 1, 2, 1)", size = "h" }
    boundary.left.value = 1
    boundary.right.value = 0
"""
OF_SLAB = {"L": 1, "k": 2, "c": 1, "n": 4, "m": 3, "h": 0.3}


@pytest.mark.parametrize(
    ("name", "words"), [("l", "did you mean `L`"), ("n", "is a count"), ("m", "whole steps"), ("h", "meshed or solved")]
)
def test_what_has_no_derivative_is_refused(name, words):
    outcome = sciagents("run", model(OF_SLAB, SLAB), "--sensitivity", name)
    assert (outcome.status, words in outcome.stderr, f"--sensitivity {name}" in outcome.stderr) == (2, True, True)


@pytest.mark.parametrize(("name", "words"), [("L", "would part or overlap"), ("c", "is not known")])
def test_what_cannot_be_known_is_null_with_a_warning(name, words):
    summary = solve(model(OF_SLAB, SLAB), "--sensitivity", name)
    assert slope(summary, "boundaries/right", name) is None
    assert words in json.dumps(summary["warnings"])


def test_a_singular_value_has_no_sensitivity():
    text = """
        subdomain.a = { polygon = [[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]], diffusion = "k" }
        boundary.hot = { where = "y == 2", value = 1 }
        boundary.cold = { where = "x == 2", value = 0 }
        probe.corner = { at = [1, 1], of = "flux_x" }
    """
    summary = solve(model({"k": 2}, text), "--sensitivity", "k")
    assert slope(summary, "probes/corner", "k") is None
    assert slope(summary, "boundaries/cold", "k") == pytest.approx(summary["boundaries"]["cold"]["flow"] / 2)
