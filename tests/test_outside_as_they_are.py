"""Solvers that give only samples, have one value, cannot roll back, creep to their steady state, or solve a species."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from conftest import sciagents, solve
from outside_models import block, dense, model, script, wall, warming_wall
from sciagents import Result

KINDS = ["values", "fluxes", "robin"]
COLD = {"left": {"where": "x == 0", "value": 0}}


def gauss(edges, order):
    offsets = (np.polynomial.legendre.leggauss(order)[0] + 1) / 2
    return (edges[:-1, None] + np.diff(edges)[:, None] * offsets).ravel()


def centres(count):
    return gauss(np.linspace(0, 1, count + 1), 1)


def on_wall(*axes):
    return np.stack(np.meshgrid([1], *axes), axis=-1).reshape(-1, len(axes) + 1)


def layer(takes, points, far, *words, **parameters):
    np.savetxt("points.txt", points)
    return script("layer.py", takes, "points.txt", far, *words, **parameters)


def calls():
    return np.loadtxt("calls")


SAMPLES = {
    "centres": on_wall(centres(7)),
    "graded": on_wall(gauss(np.linspace(0, 1, 10) ** 1.5, 1)),
    "gauss": on_wall(gauss(np.linspace(0, 1, 5), 3))[::-1],
    "one": on_wall([0.5]),
    "squares": on_wall(centres(5), centres(4)),
    "row": on_wall(centres(6), [0.5]),
}


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.parametrize("name", SAMPLES)
def test_samples_pass_a_linear_field_exactly(name, takes):
    points, slope = SAMPLES[name], 0 if name == "one" else 2
    exact, dimension = f"3 * x + {slope} * y", points.shape[1]
    parts = {
        "brick": block([0] * dimension, [1] * dimension, 4, diffusion=1),
        "stone": block([1, 0, 0][:dimension], [2, 1, 1][:dimension], 3, solver=layer(takes, points, f"{exact} + 1")),
    }
    boundary = {
        "left": {"where": "x == 0", "value": exact},
        "low": {"where": "y == 0", "subdomain": "brick", "influx": -slope},
        "high": {"where": "y == 1", "subdomain": "brick", "influx": slope},
    }
    probe = {"p": {"at": [1, 0.1, 0.3][:dimension]}}
    summary = solve(model(subdomain=parts, boundary=boundary, probe=probe), ranks=2 if name == "gauss" else None)
    assert summary["probes"]["p"] == pytest.approx(3 + 0.1 * slope, abs=1e-5)
    assert summary["interfaces"]["brick|stone"]["flow"] == pytest.approx(-3, abs=1e-5)
    assert summary["balance"] < 1e-6


@pytest.mark.parametrize("takes", KINDS)
def test_samples_converge_at_second_order(takes):
    exact = 3 * np.sinh(np.pi) / (3 * np.sinh(np.pi) + np.pi * np.cosh(np.pi)) * np.cos(0.25 * np.pi)
    errors = []
    for count in (16, 64):
        parts = {
            "brick": block([0, 0], [1, 1], 24, diffusion=1, element="p2"),
            "stone": block([1, 0], [2, 1], 3, solver=layer(takes, on_wall(centres(count)), "cos(pi * y)")),
        }
        probe = {"p": {"at": [0.8, 0.25]}}
        value = solve(model(subdomain=parts, boundary=COLD, probe=probe))["probes"]["p"]
        errors.append(abs(value * np.sinh(np.pi) / np.sinh(0.8 * np.pi) / exact - 1))
    assert errors[1] < min(errors[0] / 10, 2e-3)


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("dimension", [2, 3])
def test_samples_of_a_graded_grid_have_the_areas_of_their_solver(dimension, order):
    """The rule integrates the layer's far side exactly, so the mean of that is what drives the flow."""
    axes = [gauss(np.array(edges), order) for edges in ([0, 0.1, 0.4, 1], [0, 0.5, 0.75, 0.9, 1])[: dimension - 1]]
    far = "8 * y" if dimension == 2 else "16 * y * z"
    solver = layer("values", on_wall(*axes), far, film=1e-6)
    summary = solve(wall(solver, (3, 3), dimension, boundary=COLD))
    assert summary["boundaries"]["left"]["flow"] == pytest.approx(4e-6, rel=1e-5)


