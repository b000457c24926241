"""Conduction, convection and phase change in time."""

import math

import numpy as np

from .draw import Answer, Array, Draw, Drawn, above, bisect, erfcx, own, slab_modes


def _time(draw: Draw, end: float) -> str:
    steps = draw.choice([0, 10, 50])
    return f"[time]\nend = {end}\n" + (f"step = {end / steps}" if steps else "")


def _bar(draw: Draw, depth: float) -> tuple[float, float]:
    """The length and the width of a bar that is endless to a disturbance of this depth."""
    length = depth * draw.between(10, 300)
    return length, length * draw.between(0.05, 0.5)


def sprayed_wall(draw: Draw) -> Drawn:
    wall, end, air, rise = draw.material(), draw.between(0.01, 3600), draw.ambient(), draw.between(20, 800)
    depth, film = math.sqrt(wall.diffusivity * end), draw.between(100, 5e4)
    length, width = _bar(draw, depth)
    left = erfcx(film * depth / wall.conductivity)
    text = f"""
[subdomain.wall]
rectangle = [[0, 0], [{length}, {width}]]
{wall.keys}
initial = {air + rise}
[boundary.left]
convection = {film}
ambient = {air}
[probe.skin]
at = [0, 0]
{_time(draw, end)}
"""
    skin = Answer(air + rise * left, rise * (1 - left))
    return Drawn(text, {"probes.skin": skin, "boundaries.left.flow": own(film * rise * left * width)})


def sudden_contact(draw: Draw) -> Drawn:
    hot, cold, end, air = draw.material(), draw.material(), draw.between(0.01, 600), draw.ambient()
    depths, rise = [math.sqrt(it.diffusivity * end) for it in (hot, cold)], draw.between(20, 500)
    length, width = _bar(draw, max(depths))
    effusivities = [math.sqrt(it.conductivity * it.capacity) for it in (hot, cold)]
    joint = rise * effusivities[0] / sum(effusivities)
    text = f"""
[subdomain.hot]
rectangle = [[{-length}, 0], [0, {width}]]
{hot.keys}
initial = {air + rise}
[subdomain.cold]
rectangle = [[0, 0], [{length}, {width}]]
{cold.keys}
initial = {air}
[interface.joint]
between = ["hot", "cold"]
[probe]
inside = {{ at = [{depths[1]}, {width / 2}] }}
coldest = {{ reduce = "min", over_time = "min" }}
{_time(draw, end)}
"""
    flow = effusivities[1] * joint / math.sqrt(math.pi * end) * width
    inside = Answer(air + joint * math.erfc(0.5), joint)
    return Drawn(
        text, {"probes.inside": inside, "probes.coldest": Answer(air, rise), "interfaces.joint.flow": own(flow)}
    )


def pulsed_surface(draw: Draw) -> Drawn:
    wall, period, air, flux = draw.material(), draw.between(1e-4, 10), draw.ambient(), draw.between(1e4, 1e7)
    count, duration = draw.randint(1, 8), period * draw.between(0.01, 0.5)
    length, width = _bar(draw, math.sqrt(wall.diffusivity * count * period))

    def rise(time: float) -> float:
        ages = [time - pulse * period for pulse in range(count)]
        roots = sum(math.sqrt(age) - math.sqrt(max(age - duration, 0)) for age in ages)
        return 2 * flux * roots / math.sqrt(math.pi * wall.conductivity * wall.capacity)

    text = f"""
[subdomain.wall]
rectangle = [[0, 0], [{length}, {width}]]
{wall.keys}
initial = {air}
[boundary.left]
influx = "{flux} * pulse(t, {period}, {duration})"
[probe]
peak = {{ at = [0, 0], over_time = "max" }}
last = {{ at = [0, 0] }}
{_time(draw, count * period)}
"""
    peak = rise((count - 1) * period + duration)
    return Drawn(text, {"probes.peak": above(air, peak), "probes.last": above(air, rise(count * period))})


