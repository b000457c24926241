"""Runs work on mounts that refuse `flock`, and on those that show a new file late."""

import errno
import json
import signal
import subprocess
from pathlib import Path

import pytest
from test_control import RAMP

from cases import ROOT, TIMEOUT
from conftest import ENDLESS, running, sciagents, solve, wait_until, write
from test_bridge import joining

SAVING = ["--checkpoint", "saves"]


@pytest.fixture(scope="module")
def mount(tmp_path_factory):
    library = tmp_path_factory.mktemp("mount") / "mount.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/mount.c"], check=True, timeout=TIMEOUT)
    return {"LD_PRELOAD": str(library)}


@pytest.mark.parametrize("error", [errno.ENOSYS, errno.ENOLCK])
def test_jobs_exclude_each_other_without_flock(blocks, mount, error):
    env = mount | {"FLOCK_ERROR": str(error)}
    with running(blocks, *ENDLESS, *SAVING, env=env) as job:
        assert "another run is writing" in sciagents("run", blocks, env=env).stderr
        assert "another job (process" in sciagents("run", blocks, *SAVING, "-o", "other.hdf", env=env).stderr
        assert sciagents("control", "saves", "save", env=env).status == 0
        job.signal(signal.SIGKILL)
        job.outcome()
    assert "no job is running" in sciagents("control", "saves", "status", env=env).stderr
    assert sciagents("run", blocks, *ENDLESS, *SAVING, "--resume", "--time-limit", 0, env=env).status == 4
    assert sciagents("report", "blocks.hdf", env=env).status == 0


@pytest.mark.parametrize(
    "flaw",
    [{"FLOCK_ERROR": str(errno.ENOLCK)}, {"HIDDEN": "secret"}, {"HIDDEN": ".waiting"}],
    ids=["no-flock", "late-secret", "late-card"],
)
def test_bridged_jobs_meet(wall, mount, flaw):
    with running(wall, *joining("brick"), until=["waiting"], env=mount | flaw) as first:
        assert solve(wall, *joining("stone"), env=mount | flaw)["probes"] == {"joint": pytest.approx(3)}
        assert first.outcome().status == 0


def test_late_answer_is_awaited_and_the_command_is_carried_out_once(mount):
    env = mount | {"HIDDEN": ".answer"}
    with running(write("ramp.toml", RAMP), *ENDLESS, *SAVING) as job:
        assert [sciagents("control", "saves", word, env=env).status for word in ("reset", "stop")] == [0, 0]
        assert [entry["command"] for entry in job.outcome().summary["control"]] == ["reset"]


def test_request_that_is_listed_again_is_not_carried_out_again(blocks):
    request = Path("saves/control/1-1.request")
    with running(blocks, *ENDLESS, *SAVING) as job:
        for _ in range(2):
            Path(write("draft", json.dumps({"version": 1, "content": "reset"}))).rename(request)
            wait_until(request.with_suffix(".answer").exists)
            assert sciagents("control", "saves", "save").status == 0
        assert sciagents("control", "saves", "stop").status == 0
        assert len(job.outcome().summary["control"]) == 1
