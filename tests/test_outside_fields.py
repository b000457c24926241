"""Outside solvers of a solid, and of several fields at once."""

import sys

import numpy as np
import pytest
from scipy.optimize import brentq

from conftest import assert_same, read_grid, sciagents, solve, write
from outside_models import block, dense, model, script
from sciagents import Result

KINDS = ["values", "fluxes", "robin"]
STEEL = {"young": 200e9, "poisson": 0.3}
RUBBER = {"young": 5e6, "poisson": 0.45}
AS_STATED = {"accuracy": False}


def elastic(*options, fields=("displacement",), **parameters):
    return script("elastic.py", *options, **parameters) | {"fields": list(fields)}


def material(dimension=2, **keys):
    return keys | ({"plane": "strain"} if dimension == 2 else {})


def pair(first, second, cells=(4, 4), dimension=2, length=1.0):
    low, high = [0] * (dimension - 1), [1] * (dimension - 1)
    return {
        "first": block([0, *low], [1, *high], cells[0], **first),
        "second": block([1, *low], [1 + length, *high], cells[1], **second),
    }


def clamp(where, dimension=2, **keys):
    return {"where": where, "displacement": dict.fromkeys("xyz"[:dimension], 0)} | keys


def displacements(*point, **keys):
    return {axis: {"at": list(point), "of": f"disp_{axis}"} | keys for axis in "xyz"[: len(point)]}


def assert_agree(outside, built_in, within=1e-6):
    size = max(map(abs, built_in["probes"].values()))
    assert outside["probes"] == pytest.approx(built_in["probes"], abs=within * size)
    forces = {(kind, name): it["force"] for kind in ("boundaries", "interfaces") for name, it in outside[kind].items()}
    size = max(np.abs(it["force"]).max() for kind in ("boundaries", "interfaces") for it in built_in[kind].values())
    for (kind, name), force in forces.items():
        assert force == pytest.approx(built_in[kind][name]["force"], abs=within * size), name


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.parametrize("states", [[], ["on=x == 1"]], ids=["cells", "points"])
@pytest.mark.parametrize(("dimension", "theirs"), [(2, STEEL), (2, RUBBER), (3, STEEL)], ids=["steel", "rubber", "3d"])
def test_a_solid_with_supports_and_weight_of_its_own_agrees_with_the_built_in_one(dimension, theirs, states, takes):
    def summary(second, **boundary):
        first = {"elasticity": material(dimension, young=70e9, poisson=0.2)}
        boundary["load"] = {"where": "x == 0", "traction": [300, -100, 50][:dimension]}
        parts = pair(first, second, (4, 4) if dimension == 2 else (2, 2), dimension, length=3)
        probe = displacements(1, *[0.3] * (dimension - 1))
        return solve(model(subdomain=parts, boundary=boundary, probe=probe, solve=AS_STATED))

    holds = [f"{axis}=x == 4" for axis in "xyz"]
    outside = summary({"solver": elastic(f"takes={takes}", *holds, *states, weight=80, **theirs)})
    law = material(dimension, body_force=[0, -80, 0][:dimension], **theirs)
    assert_agree(outside, summary({"elasticity": law}, wall=clamp("x == 4", dimension)))
    assert outside["iterations"] <= (40 if states else 20)


def uniform_stress(second, cells, **tables):
    """Both parts bear a stress of 1e6 along x, and have one strain across."""
    parts = pair({"elasticity": material(young=100e9, poisson=0)}, second, cells)
    boundary = {
        "wall": {"where": "x == 0", "displacement": {"x": 0}},
        "floor": {"where": "y == 0", "displacement": {"normal": 0}},
        "pull": {"where": "x == 2", "force": [1e6, 0]},
    }
    return model(subdomain=parts, boundary=boundary, **({"probe": displacements(2, 0.7)} | tables))


@pytest.mark.parametrize("takes", ["values", "robin"])
@pytest.mark.parametrize("young", [1e6, 50e9, 1e14])
@pytest.mark.parametrize("joint", ["bonded", "sliding"])
def test_a_uniform_stress_passes_between_meshes_that_do_not_match(joint, young, takes):
    second = {"solver": elastic(f"takes={takes}", young=young, poisson=0)}
    interface = {"joint": {"between": ["first", "second"], "mechanical": joint}}
    summary = solve(uniform_stress(second, (5, 3), interface=interface), ranks=3 if young == 1e6 else None)
    stretch = 1e-5 + 1e6 / young
    assert summary["probes"] == pytest.approx({"x": stretch, "y": 0}, abs=1e-6 * stretch)
    assert summary["interfaces"]["joint"]["force"][:2] == pytest.approx([-1e6, 0], abs=1)
    assert summary["boundaries"]["wall"]["force"][0] == pytest.approx(-1e6, abs=1)


