"""Default settings: values lie within their error bars, and hard models solve without help."""

import math
from pathlib import Path

import h5py
import numpy as np
import pytest
from families.__main__ import FAMILIES
from families.__main__ import solve as solve_drawn

from cases import ROOT
from conftest import AS_STATED, HEATER, sciagents, settings, solve, write
from sciagents import Result

EXACT = "sin(pi * x) * sinh(pi * y) / sinh(pi)"
SINE = """
subdomain.plate = { rectangle = [[0, 0], [1, 1]], diffusion = 1 }
boundary = { top.value = "sin(pi * x)", rim = { rest = true, value = 0 } }
probe.middle.at = [0.5, 0.7]
"""
MIDDLE = math.sinh(0.7 * math.pi) / math.sinh(math.pi)
BRACKET = """
[subdomain.bracket]
polygon = [[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]]
elasticity = { young = 1e9, poisson = 0.3, plane = "strain" }
[boundary]
wall = { where = "y == -1", displacement = { x = 0, y = 0 } }
load = { where = "x == 1", traction = [0, -1e3] }
[probe]
corner = { at = [0, 0], of = "von_mises" }
sag = { at = [1, 1], of = "disp_y" }
"""
# An insulated bar on a coarse mesh, which stores all that enters.
BAR = """
subdomain.bar = { rectangle = [[0, 0], [1, 0.2]], cells = [4, 1], diffusion = 1, capacity = 1, initial = 0 }
boundary.wire = { on = "top", where = "0.3 < x < 0.301", influx = 0 }
time = { end = 1, step = 0.25 }
probe.heat.reduce = "integral"
"""


def assert_covers(summary, probe, exact, within):
    """The bar holds the true error, and is itself no wider than `within`."""
    assert abs(summary["probes"][probe] - exact) <= summary["uncertainty"]["probes"][probe] <= within


@pytest.mark.parametrize(
    ("family", "seed"),
    [
        *((name, 0) for name in FAMILIES),
        *(
            pytest.param("heated_stream", seed, id=f"peak-in-an-outlet-layer-{seed}")
            for seed in (101, 201, 214, 215, 273)
        ),
        pytest.param("plate_with_hole", 103, id="stress-on-a-coarse-rim"),
    ],
)
def test_a_model_of_each_family_is_right_and_within_its_bars(family, seed):
    outcome = solve_drawn(family, seed, Path())
    assert (outcome.is_right, outcome.is_covered) == (True, True), outcome


@pytest.mark.parametrize("accuracy", [5e-3, 1e-4, 1e-6])
def test_the_bar_covers_the_error_and_meets_the_accuracy(accuracy, ranks):
    summary = solve(write("m.toml", SINE), "--set", f"solve.accuracy={accuracy}", ranks=ranks)
    assert_covers(summary, "middle", MIDDLE, accuracy)
    assert summary["warnings"] == []


@pytest.mark.parametrize("mesh", ["element = 'p1', cells = [64, 64]", "element = 'p2', cells = [16, 16]"])
def test_a_large_kept_mesh_is_bounded_by_a_coarser_solution(mesh):
    model = write("m.toml", SINE.replace("diffusion = 1", f"diffusion = 1, {mesh}, exact = '{EXACT}'"))
    summary = solve(model, *settings("solve.max_unknowns=1000", "solve.accuracy=1e-5"))
    assert_covers(summary, "middle", MIDDLE, 0.01)
    assert summary["error"]["l2"] <= summary["estimated_error"] < 0.05
    assert "rough bound" in summary["warnings"][0]


def test_the_limit_of_unknowns_is_kept_and_named():
    summary = solve(write("m.toml", SINE), *settings("solve.max_unknowns=4000", "solve.accuracy=1e-9"))
    assert_covers(summary, "middle", MIDDLE, 1e-3)
    assert summary["unknowns"] <= 4000
    assert "`solve.max_unknowns` = 4000" in summary["warnings"][0]


