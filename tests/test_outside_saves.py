"""Outside parts in checkpoints, under `control`, and in bridged jobs."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from conftest import ENDLESS, assert_same, running, sciagents, settings, solve
from outside_models import dense, lump, wall, warming_wall
from test_bridge import together

SAVING = ["--checkpoint", "saves"]


def test_transient_run_resumes_on_other_ranks():
    path = warming_wall(dense(capacity=2), cells=(5, 7))
    whole = solve(path, "-o", "whole.hdf")
    solve(path, *SAVING, *settings("time.end=0.2"))
    solve(path, *SAVING, "--resume", ranks=2)
    assert_same("whole.hdf", "model.hdf")
    # With no step left, the flows come from the checkpoint alone.
    again = solve(path, *SAVING, "--resume")
    assert again["boundaries"]["right"]["flow"] == pytest.approx(whole["boundaries"]["right"]["flow"])


def test_substeps_of_a_solver_resume():
    path, substeps = warming_wall(dense(capacity=2), cells=(3, 4)), settings("subdomain.stone.substeps=2")
    solve(path, *substeps, "-o", "whole.hdf")
    solve(path, *substeps, *SAVING, *settings("time.end=0.2"))
    solve(path, *substeps, *SAVING, "--resume")
    assert_same("whole.hdf", "model.hdf")


@pytest.mark.slow
def test_state_files_resume():
    path = warming_wall(lump(), boundary={"left": {"value": 0}})
    solve(path, *SAVING, *settings("time.end=0.2"))
    assert solve(path, *SAVING, "--resume")["probes"] == pytest.approx(solve(path)["probes"], rel=1e-6)


@pytest.mark.slow
def test_checkpoint_outlives_a_solver_that_dies():
    path = warming_wall(
        dense("flaw=dies", "when=16", capacity=2), watch={"w": {"all": {"brick": "t > 0"}, "then": "save"}}
    )
    assert sciagents("run", path, *SAVING).status == 1
    resumed = sciagents("run", path, *SAVING, "--resume", *settings("time.end=0.2"), "--json")
    assert (resumed.status, resumed.summary["checkpoints"]["resumed"]) == (0, True)


def test_steady_run_goes_on_where_it_stopped():
    path = wall(dense(slope=10), (5, 7))
    whole = solve(path)
    assert sciagents("run", path, *SAVING, "--time-limit", 0).status == 4
    assert solve(path, *SAVING, "--resume")["probes"] == pytest.approx(whole["probes"], rel=1e-7)


def test_set_and_reset_reach_the_solver():
    probe = {"heat": {"reduce": "integral"}}
    path = warming_wall(dense(capacity=1, source="rate"), parameters={"rate": 2, "k": 3}, boundary={}, probe=probe)
    with running(path, *ENDLESS, *SAVING, *settings("subdomain.stone.diffusion=k")) as job:
        assert "`diffusion` of outside subdomain" in sciagents("control", "saves", "set", "k=4").stderr
        for words in (["set", "rate=5"], ["reset"], ["snapshot"], ["stop"]):
            assert sciagents("control", "saves", *words).status == 0
        assert job.outcome().status == 3
    with h5py.File("model.hdf") as file:
        times, heat = file["sciagents/times"][...], file["sciagents/probes/heat"][:, 0]
    assert len(times) > 1
    np.testing.assert_allclose(heat, 5 * times, rtol=1e-6)


@pytest.mark.slow
def test_each_bridged_job_starts_its_own_solvers():
    path = warming_wall(dense(capacity=2), cells=(5, 7))
    solve(path, "-o", "whole.hdf")
    together(path, {"brick": None, "stone": None})
    assert_same("whole.hdf", "brick.hdf", "stone.hdf")
    assert (Path("brick.solvers").exists(), Path("stone.solvers/stone.out").exists()) == (False, True)


def test_bridged_jobs_with_an_outside_part_resume():
    path = warming_wall(dense(capacity=2), cells=(5, 7))
    solve(path, "-o", "whole.hdf")
    together(path, {"brick": None, "stone": 2}, *settings("time.end=0.2"), saves=True)
    assert together(path, {"brick": 2, "stone": None}, "--resume", saves=True).summary["checkpoints"]["resumed"]
    assert_same("whole.hdf", "brick.hdf", "stone.hdf")


def test_solver_that_dies_ends_all_bridged_jobs():
    path = warming_wall(dense("flaw=dies", "when=16", capacity=2))
    assert '"stone"' in together(path, {"brick": None, "stone": None}, status=1).errors[0]
