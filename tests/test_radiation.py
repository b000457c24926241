"""Radiation between surfaces against the closed forms of grey enclosures."""

import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from test_checkpoints import suspend

from cases import CASES
from conftest import AS_STATED, assert_same, sciagents, settings, solve, write

SIGMA = 5.670374419e-8
SQUARES = CASES / "cooling/facing-squares.toml"
# Two plates between mirrors, and so without end, with a thin shield between them.
SHIELD = """
absolute_zero = -273.15
defaults = { diffusion = 1e4, capacity = 1e5, initial = 20 }

[subdomain]
low.rectangle = [[0, -0.1], [1, 0]]
shield.rectangle = [[0, 0.2], [1, 0.21]]
high.rectangle = [[0, 0.5], [1, 0.6]]

[boundary]
hot = { subdomain = "low", on = "bottom", value = 700 }
cold = { subdomain = "high", on = "top", value = 100 }
floor = { subdomain = "low", on = "top", emissivity = 0.8 }
foil = { subdomain = "shield", on = ["bottom", "top"], emissivity = 0.1 }
roof = { subdomain = "high", on = "bottom", emissivity = 0.5 }
sides = { where = "x == 0 || x == 1", mirror = true }

[probe]
shield = { reduce = "mean", subdomain = "shield" }
"""
# Two strips, one apart, with a third between them that hides their middles from each other.
SHADOW = """
absolute_zero = 0
defaults.diffusion = 1e8

[subdomain]
low.rectangle = [[-1, -0.1], [1, 0]]
screen.rectangle = [[-0.3, 0.4999], [0.3, 0.5001]]
high.rectangle = [[-1, 1], [1, 1.1]]

[boundary]
hot = { subdomain = "low", on = "bottom", value = 1000 }
cold = { subdomain = "high", on = "top", value = 0 }
sender = { subdomain = "low", on = "top", emissivity = 1, ambient = 0 }
receiver = { subdomain = "high", on = "bottom", emissivity = 1, ambient = 0 }
screen = { subdomain = "screen", rest = true, emissivity = 1, ambient = 0, value = 0 }
"""
# A heated block in a closed box, whose walls are one part.
OVEN = """
absolute_zero = 0
solve.accuracy = false
defaults = { diffusion = 20, element = "p2", size = 0.5 }

[subdomain]
floor = { box = [[0, 0, -0.1], [1, 1, 0]] }
roof = { box = [[0, 0, 1], [1, 1, 1.1]], size = 0.4 }
wall = { rectangle = [[0, 0], [1, 1]], holes = [{ rectangle = [[0.1, 0.1], [0.9, 0.9]] }], extrude = [0, 1] }
block = { box = [[0.3, 0.3, 0.2], [0.6, 0.7, 0.5]], size = 0.3, total_source = 9000 }

[boundary]
outside = { where = "x == 0 || x == 1 || y == 0 || y == 1 || z == -0.1 || z == 1.1", convection = 50, ambient = 300 }
block = { subdomain = "block", rest = true, emissivity = "0.3 + 2e-4 * u" }
inside = { subdomain = ["floor", "roof", "wall"], rest = true, emissivity = 0.6 }

[probe]
hottest = { reduce = "max" }
"""
RESISTANCES = 1 / 0.8 + 1 / 0.1 - 1, 1 / 0.1 + 1 / 0.5 - 1


def test_shield_between_mirrors_is_that_between_endless_plates(ranks):
    summary = solve(write("shield.toml", SHIELD), ranks=ranks)
    flux = SIGMA * (973.15**4 - 373.15**4) / sum(RESISTANCES)
    assert summary["boundaries"]["cold"]["flow"] == pytest.approx(flux, rel=1e-3)
    assert summary["probes"]["shield"] == pytest.approx(
        (973.15**4 - flux * RESISTANCES[0] / SIGMA) ** 0.25 - 273.15, abs=0.1
    )


def test_quarter_of_two_squares_sees_its_images(ranks):
    changes = "subdomain.low.box=[[0, 0, -0.1], [0.5, 0.5, 0]]", "subdomain.high.box=[[0, 0, 1], [0.5, 0.5, 1.1]]"
    model = SQUARES.read_text() + 'cut = { where = "x == 0 || y == 0", mirror = true }\n'
    summary = solve(write("quarter.toml", model), *settings(*changes, "solve.accuracy=0.002"), ranks=ranks)
    assert summary["boundaries"]["receiver"]["flow"] == pytest.approx(-0.199825 * SIGMA * 1e12 / 4, rel=0.004)


