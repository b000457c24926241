"""Coolant channels against closed forms."""

import re

import numpy as np
import pytest
from test_checkpoints import suspend

from conftest import assert_same, sciagents, settings, solve, write
from sciagents import Result

# An aluminium tube that gives 500 W to the water in its bore.
TUBE = """
coordinates = "axisymmetric"

[subdomain.tube]
rectangle = [[0.003, 0], [0.01, 0.5]]
diffusion = 200
capacity = 2.4e6
initial = 20
total_source = 500

[channel.water]
from = [0, 0]
to = [0, 0.5]
mass_flow = 0.05
specific_heat = 4180
inlet = 20
viscosity = 1e-3
conductivity = 0.6
density = 1000

[boundary.left]
channel = "water"

[probe]
mean = { reduce = "mean" }
wall = { reduce = "mean", boundary = "left" }
"""
# A plate at 80 with a slot that goes there, back, and there again. Its middle line is 0.294 long.
SERPENTINE = """
[subdomain.plate]
rectangle = [[0, 0], [0.1, 0.06]]
holes = [{ polygon = [
    [0.003, 0.008], [0.092, 0.008], [0.092, 0.032], [0.012, 0.032], [0.012, 0.048], [0.097, 0.048],
    [0.097, 0.052], [0.008, 0.052], [0.008, 0.028], [0.088, 0.028], [0.088, 0.012], [0.003, 0.012],
] }]
diffusion = 1e7

[channel.water]
from = [0.003, 0.01]
to = [0.097, 0.05]
mass_flow = 0.1
specific_heat = 4000
inlet = 20

[boundary]
left.value = 80
holes = { channel = "water", convection = 1000 }
"""
# A wall of no resistance between a coolant in its bore and one around it, which flow against each other.
EXCHANGER = """
coordinates = "axisymmetric"
subdomain.wall = { rectangle = [[0.01, 0], [0.0101, 2]], diffusion = [1e4, 1e-3] }

[channel]
hot = { from = [0, 0], to = [0, 2], mass_flow = 0.02, specific_heat = 4000, inlet = 90 }
cold = { from = [0.0101, 2], to = [0.0101, 0], mass_flow = 0.03, specific_heat = 4000, inlet = 10 }

[boundary]
left = { channel = "hot", convection = 2000 }
right = { channel = "cold", convection = 1500 }
"""
AREA, BORE = np.pi * 0.003**2, 2 * np.pi * 0.003 * 0.5


def test_turbulent_bore_has_gnielinskis_film_and_petukhovs_friction(ranks):
    summary = solve(write("tube.toml", TUBE), ranks=ranks)

    reynolds, prandtl, water = 0.05 * 0.006 / (AREA * 1e-3), 4.18 / 0.6, summary["channels"]["water"]
    friction = (0.79 * np.log(reynolds) - 1.64) ** -2
    nusselt = friction / 8 * (reynolds - 1000) * prandtl / (1 + 12.7 * np.sqrt(friction / 8) * (prandtl ** (2 / 3) - 1))
    drop = friction * 0.5 / 0.006 * 0.05**2 / (2 * 1000 * AREA**2)
    wanted = {"inlet": 20, "outlet": 20 + 500 / 209, "heat": 500, "length": 0.5, "reynolds": reynolds}
    assert water == pytest.approx(wanted | {"pressure_drop": drop}, rel=1e-6)
    assert summary["probes"]["wall"] == pytest.approx(20 + 250 / 209 + 500 / (BORE * nusselt * 100), abs=0.01)
    assert summary["warnings"] == []


def test_laminar_bore_loses_the_pressure_of_hagen_and_poiseuille():
    water = solve(write("tube.toml", TUBE), *settings("channel.water.mass_flow=0.005"))["channels"]["water"]
    assert water["pressure_drop"] == pytest.approx(8e-3 * 0.5 * 5e-6 / (np.pi * 0.003**4))


@pytest.mark.parametrize(
    ("change", "words"),
    [("mass_flow=0.014", "transition"), ("conductivity=20", "Prandtl number"), ("mass_flow=30", "is above 5e6")],
)
def test_correlation_outside_its_range_says_so(change, words):
    model, change = write("tube.toml", TUBE), f"channel.water.{change}"
    [warning] = solve(model, *settings(change))["warnings"]
    assert words in warning
    assert solve(model, *settings(change, "boundary.left.convection=3000"))["warnings"] == []


