"""A run that is stopped and resumed, on any ranks, gives the uninterrupted result."""

import itertools
import re
import shutil
import signal
from pathlib import Path

import h5py
import pytest

import kill_and_resume
from cases import CASES, ROOT
from conftest import (
    AS_STATED,
    BLOCKS,
    ENDLESS,
    HEATER,
    assert_same,
    read_grid,
    running,
    sciagents,
    settings,
    solve,
    write,
)

SAVING = ["--checkpoint", "saves", "-o", "out.hdf"]
BOARD = CASES / "agents/parts/board.toml"


def suspend(model, *arguments, **options):
    """A resumed run does a little work, however short its time limit."""
    return sciagents("run", model, "--json", *SAVING, "--resume", "--time-limit", 0, *arguments, **options)


def checkpoints():
    return sorted(Path("saves").glob("checkpoint-*.h5"))


def assert_refused(outcome, *words):
    assert outcome.status == 2, outcome.stderr
    assert all(word in outcome.stderr for word in words), outcome.stderr


def test_transient_run_is_resumed_after_every_step():
    whole = solve(HEATER, "-o", "whole.hdf")
    assert whole["watches"]["hot"]["fired"]

    for steps, ranks in zip(itertools.count(), itertools.cycle([None, None, None, None, None, 3, None, 2])):
        outcome = suspend(HEATER, ranks=ranks)
        assert outcome.summary["steps"] == steps
        if outcome.status != 4:
            break
        assert (outcome.summary["status"], "time limit" in outcome.summary["reason"]) == ("stopped", True)

    assert (outcome.status, steps, len(checkpoints())) == (0, whole["steps"], 2)
    assert_same("whole.hdf", "out.hdf")


@pytest.mark.slow
def test_run_is_resumed_in_other_pieces():
    # Multigrid cuts the subdomains to suit the ranks.
    model = write("fine.toml", HEATER.read_text().replace("split = ", "# ").replace("elasticity = ", "# "))
    text = Path(model).read_text().replace("displacement = ", "# ").replace("lift = ", "# ")
    write(model, text + '[watch.pause]\nall.lid = "t > 0.12"\nthen = "stop"')
    fine = settings("n=90", "solve.relaxation=multilevel", "time.end=0.2", "time.write_every=2")
    solve(model, *fine, "--set", "watch.pause.then=log", "-o", "whole.hdf")

    assert sciagents("run", model, *fine, *SAVING).status == 3
    solve(model, *fine, *SAVING, "--resume", ranks=2)

    with h5py.File("whole.hdf") as whole, h5py.File("out.hdf") as resumed:
        assert (whole["VTKHDF/Points"][...] != resumed["VTKHDF/Points"][...]).any()
    assert_same("whole.hdf", "out.hdf")


@pytest.mark.parametrize(
    "overrides",
    [
        ["solve.relaxation=robin"],
        ["solve.policy=local"],
        ["solve.policy=asynchronous"],
        ["solve.relaxation=multilevel"],
        ["subdomain.s1_*.diffusion=1 + 20 * u^2"],
    ],
    ids=lambda overrides: overrides[0],
)
def test_steady_run_goes_on_from_its_iterate(overrides):
    whole = solve(BOARD, *settings(*overrides), "-o", "whole.hdf")

    first = suspend(BOARD, *settings(*overrides))
    second = suspend(BOARD, *settings(*overrides), ranks=2)
    last = solve(BOARD, *settings(*overrides), *SAVING, "--resume")

    assert (first.status, second.status) in [(4, 4), (4, 0)]
    assert last["iterations"] - second.summary["iterations"] < whole["iterations"] - 5
    assert_same("whole.hdf", "out.hdf", within=1e-5)


def test_steady_displacement_is_resumed():
    text = (CASES / "physics/bimetal.toml").read_text()
    model = write("heated.toml", text.replace("113", "31").replace("80,", "22,") + "[defaults]\nsource = 1e7")
    solve(model, "-o", "whole.hdf")
    solve(model, *SAVING, "--checkpoint-every", 0)
    checkpoints()[-1].unlink()

    outcome = sciagents("run", model, "--json", *SAVING, "--resume", ranks=2)

    # Both fields were all but solved.
    resumed_at = int(re.search(r"resuming after iteration (\d+)", outcome.stderr)[1])
    assert outcome.summary["iterations"] - resumed_at <= 2 < resumed_at
    assert_same("whole.hdf", "out.hdf", within=1e-4)


def test_saving_at_every_cut_does_not_disturb_the_iteration():
    plain, saved = solve(BOARD), solve(BOARD, *SAVING, "--checkpoint-every", 0)
    assert (saved["probes"], saved["iterations"]) == (plain["probes"], plain["iterations"])
    assert saved["checkpoints"]["saved"] > plain["iterations"]