def test_stress_is_shown_only_under_the_law_that_the_model_states():
    solver, probe = elastic(young=50e9, poisson=0), {"stress": {"at": [1.5, 0.5], "of": "stress_xx"}}
    outcome = sciagents("run", uniform_stress({"solver": solver}, (3, 3), probe=probe))
    assert (outcome.status, "the solver's `elasticity`" in outcome.stderr) == (2, True), outcome.stderr

    solve(uniform_stress({"solver": solver}, (3, 3)))
    points, moved, stress = read_grid("model.hdf", "Points", "PointData/displacement", "PointData/stress")
    assert moved[:, 0] == pytest.approx(1e-5 * np.maximum(points[:, 0], 2 * points[:, 0] - 1), abs=1e-11)
    assert np.isnan(stress[points[:, 0] > 1]).all()

    stated = {"solver": elastic(), "elasticity": material(young=50e9, poisson=0)}
    assert solve(uniform_stress(stated, (3, 3), probe=probe))["probes"]["stress"] == pytest.approx(1e6, rel=1e-6)


@pytest.mark.parametrize("states", [[], ["on=(x == 1) | (x == 2)"]], ids=["cells", "points"])
def test_a_free_body_needs_loads_that_balance_those_of_its_solver(states):
    def run(weight):
        parts = pair({"elasticity": material(**STEEL)}, {"solver": elastic(*states, weight=weight, **STEEL)})
        # Two supports at x = 0 and 2 would bear a quarter and three quarters of the weight.
        boundary = {"left": {"force": [0, 25]}, "right": {"force": [0, 75]}}
        return sciagents("run", model(subdomain=parts, boundary=boundary), "--json")

    assert run(100).summary["interfaces"]["first|second"]["force"][:2] == pytest.approx([0, 25], abs=1e-5)
    unbalanced = run(120)
    assert (unbalanced.status, "balance" in unbalanced.stderr) == (2, True), unbalanced.stderr


@pytest.mark.parametrize(("push", "force"), [(1e-4, 1e-4 / (1 / 100e9 + 1 / 50e9)), (-1e-4, 0)])
def test_an_outside_solid_presses_on_a_built_in_one_or_lifts_off(push, force):
    second = {"solver": elastic("x=x == 2", "y=x == 2", young=50e9, poisson=0)}
    parts = pair({"elasticity": material(young=100e9, poisson=0)}, second, (4, 3))
    boundary = {"ram": {"where": "x == 0", "displacement": {"x": push, "y": 0}}}
    interface = {"joint": {"between": ["first", "second"], "mechanical": "contact"}}
    summary = solve(model(subdomain=parts, boundary=boundary, interface=interface))
    assert summary["interfaces"]["joint"]["force"][0] == pytest.approx(force, abs=10)


def test_a_shaft_in_a_sleeve_has_the_displacement_of_lame():
    parts = pair({"solver": elastic(**STEEL)}, {"elasticity": STEEL}, (5, 7))
    ends = {"where": "y == 0 || y == 1", "displacement": {"y": 0}}
    boundary = {"ends": ends, "outer": {"where": "x == 2", "pressure": 1e8}}
    summary = solve(
        model(coordinates="axisymmetric", subdomain=parts, boundary=boundary, probe=displacements(0.6, 0.4))
    )
    assert summary["probes"] == pytest.approx({"x": -0.6 * 1e8 * 1.3 * 0.4 / 200e9, "y": 0}, abs=1e-9)


def creeping(**keys):
    second = {"solver": elastic("x=x == 2", "y=x == 2", young=1e9, poisson=0, **keys)}
    parts = pair({"elasticity": material(young=1e9, poisson=0)}, second, (3, 4))
    boundary, time = {"load": {"where": "x == 0", "pressure": 1e6}}, {"end": 1, "step": 0.1, "write_every": 5}
    return model(subdomain=parts, boundary=boundary, probe=displacements(1, 0.5), time=time)