def test_a_singular_stress_is_called_so_everywhere():
    printed = sciagents("run", write("m.toml", BRACKET))
    assert "singular" in printed.stdout
    assert "±" in printed.stdout
    with Result("m.hdf") as result:
        assert result.summary["uncertainty"]["probes"]["corner"] is None
        assert result.probe("corner").uncertainty == math.inf
        assert 0 < result.probe("sag").uncertainty < 0.01 * abs(result.probe("sag").value)
        # The default limit is 250,000.
        assert result.summary["unknowns"] < 125_000
        assert len(result.summary["warnings"]) == 1
    assert sciagents("report", "m.hdf").status == 0
    assert "singular" in Path("m.html").read_text()
    assert "±" in Path("m.html").read_text()


def test_python_reads_the_bars_of_flows_and_knows_when_there_are_none():
    summary = solve(ROOT / "inputs/bolted-busbar.toml", "-o", "m.hdf")
    with Result("m.hdf") as result:
        voltage = summary["fields"]["V"]
        assert result.flow("joint", "V") == (pytest.approx(600), voltage["uncertainty"]["interfaces"]["joint"])
        assert result.flow("cooled").uncertainty == summary["uncertainty"]["boundaries"]["cooled"]
    assert "uncertainty" not in solve(write("m.toml", SINE), *AS_STATED)
    with Result("m.hdf") as result:
        assert math.isnan(result.probe("middle").uncertainty)


@pytest.mark.parametrize(
    ("load", "heat"),
    [
        ("subdomain.bar.source=exp(-((x - 0.31)^2 + (y - 0.07)^2) / 1e-6)", math.pi * 1e-6),
        ("subdomain.bar.source=if(0.4 < x < 0.4001, 1, 0)", 2e-5),
        ("subdomain.bar.source=if((x - 0.6)^2 + (y - 0.1)^2 < 1e-4, 1, 0)", math.pi * 1e-4),
        ("subdomain.bar.source=sin(100 * pi * t)^2", 0.1),
        ("subdomain.bar.source=exp(-((t - 0.6) / 1e-4)^2)", 0.2e-4 * math.sqrt(math.pi)),
        ("boundary.wire.influx=1", 1e-3),
    ],
)
@pytest.mark.parametrize("arguments", [[], AS_STATED], ids=["default", "as-stated"])
def test_the_stated_energy_enters_on_a_coarse_mesh_and_step(load, heat, arguments):
    summary = solve(write("m.toml", BAR), "--set", load, *arguments)
    assert summary["probes"]["heat"] == pytest.approx(heat, rel=2e-3)


def test_steps_go_from_microseconds_to_hours():
    model = """
    [subdomain.lump]
    rectangle = [[0, 0], [1, 1]]
    field.fast = { capacity = 1, initial = 1, reaction = 1e6 }
    field.slow = { capacity = 1, initial = 1, reaction = 1e-4 }
    [time]
    end = 1e4
    write_at = [1e-6]
    [probe]
    fast = { at = [0.5, 0.5], of = "fast" }
    slow = { at = [0.5, 0.5], of = "slow" }
    """
    summary = solve(write("m.toml", model))
    assert_covers(summary, "slow", math.exp(-1), 0.005)
    assert summary["steps"] == summary["inner_steps"] < 500
    with Result("m.hdf") as result:
        rows = result.probes()
        assert rows["fast"][np.argmin(abs(rows["t"] - 1e-6))] == pytest.approx(math.exp(-1), abs=0.005)
        assert 1e-6 in result.times


def test_a_stated_step_keeps_its_rows_and_an_extreme_sees_between_them():
    load = "subdomain.bar.source=if(t < 0.5, 4 * pi * cos(4 * pi * t), 0)"
    summary = solve(write("m.toml", BAR + "probe.peak = { reduce = 'mean', over_time = 'max' }"), "--set", load)
    assert summary["probes"]["peak"] == pytest.approx(1, abs=0.01)
    assert summary["steps"] == 4 < summary["inner_steps"]
    with h5py.File("m.hdf") as file:
        np.testing.assert_allclose(file["sciagents/times"], np.linspace(0, 1, 5))


@pytest.mark.parametrize(
    "law",
    [
        "latent={ heat = 50, from = 2 }",
        "latent={ heat = 50, from = 1, to = 3 }",
        "capacity=1 + if(2 < u < 2.01, 5000, 0)",
        "capacity=1 + 50 * exp(-((u - 2) / 0.01)^2) / (0.01 * sqrt(pi))",
    ],
)
def test_melting_takes_up_the_whole_latent_heat(law):
    summary = solve(write("m.toml", BAR), *settings(f"subdomain.bar.{law}", "subdomain.bar.source=60"))
    assert summary["probes"]["heat"] / 0.2 == pytest.approx(10, rel=1e-3)