@pytest.mark.parametrize("end", [0.3, 0.35])
def test_finished_run_is_extended(end):
    model = [HEATER, *AS_STATED]
    solve(*model, "-o", "whole.hdf")
    solve(*model, *SAVING, "--set", f"time.end={end}")
    for _ in range(2):
        assert solve(*model, *SAVING, "--resume", "--set", "solve.max_iterations=99")["checkpoints"]["resumed"]
        assert_same("whole.hdf", "out.hdf")
    assert_refused(suspend(*model, "--set", "time.end=0.5"), "after `time.end`")


def test_end_between_two_steps_is_planned_anew(blocks):
    solve(blocks, *SAVING)
    summary = solve(blocks, *SAVING, "--resume", "--set", "time.end=1.25")
    assert (summary["steps"], summary["time"], summary["probes"]["mean"]) == (13, 1.25, pytest.approx(2.5))


def test_checkpoint_keeps_what_a_watch_sets_at_the_same_cut():
    text = BLOCKS.replace("source = 6", 'source = "s"') + '[parameters]\ns = 6\n[watch.off]\nall.a = "t > 0.85"\n'
    model = write("watched.toml", text + "then = { set = { s = 0 } }")
    solve(model, *SAVING, "--checkpoint-every", 0, "--set", "time.end=0.9")
    assert solve(model, *SAVING, "--resume")["probes"]["mean"] == pytest.approx(1.8)

    shutil.rmtree("saves")
    write(model, Path(model).read_text() + '\n[watch.keep]\nall.a = "t > 0.85"\nthen = "save"')
    solve(model, *SAVING)
    checkpoints()[-1].unlink()
    assert solve(model, *SAVING, "--resume")["probes"]["mean"] == pytest.approx(1.8)


def test_watch_saves_an_asynchronous_iteration():
    watch = '[watch.near]\nall.s0_0 = "iteration > 2"\nthen = "save"\n[solve]\npolicy = "asynchronous"'
    assert solve(write("watched.toml", BOARD.read_text() + watch), *SAVING, ranks=2)["checkpoints"]["saved"] == 2


def test_watch_saves():
    model = write("watched.toml", BLOCKS + '[watch.half]\nall.a = "t >= 0.5"\nthen = "save"')
    assert solve(model, *SAVING)["checkpoints"]["saved"] == 2
    checkpoints()[-1].unlink()

    outcome = sciagents("run", model, "--json", *SAVING, "--resume")
    assert "resuming after step 5" in outcome.stderr
    assert (outcome.summary["watches"]["half"]["time"], outcome.summary["checkpoints"]["saved"]) == (0.5, 1)


@pytest.mark.parametrize(("warning", "ranks"), [(signal.SIGUSR1, 2), (signal.SIGTERM, None)])
def test_signal_saves_and_stops(blocks, warning, ranks):
    with running(blocks, *ENDLESS, *SAVING, ranks=ranks) as job:
        job.signal(warning, rank=-1)
        outcome = job.outcome()
    assert (outcome.status, outcome.summary["reason"]) == (4, f"the job received {warning.name}")

    end = round(outcome.summary["time"] + 1, 1)
    assert solve(blocks, *ENDLESS, "--set", f"time.end={end}", *SAVING, "--resume")["probes"] == {
        "mean": pytest.approx(2 * end)
    }


def test_killed_runs_end_with_the_same_answer(tmp_path):
    assert kill_and_resume.trial([str(HEATER), "--set", "time.end=0.5", *AS_STATED], 3, 1, tmp_path).startswith(
        "3 kills"
    )


@pytest.mark.slow
def test_a_hundred_kills(tmp_path):
    assert kill_and_resume.trial([str(HEATER)], 100, 2, tmp_path).startswith("100 kills")


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [
        ("checkpoint-*", flip),
        ("checkpoint-*", lambda path: path.write_bytes(path.read_bytes()[:3000])),
        ("checkpoint-*", lambda path: path.write_bytes(b"")),
        ("steps-*", flip),
        ("steps-*", Path.unlink),
    ],
)
def test_damaged_checkpoint_gives_way_to_the_one_before(blocks, pattern, harm):
    solve(blocks, "-o", "whole.hdf")
    assert [suspend(blocks).status for _ in range(3)] == [4, 4, 4]
    harm(max(Path("saves").glob(pattern)))

    outcome = sciagents("run", blocks, "--json", *SAVING, "--resume")
    assert "resuming after step 1," in outcome.stderr
    assert "checkpoint-000003.h5 is damaged" in outcome.summary["warnings"][0]
    assert_same("whole.hdf", "out.hdf")


@pytest.mark.parametrize("harm", [flip, Path.unlink])
def test_damaged_early_steps_cost_only_their_fields(blocks, harm, ranks):
    assert [suspend(blocks).status for _ in range(4)] == [4] * 4
    harm(Path("saves/steps-000002.h5"))

    summary = solve(blocks, *SAVING, "--resume", ranks=ranks)
    assert "steps-000002.h5 cannot be used" in summary["warnings"][0]
    assert summary["warnings"][0].endswith("the result lacks its fields at t = 0.1")
    times, u = read_grid("out.hdf", "Steps/Values", "PointData/u")
    assert times == pytest.approx([0.1 * step for step in range(11) if step != 1])
    assert u.reshape(10, -1).mean(axis=1) == pytest.approx(2 * times)