@pytest.mark.parametrize("takes", ["values", "fluxes"])
@pytest.mark.parametrize("dimension", [2, 3])
def test_samples_on_the_chords_of_a_round_surface(dimension, takes):
    angles = 2 * np.pi * centres(40)
    points = 0.5 * np.cos(np.pi / 40) * np.c_[np.cos(angles), np.sin(angles)]
    ring = {"disk": {"center": [0, 0], "radius": 1}, "holes": [{"disk": {"center": [0, 0], "radius": 0.5}}]}
    core, height = {"disk": {"center": [0, 0], "radius": 0.5}}, {"extrude": [0, 0.4]} if dimension == 3 else {}
    if dimension == 3:
        points = np.array([[*point, 0.4 * z] for point in points for z in centres(5)])
    parts = {
        "core": core | height | {"solver": layer(takes, points, "1")},
        "ring": ring | height | {"diffusion": 1, "size": 0.25, "element": "p2"},
    }
    summary = solve(model(subdomain=parts, boundary={"rim": {"where": "x^2 + y^2 == 1", "value": 0}}))
    flow = 2 * np.pi / (np.log(2) + 1 / (3 * 0.5)) * (0.4 if height else 1)
    assert summary["boundaries"]["rim"]["flow"] == pytest.approx(flow, rel=5e-3)
    assert summary["balance"] < 1e-6


@pytest.mark.parametrize(("own", "other"), list(itertools.combinations_with_replacement(KINDS, 2)))
def test_two_solvers_with_samples_meet_each_other(own, other):
    np.savetxt("other.txt", on_wall(centres(5)))
    parts = {
        "a": block([0, 0], [1, 1], 3, solver=script("layer.py", other, "other.txt", "0")),
        "b": block([1, 0], [2, 1], 3, solver=layer(own, on_wall(centres(8)), "8 * y")),
    }
    assert solve(model(subdomain=parts))["interfaces"]["a|b"]["flow"] == pytest.approx(-6, rel=1e-4)


def plate_under_a_channel(points, **tables):
    parts = {
        "plate": block([0, 0], [1, 1], 5, diffusion=1),
        "channel": {"rectangle": [[1, -1.37], [2, 3]], "solver": layer("values", points, "4")},
    }
    return model(subdomain=parts, **({"boundary": COLD} | tables))


def test_samples_stand_for_no_more_than_the_stretch_that_is_touched():
    summary = solve(plate_under_a_channel(on_wall(centres(9))))
    assert summary["boundaries"]["left"]["flow"] == pytest.approx(3, abs=1e-6)


@pytest.mark.parametrize(
    ("points", "tables", "cause"),
    [
        (centres(10)[:6], {}, "has no points around (1, 0.75)"),
        (centres(10), {"probe": {"p": {"at": [1, 2]}}}, 'has no points at probe "p"'),
        (centres(10), {"boundary": COLD | {"air": {"rest": True, "convection": 1, "ambient": 0}}}, 'boundary "air"'),
    ],
)
def test_what_samples_leave_out_is_refused(points, tables, cause):
    outcome = sciagents("run", plate_under_a_channel(on_wall(points), **tables))
    assert (outcome.status, cause in outcome.stderr) == (2, True), outcome.stderr