def freezing(draw: Draw) -> Drawn:
    """Neumann's solution with two phases, for water, a wax or aluminium."""
    k, capacity, heat, melts = draw.choice([(2.2, 1.9e6, 3.06e8, 0), (0.2, 1.8e6, 1.6e8, 55), (200, 2.7e6, 1e9, 660)])
    chill, warmth, end = (
        heat / capacity * draw.between(0.05, 1),
        heat / capacity * draw.between(0.01, 0.2),
        draw.between(10, 1e4),
    )
    erf = np.vectorize(math.erf)

    def excess(front: Array) -> Array:
        conducted = np.exp(-(front**2)) * (chill / erf(front) - warmth / (1 - erf(front)))
        return np.asarray(conducted - front * math.sqrt(math.pi) * heat / capacity)

    front, depth = bisect(excess, np.array([1e-6]), np.array([3.0]))[0], 2 * math.sqrt(k / capacity * end)
    length = depth * draw.between(3, 10)
    text = f"""
[subdomain.melt]
rectangle = [[0, 0], [{length}, {length / 10}]]
diffusion = {k}
capacity = {capacity}
latent = {{ heat = {heat}, from = {melts}, to = {melts} }}
initial = {melts + warmth}
[boundary.left]
value = {melts - chill}
[probe.inside]
at = [{front * depth / 2}, 0]
{_time(draw, end)}
"""
    inside = Answer(melts - chill + chill * math.erf(front / 2) / math.erf(front), chill)
    flow = 2 * k * chill / (math.erf(front) * math.sqrt(math.pi) * depth) * length / 10
    return Drawn(text, {"probes.inside": inside, "boundaries.left.flow": own(flow)})


def quenched_block(draw: Draw) -> Drawn:
    metal, half, air, rise = draw.material(), draw.between(0.005, 0.2), draw.ambient(), draw.between(100, 900)
    halves = [half, half * draw.between(1, 3), half * draw.between(1, 5)]
    film, end = draw.between(0.1, 30) * metal.conductivity / half, draw.between(0.03, 0.5) * half**2 / metal.diffusivity
    core, face, mean = 1.0, 1.0, 1.0
    for axis, side in enumerate(halves):
        roots, shares = slab_modes(film * side / metal.conductivity, 300)
        modes = shares * np.exp(-((roots / side) ** 2) * metal.diffusivity * end)
        core, mean = core * modes.sum(), mean * float(modes @ (np.sin(roots) / roots))
        face *= modes.sum() if axis else float(modes @ np.cos(roots))
    text = f"""
[subdomain.block]
box = [[0, 0, 0], {halves}]
{metal.keys}
initial = {air + rise}
[boundary.bath]
on = ["right", "back", "top"]
convection = {film}
ambient = {air}
[probe]
core = {{ at = [0, 0, 0] }}
face = {{ at = [{half}, 0, 0] }}
mean = {{ reduce = "mean" }}
{_time(draw, end)}
"""
    shares_left = {"core": core, "face": face, "mean": mean}
    return Drawn(text, {f"probes.{name}": Answer(air + rise * it, rise) for name, it in shares_left.items()})


def carried_front(draw: Draw) -> Drawn:
    """Ogata and Banks' solution."""
    speed, end, peclet, air = draw.between(1e-5, 0.1), draw.between(10, 1e4), draw.between(5, 500), draw.ambient()
    way, rise = speed * end, draw.between(10, 80)
    diffusivity, place = speed * way / peclet, way * draw.uniform(0.9, 1.05)
    ahead, behind = ((place + sign * way) / (2 * math.sqrt(diffusivity * end)) for sign in (-1, 1))
    share = (math.erfc(ahead) + math.exp(-(ahead**2)) * erfcx(behind)) / 2
    text = f"""
[subdomain.bed]
rectangle = [[0, 0], [{4 * way}, {way / 5}]]
diffusion = {diffusivity * 4e6}
capacity = 4e6
velocity = [{speed}, 0]
initial = {air}
[boundary.left]
value = {air + rise}
[probe.front]
at = [{place}, {way / 10}]
{_time(draw, end)}
"""
    return Drawn(text, {"probes.front": Answer(air + rise * share, rise)})


def plunged_ball(draw: Draw) -> Drawn:
    ball, radius, air, rise = draw.material(), draw.between(0.002, 0.1), draw.ambient(), draw.between(20, 200)
    fourier, modes = draw.between(1e-4, 0.3), np.pi * np.arange(1, 2000)
    decays = np.exp(-(modes**2) * fourier)
    text = f"""
coordinates = "axisymmetric"
[subdomain.ball]
disk = {{ center = [0, 0], radius = {radius} }}
holes = [{{ rectangle = [[{-2 * radius}, {-2 * radius}], [0, {2 * radius}]] }}]
{ball.keys}
initial = {air}
[boundary.bath]
rest = true
value = {air + rise}
[probe.mean]
reduce = "mean"
{_time(draw, fourier * radius**2 / ball.diffusivity)}
"""
    flow = -8 * math.pi * radius * ball.conductivity * rise * decays.sum()
    mean = above(air, rise * (1 - 6 * (decays / modes**2).sum()))
    return Drawn(text, {"probes.mean": mean, "boundaries.bath.flow": own(flow)})
