"""No output replaces work, opens a private result to others, or is trusted once it is damaged."""

import fcntl
import json
import os
import shutil
import signal
import stat
from pathlib import Path

import h5py
import pytest

from cases import CASES
from conftest import BLOCKS, ENDLESS, WALL, names, running, sciagents, script, settings, solve, write
from outside_models import lump, warming_wall
from sciagents import Result, Table

FAILING = settings("subdomain.b.diffusion=0.55 - t")


def status(path):
    with Result(path) as result:
        return result.summary["status"]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_failed_run_goes_beside_a_converged_result_and_replaces_an_unfinished_one(blocks, ranks):
    assert sciagents("run", blocks, *FAILING).status == 1
    assert names() == ["blocks.hdf", "blocks.toml"]
    solve(blocks)
    for _ in range(2):
        outcome = sciagents("run", blocks, *FAILING, ranks=ranks)
        assert (outcome.status, "is in blocks.unfinished.hdf" in outcome.stdout) == (1, True)
    assert {name: status(name) for name in names() if "hdf" in name} == {
        "blocks.hdf": "converged",
        "blocks.unfinished.hdf": "failed",
    }


def test_unfinished_result_spares_what_has_its_name(blocks):
    solve(blocks)
    solve(blocks, "-o", "blocks.unfinished.hdf")
    write("blocks.unfinished-2.hdf", "notes")
    before = contents()
    outcome = sciagents("run", blocks, "--checkpoint", "saves", "--time-limit", 0)
    assert "The result so far is in blocks.unfinished-3.hdf" in outcome.stdout
    assert before.items() <= contents().items()


def test_watch_finishes_a_run_unless_it_stops_an_iteration(blocks, wall):
    solve(blocks)
    assert sciagents("run", write(blocks, BLOCKS + "[watch.w]\nany.a = 't > 0.7'\nthen = 'stop'")).status == 3
    sciagents("run", blocks, *FAILING)
    assert (status("blocks.hdf"), status("blocks.unfinished.hdf")) == ("stopped", "failed")

    solve(wall)
    assert sciagents("run", write(wall, WALL + "[watch.w]\nany.brick = 'iteration >= 0'\nthen = 'stop'")).status == 3
    assert (status("wall.hdf"), status("wall.unfinished.hdf")) == ("converged", "stopped")


def test_each_output_replaces_only_its_own_kind(blocks):
    commands = {
        "own.hdf": ["run", blocks, "-o"],
        "own.jsonl": ["run", blocks, "-o", "blocks.hdf", "--trace"],
        "own.html": ["report", "own.hdf", "-o"],
    }
    for own, command in commands.items():
        write(own, "")
        assert [sciagents(*command, own).status for _ in range(2)] == [0, 0]
    solve(blocks, "--checkpoint", "saves")
    shutil.copy(CASES / "steady/odd-tags.msh", "mesh")
    h5py.File("measured.hdf", "w").close()
    Path("link.hdf").symlink_to(write("other.toml", WALL))
    others = ["mesh", "measured.hdf", "link.hdf", "saves/checkpoint-000001.h5", write("index.html", "<!doctype html>")]

    before = contents()
    for own, command in commands.items():
        for path in [*others, *commands.keys() - {own}]:
            outcome = sciagents(*command, path)
            assert (outcome.status, "choose another name" in outcome.stderr) == (2, True), (command, path)
    assert contents() == before


def test_result_goes_where_a_link_leads(wall):
    Path("far").mkdir()
    Path("wall.hdf").symlink_to("far/new.hdf")
    solve(wall)
    assert (Path("wall.hdf").is_symlink(), status("far/new.hdf")) == (True, "converged")


def test_partial_file_is_cleared_away_only_if_a_run_has_left_it(blocks):
    with running(blocks, *ENDLESS) as job:
        job.signal(signal.SIGKILL)
        job.outcome()
    assert "blocks.hdf.partial" in names()
    solve(blocks)
    assert names() == ["blocks.hdf", "blocks.toml"]

    Path("blocks.hdf.partial").symlink_to(blocks)
    write("blocks.hdf.2.partial", "notes")
    solve(blocks)
    assert [Path(name).read_text() for name in names() if "partial" in name] == ["notes", BLOCKS]
    assert sciagents("run", blocks, "-o", "new.hdf", "--trace", "new.hdf.partial").status == 2


@pytest.mark.parametrize("locking", ["TRUE", "FALSE"])
def test_second_run_on_a_result_is_refused(blocks, locking):
    env = {"HDF5_USE_FILE_LOCKING": locking}
    with running(blocks, *ENDLESS, env=env):
        outcome = sciagents("run", blocks, env=env)
        assert (outcome.status, "another run is writing blocks.hdf" in outcome.stderr) == (1, True)
        assert "blocks.hdf.partial" in names()


@pytest.mark.parametrize(("command", "folder"), [("run", "model.solvers"), ("conform", "model.conform")])
def test_solver_folder_spares_the_users_files(command, folder):
    model = warming_wall(lump(), boundary={"left": {"value": 0}}, time={"end": 0.1, "step": 0.1})
    Path(folder, "stone.work").mkdir(parents=True)
    kept = Path(shutil.copy("points.txt", f"{folder}/stone.work/kept.txt"))
    outcome = sciagents(command, model)
    assert (outcome.status, "which no run has written" in outcome.stderr, kept.exists()) == (2, True, True)

    for log in ("out", "err"):
        write(f"{folder}/stone.{log}", "")
    outcome = sciagents(command, model, "--set", f"subdomain.stone.solver.points='{kept}'")
    assert (outcome.status, "which the model needs" in outcome.stderr, kept.exists()) == (2, True, True)