@pytest.mark.parametrize("takes", ["fluxes", "robin"])
@pytest.mark.parametrize("points", [centres(5), np.linspace(0, 1, 4)], ids=["centres", "nodes"])
@pytest.mark.parametrize("k", [1e-3, 1e4])
def test_a_lumped_solver_has_one_value(k, points, takes):
    parts = {
        "brick": block([0, 0], [1, 1], 8, diffusion=k),
        "tank": block([1, 0], [2, 1], 3, solver=layer(takes, on_wall(points), "100", "lumped")),
    }
    probe = {name: {"at": [1, y], "subdomain": "tank"} for name, y in (("low", 0), ("high", 1))}
    summary = solve(model(subdomain=parts, boundary={"left": {"where": "x == 0", "value": "100 * y"}}, probe=probe))
    assert list(summary["probes"].values()) == pytest.approx([(50 * k + 300) / (k + 3)] * 2, rel=1e-7)


def test_a_solver_that_sees_only_the_mean_of_two_values():
    solver = script("film.py", "3 * (u.mean() - 4) + 0 * u")
    assert solve(wall(solver, (4, 1), boundary=COLD))["probes"]["joint"] == pytest.approx(3)


@pytest.mark.parametrize("takes", KINDS)
def test_a_solver_in_pseudo_time_reaches_its_steady_state(takes):
    solver = layer(takes, on_wall(centres(6)), "10", loss=1, pace=0.02) | {"pseudo_time": True}
    summary = solve(wall(solver, boundary=COLD))
    assert summary["probes"]["joint"] == pytest.approx(30 / 7, rel=1e-6)
    stone = summary["subdomains"]["stone"]
    assert stone["solves"] + stone["probing_solves"] == len(calls())


def test_a_solver_that_never_settles_is_a_failure():
    solver = script("film.py", "u - 4 + __import__('random').random()") | {"pseudo_time": True}
    outcome = sciagents("run", wall(solver, boundary=COLD))
    assert (outcome.status, "its answers do not settle" in outcome.stderr) == (1, True), outcome.stderr


def warming(takes, k, step, *words, sign=1, film=3, **keys):
    """The layer is far stiffer than the brick if `k` is small, and far softer if it is large."""
    solver = layer(takes, on_wall(np.linspace(0, 1, 6)), "10 * y", *words, loss=1, sign=sign, film=film) | keys
    parts = {
        "brick": block([0, 0], [1, 1], 6, diffusion=k, capacity=k),
        "stone": block([1, 0], [2, 1], 3, solver=solver),
    }
    tables = {"time": {"end": 1.6, "step": step, "scheme": "backward-euler"}, "defaults": {"initial": 0}}
    boundary = {"left": {"where": "x == 0", "value": "4 * sin(2 * t)"}}
    return model(subdomain=parts, boundary=boundary, probe={"p": {"at": [1, 0.8], "subdomain": "brick"}}, **tables)


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.parametrize("k", [1e-3, 1, 1e3])
def test_an_explicit_solver_is_asked_once_a_step_and_is_stable_at_any_contrast(k, takes):
    explicit = solve(warming(takes, k, 0.04, "forgets", explicit=True), ranks=2 if k == 1 else None)
    assert calls() == pytest.approx(0.04 * np.arange(1, 41))
    error = abs(explicit["probes"]["p"] / solve(warming(takes, k, 0.04))["probes"]["p"] - 1)
    assert error < (0.05 if explicit["warnings"] else 0.01)


def explicit_errors(takes, k, step=0.04, **keys):
    """How the history of an explicit run differs from that of an implicit one, as a fraction of its range."""
    solve(warming(takes, k, step, **keys))
    implicit = Result("model.hdf").history("p")
    warnings = solve(warming(takes, k, step, "forgets", explicit=True, **keys))["warnings"]
    return abs(Result("model.hdf").history("p") - implicit) / np.ptp(implicit), warnings


