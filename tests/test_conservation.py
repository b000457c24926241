"""Heat is conserved where flows meet interface laws, as seen from outside: through the summary and the probes alone."""

import math
import random

import numpy as np
import pytest

from cases import gmsh
from conftest import AS_STATED, settings, solve, write
from sciagents import Result

ELEMENTS = ["p1", "p2", "fd"]


def random_law(rng):
    def size(low, high):
        return 10 ** rng.uniform(low, high)

    laws = [
        "",
        f"resistance = {size(-2, 1)}",
        f"ratio = {size(-0.7, 0.7)}",
        f"jump = {rng.uniform(-2, 2)}",
        f"resistance = {size(-2, 0)}\nratio = {size(-0.5, 0.5)}\njump = {rng.uniform(-1, 1)}",
        f"transfer = '{size(-1, 1)} * (ua - ub)'",
        f"transfer = '{size(-1, 0)} * (ua - ub) * (1 + (ua - ub)^2 / 50)'",
    ]
    return rng.choice(laws)


class Plant:
    """A random model in which a coolant passes sources, with a probe for the heat that each part holds."""

    def __init__(self, seed):
        self.rng, self.lines, self.supply = random.Random(seed), [], 0
        rate = self.rng.choice([1, -1]) * 10 ** self.rng.uniform(0, 1.7)
        ends, pairs = self.bend(rate) if seed % 3 == 0 else self.channel(rate)
        for index, pair in enumerate(pairs):
            self.lines.append(f"[interface.joint{index}]\nbetween = {self.rng.sample(pair, 2)}\n{random_law(self.rng)}")
        inlet, outlet = ends if rate > 0 else ends[::-1]
        self.lines += [
            f"[boundary.inlet]\nwhere = '{inlet}'\nsubdomain = 'duct*'\nvalue = 300",
            f"[boundary.outlet]\nwhere = '{outlet}'\nsubdomain = 'duct*'\ninflux = 0",
            f"[boundary.air]\nrest = true\nconvection = {self.rng.uniform(0.1, 3)}\nambient = 295",
            "[time]\nend = 0.3\nstep = 0.1\nscheme = 'backward-euler'" * (self.rng.random() < 0.4),
            "[solve]\ntolerance = 1e-10",
        ]

    def part(self, name, shape, elements=("p1", "p2"), flow=()):
        capacity, source = self.rng.uniform(0.5, 3), self.rng.uniform(0, 5)
        self.supply += source
        self.lines += [
            f"[subdomain.{name}]\n{shape}\nelement = '{self.rng.choice(elements)}'\ntotal_source = {source}",
            f"diffusion = {10 ** self.rng.uniform(-1.5, 1.5)}\ncapacity = {capacity}\ninitial = 290",
            f"velocity = {[f'({it}) / {capacity}' for it in flow]}" * bool(flow),
            f"[probe.{name}]\nreduce = 'integral'\nsubdomain = '{name}'\nof = '{capacity} * u'",
        ]

    def size(self):
        return f"size = {self.rng.uniform(0.08, 0.25)}"

    def channel(self, rate):
        """Three straight sections along a wall that has a round plug, in the plane or about an axis."""
        self.lines += ["coordinates = 'axisymmetric'"] * (self.rng.random() < 0.4)
        flow = ["0", f"{rate} * {self.rng.choice(['1', '(1 - x^2)', '(0.2 + x)'])}"]
        for index in range(3):
            cells = [self.rng.randint(3, 7), self.rng.randint(4, 9)]
            self.part(f"duct{index}", f"rectangle = [[0, {index}], [1, {index + 1}]]\ncells = {cells}", ELEMENTS, flow)
        disk = "disk = { center = [1.5, 1.4], radius = 0.3 }"
        self.part("wall", f"rectangle = [[1, 0], [2, 3]]\nholes = [{{ {disk} }}]\n{self.size()}")
        self.part("plug", f"{disk}\n{self.size()}")
        return ["y == 0", "y == 3"], [["duct0", "duct1"], ["duct1", "duct2"], ["wall", "duct*"], ["wall", "plug"]]

    def bend(self, rate):
        """Two quarters of a ring around half a disk, whose facets the flow does not follow."""
        core, below = "disk = { center = [0, 0], radius = 1 }", "rectangle = [[-3, -3], [3, 0]]"
        self.part("core", f"{core}\nholes = [{{ {below} }}]\n{self.size()}")
        for index, beside in enumerate(["[[-3, -4], [0, 3]]", "[[0, -4], [3, 3]]"]):
            holes = f"holes = [{{ {core} }}, {{ {below} }}, {{ rectangle = {beside} }}]"
            shape = f"disk = {{ center = [0, 0], radius = 1.7 }}\n{holes}\n{self.size()}"
            self.part(f"duct{index}", shape, flow=[f"-({rate}) * y", f"{rate} * x"])
        return ["y == 0 && x > 0", "y == 0 && x < 0"], [["duct0", "duct1"], ["core", "duct*"]]