def history(name, path="model.hdf"):
    return Result(path).history(name).ravel()


def test_a_solid_with_a_state_takes_every_step_once():
    solve(creeping(viscosity=0.5))
    assert history("x") == pytest.approx(1e-3 * (1 - 1.2 ** -np.arange(11)), abs=1e-7)


def test_a_solid_with_inertia_starts_from_rest_and_comes_to_rest():
    solve(creeping(viscosity=0.05, density=1e7))
    moved = history("x")
    assert abs(moved[0]) < 1e-7
    assert moved[-1] == pytest.approx(1e-3, rel=0.01)


def bimetal(second, **tables):
    first = {"diffusion": 1, "elasticity": material(expansion=1e-5, reference=0, **STEEL)}
    boundary = {"cold": clamp("x == 0", value=0), "hot": {"where": "x == 2", "value": 100, "traction": [1e7, 1e6]}}
    probe = displacements(2, 1) | {"u": {"at": [1.4, 0.5], "of": "u / 1e5"}}
    return model(subdomain=pair(first, second), probe=probe, solve=AS_STATED, **({"boundary": boundary} | tables))


WARMING = {"defaults": {"capacity": 1, "initial": 0}, "time": {"end": 0.3, "step": 0.1}}
SWELLING = {"diffusion": 3, "capacity": 1, "expansion": 2e-5} | STEEL


@pytest.mark.parametrize("tables", [{}, WARMING], ids=["steady", "transient"])
@pytest.mark.parametrize("fields", [("u", "displacement"), ("displacement", "u")], ids="-".join)
def test_one_solver_conducts_and_swells_as_a_built_in_part_does(fields, tables):
    outside = solve(bimetal({"solver": elastic(fields=fields, **SWELLING)}, **tables), ranks=2)
    law = material(expansion=2e-5, reference=0, **STEEL)
    built_in = solve(bimetal({"diffusion": 3, "elasticity": law}, **tables))
    assert_agree(outside, built_in)
    assert outside["boundaries"]["hot"]["flow"] == pytest.approx(built_in["boundaries"]["hot"]["flow"], rel=1e-6)


def test_a_free_body_that_swells_keeps_its_mean_position():
    def moved(second):
        return solve(bimetal(second, boundary={"cold": {"where": "x == 0", "value": 50}}))["probes"]

    built_in = moved({"diffusion": 3, "elasticity": material(expansion=2e-5, reference=0, **STEEL)})
    assert moved({"solver": elastic(fields=["u", "displacement"], **SWELLING)}) == pytest.approx(built_in, rel=1e-6)


def test_a_run_with_two_fields_resumes_from_its_checkpoint():
    solver = elastic(fields=["u", "displacement"], viscosity=0.2, **SWELLING)
    path = bimetal({"solver": solver}, **WARMING)
    solve(path, "-o", "whole.hdf")
    solve(path, "--checkpoint", "saves", "--set", "time.end=0.2")
    solve(path, "--checkpoint", "saves", "--resume", ranks=2)
    assert_same("whole.hdf", "model.hdf")


def wire(slope, conductivity="1", **tables):
    solver = script("resistor.py", slope=slope) | {"fields": ["u", "V"]}
    first = {"diffusion": 2, "field": {"V": {"diffusion": conductivity}}}
    boundary = {"end": {"where": "x == 0", "value": 0, "field": {"V": {"value": 4}}}}
    probe = {name: {"at": [1, 0.5], "of": name} for name in "uV"}
    return model(subdomain=pair(first, {"solver": solver}), boundary=boundary, probe=probe, **tables)


@pytest.mark.parametrize("slope", [0, 1, -0.05])
def test_fields_that_act_on_each_other_inside_a_solver_agree(slope):
    def voltage(middle):
        return 4 * (1 + slope * middle) / (2 + slope * middle)

    # The joint has half the middle's temperature, so the middle loses three times its own.
    middle = brentq(lambda it: voltage(it) ** 2 / (1 + slope * it) - 3 * it, 0, 3)
    assert solve(wire(slope))["probes"] == pytest.approx({"u": middle / 2, "V": voltage(middle)}, rel=1e-6)


