"""Contact and forces, beyond the closed forms in cases/assemblies."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

from cases import CASES, gmsh
from conftest import AS_STATED, assert_same, sciagents, settings, solve, write
from sciagents import Result

ROLLER = """\
parameters.push = 0
defaults.elasticity = { young = 1e4, poisson = 0.3, plane = "strain" }

[subdomain]
roller = { disk = { center = [0, 1], radius = 1 }, elasticity.body_force = ["push", -1] }
base.rectangle = [[-3, -2], [3, 0]]

[interface.track]
between = ["roller", "base"]
mechanical = "contact"
gap = 0.02

[boundary.floor]
where = "y == -2"
displacement = { x = 0, y = 0 }

[probe]
peak = { reduce = "max", interface = "track", of = "contact_pressure" }
"""
# The left bar is moved to and fro. While it presses, the strain of both bars is half its travel.
RAM = """\
defaults.elasticity = { young = 1e5, poisson = 0, plane = "stress" }

[subdomain]
ram = { rectangle = [[0, 0], [1, 1]], cells = [3, 3] }
anvil = { rectangle = [[1, 0], [2, 1]], cells = [2, 4] }

[interface."ram|anvil"]
mechanical = "contact"

[boundary]
left.displacement = { x = "2e-3 * sin(2 * pi * t)", y = 0 }
right.displacement = { x = 0, y = 0 }

[time]
end = 1.25
step = 0.05

[probe]
pressure = { at = [1, 0.3], of = "contact_pressure" }
"""
# Unequal loads and heat on a frame of matching and non-matching parts, with every kind of support.
FRAME = """\
[defaults]
given = "40 * x * y"
elasticity = { young = 1e4, poisson = 0.3, expansion = 1e-4, reference = 0, plane = "strain" }

[subdomain]
a = { rectangle = [[0, 0], [1, 1]], cells = [6, 6] }
b = { rectangle = [[1, 0], [2, 1]], cells = [6, 6], elasticity.body_force = [0, -3] }
c = { polygon = [[2, 0], [3, 0], [2, 1]], size = 0.13 }

[boundary]
wall = { where = "x == 0", displacement = { x = 0, y = 0 } }
floor = { where = "y == 0 && x < 1.4", displacement.y = 1e-3 }
slope = { where = "x + y == 3", displacement.normal = 0 }
prop = { at = [1.7, 0], displacement.y = 0 }
roof = { where = "y == 1", traction = ["x", -2] }
"""


def test_free_roller_has_the_pressure_of_hertz(ranks):
    summary = solve(write("roller.toml", ROLLER), ranks=ranks)

    assert summary["warnings"] == []
    assert abs(summary["probes"]["peak"] - math.sqrt(1e4 / 1.82)) <= max(summary["uncertainty"]["probes"]["peak"], 0.05)
    assert summary["interfaces"]["track"]["force"] == pytest.approx([0, -math.pi], abs=1e-4)


def test_pin_has_one_pressure_wherever_it_starts_in_its_clearance():
    model = """\
