"""Outside solvers against closed forms, and against the built-in solver on the same meshes."""

import itertools

import numpy as np
import pytest

from conftest import AS_STATED, read_grid, sciagents, settings, solve
from outside_models import block, dense, model, script, wall, warming_wall

KINDS = ["values", "fluxes", "robin"]


def flows(summary):
    return {name: it["flow"] for name, it in (summary["boundaries"] | summary["interfaces"]).items()}


def assert_is_the_wall(summary):
    assert summary["probes"]["joint"] == pytest.approx(3, abs=1e-7)
    assert summary["interfaces"]["brick|stone"]["flow"] == pytest.approx(-3, abs=1e-6)
    assert summary["boundaries"]["left"]["flow"] == pytest.approx(3, abs=1e-6)
    assert summary["balance"] < 1e-6


def beside_built_in(parts, outside, **tables):
    """The summary with these parts' options for outside solvers, once it has agreed with the one without."""
    built_in = solve(model(subdomain=parts, **tables), *AS_STATED)
    for name, options in outside.items():
        numbers = {key: parts[name].pop(key) for key in ("source", "reaction", "capacity") if key in parts[name]}
        parts[name]["solver"] = dense(*options, **numbers)
    summary = solve(model(subdomain=parts, **tables))
    assert summary["probes"] == pytest.approx(built_in["probes"], rel=2e-7)
    largest = max(map(abs, flows(built_in).values()))
    assert flows(summary) == pytest.approx(flows(built_in), abs=1e-6 * largest)
    return summary


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.parametrize(("dimension", "cells"), [(2, (5, 7)), (3, (3, 2))])
def test_linear_field_crosses_meshes_that_do_not_match(takes, dimension, cells):
    summary = solve(wall(dense(f"takes={takes}", "floats"), cells, dimension))
    assert_is_the_wall(summary)
    points, u = read_grid("model.hdf", "Points", "PointData/u")
    assert u == pytest.approx(np.minimum(3 * points[:, 0], 2 + points[:, 0]), abs=1e-7)


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.parametrize(("states", "dimension", "cells"), [("points", 2, (5, 7)), ("faces", 3, (3, 4))])
def test_solver_shows_only_its_interface(takes, states, dimension, cells):
    solver = dense(f"takes={takes}", f"states={states}", "on=x==1", "holds=x==2", held=4)
    summary = solve(wall(solver, cells, dimension, boundary={"left": {"value": 0}}))
    assert_is_the_wall(summary)
    assert summary["subdomains"]["stone"]["max"] is None


@pytest.mark.parametrize("takes", [("values", "values"), ("fluxes", "robin")], ids="-".join)
@pytest.mark.parametrize("contrast", [1e-5, 1e5])
def test_two_solvers_meet_on_meshes_that_do_not_match(takes, contrast):
    parts = {
        "a": block([0, 0], [1, 1], 5, solver=dense(f"takes={takes[0]}", "floats", diffusion=1e-9)),
        "b": block([1, 0], [2, 1], 8, solver=dense(f"takes={takes[1]}", diffusion=1e-9 * contrast)),
    }
    boundary = {"cold": {"where": "x == 0", "value": 0}, "hot": {"where": "x == 2", "value": 1}}
    summary = solve(model(subdomain=parts, boundary=boundary, probe={"joint": {"at": [1, 0.3]}}))
    joint = contrast / (1 + contrast)
    assert summary["probes"]["joint"] == pytest.approx(joint, rel=1e-7)
    assert summary["interfaces"]["a|b"]["flow"] == pytest.approx(-1e-9 * joint, rel=1e-5)


def test_many_floating_solvers_converge_like_a_few():
    def rounds(n):
        parts = {
            f"s{i}{j}": block([i, j], [i + 1, j + 1], 4, diffusion=100 ** ((i + j) % 2), source=1 + i, reaction=j % 2)
            for i, j in itertools.product(range(n), repeat=2)
        }
        outside = {name: [f"takes={takes}"] for name, takes in zip(parts, itertools.cycle(["values", "robin"]))}
        probes = {"corner": {"at": [n, n]}, "mean": {"reduce": "mean"}}
        return beside_built_in(parts, outside, boundary={"cold": {"where": "x == 0", "value": 0}}, probe=probes)

    assert rounds(4)["iterations"] <= rounds(2)["iterations"] + 4


