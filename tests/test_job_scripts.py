"""The scripts in jobs/, with stand-ins for Slurm's commands. test_slurm.py has the real ones."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from cases import BINARY, ENVIRONMENT, ROOT, TIMEOUT
from conftest import ANNOUNCING, ENDLESS, wait_until, write

# Like the real one, it passes SIGUSR1 on, and answers SIGTERM with SIGKILL.
SRUN = """\
echo "$1" > plugin
shift 2
"$@" &
trap 'kill -USR1 $!' USR1
trap 'kill -KILL $!' TERM
while wait $!; status=$?; ((status > 128 && status != 137)); do :; done
exit $status
"""
FIRST_WORDS = {"run": [], "threads": [], "requeue": [], "sweep": ["time.step", "0.1"], "bridged": [".", "all", "*"]}


@pytest.mark.parametrize(
    ("script", "library", "plugin"),
    [("run", "libmpi.so.40", "pmix"), *((script, "libmpi.so.12", "pmi2") for script in FIRST_WORDS)],
)
def test_script_picks_the_plugin_and_keeps_the_run_from_sigterm(script, library, plugin):
    Path("bin").mkdir()
    for name, text in {"srun": SRUN, "ldd": f"echo {library}", "scontrol": "touch requeued"}.items():
        Path(write(f"bin/{name}", f"#!/usr/bin/env bash\n{text}")).chmod(0o755)
    env = ENVIRONMENT | {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}", "SCIAGENTS": str(BINARY)}
    env |= {f"SLURM_{name}": "1" for name in ("JOB_ID", "ARRAY_JOB_ID", "CPUS_PER_TASK")}
    env |= {"SLURM_ARRAY_TASK_ID": "0", "SLURMD_NODENAME": "127.0.0.1"}
    command = ["bash", ROOT / f"jobs/{script}.sbatch", *FIRST_WORDS[script], write("blocks.toml", ANNOUNCING), *ENDLESS]

    with Path("log").open("w") as log, subprocess.Popen(command, env=env, stderr=log, start_new_session=True) as job:
        try:
            wait_until(lambda: "fired" in Path("log").read_text())
            job.terminate()
            assert job.wait(TIMEOUT) == 4
        finally:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)

    [summary] = Path().glob("*.json")
    assert (json.loads(summary.read_text())["steps"] > 0, summary.with_suffix(".hdf").exists()) == (True, True)
    assert (Path("plugin").read_text(), Path("requeued").exists()) == (f"--mpi={plugin}\n", False)
