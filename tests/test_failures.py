"""A run that fails is exit 1, says why once, ends on every rank, and leaves an earlier result whole."""

import json
import os
import re
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy

from cases import CASES
from conftest import AS_STATED, read_with_vtk, sciagents, settings, solve, started


def assert_failed(outcome, message):
    assert outcome.status == 1, outcome.stderr
    assert outcome.summary["status"] == "failed"
    assert outcome.errors == [f"error: {line}" for line in outcome.summary["reason"].splitlines()]
    assert re.search(message, outcome.summary["reason"])


def test_no_convergence_names_the_worst_interface(ranks):
    model = CASES / "iteration/checker-6-nonmatching.toml"
    outcome = sciagents("run", model, "--json", "--set", "solve.max_iterations=2", "-o", "last.hdf", ranks=ranks)

    assert_failed(outcome, "no convergence in 2 iterations")
    assert outcome.summary["iterations"] == 2

    [named] = re.findall(r'the worst interface is "(.+?)"', outcome.stderr)
    with h5py.File("last.hdf") as file:
        history = file["sciagents/convergence"]
        errors = dict(zip(history["interfaces"].asstr(), history["interface_error"][-1], strict=True))
    assert errors[named] == max(errors.values())


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("subdomain.stone.source=sqrt(1.5 - x)", r'`source` is NaN at \(1\.[5-9].* "stone"'),
        ("subdomain.stone.diffusion=sqrt(1.5 - x)", r'`diffusion` is NaN at \(1\.[5-9].* "stone"'),
        ("subdomain.stone.diffusion=1.5 - x", r'`diffusion` is -.* at \(1\.[5-9].* "stone"'),
        ("boundary.right.value=1 / y", r'`value` is inf at \(2, 0\) .* "stone"'),
    ],
    ids=["nan-source", "nan-diffusion", "negative-diffusion", "infinite-value"],
)
def test_unfit_coefficient_is_located(wall, override, message, ranks):
    assert_failed(sciagents("run", wall, "--json", "--set", override, ranks=ranks), message)
    assert not list(Path().glob("*.hdf*"))


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("source=6 + 0 * sqrt(0.55 - t)", "`source` is NaN"),
        ("diffusion=0.55 - t", "`diffusion` is -0.05"),
        ("diffusion=1.1 - u", "`diffusion` is (-|0 )"),
        ("source=6 + 1e3 * max(u - 1.05, 0)^2 * (1 + u^2)", "Newton's method failed"),
    ],
    ids=["nan", "diffusion-of-t", "diffusion-of-u", "runaway"],
)
def test_failed_step_is_located_and_the_earlier_steps_are_written(blocks, override, cause, ranks):
    overrides = settings(f"subdomain.b.{override}", "time.write_every=3")
    outcome = sciagents("run", blocks, "--json", *overrides, *AS_STATED, ranks=ranks)

    assert_failed(outcome, rf'{cause}.*at \([12].*\) in subdomain "b" at t = 0\.(6|55)')
    # Where Newton's method fails, the step is halved, and some of it is still solved.
    reached = outcome.summary["time"]
    assert (outcome.summary["steps"], reached) == (
        5,
        pytest.approx(0.555 if re.search(r"\bu\b", override) else 0.5, abs=0.006),
    )
    with h5py.File("blocks.hdf") as file:
        assert json.loads(file["sciagents/summary"][()])["status"] == "failed"
        np.testing.assert_allclose(file["sciagents/probes/mean"][:6, 0], np.linspace(0, 1, 6), atol=1e-6)
        np.testing.assert_allclose(file["VTKHDF/Steps/Values"], [0, 0.3, reached])
    last = vtk_to_numpy(read_with_vtk("blocks.hdf", step=2).GetPointData().GetArray("u"))
    assert last.min() == pytest.approx(outcome.summary["subdomains"]["a"]["min"])
    if "Newton" not in cause:
        np.testing.assert_allclose(last, 2 * reached, atol=1e-6)


@pytest.mark.parametrize(
    ("output", "ranks"), [("absent/wall.hdf", None), ("absent/wall.hdf", 3), ("absent/", None), ("caf\udce9.hdf", None)]
)
def test_unfit_place_for_the_result_fails_before_the_solve(wall, output, ranks):
    outcome = sciagents("run", wall, "--json", "-o", output, ranks=ranks)
    assert_failed(outcome, f"cannot write the result {os.fsencode(output).decode(errors='replace')}:")
    assert (outcome.summary["unknowns"], list(Path().iterdir())) == (0, [Path(wall)])


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_failed_write_leaves_the_earlier_result_whole(wall, share, ranks):
    solve(wall, "--refine", 3)
    earlier = Path("wall.hdf").read_bytes()

    full_disk = ["bash", "-c", f'ulimit -f {int(share * len(earlier) / 1024)}; exec "$@"', "bash"]
    # MPI's shared memory is a file too, and would not fit.
    no_shared_memory = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    outcome = sciagents(
        "run", wall, "--json", "--refine", 3, "--set", "hot=8", ranks=ranks, wrapper=full_disk, env=no_shared_memory
    )

    assert_failed(outcome, r"cannot write the result wall\.hdf")
    assert Path("wall.hdf").read_bytes() == earlier
    assert sorted(path.name for path in Path().iterdir()) == ["wall.hdf", "wall.toml"]


def test_full_standard_output_is_a_failure(wall):
    with Path("/dev/full").open("w") as full:
        outcome = sciagents("run", wall, stdout=full)
    assert outcome.status == 1
    assert "cannot write to standard output" in outcome.stderr


@pytest.mark.parametrize("victim", [0, 2])
def test_killed_rank_ends_the_job(wall, victim):
    solve(wall)
    earlier = Path("wall.hdf").read_bytes()

    note_pid = ["bash", "-c", 'echo $$ > "rank$OMPI_COMM_WORLD_RANK.pid"; exec "$@"', "bash"]
    with started("run", wall, "--refine", 7, ranks=3, wrapper=note_pid) as job:
        next(line for line in job.stderr if line.startswith("meshing"))
        os.kill(int(Path(f"rank{victim}.pid").read_text()), signal.SIGKILL)
        job.communicate()

    assert job.returncode == 128 + signal.SIGKILL
    assert Path("wall.hdf").read_bytes() == earlier
