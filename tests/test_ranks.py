"""The answer does not depend on the ranks or the threads, and MPI starts only under a launcher."""

import os

import h5py
import numpy as np
import pytest

from cases import ROOT
from conftest import AS_STATED, read_grid, sciagents, settings, solve

# Five subdomains in 2D and four in 3D, so that the ranks are fewer, as many and more.
STEADY = {"heat-flow": [], "power-module": ["defaults.size=0.002"]}
MODELS = STEADY | {
    # Transient and nonlinear, with substeps.
    "pulsed-chip": [
        "time.end=0.02",
        "time.step=0.005",
        "subdomain.frame.cells=[3, 3, 1]",
        "subdomain.die.cells=[2, 2, 1]",
        "subdomain.die.substeps=2",
        "material.silicon.diffusion=148 * (300 / (u + 273))^1.3",
    ],
    "bimetal-strip": ["boundary.clamp.value=20"],
    "cooled-channel": [],
}

# Relative to the field's largest value. Derivatives lose digits.
TOLERANCES = {
    "points": 0,
    "subdomain": 0,
    "u": 1e-9,
    "displacement": 1e-7,
    "flux": 1e-6,
    "stress": 1e-6,
    "von_mises": 1e-6,
}


def answer(name, *arguments, **options):
    """The summary, and the result's fields at the nodes of each cell, in an order that the cutting does not change."""
    overrides = settings("solve.tolerance=1e-10", *MODELS[name])
    summary = solve(ROOT / f"inputs/{name}.toml", "-o", "answer.hdf", *overrides, *AS_STATED, *arguments, **options)
    points, subdomain, nodes = read_grid("answer.hdf", "Points", "CellData/subdomain", "Connectivity")
    nodes = nodes.reshape(len(subdomain), -1)
    order = np.lexsort(points[nodes].reshape(len(subdomain), -1).T)
    nodes = nodes[order]
    with h5py.File("answer.hdf") as file:
        by_step = {
            key: data[:].reshape(-1, len(points), *data.shape[1:]) for key, data in file["VTKHDF/PointData"].items()
        }
    fields = {key: values[:, nodes] for key, values in by_step.items()}
    return summary, fields | {"points": points[nodes], "subdomain": subdomain[order]}


def numbers(summary):
    found = {"unknowns": summary["unknowns"]} | summary["probes"]
    for section in ("boundaries", "interfaces", "subdomains"):
        for name, entry in summary[section].items():
            found |= {(name, key): entry[key] for key in entry.keys() & {"flow", "measure", "min", "max", "unknowns"}}
    return found


def assert_same(found, reference):
    assert numbers(found[0]) == pytest.approx(numbers(reference[0]), rel=1e-7)
    for name, wanted in reference[1].items():
        margin = TOLERANCES[name] * abs(wanted).max()
        np.testing.assert_allclose(found[1][name], wanted, rtol=0, atol=margin, err_msg=name)


@pytest.mark.parametrize(
    ("name", "ranks"), [(name, ranks) for name in MODELS for ranks in (range(1, 8) if name in STEADY else (2, 5))]
)
def test_any_rank_count_gives_the_same_answer(name, ranks):
    found = answer(name, ranks=ranks)
    assert found[0]["ranks"] == ranks
    assert_same(found, answer(name))


@pytest.mark.parametrize("name", MODELS)
def test_threads_give_the_same_answer(name, ranks):
    assert_same(answer(name, "--threads", 4, ranks=ranks), answer(name, "--threads", 1))


@pytest.mark.parametrize("name", MODELS)
def test_split_gives_the_same_answer(name):
    assert_same(answer(name, "--set", "defaults.split=5"), answer(name, "--set", "defaults.split=1"))


def test_a_large_subdomain_is_spread_over_the_ranks(wall):
    summary = solve(wall, "--set", "subdomain.brick.cells=[300, 300]", ranks=4)
    assert summary["subdomains"]["brick"]["ranks"] == [0, 1, 2, 3]
    assert summary["probes"]["joint"] == pytest.approx(3)


def test_mpi_starts_only_under_a_launcher(wall):
    broken_mpi = {"OMPI_MCA_pml": "absent"}
    assert sciagents("run", wall, env=broken_mpi, ranks=1).status != 0
    assert solve(wall, env=broken_mpi)["probes"]["joint"] == pytest.approx(3)


PTY_STEP = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "1"}


@pytest.mark.parametrize("manager", [{}, {"PMIX_RANK": "0"}, {"PMI_RANK": "0", "PMI_SIZE": "4"}])
def test_a_command_in_the_shell_of_srun_pty_runs_alone(wall, manager):
    shell = ["bash", "-c", 'export SLURM_TASK_PID=$$; "$@"; exit $?', "bash"]
    controller, terminal = os.openpty()
    with os.fdopen(controller), os.fdopen(terminal) as stdin:
        summary = solve(wall, env=PTY_STEP | manager | {"OMPI_MCA_pml": "absent"}, wrapper=shell, stdin=stdin)
    assert summary["ranks"] == 1


def test_launchers_in_the_shell_of_srun_pty_count(wall):
    assert solve(wall, env=PTY_STEP, ranks=2)["ranks"] == 2
    task = ["bash", "-c", 'export SLURM_TASK_PID=$$; "$@"; exit $?', "bash"]
    assert "srun --mpi=pmix" in sciagents("run", wall, env=PTY_STEP, wrapper=task).stderr


@pytest.mark.parametrize(("task", "messages"), [("0", 1), ("1", 0)])
def test_srun_tasks_that_cannot_reach_each_other_are_refused(wall, task, messages):
    outcome = sciagents("run", wall, env={"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": task})
    assert outcome.status == 2
    assert outcome.stderr.count("srun --mpi=pmix") == messages
