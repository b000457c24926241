"""Stress."""

import math

import numpy as np

from .draw import Draw, Drawn, own


def _solid(draw: Draw) -> tuple[float, float]:
    """Young's modulus and Poisson's ratio of steel, aluminium, concrete, a plastic or rubber."""
    return draw.choice([(210e9, 0.3), (70e9, 0.33), (30e9, 0.2), (3e9, 0.4), (5e6, 0.499)])


def pressed_tube(draw: Draw) -> Drawn:
    (young, poisson), bore = _solid(draw), draw.between(0.005, 0.5)
    outer, pressure = bore * (1 + draw.between(0.03, 8)), young * draw.between(1e-6, 1e-4)
    text = f"""
[subdomain.tube]
disk = {{ center = [0, 0], radius = {outer} }}
holes = [{{ disk = {{ center = [0, 0], radius = {bore} }} }}]
elasticity = {{ young = {young}, poisson = {poisson}, plane = "strain" }}
[boundary.holes]
pressure = {pressure}
[probe]
hoop = {{ at = [{bore}, 0], of = "stress_yy" }}
widening = {{ at = [{bore}, 0], of = "disp_x" }}
"""
    mean = pressure * bore**2 / (outer**2 - bore**2)
    widening = (1 + poisson) / young * mean * ((1 - 2 * poisson) * bore + outer**2 / bore)
    return Drawn(text, {"probes.hoop": own(mean * (1 + (outer / bore) ** 2)), "probes.widening": own(widening)})


def loaded_beam(draw: Draw) -> Drawn:
    """Half of a beam on two supports under an even load, with the end tractions of Timoshenko's polynomial solution."""
    (young, poisson), half = _solid(draw), draw.between(0.002, 0.2)
    span = half * draw.between(4, 200)
    load, inertia = 1e-3 * young * (half / span) ** 3, 2 * half**3 / 3
    factor = load / (2 * inertia)
    text = f"""
[subdomain.beam]
rectangle = [[0, {-half}], [{span}, {half}]]
elasticity = {{ young = {young}, poisson = {poisson}, plane = "stress" }}
[boundary]
left = {{ displacement = {{ x = 0 }} }}
bottom = {{ traction = [0, {load}] }}
right = {{ traction = ["{factor} * (2 * y^3 / 3 - 0.4 * {half}^2 * y)", "-{factor * span} * ({half}^2 - y^2)"] }}
support = {{ at = [{span}, 0], displacement = {{ y = 0 }} }}
[probe]
sag = {{ at = [0, 0], of = "disp_y" }}
stress = {{ reduce = "max", of = "stress_xx" }}
"""
    sag = 5 * load * span**4 / (24 * young * inertia) * (1 + 2.4 * (half / span) ** 2 * (0.8 + poisson / 2))
    return Drawn(text, {"probes.sag": own(sag), "probes.stress": own(factor * (span**2 * half + 4 * half**3 / 15))})


def plate_with_hole(draw: Draw) -> Drawn:
    """A quarter of a plate, with the tractions of Kirsch's solution."""
    (young, poisson), radius = _solid(draw), draw.between(0.001, 0.05)
    length, width, pull = radius * draw.between(2, 100), radius * draw.between(2, 30), 1e-4 * young
    ratio, angle = f"({radius}^2 / (x^2 + y^2))", "atan2(y, x)"

    def term(wave: str, double: float, quadruple: float) -> str:
        return f"{ratio} * ({double} * {wave}(2 * {angle}) + {quadruple} * (1 - 1.5 * {ratio}) * {wave}(4 * {angle}))"

    xx, yy, xy = (
        f'"{pull} * ({it})"'
        for it in ("1 - " + term("cos", 1.5, 1), "-" + term("cos", 0.5, -1), "-" + term("sin", 0.5, 1))
    )
    text = f"""
[subdomain.plate]
rectangle = [[0, 0], [{length}, {width}]]
holes = [{{ disk = {{ center = [0, 0], radius = {radius} }} }}]
elasticity = {{ young = {young}, poisson = {poisson}, plane = "{draw.choice(["stress", "strain"])}" }}
[boundary]
left = {{ displacement = {{ x = 0 }} }}
bottom = {{ displacement = {{ y = 0 }} }}
right = {{ traction = [{xx}, {xy}] }}
top = {{ traction = [{xy}, {yy}] }}
[probe]
peak = {{ reduce = "max", of = "stress_xx" }}
across = {{ at = [{radius}, 0], of = "stress_yy" }}
"""
    return Drawn(text, {"probes.peak": own(3 * pull), "probes.across": own(-pull)})


def bent_plate(draw: Draw) -> Drawn:
    """A quarter of a simply supported plate under a pressure of one half wave, which 3D elasticity solves exactly."""
    (young, poisson), length = _solid(draw), draw.between(0.05, 2)
    width, half = length * draw.between(0.5, 1), length * draw.between(0.004, 0.1)
    pressure, wave = 1e-3 * young * (half / length) ** 3, math.pi / 2 * math.hypot(1 / length, 1 / width)
    # In the direction of the wave this is plane strain. The stress function's odd part bends the mid-plane.
    cosh, sinh, depth = math.cosh(wave * half), math.sinh(wave * half), wave * half
    ends = np.array([[sinh, depth * cosh], [cosh, cosh + depth * sinh]])
    of_sinh, of_cosh = np.linalg.solve(ends, [pressure / 2, 0])
    sag = (1 + poisson) / (young * wave) * ((1 - 2 * poisson) * of_cosh - of_sinh)
    text = f"""
[subdomain.plate]
box = [[0, 0, {-half}], [{length}, {width}, {half}]]
elasticity = {{ young = {young}, poisson = {poisson} }}
[boundary]
left = {{ displacement = {{ x = 0 }} }}
front = {{ displacement = {{ y = 0 }} }}
right = {{ displacement = {{ y = 0, z = 0 }} }}
back = {{ displacement = {{ x = 0, z = 0 }} }}
top = {{ pressure = "{pressure} * cos(pi * x / {2 * length}) * cos(pi * y / {2 * width})" }}
[probe]
sag = {{ at = [0, 0, 0], of = "disp_z" }}
"""
    return Drawn(text, {"probes.sag": own(sag)})
