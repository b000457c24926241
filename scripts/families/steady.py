"""Steady conduction, reaction and convection."""

import math

import numpy as np

from .draw import Answer, Array, Draw, Drawn, above, bessel, bisect, own, slab_modes


def _response(waves: Array, thickness: float, conductivity: float, film: float) -> Array:
    """The temperature at the top of a plate for each unit of a flux with these wave numbers. The film is below."""
    safe = np.where(waves > 0, waves, 1)
    slope, ratio = np.tanh(safe * thickness), film / (conductivity * safe)
    waved = (1 + ratio * slope) / (slope + ratio) / (conductivity * safe)
    return np.where(waves > 0, waved, thickness / conductivity + 1 / film)


def _patch_modes(start: float, end: float, length: float, count: int) -> tuple[Array, Array, Array]:
    """The wave numbers of a cosine series, the coefficients of a patch, and each mode's mean over that patch."""
    waves = np.pi * np.arange(count, dtype=np.float64) / length
    means = np.cos(waves * (start + end) / 2) * np.sinc(waves * (end - start) / (2 * np.pi))
    return waves, means * (end - start) / length * np.where(waves > 0, 2, 1), means


def die_on_plate(draw: Draw) -> Drawn:
    length, k, film, air = draw.between(0.02, 0.2), draw.between(20, 400), draw.between(500, 2e4), draw.ambient()
    width, thickness, side = (length * draw.between(*it) for it in [(0.5, 1), (0.02, 0.2), (0.04, 0.3)])
    x, y, power = (
        (length - side) * draw.between(0.2, 0.8),
        (width - side) * draw.between(0.2, 0.8),
        draw.between(1, 100),
    )
    (a, along, mean_a), (b, across, mean_b) = (
        _patch_modes(x, x + side, length, 1500),
        _patch_modes(y, y + side, width, 1500),
    )
    modes = power / side**2 * np.outer(along, across) * _response(np.hypot.outer(a, b), thickness, k, film)
    middle = np.cos(a * (x + side / 2)) @ modes @ np.cos(b * (y + side / 2))
    text = f"""
[subdomain.plate]
box = [[0, 0, 0], [{length}, {width}, {thickness}]]
diffusion = {k}
[boundary]
die = {{ on = "top", where = "{x} <= x <= {x + side} && {y} <= y <= {y + side}", influx = {power / side**2} }}
bottom = {{ convection = {film}, ambient = {air} }}
[probe]
middle = {{ at = [{x + side / 2}, {y + side / 2}, {thickness}] }}
mean = {{ reduce = "mean", boundary = "die" }}
"""
    return Drawn(
        text, {"probes.middle": above(air, float(middle)), "probes.mean": above(air, float(mean_a @ modes @ mean_b))}
    )


def strip_heater(draw: Draw) -> Drawn:
    length, k, film, air = draw.between(0.01, 1), draw.material().conductivity, draw.between(10, 1e4), draw.ambient()
    thickness, side, flux = length * draw.between(0.01, 0.5), length * draw.between(0.003, 0.3), draw.between(1e3, 1e5)
    x = (length - side) * draw.between(0.1, 0.9)
    waves, patch, means = _patch_modes(x, x + side, length, 400_000)
    modes = flux * patch * _response(waves, thickness, k, film)
    text = f"""
[subdomain.plate]
rectangle = [[0, 0], [{length}, {thickness}]]
diffusion = {k}
[boundary]
top = {{ influx = "if({x} < x < {x + side}, {flux}, 0)" }}
bottom = {{ convection = {film}, ambient = {air} }}
[probe]
middle = {{ at = [{x + side / 2}, {thickness}] }}
"""
    middle = float(modes @ np.cos(waves * (x + side / 2)))
    return Drawn(text, {"probes.middle": above(air, middle), "boundaries.bottom.flow": own(flux * side * means[0])})


