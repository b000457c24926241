"""The set-up and the Slurm script, with stand-ins for the system's commands."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from cases import BINARY, ROOT, TIMEOUT


def run_with_only(commands, script, *arguments, **env):
    """Runs a script whose PATH has little but `commands`, which maps names to lines of shell."""
    folder = Path("bin").resolve()
    folder.mkdir()
    for name in ("bash", "dirname", "env"):
        (folder / name).symlink_to(shutil.which(name))
    for name, body in commands.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    command = [ROOT / script, *arguments]
    return subprocess.run(command, env={"PATH": folder, **env}, capture_output=True, text=True, timeout=TIMEOUT)


def debian_without(packages):
    return {
        "dpkg-query": f'case "$4" in {packages}) echo not-installed ;; *) echo installed ;; esac',
        "apt-get": 'echo apt-get "$@"',
        "sudo": 'exec "$@"',
        "cargo": "",
        "mpirun": "",
    }


def test_debian_gets_only_the_missing_packages():
    done = run_with_only(debian_without("libhdf5-dev|openmpi-bin"), "scripts/example", "--json")
    assert done.returncode == 0, done.stderr
    assert "Installing with apt-get: openmpi-bin libhdf5-dev\n" in done.stderr
    assert "--no-install-recommends openmpi-bin libhdf5-dev\n" in done.stderr


def test_apt_is_left_alone_when_nothing_is_missing():
    done = run_with_only(debian_without("nothing"), "scripts/example", "--json")
    assert done.returncode == 0, done.stderr
    assert "apt-get" not in done.stderr


def test_another_system_is_told_what_is_missing():
    present = dict.fromkeys(["cargo", "cc", "clang", "gfortran", "pkg-config", "python3", "shellcheck", "time"], "")
    done = run_with_only(present, "scripts/test")
    assert done.returncode == 1
    assert done.stderr.endswith(": libopenmpi-dev openmpi-bin gmsh\n")


def test_slurm_script_requeues_until_it_is_done(blocks):
    commands = {"srun": 'shift 2 && exec "$@"', "scontrol": 'echo "$@"'}
    said = []
    for limit in ["--time-limit", "0"], []:
        shutil.rmtree("bin", ignore_errors=True)
        done = run_with_only(commands, "jobs/requeue.sbatch", blocks, *limit, SLURM_JOB_ID="7", SCIAGENTS=BINARY)
        said.append((done.returncode, done.stdout))
    assert said == [(0, "requeue 7\n"), (0, "")]
    assert json.loads(Path("sciagents-7.json").read_text())["checkpoints"]["resumed"]


def test_slurm_script_leaves_a_result_and_a_summary(wall):
    srun = {"srun": 'test "$1" = --mpi=pmix && shift 2 && exec "$@"'}
    done = run_with_only(srun, "jobs/run.sbatch", wall, "--set", "hot=8", SLURM_JOB_ID="7", SCIAGENTS=BINARY)
    assert done.returncode == 0, done.stderr
    assert json.loads(Path("sciagents-7.json").read_text())["probes"]["joint"] == pytest.approx(6)
    assert Path("sciagents-7.hdf").is_file()