def test_solvers_of_different_fields_serve_one_model():
    def summary(outside):
        conductor = {"diffusion": "1 + c", "field": {"c": {"diffusion": "1 + u"}}}
        laws = {"warm": {"diffusion": 3}, "salty": {"field": {"c": {"diffusion": 2}}}}
        if outside:
            laws = {"warm": {"solver": dense(diffusion=3)}, "salty": {"solver": dense(diffusion=2) | {"fields": ["c"]}}}
        parts = {
            "warm": block([-1, 0], [0, 1], 4, **laws["warm"]),
            "both": block([0, 0], [1, 1], 4, **conductor),
            "salty": block([1, 0], [2, 1], 4, **laws["salty"]),
        }
        boundary = {
            "heater": {"where": "x == -1", "value": 2},
            "brine": {"where": "x == 2", "field": {"c": {"value": 3}}},
            "floor": {"where": "y == 0", "subdomain": "both", "value": 0, "field": {"c": {"value": 0}}},
        }
        probe = {"u": {"at": [-0.5, 0.5]}, "c": {"at": [1.5, 0.5], "of": "c"}}
        return solve(model(subdomain=parts, boundary=boundary, probe=probe, solve=AS_STATED), ranks=2)["probes"]

    assert summary(True) == pytest.approx(summary(False), rel=1e-6)


SPRINGS = """\
import sys
rows = [[float(word) for word in line.split()] for line in open("in.txt")]
with open("out.txt", "w") as file:
    for x, y, along, across in reversed(rows):
        print(x, y, along / 2e9, across / 1e9, file=file)
"""


@pytest.mark.parametrize(
    "points", ["1 0\n1 0.3\n1 1\n", "1 0.125\n1 0.375\n1 0.625\n1 0.875\n"], ids=["nodes", "centres"]
)
def test_a_bed_of_springs_in_file_mode_bears_a_block(points):
    files = {"input": "in.txt", "output": "out.txt", "points": write("points.txt", points), "per_area": True}
    solver = files | {"command": [sys.executable, "-S", write("springs.py", SPRINGS)], "takes": "fluxes"}
    parts = pair({"elasticity": material(young=1e9, poisson=0)}, {"solver": solver | {"fields": ["displacement"]}})
    boundary = {"load": {"where": "x == 0", "pressure": 1e6}}
    summary = solve(model(subdomain=parts, boundary=boundary, probe=displacements(0, 0.5)))
    assert summary["probes"] == pytest.approx({"x": 1.5e-3, "y": 0}, abs=1e-8)


@pytest.mark.parametrize("takes", KINDS)
@pytest.mark.parametrize("fields", [["displacement"], ["u", "displacement"]], ids="-".join)
def test_conform_passes_a_solid_and_finds_its_reversed_forces(fields, takes):
    def conform(*flaw):
        solver = elastic(f"takes={takes}", "x=x == 2", "y=x == 2", *flaw, fields=fields, **SWELLING)
        first = {"elasticity": material(**STEEL)} | ({"diffusion": 1} if "u" in fields else {})
        boundary = {"wall": clamp("x == 0") | ({"value": 1} if "u" in fields else {})}
        return sciagents("conform", model(subdomain=pair(first, {"solver": solver}), boundary=boundary))

    good, bad = conform(), conform("flaw=sign")
    assert good.status == 0, good.stdout + good.stderr
    assert (bad.status, "sign of the flux is wrong" in bad.stdout + bad.stderr) == (1, True)


@pytest.mark.parametrize(
    ("solver", "tables", "status", "cause"),
    [
        (elastic("flaw=flat", **STEEL), {}, 1, "a row of 2 components for each point"),
        (dense() | {"fields": ["displacement"]}, {}, 1, 'subdomain "second"'),
        (elastic("x=x == 2", **STEEL), {"pin": {"at": [1.5, 0.5], "displacement": {"y": 0}}}, 2, "holds a point"),
        (elastic("x=x == 2", **STEEL), {"ram": {"where": "x == 2", "displacement": {"x": 1}}}, 2, "itself at"),
        (elastic() | {"input": "a", "output": "b", "supply": 1}, {}, 2, "one scalar field"),
    ],
)
def test_a_solid_that_cannot_serve_is_refused(solver, tables, status, cause):
    parts = pair({"elasticity": material(**STEEL)}, {"solver": solver})
    outcome = sciagents("run", model(subdomain=parts, boundary={"wall": clamp("x == 0")} | tables))
    assert (outcome.status, cause in outcome.stderr) == (status, True), outcome.stderr
