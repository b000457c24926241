"""Laminar flow against exact solutions: its order, its balances, and what it carries."""

import re

import numpy as np
import pytest
from test_checkpoints import suspend

from cases import CASES, ROOT
from conftest import AS_STATED, assert_same, sciagents, settings, solve, write
from sciagents import Result

# Kovasznay's flow behind a grid at a Reynolds number of 40, in two parts that do not match.
KOVASZNAY = """
[parameters]
n = 1
k = "20 - sqrt(400 + 4 * pi^2)"

[defaults]
fluid = { density = 1, viscosity = 0.025 }

[subdomain]
west = { rectangle = [[-0.5, -0.5], [0.2, 0.5]], cells = ["4 * n", "6 * n"] }
east = { rectangle = [[0.2, -0.5], [1, 0.5]], cells = ["4 * n", "5 * n"] }

[boundary.all]
rest = true
fluid.velocity = ["1 - exp(k * x) * cos(2 * pi * y)", "k / (2 * pi) * exp(k * x) * sin(2 * pi * y)"]

[probe.squared_error]
reduce = "integral"
of = "(vel_x - 1 + exp(k * x) * cos(2 * pi * y))^2 + (vel_y - k / (2 * pi) * exp(k * x) * sin(2 * pi * y))^2"
"""
# Water passes a step in two parts that do not match, under a heated block, and carries a dye from the wall.
DUCT = """
material.metal = { diffusion = 200, capacity = 2e6, initial = 300 }

[material.water]
diffusion = 0.6
capacity = 4e6
initial = 300
fluid = { density = 1000, viscosity = 1e-3 }
field.c = { diffusion = 1e-7, capacity = 1, initial = 0 }

[subdomain]
narrow = { rectangle = [[0, 0.001], [0.005, 0.002]], material = "water", size = 4e-4 }
wide = { rectangle = [[0.005, 0], [0.03, 0.002]], material = "water", size = 5.5e-4 }
block = { rectangle = [[0.003, 0.002], [0.02, 0.003]], material = "metal", total_source = 400, size = 7e-4 }

[boundary]
inlet = { where = "x == 0", fluid.volume_flow = 1e-5, value = 300, field.c.value = 0 }
outlet = { where = "x == 0.03", fluid.pressure = 1e5 }
floor = { where = "y == 0", field.c.total_influx = 2e-5 }

[probe]
hottest = { reduce = "max" }
speed = { at = [0.028, 0.001], of = "vel_x" }
"""
# Half of the gap between two plates, which are 2 apart.
HALF = """
[subdomain.oil]
rectangle = [[0, 0], [3, 1]]
fluid = { density = 1, viscosity = 2 }

[boundary]
bottom.fluid.slip = true
left.fluid.pressure = 12
right.fluid.pressure = 0
top.fluid.velocity = [0, 0]

[probe]
middle = { at = [1.5, 0], of = "vel_x" }
"""
LID = """
subdomain.box = { rectangle = [[0, 0], [1, 1]], fluid = { density = 1, viscosity = 1e-3 } }
boundary.top.fluid.velocity = [1, 0]
probe.backflow = { at = [0.5, 0.1717], of = "vel_x" }
probe.level = { reduce = "mean", of = "pressure" }
"""
CYLINDER = CASES / "cooling/cylinder-in-a-channel.toml"


@pytest.mark.parametrize(("element", "order"), [("p2", 3), ("p3", 4)])
def test_velocity_has_full_order_across_an_interface_that_does_not_match(element, order):
    model = write("kovasznay.toml", KOVASZNAY)
    runs = [solve(model, *AS_STATED, *settings(f"n={n}", f"defaults.element={element}")) for n in (2, 4)]
    coarse, fine = (summary["probes"]["squared_error"] ** 0.5 for summary in runs)
    assert np.log2(coarse / fine) > order - 0.15