def test_one_fin_of_an_endless_row_radiates_through_the_mouths_beside_it():
    model = """
    absolute_zero = 0
    subdomain.fin = { rectangle = [[0, 0], [1, 6]], holes = [{ rectangle = [[0.2, 1], [2, 7]] }], diffusion = 1e9 }
    [boundary]
    bottom.value = 1000
    cut = { where = "x == 0 || x == 1", mirror = true }
    black = { rest = true, emissivity = 1, ambient = 0 }
    """
    assert solve(write("fin.toml", model))["boundaries"]["black"]["flow"] == pytest.approx(SIGMA * 1e12, rel=2e-3)


def test_mirror_makes_a_whole_of_half_a_sphere():
    half = "{ rectangle = [[-1, -1], [0, 1]] }", "{ polygon = [[-1, -1], [1, -1], [1, 0], [0, 0], [0, 1], [-1, 1]] }"
    model = (CASES / "cooling/grey-spheres.toml").read_text().replace(
        *half
    ) + 'cut = { where = "y == 0", mirror = true }\n'
    assert solve(write("half.toml", model))["boundaries"]["outside"]["flow"] == pytest.approx(1107.46 / 2, rel=1e-3)


def test_zones_of_many_small_patches_give_the_same_exchange():
    """Each strip has some 3,000 patches."""
    fine = settings("defaults.element=p2", "subdomain.low.cells=[800, 1]", "subdomain.high.cells=[700, 1]")
    model = write("shadow.toml", SHADOW)
    flows = [
        solve(model, *it, *AS_STATED, ranks=ranks)["boundaries"]["receiver"]["flow"]
        for it, ranks in ((fine, None), (fine, 3), ([], None))
    ]
    assert flows[1] == pytest.approx(flows[0], rel=1e-7)
    assert flows[2] == pytest.approx(flows[0], rel=1e-3)


def test_shadow_follows_hottels_strings():
    summary = solve(write("shadow.toml", SHADOW))
    # On each side of the screen, the strings that cross and one that does not are taut around its edge.
    near, far = np.hypot(0.7, 0.5), np.hypot(1.3, 0.5)
    assert -summary["boundaries"]["receiver"]["flow"] == pytest.approx(
        SIGMA * 1e12 * (2 * (near + far) - 1 - 2 * far), rel=2e-3
    )


def test_closed_cavity_conserves_energy_alike_on_any_ranks():
    model = write("oven.toml", OVEN)
    alone, shared = solve(model, "-o", "alone.hdf"), solve(model, "-o", "shared.hdf", ranks=3)
    flows = {name: boundary["flow"] for name, boundary in alone["boundaries"].items()}
    assert flows["block"] + flows["inside"] == pytest.approx(0, abs=1e-11 * 9000)
    assert flows["outside"] == pytest.approx(9000, rel=1e-7)
    assert shared["probes"] == pytest.approx(alone["probes"], rel=1e-7)
    assert_same("alone.hdf", "shared.hdf")


def test_cavity_of_one_temperature_exchanges_nothing():
    summary = solve(write("oven.toml", OVEN), *settings("subdomain.block.total_source=0"))
    assert [it[end] for it in summary["subdomains"].values() for end in ("min", "max")] == pytest.approx([300] * 8)


def test_shield_warms_as_its_ordinary_equation_says():
    def rate(_, u):
        return SIGMA * ((973.15**4 - u**4) / RESISTANCES[0] - (u**4 - 373.15**4) / RESISTANCES[1]) / 1e3

    model = write("shield.toml", SHIELD)
    changes = settings("subdomain.low.initial=700", "subdomain.high.initial=100", "time.end=120", "time.step=40")
    summary = solve(model, *changes, "-o", "whole.hdf")
    wanted = solve_ivp(rate, [0, 120], [293.15], rtol=1e-9).y[0, -1] - 273.15
    assert summary["probes"]["shield"] == pytest.approx(wanted, abs=summary["uncertainty"]["probes"]["shield"] + 0.1)
    assert [suspend(model, *changes, ranks=ranks).status for ranks in (None, None, 2, None)] == [4, 4, 4, 0]
    assert_same("whole.hdf", "out.hdf")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("boundary.floor.emissivity=1.2", "from 0 to 1"),
        ("boundary.floor.emissivity=x - 0.5", "from 0 to 1"),
        ("boundary.sides.where=x == 0", r"leaks.* at \((0\.9|1)"),
        ("subdomain.high.rectangle=[[0, 0.5], [1.2, 0.6]]", "both sides of its plane"),
        ("boundary.floor.radiation=1e-8", "radiation"),
    ],
)
def test_bad_radiation_is_refused_with_its_place(change, words):
    outcome = sciagents("run", write("shield.toml", SHIELD), *settings(change))
    assert outcome.status == 2
    assert re.search(rf"error: (shield.toml:\d+|--set ).*{words}", outcome.stderr), outcome.stderr