def fin(draw: Draw) -> Drawn:
    half, k, film, air = draw.between(5e-4, 0.01), draw.material().conductivity, draw.between(5, 2000), draw.ambient()
    length, rise = half * draw.between(4, 200), draw.between(10, 300)
    roots, shares = slab_modes(film * half / k, 200_000)
    flow = 2 * k * rise * (shares * np.sin(roots) * np.tanh(roots * length / half)).sum()
    text = f"""
[subdomain.fin]
rectangle = [[0, {-half}], [{length}, {half}]]
diffusion = {k}
[boundary]
left = {{ value = {air + rise} }}
air = {{ on = ["top", "bottom"], convection = {film}, ambient = {air} }}
[probe]
tip = {{ at = [{length}, 0] }}
"""
    tip = rise * (shares / np.cosh(np.minimum(roots * length / half, 700))).sum()
    return Drawn(text, {"boundaries.air.flow": own(flow), "probes.tip": Answer(air + tip, rise)})


def lagged_pipe(draw: Draw) -> Drawn:
    bore, air, rise = draw.between(0.005, 0.3), draw.ambient(), draw.between(20, 400)
    wall = bore * (1 + draw.between(0.02, 0.3))
    outer, metal, foam = wall * (1 + draw.between(0.05, 2)), draw.between(15, 400), draw.between(0.02, 0.3)
    inside, contact, outside = draw.between(50, 1e4), draw.between(1e-4, 1e-2), draw.between(3, 50)
    terms = [1 / (inside * bore), math.log(wall / bore) / metal, contact / wall, math.log(outer / wall) / foam]
    flow = rise / (sum(terms) + 1 / (outside * outer))
    text = f"""
[subdomain.pipe]
disk = {{ center = [0, 0], radius = {wall} }}
holes = [{{ disk = {{ center = [0, 0], radius = {bore} }} }}]
diffusion = {metal}
[subdomain.foam]
disk = {{ center = [0, 0], radius = {outer} }}
holes = [{{ disk = {{ center = [0, 0], radius = {wall} }} }}]
diffusion = {foam}
[interface."foam|pipe"]
resistance = {contact}
[boundary]
water = {{ on = "holes", subdomain = "pipe", convection = {inside}, ambient = {air + rise} }}
air = {{ rest = true, convection = {outside}, ambient = {air} }}
[probe]
skin = {{ reduce = "mean", boundary = "air" }}
"""
    return Drawn(
        text, {"boundaries.air.flow": own(2 * math.pi * flow), "probes.skin": above(air, flow / outside / outer)}
    )


def heated_stream(draw: Draw) -> Drawn:
    """A stream takes up a source, and meets a grid at the inlet's temperature."""
    length, peclet, air, source = draw.between(0.01, 2), draw.between(2, 2000), draw.ambient(), draw.between(1e3, 1e5)
    speed = peclet * 0.6 / 4.2e6 / length

    def rise(share: float) -> float:
        layer = (math.exp(peclet * (share - 1)) - math.exp(-peclet)) / -math.expm1(-peclet)
        return source * length / (4.2e6 * speed) * (share - layer)

    text = f"""
[subdomain.water]
rectangle = [[0, 0], [{length}, {length * draw.between(0.05, 0.5)}]]
diffusion = 0.6
capacity = 4.2e6
velocity = [{speed}, 0]
source = {source}
[boundary.ends]
on = ["left", "right"]
value = {air}
[probe]
peak = {{ reduce = "max" }}
middle = {{ at = [{length / 2}, 0] }}
"""
    peak = rise(1 + math.log(-math.expm1(-peclet) / peclet) / peclet)
    return Drawn(text, {"probes.peak": above(air, peak), "probes.middle": above(air, rise(0.5))})