def test_coolant_follows_a_serpentine(ranks):
    summary = solve(write("plate.toml", SERPENTINE), ranks=ranks)
    water, walls = summary["channels"]["water"], summary["boundaries"]["holes"]
    assert water["outlet"] == pytest.approx(80 - 60 * np.exp(-1000 * walls["measure"] / 400), abs=0.01)
    assert water["heat"] == pytest.approx(walls["flow"], rel=1e-9)
    with Result("plate.hdf") as result:
        assert result.outlet("water") == (water["outlet"], summary["uncertainty"]["channels"]["water"]["outlet"])
    assert water["length"] == pytest.approx(0.294, rel=0.03)


def test_counterflow_has_the_effectiveness_of_its_transfer_units(ranks):
    channels = solve(write("exchanger.toml", EXCHANGER), ranks=ranks)["channels"]
    units = 4 * np.pi / (1 / (2000 * 0.01) + 1 / (1500 * 0.0101)) / 80
    decay = np.exp(-units / 3)
    heat = (1 - decay) / (1 - decay * 2 / 3) * 80 * 80
    assert [channels["cold"]["heat"], -channels["hot"]["heat"]] == pytest.approx([heat] * 2, rel=1e-3)


def test_channel_in_series_starts_where_the_other_ends():
    changes = "channel.cold.inlet=hot", "channel.cold.mass_flow=0.02", "subdomain.wall.total_source=160"
    hot, cold = solve(write("exchanger.toml", EXCHANGER), *settings(*changes))["channels"].values()
    assert cold["inlet"] == pytest.approx(hot["outlet"], rel=1e-12)
    assert cold["outlet"] == pytest.approx(92, rel=1e-7)


def test_coolant_at_rest_stores_heat():
    changes = "channel.water.mass_flow=0", "time.end=200", "boundary.left.convection=2000"
    summary = solve(write("tube.toml", TUBE), *settings(*changes))
    metal, water = 2.4e6 * np.pi * (0.01**2 - 0.003**2) * 0.5, 4.18e6 * AREA * 0.5
    heat = 500 * water / (metal + water)
    assert summary["channels"]["water"]["heat"] == pytest.approx(heat, rel=1e-3)
    assert summary["channels"]["water"]["outlet"] == pytest.approx(
        summary["probes"]["wall"] - heat / (2000 * BORE), abs=0.05
    )


@pytest.mark.parametrize(("end", "outlet"), [(10, 20), (20, 60)])
def test_warm_front_takes_the_time_of_its_way(end, outlet):
    """The water takes 14 s to pass."""
    changes = "channel.water.mass_flow=0.001", "channel.water.inlet=if(t > 1, 60, 20)", "boundary.left.convection=1e-3"
    summary = solve(write("tube.toml", TUBE), *settings(*changes, f"time.end={end}", "time.step=0.1"))
    assert summary["channels"]["water"]["outlet"] == pytest.approx(outlet, abs=0.1)


def test_coolant_is_resumed_on_other_ranks():
    model = write("tube.toml", TUBE)
    changes = settings("channel.water.mass_flow=0.002", "time.end=9", "time.step=3")
    whole = solve(model, *changes, "-o", "whole.hdf")
    outcomes = [suspend(model, *changes, ranks=ranks) for ranks in (None, None, 2, None)]
    assert [outcome.status for outcome in outcomes] == [4, 4, 4, 0]
    assert outcomes[-1].summary["channels"]["water"] == pytest.approx(whole["channels"]["water"], rel=1e-7)
    assert_same("whole.hdf", "out.hdf")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("boundary.holes.where=x > 0 && abs(y - 0.03) > 0.003", "do not lead from one end to the other.*not joined"),
        ("channel.water.to=[0.3, 0.05]", "do not lead from one end to the other.*`to` is at"),
        ("channel.water.to=[0.05, 0.01]", "do not lead from one end to the other.*far off the way"),
        ("channel.water.mass_flow=-1", "mass_flow"),
        ("channel.water.inlet=water", "names this channel itself"),
        ("boundary.holes.channel=wafer", "water"),
    ],
)
def test_bad_channel_is_refused_with_its_place(change, words):
    outcome = sciagents("run", write("plate.toml", SERPENTINE), *settings(change))
    assert outcome.status == 2
    assert re.search(rf"error: (plate.toml:\d+|--set ).*{words}", outcome.stderr), outcome.stderr