def test_floating_solver_that_takes_only_fluxes():
    solver = dense("takes=fluxes", "floats", source=6)
    summary = solve(wall(solver, (5, 7), boundary={"left": {"value": 0}}))
    assert summary["probes"]["joint"] == pytest.approx(6, abs=0.01)
    assert summary["boundaries"]["left"]["flow"] == pytest.approx(6)
    assert summary["subdomains"]["stone"]["max"] == pytest.approx(7, abs=0.02)


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.slow
def test_nonlinear_solver_beside_radiation(takes):
    parts = {
        "a": block([0, 0], [1, 1], 6, diffusion="1 + 2 * u", source=4),
        "b": block([1, 0], [2, 1], 6, diffusion=2),
    }
    boundary = {"cold": {"where": "x == 0", "value": 1}, "sky": {"where": "y == 1", "radiation": 0.3, "ambient": 0}}
    probes = {"in": {"at": [0.5, 0.5]}, "out": {"at": [2, 0]}}
    # The two solvers integrate a varying diffusion differently.
    built_in = solve(model(subdomain=parts, boundary=boundary, probe=probes, absolute_zero=0))
    parts["a"] = block([0, 0], [1, 1], 6, solver=dense(f"takes={takes}", "holds=x==0", held=1, slope=2, source=4))
    summary = solve(model(subdomain=parts, boundary=boundary, probe=probes, absolute_zero=0))
    assert summary["probes"] == pytest.approx(built_in["probes"], rel=1e-3)
    assert summary["balance"] < 1e-6


def test_strongly_nonlinear_solver_meets_its_closed_form():
    # The flux is q, the joint is at q, and (4 + 5 * 16) - (q + 5 q^2) = q.
    summary = solve(wall(dense(diffusion=1, slope=10), (5, 7)))
    assert summary["probes"]["joint"] == pytest.approx((np.sqrt(4 + 20 * 84) - 2) / 10, rel=1e-7)


@pytest.mark.parametrize(
    ("law", "left", "joint"),
    [
        ("5.67e-8 * (u**4 - 300**4)", {"influx": 5.67e-8 * (1500**4 - 300**4)}, 1500),
        ("exp(u) - exp(3) + 42", {"value": 45}, 3),
    ],
)
def test_solver_whose_slope_is_far_from_that_at_the_first_guess(law, left, joint):
    summary = solve(wall(script("film.py", law), boundary={"left": left}))
    assert summary["probes"]["joint"] == pytest.approx(joint, rel=1e-7)


@pytest.mark.parametrize("defaults", [{}, {"initial": 2}], ids=["unguessed", "guessed"])
@pytest.mark.slow
def test_both_kinds_of_data_reach_a_very_nonlinear_solution(defaults):
    boundary, probe = {"left": {"influx": "300 * y"}, "right": {"value": 0}}, {"p": {"at": [1.5, 0.5]}}
    solvers = [dense(f"takes={takes}", diffusion=1, slope=100) for takes in ("values", "robin")]
    values, robin = (solve(wall(it, (6, 7), boundary=boundary, probe=probe, defaults=defaults)) for it in solvers)
    # There, u + 50 u^2 is 75.
    assert values["probes"]["p"] == pytest.approx(1.215, rel=0.01)
    assert robin["probes"] == pytest.approx(values["probes"], rel=1e-7)


def test_robin_data_suit_a_solver_in_any_units():
    path = wall(dense("takes=robin", diffusion=3e9), (5, 7))
    assert solve(path, *settings("subdomain.brick.diffusion=1e9"))["probes"]["joint"] == pytest.approx(3)


