"""The answer does not depend on the ranks or the threads, and MPI starts only under a launcher."""

import numpy as np
import pytest

from conftest import ROOT, read_grid, sciagents, settings, solve

# Five subdomains in 2D and four in 3D, so that the ranks are fewer, as many and more.
MODELS = {
    "heat-flow": settings("solve.tolerance=1e-10"),
    "power-module": settings("solve.tolerance=1e-10", "defaults.size=0.002"),
}


def answer(name, *arguments, **options):
    """The summary, and the result's fields at the nodes of each cell, in an order that the cutting does not change."""
    summary = solve(ROOT / f"inputs/{name}.toml", "-o", "answer.hdf", *MODELS[name], *arguments, **options)
    points, u, flux, subdomain, nodes = read_grid(
        "answer.hdf", "Points", "PointData/u", "PointData/flux", "CellData/subdomain", "Connectivity"
    )
    nodes = nodes.reshape(len(subdomain), -1)
    order = np.lexsort(points[nodes].reshape(len(subdomain), -1).T)
    nodes = nodes[order]
    return summary, {"points": points[nodes], "u": u[nodes], "flux": flux[nodes], "subdomain": subdomain[order]}


def numbers(summary):
    found = {"unknowns": summary["unknowns"]} | summary["probes"]
    for section in ("boundaries", "interfaces", "subdomains"):
        for name, entry in summary[section].items():
            found |= {(name, key): entry[key] for key in entry.keys() & {"flow", "measure", "min", "max", "unknowns"}}
    return found


def assert_same(found, reference):
    assert numbers(found[0]) == pytest.approx(numbers(reference[0]), rel=1e-7)
    for name, tolerance in {"points": 0, "subdomain": 0, "u": 1e-9, "flux": 1e-6}.items():
        wanted = reference[1][name]
        np.testing.assert_allclose(found[1][name], wanted, rtol=0, atol=tolerance * abs(wanted).max(), err_msg=name)


@pytest.mark.parametrize("ranks", range(1, 8))
@pytest.mark.parametrize("name", MODELS)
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


@pytest.mark.parametrize(("task", "messages"), [("0", 1), ("1", 0)])
def test_srun_tasks_that_cannot_reach_each_other_are_refused(wall, task, messages):
    outcome = sciagents("run", wall, env={"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": task})
    assert outcome.status == 2
    assert outcome.stderr.count("srun --mpi=pmix") == messages