def test_mass_heat_and_dye_balance_alike_on_any_ranks():
    model = write("duct.toml", DUCT)
    summary, _ = solve(model, *AS_STATED, "-o", "alone.hdf"), solve(model, *AS_STATED, "-o", "shared.hdf", ranks=3)

    inlet, outlet, _ = summary["boundaries"].values()
    volumes = [-inlet["volume_flow"], summary["interfaces"]["narrow|wide"]["volume_flow"], outlet["volume_flow"]]
    assert volumes == pytest.approx([1e-5] * 3, rel=1e-8)
    assert sum(it["flow"] + it["carried"] for it in (inlet, outlet)) == pytest.approx(400, rel=1e-6)
    dye = summary["fields"]["c"]["boundaries"]
    assert sum(dye[it]["flow"] + dye[it]["carried"] for it in ("inlet", "outlet")) == pytest.approx(2e-5, rel=1e-6)
    assert summary["probes"]["speed"] == pytest.approx(1.5 * 0.005, rel=1e-3)
    assert_same("alone.hdf", "shared.hdf")


def test_slip_halves_a_channel_and_the_result_has_its_flow():
    summary = solve(write("half.toml", HALF))
    assert summary["boundaries"]["right"]["volume_flow"] == pytest.approx(2 / 3)
    assert summary["boundaries"]["left"]["force"][0] == pytest.approx(12)
    with Result("half.hdf") as result:
        assert result.volume_flow("right") == pytest.approx((2 / 3, 0), abs=1e-6)
        x, y, _ = result.points().T
        assert result.field("velocity") == pytest.approx(np.outer(1 - y**2, [1, 0, 0]), abs=1e-7)
        assert result.field("pressure") == pytest.approx(12 - 4 * x, abs=1e-6)


@pytest.mark.parametrize("viscosity", [0.2, 0.04])
def test_pressures_drive_poiseuilles_flow_at_any_laminar_speed(viscosity):
    summary = solve(write("half.toml", HALF), *settings(f"subdomain.oil.fluid.viscosity={viscosity}"))
    assert (summary["probes"]["middle"], summary["warnings"]) == (pytest.approx(2 / viscosity), [])


def test_viscosity_follows_the_temperature():
    changes = "subdomain.oil.diffusion=1", "subdomain.oil.fluid.viscosity=2 / u", "boundary.bottom.value=1"
    summary = solve(write("half.toml", HALF), *settings(*changes, "boundary.top.value=2", "subdomain.oil.capacity=1"))
    # The shear stress is 4 y, and the temperature 1 + y.
    assert summary["probes"]["middle"] == pytest.approx(5 / 3, rel=1e-5)


def test_flow_starts_as_its_series_says():
    summary = solve(write("half.toml", HALF), *settings("time.end=0.2"))
    waves = np.pi * (np.arange(50) + 0.5)
    wanted = 1 - sum(4 * np.sin(waves) / waves**3 * np.exp(-2 * waves**2 * 0.2))
    assert abs(summary["probes"]["middle"] - wanted) <= summary["uncertainty"]["probes"]["middle"] <= 0.005 * wanted


def test_flow_starts_at_once_across_an_interface_that_does_not_match():
    changes = "time={end=0.008, step=0.004}", "subdomain.near.size=0.012", "subdomain.far.size=0.04"
    summary = solve(ROOT / "tests/models/vortex-street.toml", *settings(*changes), "-o", "out.hdf")
    assert summary["boundaries"]["outlet"]["volume_flow"] == pytest.approx(0.41, rel=1e-6)


def test_square_duct_has_its_developed_profile_from_the_inlet_on():
    model = """
    subdomain.duct = { box = [[0, 0, 0], [0.012, 0.004, 0.004]], fluid = { density = 1000, viscosity = 1e-3 } }
    boundary = { left.fluid.volume_flow = 1.6e-7, right.fluid.pressure = 0 }
    probe.drop = { reduce = "mean", boundary = "left", of = "pressure" }
    """
    summary = solve(
        write("duct.toml", model), *AS_STATED, *settings("defaults={cells=[3, 4, 4], element='p3'}"), ranks=2
    )
    assert summary["probes"]["drop"] == pytest.approx(28.454e-3 * 0.01 * 0.012 / 0.004**2, rel=2e-3)