def hot_rod(draw: Draw) -> Drawn:
    """The conductivity is exponential in the temperature, so Kirchhoff's transform solves it."""
    radius, k, air, rise = draw.between(0.002, 0.05), draw.between(1, 50), draw.ambient(), draw.between(100, 1500)
    growth = draw.choice([-1, 1]) * draw.between(0.3, 3) / rise
    source = 4 * k * math.expm1(growth * rise) / growth / radius**2
    text = f"""
[subdomain.rod]
disk = {{ center = [0, 0], radius = {radius} }}
diffusion = "{k} * exp({growth} * (u - {air}))"
source = {source}
[boundary.skin]
rest = true
value = {air}
[probe]
core = {{ reduce = "max" }}
halfway = {{ at = [{radius / 2}, 0] }}
"""
    halfway = math.log1p(0.75 * math.expm1(growth * rise)) / growth
    return Drawn(text, {"probes.core": above(air, rise), "probes.halfway": above(air, halfway)})


def catalyst_sphere(draw: Draw) -> Drawn:
    radius, diffusion, thiele = draw.between(5e-4, 5e-3), draw.between(1e-9, 1e-5), draw.between(1, 200)
    text = f"""
coordinates = "axisymmetric"
[subdomain.pellet]
disk = {{ center = [0, 0], radius = {radius} }}
holes = [{{ rectangle = [[{-2 * radius}, {-2 * radius}], [0, {2 * radius}]] }}]
diffusion = {diffusion}
reaction = {diffusion * (thiele / radius) ** 2}
[boundary.skin]
rest = true
value = 1
[probe]
effectiveness = {{ reduce = "mean" }}
"""
    slope = thiele / math.tanh(thiele) - 1
    flow = -4 * math.pi * radius * diffusion * slope
    return Drawn(text, {"probes.effectiveness": own(3 * slope / thiele**2), "boundaries.skin.flow": own(flow)})


def eccentric_pipe(draw: Draw) -> Drawn:
    outer, k, air, rise = draw.between(0.02, 1), draw.material().conductivity, draw.ambient(), draw.between(10, 200)
    inner = outer * draw.between(0.02, 0.7)
    offset = (outer - inner) * (1 - draw.between(0.03, 0.9))
    text = f"""
[subdomain.lagging]
disk = {{ center = [0, 0], radius = {outer} }}
holes = [{{ disk = {{ center = [{0.6 * offset}, {0.8 * offset}], radius = {inner} }} }}]
diffusion = {k}
[boundary]
holes = {{ value = {air + rise} }}
skin = {{ rest = true, value = {air} }}
"""
    factor = 2 * math.pi / math.acosh((outer**2 + inner**2 - offset**2) / (2 * outer * inner))
    return Drawn(text, {"boundaries.skin.flow": own(k * factor * rise)})


def laser_on_disk(draw: Draw) -> Drawn:
    radius, k, film, air = (
        draw.between(0.005, 0.1),
        draw.material().conductivity,
        draw.between(1e3, 1e5),
        draw.ambient(),
    )
    thickness, spot, power = radius * draw.between(0.05, 1), radius * draw.between(0.005, 0.2), draw.between(0.1, 50)
    starts = np.pi * np.arange(1, 600, dtype=np.float64)
    roots = np.append(0, bisect(lambda b: bessel(1, b), starts, starts + np.pi / 2))
    shares = power / (np.pi * radius**2) * np.exp(-((roots * spot / radius) ** 2) / 4) / bessel(0, roots) ** 2
    text = f"""
coordinates = "axisymmetric"
[subdomain.disk]
rectangle = [[0, 0], [{radius}, {thickness}]]
diffusion = {k}
[boundary]
top = {{ influx = "{power} / (pi * {spot}^2) * exp(-(x / {spot})^2)" }}
bottom = {{ convection = {film}, ambient = {air} }}
[probe]
peak = {{ reduce = "max" }}
"""
    peak = shares @ _response(roots / radius, thickness, k, film)
    return Drawn(text, {"probes.peak": above(air, peak), "boundaries.bottom.flow": own(power)})