@pytest.mark.parametrize(("takes", "k"), [("fluxes", 1e-3), ("robin", 0.03), ("robin", 30), ("values", 30)])
@pytest.mark.parametrize("film", [3, 300])
def test_an_explicit_solver_that_warms_by_itself_is_followed_after_the_first_steps(takes, k, film):
    errors, _ = explicit_errors(takes, k, film=film)
    assert errors[12:].max() < 0.01


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.parametrize("k", [0.03, 1, 30])
def test_an_explicit_run_is_close_at_all_times_or_says_that_it_is_not(k, takes):
    errors, warnings = explicit_errors(takes, k, film=300)
    assert errors.max() < (0.25 if warnings else 0.03)


def test_an_explicit_solver_of_the_unsuited_kind_gains_from_shorter_steps():
    assert explicit_errors("values", 0.03, 0.01)[0].mean() < 0.6 * explicit_errors("values", 0.03)[0].mean()


def test_an_explicit_solver_that_only_supplies_heat_takes_robin_data():
    # The layer is so hot and so well insulated that it sends a flux of 1, whatever the wall does.
    heater = layer("robin", on_wall(centres(6)), "1e9", "forgets", film=1e-9) | {"explicit": True}
    parts = {
        "brick": block([0, 0], [1, 1], 4, diffusion=1, capacity=1),
        "stone": block([1, 0], [2, 1], 3, solver=heater),
    }
    tables = {"time": {"end": 20, "step": 0.1}, "defaults": {"initial": 0}, "boundary": COLD}
    summary = solve(model(subdomain=parts, probe={"p": {"at": [1, 0.8], "subdomain": "brick"}}, **tables))
    assert summary["probes"]["p"] == pytest.approx(1, abs=1e-5)


def test_explicit_steps_that_are_too_long_get_a_warning():
    [warning] = solve(warming("values", 1, 0.4, "forgets", explicit=True))["warnings"]
    assert "is coupled explicitly" in warning


@pytest.mark.parametrize("keys", [{}, {"explicit": True}])
def test_conform_finds_a_reversed_sign(keys):
    assert sciagents("conform", warming("values", 1, 0.1, **keys)).status == 0
    outcome = sciagents("conform", warming("values", 1, 0.1, sign=-1, **keys))
    assert (outcome.status, "sign of the flux is wrong" in outcome.stdout + outcome.stderr) == (1, True)


def test_a_linear_field_is_exact_where_two_outside_parts_meet_at_corners():
    angles = np.linspace(0, 2 * np.pi, 17)[:-1]
    polygon = (0.5 + 0.3 * np.c_[np.cos(angles), 0.9 * np.sin(angles)]).tolist()
    parts = {
        "around": {"rectangle": [[0, 0], [1, 1]], "holes": [{"polygon": polygon}], "size": 0.08},
        "within": {"polygon": polygon, "size": 0.05},
    }
    defaults = {"diffusion": 1, "element": "p1", "exact": "3 * x - y", "solver": dense()}
    summary = solve(model(subdomain=parts, defaults=defaults, boundary={"rim": {"rest": True, "value": "3 * x - y"}}))
    assert summary["error"]["max"] < 1e-6


@pytest.mark.parametrize("other", [centres(8), centres(5), gauss(np.linspace(0, 1, 4), 2)], ids=len)
def test_two_solvers_of_samples_exchange_heat_all_over_their_interface(other):
    def film(name, points, far):
        np.savetxt(name, on_wall(points))
        return script("layer.py", "values", name, far)

    parts = {
        "cold": block([0, 0], [1, 1], 3, solver=film("a.txt", centres(8), "0")),
        "warm": block([1, 0], [2, 1], 3, solver=film("b.txt", other, "4 * y")),
    }
    assert solve(model(subdomain=parts))["interfaces"]["cold|warm"]["flow"] == pytest.approx(-3, rel=1e-6)


def test_a_probe_on_the_interface_does_not_depend_on_the_first_guess():
    def joint(guess):
        boundary = {"left": {"value": "8 * y^2"}, "right": {"value": 4}}
        path = wall(dense(diffusion=1, slope=2), (3, 4), boundary=boundary, defaults={"initial": guess})
        return solve(path)["probes"]["joint"]

    assert joint(0.1) == pytest.approx(joint(30), rel=1e-5)