def test_lid_drives_the_cavity_of_botella_and_peyret_without_a_first_guess():
    summary = solve(write("lid.toml", LID))
    assert summary["probes"] == pytest.approx({"backflow": -0.38857, "level": 0}, abs=1e-3)


def test_layer_heated_from_below_leaves_its_state_of_rest():
    """The Nusselt number is that of Ouertatani and others."""
    model = """
    boundary = { bottom.value = 1, top.value = 0 }
    [subdomain.air]
    rectangle = [[0, 0], [1, 1]]
    diffusion = 1
    capacity = 1
    fluid = { density = 1, viscosity = 0.71, body_force = [0, "0.71e4 * u"] }
    """
    assert solve(write("layer.toml", model))["boundaries"]["top"]["flow"] == pytest.approx(2.1581, rel=1e-3)


def test_sphere_in_a_wide_stream_has_its_drag_and_its_own_reynolds_number():
    model = """
    coordinates = "axisymmetric"
    [subdomain.water]
    rectangle = [[0, -15], [15, 25]]
    holes = [{ disk = { center = [0, 0], radius = 0.5 } }]
    fluid = { density = 1, viscosity = 0.05 }
    [boundary]
    bottom.fluid.velocity = [0, 1]
    right.fluid.slip = true
    top.fluid.pressure = 0
    holes.fluid.velocity = [0, 0]
    """
    summary = solve(write("sphere.toml", model))
    assert (summary["fluid"]["reynolds"], summary["warnings"]) == (pytest.approx(20, rel=0.01), [])
    assert -summary["boundaries"]["holes"]["force"][1] * 8 / np.pi == pytest.approx(2.72, rel=0.005)


def test_flow_is_resumed_on_other_ranks_and_watched():
    model = write("duct.toml", DUCT + '[watch.fast]\nany.wide = "max_vel_x > 0.005"\n')
    changes = [*AS_STATED, *settings("time.end=0.3", "time.step=0.1", "solve.tolerance=1e-10")]
    assert solve(model, *changes, "-o", "whole.hdf")["watches"]["fast"]["fired"]
    assert [suspend(model, *changes, ranks=ranks).status for ranks in (None, None, 3, None)] == [4, 4, 4, 0]
    assert_same("whole.hdf", "out.hdf")


def test_steady_wake_that_would_shed_vortices_says_so():
    [warning] = solve(CYLINDER, *settings("subdomain.water.fluid.viscosity=2e-4"), "-o", "out.hdf")["warnings"]
    assert "would start to oscillate" in warning


def test_flow_far_beyond_laminar_points_to_channels():
    warnings = solve(write("half.toml", HALF), *settings("subdomain.oil.fluid.viscosity=0.01"))["warnings"]
    assert "`[channel]`" in warnings[0]


def test_steady_flow_that_is_not_found_gives_its_reynolds_number():
    changes = settings("subdomain.box.fluid.viscosity=1e-8", "subdomain.box.cells=[8, 8]")
    outcome = sciagents("run", write("lid.toml", LID), *AS_STATED, *changes)
    assert outcome.status == 1
    assert re.search(r"no steady flow was found.*Reynolds number of \d.*`\[channel\]`", outcome.stderr)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("boundary.top.fluid={volume_flow=0.1}", "0.1 enters its fluid and 0 leaves"),
        ("boundary.top.fluid.velocity=[1, -0.1]", "0.1 enters its fluid and 0 leaves"),
        ("subdomain.box.fluid.viscosity=0", "viscosity"),
        ("subdomain.box.element=p1", "p1"),
        ("boundary.top.fluid.pressure=0", "velocity"),
    ],
)
def test_bad_flow_is_refused_with_its_place(change, words):
    outcome = sciagents("run", write("lid.toml", LID), *settings(change))
    assert outcome.status == 2
    assert re.search(rf"error: (lid.toml:\d+|--set ).*{words}", outcome.stderr), outcome.stderr