@pytest.mark.parametrize("seed", range(45))
def test_sources_give_what_is_stored_conducted_out_and_carried_out(seed):
    plant = Plant(seed)

    summary = solve(write("plant.toml", "\n".join(plant.lines)), *AS_STATED, ranks=3 if seed % 20 == 0 else None)

    with Result("plant.hdf") as result:
        heat = sum(column for name, column in result.probes().items() if name != "t")
    stored = (heat[-1] - heat[-2]) / 0.1 if len(heat) > 1 else 0
    conducted, carried = (sum(out[key] for out in summary["boundaries"].values()) for key in ["flow", "carried"])
    size = plant.supply + abs(stored) + abs(conducted) + abs(carried)
    assert stored + conducted + carried == pytest.approx(plant.supply, abs=1e-6 * size)
    assert summary["balance"] < 1e-6


PIPE = """\
defaults = { element = "p2", cells = [40, 1] }
subdomain.a = { rectangle = [[0, 0], [1, 1]], capacity = 1, velocity = ["m", 0] }
subdomain.b = { rectangle = [[1, 0], [2, 1]], capacity = 4, velocity = ["m / 4", 0] }
interface.joint.between = ["a", "b"]
boundary = { left.value = 10, right.value = 1 }
probe = { a = { at = [1, 0.5], subdomain = "a" }, b = { at = [1, 0.5], subdomain = "b" } }
"""


def pipe_values(m, ka, kb, resistance, ratio, jump):
    """u on both sides of the joint, from `level + rise * exp(m (x - 1) / k)` in each part."""
    law = [1, 1, -ratio, -ratio]
    # The diffusive flux is -m times the rise, and the law speaks of that upstream.
    law[1 if m > 0 else 3] += resistance * m
    equations = [[1, math.exp(-m / ka), 0, 0], [0, 0, 1, math.exp(m / kb)], [1, 0, -1, 0], law]
    level_a, rise_a, level_b, rise_b = np.linalg.solve(equations, [10, 1, 0, jump])
    return level_a + rise_a, level_b + rise_b


@pytest.mark.parametrize("m", [2, -2])
@pytest.mark.parametrize(("ka", "kb"), [(0.5, 20), (20, 0.5)])
@pytest.mark.parametrize("law", [(0.7, 1, 0), (0, 3, 0), (0, 1, 2), (0.3, 0.5, -1)], ids=str)
def test_flow_through_a_law_has_its_closed_form_whichever_side_conducts_better(m, ka, kb, law):
    keys = [f"interface.joint.{key}={value}" for key, value in zip(["resistance", "ratio", "jump"], law, strict=True)]
    model = write("pipe.toml", f"parameters.m = {m}\n{PIPE}")

    probes = solve(model, *settings(f"subdomain.a.diffusion={ka}", f"subdomain.b.diffusion={kb}", *keys))["probes"]

    assert (probes["a"], probes["b"]) == pytest.approx(pipe_values(m, ka, kb, *law), rel=2e-4)


def test_a_flow_passes_a_joint_that_conducts_nothing():
    model = write("pipe.toml", "parameters.m = 2\n" + PIPE.replace("right.value = 1", "right.influx = 0"))

    summary = solve(model, *settings("defaults.diffusion=1", "interface.joint.transfer=0"))

    assert summary["probes"]["b"] == pytest.approx(10)
    assert summary["boundaries"]["right"]["carried"] == pytest.approx(20)


def test_balance_shows_a_flow_that_creates_heat_on_any_scale_of_u():
    balances = []
    for level in [0, 273.15]:
        model = f"""
            defaults = {{ diffusion = 0.1, capacity = 1, velocity = ["1 + x", 0], source = 1 }}
            subdomain.a.rectangle = [[0, 0], [1, 1]]
            boundary.left.value = {level}
        """
        summary = solve(write("spring.toml", model))
        balances.append(summary["balance"])
        assert 'the flow in "a"' in summary["warnings"][0]
    assert balances[0] == pytest.approx(balances[1], rel=1e-5)
    assert balances[0] > 0.01


@pytest.mark.parametrize("resistance", [0, 1 / 3500])
def test_the_facets_of_a_curved_wall_create_no_heat(resistance):
    write(
        "bore.geo",
        """SetFactory("OpenCASCADE");
        Box(1) = {0, -5, -5, 30, 10, 10}; Cylinder(2) = {0, 0, 0, 30, 0, 0, 3};
        BooleanFragments{ Volume{1, 2}; Delete; }{}
        Physical Volume("water") = {2}; Physical Volume("block") = {3};
        Mesh.MeshSizeMax = 1.6;
        """,
    )
    gmsh("bore.geo", "-3")
    model = f"""
        defaults = {{ mesh = "bore.msh", place.scale = 0.001 }}
        subdomain.block = {{ diffusion = 170, total_source = 40, element = "p1" }}
        subdomain.water = {{ diffusion = 50, capacity = 4.18e6, velocity = [0.5, 0, 0] }}
        interface."block|water".resistance = {resistance}
        boundary.inlet = {{ where = "x == 0", subdomain = "water", value = 0 }}
        boundary.outlet = {{ where = "x == 0.03", subdomain = "water", influx = 0 }}
    """

    inlet, outlet = solve(write("bore.toml", model))["boundaries"].values()

    assert inlet["flow"] + outlet["carried"] == pytest.approx(40, rel=1e-6)