parameters.offset = 0
defaults.elasticity = { young = 2e5, poisson = 0.3, plane = "strain" }
subdomain.pin = { disk = { center = ["offset", 0], radius = 9.98 }, elasticity.body_force = [0.3, 0] }
subdomain.lug = { disk = { center = [0, 0], radius = 400 }, holes = [{ disk = { center = [0, 0], radius = 10 } }] }
interface."pin|lug" = { mechanical = "contact", gap = 0.05 }
boundary.rim = { where = "x^2 + y^2 > 399^2", displacement = { x = 0, y = 0 } }
probe.peak = { reduce = "max", interface = "pin|lug", of = "contact_pressure" }
"""
    peaks = [solve(write("pin.toml", model), *settings(f"offset={it}"))["probes"]["peak"] for it in (0, 0.01)]

    assert peaks[0] == pytest.approx(peaks[1], rel=0.005)
    # The contact spans 27 degrees, so Hertz's theory, which is for narrow ones, errs by a few percent.
    assert peaks[0] == pytest.approx(math.sqrt(0.3 * 9.98**2 * 2e5 / 1.82 * (1 / 9.98 - 1 / 10)), rel=0.04)


def test_roller_that_is_pushed_along_its_track_flies_away():
    outcome = sciagents("run", write("roller.toml", ROLLER), *settings("push=0.05"))
    assert outcome.status == 1
    assert 'made of "roller" flies away' in outcome.stderr


def test_contact_that_fills_its_gap_is_warned_of():
    narrow = settings("subdomain.roller.elasticity.young=500", "interface.track.gap=0.0025")
    summary = solve(write("roller.toml", ROLLER), *narrow)
    assert any("widen the `gap`" in warning for warning in summary["warnings"])


@pytest.mark.parametrize("relaxation", ["balancing", "multilevel"])
def test_contact_is_the_same_on_any_rank_count(relaxation):
    options = [CASES / "assemblies/hertz-cylinder.toml", *AS_STATED, *settings(f"solve.relaxation={relaxation}")]
    solve(*options, "-o", "one.hdf")
    solve(*options, "-o", "three.hdf", ranks=3)
    assert_same("one.hdf", "three.hdf", within=1e-5)


def test_contact_opens_and_closes_in_time(ranks):
    summary = solve(write("ram.toml", RAM), ranks=ranks)

    with Result("ram.hdf") as result:
        times = np.arange(26) * 0.05
        assert result.history("pressure")[:, 0] == pytest.approx(
            100 * np.maximum(np.sin(2 * np.pi * times), 0), abs=1e-3
        )
        assert [it.value for it in result.force("right")] == summary["boundaries"]["right"]["force"]
        assert result.force("ram|anvil")[0].value == pytest.approx(100)
        assert result.moment("left")[2].value == pytest.approx(-50)
        assert result.moment("left")[2].uncertainty < 0.01


def test_joint_that_conducts_under_pressure_resumes_from_a_checkpoint():
    model = [
        CASES / "assemblies/pressure-conducts.toml",
        *settings("defaults.capacity=1e4", "defaults.initial=0"),
        *AS_STATED,
    ]
    whole = solve(*model, *settings("time={ end = 4, step = 0.25 }"))
    solve(*model, *settings("time={ end = 2, step = 0.25 }"), "--checkpoint", "saves")
    resumed = solve(*model, *settings("time={ end = 4, step = 0.25 }"), "--checkpoint", "saves", "--resume", ranks=3)

    assert 1e7 < whole["probes"]["pressure"] < 2.6102e7
    assert resumed["probes"] == pytest.approx(whole["probes"], rel=1e-5)


def test_forces_and_moments_balance_the_loads(ranks):
    summary = solve(write("frame.toml", FRAME), *AS_STATED, ranks=ranks)
    boundaries, interfaces = summary["boundaries"], summary["interfaces"]

    assert boundaries["roof"]["force"] == pytest.approx([2, -4])
    assert sum(np.array(it["force"]) for it in boundaries.values()) == pytest.approx([0, 3], abs=1e-4)
    assert sum(it["moment"][2] for it in boundaries.values()) == pytest.approx(4.5, abs=1e-4)
    assert boundaries["slope"]["force"][0] == pytest.approx(boundaries["slope"]["force"][1])
    assert interfaces["b|c"]["force"] == pytest.approx(-np.array(boundaries["slope"]["force"]), abs=1e-4)
    assert min(abs(boundaries[name]["force"][1]) for name in ("wall", "floor", "slope", "prop")) > 0.1


def test_force_across_matching_meshes_is_the_load_beyond_them(ranks):
    model = """\
defaults = { cells = [3, 3, 3], element = "p2", elasticity = { young = 1e4, poisson = 0.3 } }
subdomain = { a.box = [[0, 0, 0], [1, 1, 1]], b.box = [[1, 0, 0], [2, 1, 1]] }
boundary = { left.displacement = { x = 0, y = 0, z = 0 }, right.force = [1, 2, 3] }
"""
    joint = solve(write("beam.toml", model), *AS_STATED, ranks=ranks)["interfaces"]["a|b"]
    assert joint["force"] == pytest.approx([-1, -2, -3], abs=1e-5)
    assert joint["moment"] == pytest.approx(-np.cross([2, 0.5, 0.5], [1, 2, 3]), abs=1e-5)


def test_beam_on_two_edges_shares_its_load_by_statics(ranks):
    geometry = """\
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 8, 1, 1};
Physical Volume("beam") = {1};
Physical Curve("near") = Curve In BoundingBox{-0.1, -0.1, -0.1, 0.1, 1.1, 0.1};
Physical Curve("far") = Curve In BoundingBox{7.9, -0.1, -0.1, 8.1, 1.1, 0.1};
"""
    gmsh(write("beam.geo", geometry), "-3")
    model = """\
subdomain.beam = { mesh = "beam.msh", elasticity = { young = 1e6, poisson = 0.3 } }

[boundary]
near.displacement = { x = 0, z = 0 }
far.displacement.z = 0
load = { where = "z == 1", pressure = "x" }
"""
    boundaries = solve(write("beam.toml", model), ranks=ranks)["boundaries"]
    assert [boundaries[name]["force"][2] for name in ("near", "far")] == pytest.approx([32 / 3, 64 / 3], rel=1e-5)


def test_summary_and_report_show_the_forces():
    text = sciagents("run", CASES / "assemblies/wedge.toml").stdout
    assert re.search(r"slope +\(-30, 30\) +30\n", text)
    assert sciagents("report", "wedge.hdf").status == 0
    assert '["slope","(-30, 30)","30"]' in Path("wedge.html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('mechanical = "contact"', 'mechanical = "sliding"\ninterference = 0.1', "needs `mechanical"),
        ('interface = "track", ', "", "exists only on an interface"),
        ('of = "contact_pressure"', 'of = "contact_pressure + stress_xx"', "use two probes"),
        ("displacement = { x = 0, y = 0 }", 'pressure = "contact_pressure"', "contact_pressure"),
        ("displacement = { x = 0, y = 0 }", 'force = [0, "x"]', "force"),
    ],
)
def test_misplaced_key_is_refused(old, new, cause):
    outcome = sciagents("run", write("roller.toml", ROLLER.replace(old, new)))
    assert outcome.status == 2
    assert re.search(rf"roller.toml:\d+.*{cause}", outcome.stderr)