def test_the_run_names_the_parts_whose_error_it_has_not_estimated():
    samples, asked = layer("values", on_wall(centres(6)), "4"), {"solve": {"accuracy": 0.01}}
    assert solve(wall(samples, boundary=COLD))["unestimated"] == ["brick", "stone"]
    assert solve(wall(samples, boundary=COLD, **asked))["unestimated"] == ["stone"]
    assert "unestimated" not in solve(wall(dense(), **asked))


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.parametrize("film", [0.1, 3, 100])
def test_the_share_of_an_unknown_error_is_that_of_the_resistance(film, takes):
    solver = layer(takes, on_wall(centres(6)), "4", film=film)
    summary = solve(wall(solver, boundary=COLD, probe={}, solve={"accuracy": 0.01}))
    assert summary["unestimated_share"] == pytest.approx(1 / (1 + film), rel=0.02)
    assert "each 1% of error" in summary["warnings"][0]


@pytest.mark.parametrize("time", [{}, {"time": {"end": 0.3, "step": 0.1}}], ids=["steady", "transient"])
def test_an_outside_solver_of_a_species_agrees_with_the_built_in_one(time):
    def summary(stone):
        species = {"diffusion": 1, "capacity": 1, "initial": 0}
        brick = block([0, 0], [1, 1], 5, source="c", field={"c": species}, **species)
        boundary = {"left": {"value": 0, "field": {"c": {"value": "y"}}}, "right": {"field": {"c": {"value": 4}}}}
        probe = {"c": {"at": [1.5, 0.3], "of": "c"}, "u": {"at": [0.5, 0.5]}}
        parts = {"brick": brick, "stone": block([1, 0], [2, 1], 5, **stone)}
        return solve(model(subdomain=parts, boundary=boundary, probe=probe, solve={"accuracy": False}, **time), ranks=2)

    outside = summary({"solver": dense(diffusion=3, capacity=2) | {"fields": ["c"]}, "field": {"c": {"initial": 1}}})
    built_in = summary({"field": {"c": {"diffusion": 3, "capacity": 2, "initial": 1}}})
    assert outside["probes"] == pytest.approx(built_in["probes"], rel=5e-3)
    flows = [it["fields"]["c"]["boundaries"]["right"]["flow"] for it in (outside, built_in)]
    assert flows[0] == pytest.approx(flows[1], rel=0.02)


PRECICE = {"participant": "A", "mesh": "M", "reads": {"value": "T"}, "writes": {"outflux": "Q"}}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"explicit": True}, "needs [time]"),
        ({"fields": ["salt"]}, "salt"),
        ({"precice": PRECICE | {"reads": {"force": "F"}}}, 'belongs to `fields = ["displacement"]`'),
        ({"precice": PRECICE, "fields": ["u", "displacement"]}, "a table for each of the solver's `fields`"),
        ({"config": "a.xml"}, "give `precice` too"),
        ({"precice": PRECICE | {"writes": {"value": "Q"}}}, "must write a flux"),
        ({"precice": PRECICE | {"reads": {"ambient": "T"}}}, "both `ambient` and `conductance`"),
        ({"precice": PRECICE | {"config": "mine.xml"}}, "mine.xml, which sciagents has not written"),
    ],
)
def test_bad_keys_are_refused(keys, cause):
    Path("mine.xml").write_text("<precice-configuration/>")
    outcome = sciagents("run", wall({"command": ["true"]} | keys))
    assert (outcome.status, cause in outcome.stderr) == (2, True), outcome.stderr
    assert Path("mine.xml").read_text() == "<precice-configuration/>"


def test_a_participant_that_steps_in_time_is_not_taken_for_steady():
    outcome = sciagents("run", warming_wall({"command": ["true"], "precice": PRECICE}), "--steady")
    assert (outcome.status, "pseudo_time" in outcome.stderr) == (2, True)
