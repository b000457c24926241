"""Probes that answer where, in which part and when, with their units."""

import math

import pytest

from conftest import sciagents, settings, solve, write
from sciagents import Result

# Three cells that do not touch. Each is uniform, heats up until t = 2, and then cools at its own rate.
CELLS = """\
labels = { u = "Temperature, °C", t = "Time, s", limit = "Safe to touch, °C" }
parameters = { limit = 1, rate = 1 }
time = { end = 8, step = 1 }
defaults = { diffusion = 1, capacity = 1, initial = 0, cells = [1, 1] }

[subdomain]
cell_1 = { rectangle = [[0, 0], [1, 1]], source = "if(t < 2, 4, 0)", reaction = "rate" }
cell_2 = { rectangle = [[2, 0], [3, 1]], source = "if(t < 2, 9, 0)", reaction = "0.5 * rate" }
case = { rectangle = [[4, 0], [5, 1]], source = "if(t < 2, 1, 0)", reaction = "rate" }

[probe]
peak = { reduce = "max", over_time = "max", each = "cell*", unit = "°C" }
hottest = { reduce = "max", over_time = "max", unit = "°C" }
cooled = { reduce = "mean", each = "cell*", time_when = "t > 2 && p < limit", unit = "s" }
"""
RATES = {"cell_1": 1, "cell_2": 0.5}
PEAKS = {"cell_1": 4 * (1 - math.exp(-2)), "cell_2": 18 * (1 - math.exp(-1))}
COOLED = {part: 2 + math.log(PEAKS[part]) / RATES[part] for part in RATES}


@pytest.fixture
def cells():
    return write("cells.toml", CELLS)


def test_each_cell_has_its_peak_and_its_time_to_cool(cells, ranks):
    summary = solve(cells, ranks=ranks)
    probes, bars = summary["probes"], summary["uncertainty"]["probes"]
    assert list(probes) == ["peak", "hottest", "cooled"]
    for name, exact in ("peak", PEAKS), ("cooled", COOLED):
        assert list(probes[name]) == list(exact)
        for part, value in exact.items():
            assert abs(probes[name][part] - value) <= bars[name][part] <= 0.006 * max(value, PEAKS[part])
    assert summary["times"] == {"peak": {"cell_1": 2, "cell_2": 2}, "hottest": 2}
    assert summary["parts"] == {"hottest": "cell_2"}
    assert 2 <= summary["locations"]["peak"]["cell_2"][0] <= 3
    assert (summary["units"]["cooled"], summary["labels"]["t"]) == ("s", "Time, s")
    assert ["touch no other part" in warning for warning in summary["warnings"]] == [True]

    with Result("cells.hdf") as result:
        assert result.each("peak")["cell_1"] == (probes["peak"]["cell_1"], bars["peak"]["cell_1"])
        assert result.extreme("hottest")[2::2] == ("cell_2", 2)
        assert result.probes()["cooled.cell_2"][2] == pytest.approx(PEAKS["cell_2"], rel=0.005)
        assert result.labels["u"] == "Temperature, °C"


def test_a_condition_that_never_holds_gives_no_value(cells):
    shown = sciagents("run", cells, *settings("time.end=5")).stdout
    assert "°C in cell_2 at (" in shown
    assert "), at t = 2\n" in shown
    assert 'probe "cooled" has no value in cell_2, since its `time_when` never holds' in shown
    with Result("cells.hdf") as result:
        assert result.summary["probes"]["cooled"]["cell_2"] is None
        assert result.summary["uncertainty"]["probes"]["cooled"]["cell_2"] is None


def test_the_time_is_a_smooth_function_of_a_parameter(cells):
    def cooled(limit):
        summary = solve(cells, *settings(f"limit={limit}", "solve.accuracy=false", "time.step=0.1"))
        return summary["probes"]["cooled"]["cell_1"]

    # A straight line between the steps would miss this slope by up to 5%.
    for limit in 1, 1.05:
        assert (cooled(limit + 1e-4) - cooled(limit)) / 1e-4 == pytest.approx(-1 / limit, rel=0.01)


def test_a_narrow_band_is_found_within_a_step_and_survives_a_checkpoint(cells):
    common = settings("solve.accuracy=false", "time.step=0.25", 'probe.cooled.time_when="t > 2 && abs(p - 1) < 1e-6"')
    whole = solve(cells, *common)
    solve(cells, *common, "--checkpoint", "saved", *settings("time.end=6.75"))
    resumed = solve(cells, *common, "--checkpoint", "saved", "--resume", ranks=2)
    assert whole["probes"]["cooled"] == pytest.approx(COOLED, rel=0.03)
    assert resumed["probes"]["cooled"] == pytest.approx(whole["probes"]["cooled"], rel=1e-6)
    assert (resumed["times"], resumed["parts"]) == (whole["times"], whole["parts"])


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ('labels.limt="x"', "did you mean `limit`?"),
        ('probe.peak.each="sell_1"', "did you mean `cell_1`?"),
        ('probe.cooled.time_when="10"', "a condition on the probe's value `p`"),
        ('probe.peak.time_when="p > 1"', "contradicts"),
        ('subdomain.case.source="probe(cooled)"', "has a value for `each` part"),
    ],
)
def test_slips_are_named(cells, setting, expected):
    outcome = sciagents("check", cells, *settings(setting))
    assert (outcome.status, expected in outcome.stderr) == (2, True), outcome.stderr


def test_the_parts_of_each_are_judged_together():
    """A die that conducts well has almost no range of its own."""
    model = """
        defaults = { diffusion = 300, total_source = 1 }
        subdomain.board = { rectangle = [[0, 0], [1, 0.2]], diffusion = 1, total_source = 0 }
        subdomain.die1.rectangle = [[0.2, 0.2], [0.3, 0.25]]
        subdomain.die2 = { rectangle = [[0.6, 0.2], [0.8, 0.25]], total_source = 5 }
        boundary.under = { subdomain = "board", on = "bottom", value = 0 }
    """
    each, together = (
        solve(write("model.toml", model + f'probe.peak = {{ reduce = "max", {key} = "die*" }}'))
        for key in ("each", "subdomain")
    )
    assert (each["warnings"], each["unknowns"] < 2 * together["unknowns"]) == ([], True)