def test_a_thermostat_holds_its_threshold():
    overrides = settings("subdomain.bar.source=if(u < 3, 100, 0)", "subdomain.bar.reaction=1")
    assert solve(write("m.toml", BAR), *overrides)["probes"]["heat"] / 0.2 == pytest.approx(3, rel=0.005)


def test_a_diffusion_that_vanishes_gives_barenblatts_front():
    model = """
    [subdomain.medium]
    rectangle = [[0, 0], [10, 1]]
    diffusion = "2 * u"
    capacity = 1
    initial = "max(0, 1 - x^2 / 12)"
    [time]
    start = 1
    end = 8
    [probe.middle]
    at = [0, 0.5]
    """
    assert_covers(solve(write("m.toml", model)), "middle", 0.5, 0.005)


def test_a_capacity_that_vanishes_at_the_start_stores_its_enthalpy():
    summary = solve(write("m.toml", BAR), *settings("subdomain.bar.capacity=u^3", "subdomain.bar.source=4"))
    assert summary["probes"]["heat"] / 0.2 == pytest.approx(2, rel=1e-4)
    assert summary["warnings"] == []


def test_a_conductivity_that_jumps_gives_kirchhoffs_flow():
    model = """
    subdomain.wall = { rectangle = [[0, 0], [1, 0.1]], diffusion = "if(u < 30, 1, 20)" }
    boundary = { left.value = 100, right.value = 0 }
    """
    assert solve(write("m.toml", model))["boundaries"]["right"]["flow"] == pytest.approx(0.1 * 1430, rel=0.005)


@pytest.mark.parametrize("shape", ["rectangle = [[0, 0], [1, 1]]", "box = [[0, 0, 0], [1, 1, 1]]"])
def test_third_order_is_exact_for_a_cubic(shape, ranks):
    model = f"""
    subdomain.a = {{ {shape}, size = 0.4, element = "p3", diffusion = 1, source = "-8 * x", exact = "x^3 + x * y^2" }}
    boundary.rim = {{ rest = true, value = "x^3 + x * y^2" }}
    """
    assert solve(write("m.toml", model), *AS_STATED, ranks=ranks)["error"]["l2"] < 1e-7


@pytest.mark.parametrize(("element", "place"), [("p2", 0.3), ("p3", 0.3), ("p3", 0.25)])
def test_an_extreme_between_the_nodes_is_found(element, place):
    model = """
    subdomain.a = { rectangle = [[0, 0], [1, 1]], cells = [2, 1], diffusion = 1, source = 2 }
    boundary = { left.value = 0, right.value = 0 }
    probe.top.reduce = "max"
    """
    overrides = settings(f"subdomain.a.element={element}", f"boundary.right.value={2 * place - 1}")
    summary = solve(write("m.toml", model), *overrides)
    assert (summary["probes"]["top"], summary["locations"]["top"][0]) == pytest.approx((place**2, place), rel=1e-3)


@pytest.mark.parametrize("name", ["heat-flow", "bimetal-strip"])
def test_adapted_answers_agree_on_any_rank_count(name):
    alone, shared = (solve(ROOT / f"inputs/{name}.toml", "-o", "m.hdf", ranks=ranks) for ranks in (None, 3))
    for probe, bar in alone["uncertainty"]["probes"].items():
        assert bar is None or shared["probes"][probe] == pytest.approx(alone["probes"][probe], abs=bar)


def test_an_adapted_run_is_extended_on_its_stored_meshes():
    saving = ["-o", "m.hdf", "--checkpoint", "saves"]
    whole, first = solve(HEATER, "-o", "whole.hdf"), solve(HEATER, *saving, "--set", "time.end=0.2")
    extended = solve(HEATER, *saving, "--resume", ranks=2)
    assert extended["checkpoints"]["resumed"]
    assert extended["unknowns"] == first["unknowns"]
    for probe, bar in extended["uncertainty"]["probes"].items():
        allowed = bar + whole["uncertainty"]["probes"][probe]
        assert extended["probes"][probe] == pytest.approx(whole["probes"][probe], abs=allowed)