def test_finished_checkpoints_outlast_other_models_and_failed_reruns():
    solve(BOARD, *SAVING)
    write("saves/checkpoint-1.h5", "Another program's")
    before = {path: path.read_bytes() for path in checkpoints()}
    assert_refused(sciagents("run", BOARD, *SAVING, "--refine", 1), "another model", "use another folder")
    assert sciagents("run", BOARD, *SAVING, "--set", "solve.max_iterations=1").status == 1
    assert {path: path.read_bytes() for path in checkpoints()} == before

    solve(BOARD, *SAVING)
    assert [path.name for path in checkpoints()] == ["checkpoint-000002.h5", "checkpoint-1.h5"]


def test_result_is_written_when_a_checkpoint_cannot_be(blocks):
    with running(blocks, *ENDLESS, *SAVING) as job:
        Path("saves/checkpoint-000001.h5.partial").mkdir()
        assert sciagents("control", "saves", "save").status == 1
        outcome = job.outcome()
    assert (outcome.status, "cannot write a checkpoint" in outcome.stderr) == (1, True)
    assert read_grid("out.hdf", "Steps/Values")[0][-1] == outcome.summary["time"]


def test_run_never_starts_over_in_silence(blocks):
    suspend(blocks)
    assert_refused(sciagents("run", blocks, *SAVING), "add --resume")
    flip(checkpoints()[0])
    assert_refused(suspend(blocks), "is damaged", "no checkpoint here is whole")
    assert len(checkpoints()) == 1


def test_checkpoint_of_another_model_says_what_differs(wall):
    solve(wall, *SAVING)
    assert_refused(suspend(wall, "--set", "hot=5", ranks=2), "parameters.hot is 5 now and 4 in the checkpoint")
    assert_refused(suspend(wall, "--refine", 1), "--refine is 1 now and 0")

    Path("moved").mkdir()
    moved = write("moved/same.toml", "# Only a comment is new.\n" + Path(wall).read_text())
    assert solve(moved, *SAVING, "--resume")["checkpoints"]["resumed"]


def test_changed_mesh_file_is_refused():
    model = shutil.copy(CASES / "steady/odd-tags.toml", ".")
    mesh = Path(shutil.copy(CASES / "steady/odd-tags.msh", "."))
    solve(model, *SAVING)
    mesh.write_text(mesh.read_text() + "\n")
    assert_refused(suspend(model), "the checksum of the mesh file")


def test_newer_format_is_refused(blocks):
    suspend(blocks)
    with h5py.File(checkpoints()[0], "r+") as file:
        file.attrs["format_version"] += 1
    assert_refused(suspend(blocks), "format version 3", "update the program")


def test_folder_is_locked_as_long_as_its_job_lives(blocks):
    with running(blocks, *ENDLESS, *SAVING) as job:
        assert_refused(suspend(blocks, *ENDLESS), "another job (process")
        job.signal(signal.SIGKILL)
        assert suspend(blocks, *ENDLESS).status == 4


def test_full_disk_leaves_the_checkpoint_and_the_result_whole(wall):
    fine = [wall, "--refine", 3, "--set", "subdomain.brick.diffusion=1 + u^2"]
    solve(*fine, "-o", "whole.hdf")
    suspend(*fine)
    earlier = {
        path: path.read_bytes() for path in [Path("out.hdf"), *checkpoints(), *Path("saves").glob("meshes-*.h5")]
    }

    outcome = suspend(*fine, wrapper=["bash", "-c", 'ulimit -f 40; exec "$@"', "bash"])

    assert (outcome.status, outcome.summary["status"]) == (1, "failed")
    assert "cannot write a checkpoint in saves: File too large" in outcome.stderr
    assert {path: path.read_bytes() for path in [Path("out.hdf"), *Path("saves").glob("*.h5*")]} == earlier
    solve(*fine, *SAVING, "--resume")
    assert_same("whole.hdf", "out.hdf")


@pytest.mark.parametrize("arguments", [["--resume"], ["--time-limit", 5], [*SAVING, "--checkpoint-every", "nan"]])
def test_bad_option_is_refused(blocks, arguments):
    assert_refused(sciagents("run", blocks, *arguments), "--checkpoint")


def test_a_checkpoint_of_format_1_resumes_on_the_mesh_of_its_release(ranks):
    shutil.copytree(ROOT / "tests/format1", ".", dirs_exist_ok=True)
    summary = solve("notch.toml", *SAVING, "--resume", ranks=ranks)
    assert (summary["checkpoints"]["resumed"], summary["steps"]) == (True, 4)
    assert summary["probes"]["middle"] == pytest.approx(0.35923951, rel=1e-6)