def test_tables_and_pictures_replace_only_their_own_kind(blocks):
    solve(blocks, "--trace", "trace.jsonl")
    table = write("k.csv", "t,power\n0,1\n")
    commands = {
        "probes.svg": ["plot_probes.py", "blocks.hdf"],
        "trace.svg": ["spacetime.py", "trace.jsonl"],
    }
    drawing = write("drawing.svg", "<svg/>")
    for own, command in commands.items():
        assert [script(*command, "-o", own).status for _ in range(2)] == [0, 0]
        assert "choose another name" in script(*command, "-o", drawing).stderr
    Table(file=["blocks.hdf"]).to_csv("runs.csv")
    for path in (table, "runs.csv", "blocks.hdf"):
        with pytest.raises(FileExistsError):
            Table(t=[1]).to_csv(path)
    assert (Path(table).read_text(), Path(drawing).read_text()) == ("t,power\n0,1\n", "<svg/>")


def test_all_that_comes_of_a_private_result_is_private(blocks):
    umask = os.umask(0o022)
    try:
        solve(blocks)
        assert (sciagents("report", "blocks.hdf").status, mode("blocks.hdf"), mode("blocks.html")) == (0, 0o644, 0o644)
        Path("blocks.hdf").chmod(0o640)
        solve(blocks)
        assert mode("blocks.hdf") == 0o640
        Path("blocks.hdf").chmod(0o600)
        with running(blocks, *ENDLESS, "--checkpoint", "saves", "--trace", "trace.jsonl") as job:
            assert mode("blocks.hdf.partial") == 0o600
            assert [sciagents("control", "saves", word).status for word in ("snapshot", "stop")] == [0, 0]
            job.outcome()
        assert sciagents("report", "blocks.hdf").status == 0
    finally:
        os.umask(umask)
    assert {"blocks.unfinished.hdf", "snapshot-1.hdf", "steps-000001.h5"} <= {path.name for path in contents()}
    assert [str(path) for path in contents() if mode(path) != 0o600] == [blocks]


def test_report_has_the_model_only_if_asked():
    solve(write("wall.toml", "# The secret alloy\n" + WALL))
    for options, has_it in ([], False), (["--with-model"], True):
        assert sciagents("report", "wall.hdf", *options).status == 0
        assert ("secret alloy" in Path("wall.html").read_text()) == has_it


def test_result_with_any_sector_damaged_is_refused(wall):
    solve(wall, *settings("subdomain.*.cells=[2, 2]"))
    whole = Path("wall.hdf").read_bytes()
    for start in range(0, len(whole), 512):
        zeroed = (whole[:start] + bytes(512) + whole[start + 512 :])[: len(whole)]
        flipped = whole[:start] + bytes([whole[start] ^ 1]) + whole[start + 1 :]
        for damaged in {zeroed, flipped, whole[:start]} - {whole}:
            Path("wall.hdf").write_bytes(damaged)
            assert sciagents("report", "wall.hdf").status == 2, start
            with pytest.raises(ValueError, match="damaged"):
                Result("wall.hdf")
    Path("wall.hdf").write_bytes(whole[:-1])
    solve(wall)


def test_result_without_a_checksum_opens_and_is_kept(blocks):
    solve(blocks, "-o", "sealed.hdf")
    with h5py.File("sealed.hdf") as sealed, h5py.File("blocks.hdf", "w") as plain:
        for group in sealed:
            sealed.copy(group, plain)
    sciagents("run", blocks, *FAILING)
    assert (sciagents("report", "blocks.hdf").status, status("blocks.hdf")) == (0, "converged")
    solve(blocks)


def test_locked_result_is_not_called_damaged(wall):
    solve(wall)
    with Path("wall.hdf").open("ab", buffering=0) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert sciagents("report", "wall.hdf").status == 0
        held.write(b"more")
        assert "another program has locked it" in sciagents("report", "wall.hdf").stderr


def limited(kibibytes):
    return ["bash", "-c", f'ulimit -f {kibibytes}; exec "$@"', "bash"]


@pytest.mark.parametrize(
    ("command", "kibibytes", "what"),
    [
        (["run", "blocks.toml"], 0, "the result"),
        (["run", "blocks.toml"], 8, "the result"),
        (["run", "blocks.toml", "--checkpoint", "saves"], 0, "a checkpoint"),
        (["run", "blocks.toml", "--trace", "trace.jsonl", "--set", "time.write_every=10"], 40, "the trace"),
        (["report", "blocks.hdf"], 8, "the report"),
        (["new", "new.toml"], 1, "new.toml"),
    ],
)
def test_file_size_limit_is_named(blocks, command, kibibytes, what):
    solve(blocks)
    outcome = sciagents(*command, wrapper=limited(kibibytes))
    assert (outcome.status, f"cannot write {what}" in outcome.stderr, "ulimit -f" in outcome.stderr) == (1, True, True)
    assert set(names()) - {"saves", "trace.jsonl"} == {"blocks.hdf", "blocks.toml"}
    assert status("blocks.hdf") == "converged"


def test_history_beyond_the_file_size_limit_costs_only_a_warning(wall):
    env = {"SCIAGENTS_DATA": "data"}
    solve(wall, env=env)
    history = json.loads(Path("data/history.json").read_text())
    history["entries"] *= 400
    before = write("data/history.json", json.dumps(history)), Path("data/history.json").read_bytes()
    outcome = sciagents("run", wall, env=env, wrapper=limited(40))
    assert (outcome.status, "cannot update data/history.json" in outcome.stderr) == (0, True), outcome.stderr
    assert [(str(path), path.read_bytes()) for path in Path("data").glob("history*")] == [before]