@pytest.mark.parametrize(("dimension", "n"), [(2, 6), (2, 9), (3, 4)])
def test_solver_with_values_at_the_centres_of_faces(dimension, n):
    cells = (6, 6) if dimension == 2 else (3, 3)
    assert_is_the_wall(solve(wall(script("volumes.py", n=n), cells, dimension, boundary={"left": {"value": 0}})))


@pytest.mark.parametrize("takes", KINDS)
def test_time_steps_agree_with_the_built_in_solver(takes):
    parts = {
        "a": block([0, 0], [1, 1], 5, diffusion=2, capacity=30, source=1, initial="x * y"),
        "b": block([1, 0], [2, 1], 5, diffusion=1, capacity=1, initial="y", source="9 * pulse(t, 1, 0.25)"),
    }
    probes = {"in": {"at": [0.7, 0.5]}, "mean": {"reduce": "mean", "over_time": "integral"}}
    boundary = {"air": {"rest": True, "convection": 2, "ambient": "t"}}
    beside_built_in(parts, {"a": [f"takes={takes}"]}, boundary=boundary, probe=probes, time={"end": 0.6, "step": 0.1})


def test_substeps_of_a_neighbour_agree_with_those_beside_a_built_in_part():
    parts = {
        "a": block([0, 0], [1, 1], 3, diffusion=1, capacity=2, source=5, initial="x * y"),
        "b": block([1, 0], [2, 1], 3, diffusion=1, capacity=1, initial="y", substeps=3),
    }
    beside_built_in(parts, {"a": []}, probe={"in": {"at": [0.5, 0.5]}}, time={"end": 0.3, "step": 0.1})


@pytest.mark.parametrize("scheme", ["bdf2", "backward-euler"])
def test_substeps_of_a_solver_are_shorter_steps(scheme):
    def middle(step, **keys):
        parts, time = {"a": block([0, 0], [1, 1], 4, initial=0, **keys)}, {"end": 0.3, "step": step, "scheme": scheme}
        tables = {"boundary": {"left": {"value": 0}}, "probe": {"p": {"at": [0.5, 0.5]}}, "time": time}
        return solve(model(subdomain=parts, **tables), *AS_STATED)["probes"]["p"]

    built_in = middle(0.05, diffusion=1, capacity=1, source=5)
    assert middle(0.15, substeps=3, solver=dense(capacity=1, source=5)) == pytest.approx(built_in, rel=1e-7)


@pytest.mark.parametrize("takes", KINDS)
def test_substeps_of_a_solver_lose_no_heat(takes):
    tables = {"boundary": {}, "probe": {"heat": {"reduce": "integral"}}, "time": {"end": 32, "step": 2}}
    path = warming_wall(dense(f"takes={takes}", capacity=1), cells=(3, 4), **tables)
    summary = solve(path, *settings("subdomain.stone.substeps=3", "subdomain.stone.initial=1"))
    assert summary["probes"]["heat"] == pytest.approx(1, abs=3e-6)


@pytest.mark.parametrize(("relaxation", "policy"), [("dirichlet-neumann", "global"), ("robin", "asynchronous")])
def test_formulas_and_policies_serve_a_solver(relaxation, policy):
    summary = solve(wall(dense(), (5, 7), solve={"relaxation": relaxation, "policy": policy}))
    assert_is_the_wall(summary)
    assert summary["interfaces"]["brick|stone"]["relaxation"] == relaxation


def test_accuracy_counts_the_error_of_a_solver_on_the_subdomains_mesh():
    exact = {"diffusion": 1, "exact": "x * (2 - x)"}
    parts = {
        "a": {"rectangle": [[0, 0], [1, 1]], "source": 2} | exact,
        "b": block([1, 0], [2, 1], 6, solver=dense(source=2), **exact),
    }
    boundary = {"ends": {"where": "x == 0 || x == 2", "value": 0}}
    summary = solve(model(subdomain=parts, boundary=boundary, solve={"accuracy": 0.02}))
    assert summary["estimated_error"] == pytest.approx(summary["error"]["l2"], rel=0.5)
    assert summary["warnings"] == []


def test_accuracy_says_which_solver_it_cannot_check():
    solver = dense("states=points", "on=x==1", "holds=x==2", held=4)
    summary = solve(wall(solver, (3, 3), boundary={"left": {"value": 0}}, solve={"accuracy": 0.01}))
    assert_is_the_wall(summary)
    assert 'leaves out "stone"' in summary["warnings"][0]


def test_outside_part_expands_with_its_own_field():
    solid = {"young": 1, "poisson": 0.3, "expansion": 0.01, "reference": 0, "plane": "stress"}
    parts = {
        "a": block([0, 0], [1, 1], 3, diffusion=1, elasticity=solid),
        "b": block([1, 0], [2, 1], 3, diffusion=1, source=9, elasticity=solid | {"young": 5}),
    }
    probes = {of: {"at": [1.6, 0.5], "of": of} for of in ("disp_x", "von_mises")}
    boundary = {"wall": {"where": "x == 0", "value": 0, "displacement": {"x": 0, "y": 0}}}
    beside_built_in(parts, {"b": []}, probe=probes, boundary=boundary)
    assert np.isfinite(read_grid("model.hdf", "PointData/stress")).all()


def test_resistance_between_a_solver_and_its_neighbour():
    interface = {"glue": {"between": ["brick", "stone"], "resistance": "2 / 3"}}
    summary = solve(wall(dense(), (5, 7), interface=interface, probe={"p": {"at": [1.5, 0.5]}}))
    assert summary["interfaces"]["glue"]["flow"] == pytest.approx(-2)
    assert summary["probes"]["p"] == pytest.approx(4 - 1 / 3)


def test_small_solver_on_a_larger_part_on_any_ranks():
    parts = {
        "board": block([0, 0], [3, 1], 10, diffusion=1, element="p2"),
        "chip": block([0.5, 1], [1.4, 1.5], 7, solver=dense(diffusion=100, source=10)),
        "lid": block([0.2, 1.5], [2, 1.7], 5, solver=dense("takes=robin", diffusion=5)),
    }
    path = model(subdomain=parts, boundary={"cold": {"where": "y == 0", "value": 0}}, probe={"p": {"reduce": "max"}})
    alone, together = solve(path), solve(path, ranks=3)
    assert alone["interfaces"]["board|chip"]["flow"] == pytest.approx(-4.5)
    assert together["probes"] == pytest.approx(alone["probes"], rel=1e-7)


def test_elastic_neighbour_expands_with_the_heat():
    elastic = "subdomain.brick.elasticity={young = 1, poisson = 0, expansion = 0.01, reference = 0, plane = 'stress'}"
    probes = {"hot": {"at": [1, 0.5], "of": "disp_x", "subdomain": "brick"}}
    boundary = {"left": {"value": 4, "displacement": {"x": 0}}, "right": {"value": 4}}
    summary = solve(wall(dense(), boundary=boundary, probe=probes), *settings(elastic))
    assert summary["probes"]["hot"] == pytest.approx(0.04)


def test_watch_sees_the_field_and_sets_a_parameter_of_the_solver():
    watch = {"hot": {"all": {"stone": "mean_u > 0.15"}, "then": {"set": {"power": 0}}}}
    solver = dense(capacity=1, source="power")
    path = warming_wall(solver, parameters={"power": 1}, watch=watch, boundary={}, probe={"e": {"reduce": "integral"}})
    summary = solve(path, *settings("time.scheme=backward-euler"))
    assert summary["probes"]["e"] == pytest.approx(summary["watches"]["hot"]["time"], rel=1e-6)
    assert summary["probes"]["e"] < 0.35


def test_flux_is_known_only_with_a_diffusion():
    path = wall(dense(), probe={"q": {"at": [1.5, 0.5], "of": "flux_x"}})
    assert "give the subdomain the solver's `diffusion`" in sciagents("run", path).stderr
    assert solve(path, *settings("subdomain.stone.diffusion=3"))["probes"]["q"] == pytest.approx(-3)
