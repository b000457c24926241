"""The scripts in jobs/, on a Slurm cluster of one node that these tests start. It has a network of its own, with
nothing but loopback, and so needs root."""

import json
import os
import re
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from cases import BINARY, ENVIRONMENT, ROOT, TIMEOUT
from conftest import BLOCKS, HEATER, assert_same, solve, wait_until, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="the cluster needs root")]

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={0}/munge.socket,cred_expire=10
StateSaveLocation={0}
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
MpiDefault=none
SlurmdParameters=config_overrides
NodeName=localhost CPUs=8
PartitionName=all Nodes=ALL Default=YES
"""
# Slurm finds no address for localhost unless there is a second one.
NETWORK = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo ready && exec sleep infinity"
ENDLESS = BLOCKS.replace("end = 1\n", "end = 1e6\nwrite_every = 1000\n")


class Cluster:
    def __init__(self, folder, holder):
        self.entry = ["nsenter", f"--net=/proc/{holder}/ns/net"]
        self.env = ENVIRONMENT | {"SLURM_CONF": f"{folder}/slurm.conf", "SCIAGENTS": str(BINARY)}
        self.env |= {f"OMPI_MCA_{layer}_tcp_if_include": "lo" for layer in ("oob", "btl")}

    def ask(self, *command, **env):
        words = [*self.entry, *map(str, command)]
        return subprocess.run(words, env=self.env | env, capture_output=True, text=True, timeout=TIMEOUT)

    def submit(self, script, *arguments, options=(), launcher=""):
        done = self.ask("sbatch", "--parsable", *options, ROOT / f"jobs/{script}.sbatch", *arguments, LAUNCHER=launcher)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def statuses(self, job):
        """Those of a job, or of an array's tasks, once they have ended."""
        wait_until(lambda: not self.ask("squeue", "--noheader", "--jobs", job).stdout)
        return [int(code) for code in re.findall(r" ExitCode=(\d+)", self.ask("scontrol", "show", "job", job).stdout)]


@pytest.fixture(scope="module")
def slurm():
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.terminate)
            return process

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder))
        holder = start("unshare", "--net", "sh", "-c", NETWORK, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"ready\n"
        cluster = Cluster(folder, holder.pid)

        assert cluster.ask("mungekey", "--create", f"--keyfile={folder}/munge.key").returncode == 0
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        for daemon in ["slurmctld", "-D"], ["slurmd", "-D", "-N", "localhost"]:
            start(*cluster.entry, *daemon, env=cluster.env)
        wait_until(lambda: "idle" in cluster.ask("sinfo").stdout)
        yield cluster
        cluster.ask("scancel", "--partition=all")
        wait_until(lambda: not cluster.ask("squeue", "--noheader").stdout)


@pytest.fixture(params=["", "mpirun --bind-to none"], ids=["srun", "mpirun"])
def launcher(request):
    return request.param


def summary(stem):
    return json.loads(Path(f"{stem}.json").read_text())


def logged(job, pattern):
    log = Path(f"sciagents-{job}.log")
    return wait_until(lambda: log.exists() and re.search(pattern, log.read_text()))


@pytest.mark.parametrize(("script", "ranks"), [("run", 4), ("threads", 2)])
def test_single_job(slurm, launcher, wall, script, ranks):
    job = slurm.submit(script, wall, "--set", "hot=8", launcher=launcher)
    assert slurm.statuses(job) == [0]
    assert (summary(f"sciagents-{job}")["probes"], summary(f"sciagents-{job}")["ranks"]) == (
        {"joint": pytest.approx(6)},
        ranks,
    )


def test_sweep(slurm, launcher, wall):
    job = slurm.submit("sweep", "hot", "4,8,12", wall, options=["--array=0-3"], launcher=launcher)
    assert sorted(slurm.statuses(job)) == [0, 0, 0, 2]
    assert [summary(f"sciagents-{job}_{task}")["probes"]["joint"] for task in range(3)] == pytest.approx([3, 6, 9])


def test_job_is_signalled_and_requeues_until_it_is_done(slurm, launcher):
    # So short a limit has Slurm send its warning at once. The run then gets an end for its second turn.
    model = write("blocks.toml", ENDLESS)
    job = slurm.submit("requeue", model, options=["--time=2", "--ntasks=2"], launcher=launcher)
    logged(job, "received SIGUSR1")
    wait_until(lambda: "PENDING" in slurm.ask("squeue", "--jobs", job, "--format=%T").stdout)
    end = round(summary(f"sciagents-{job}")["time"] + 1, 1)
    write(model, ENDLESS.replace("1e6", str(end)))

    assert slurm.statuses(job) == [0]
    last = summary(f"sciagents-{job}")
    assert (last["checkpoints"]["resumed"], last["time"], last["probes"]) == (
        True,
        end,
        {"mean": pytest.approx(2 * end)},
    )


def test_two_bridged_jobs_are_signalled_and_submitted_again(slurm, launcher):
    def submit(*arguments):
        parts = {"top": "chip,lid", "bottom": "sink"}.items()
        return [slurm.submit("bridged", "shared", *part, HEATER, *arguments, launcher=launcher) for part in parts]

    jobs = submit("--set", "time.end=100")
    logged(jobs[1], "step ")
    slurm.ask("scancel", "--batch", "--signal=USR1", jobs[1])
    assert [slurm.statuses(job) for job in jobs] == [[4], [4]]

    end = ["--set", f"time.end={0.4 * (summary('shared/top')['time'] // 0.4 + 2):.1f}"]
    assert [slurm.statuses(job) for job in submit(*end)] == [[0], [0]]
    solve(HEATER, *end, "-o", "whole.hdf")
    assert_same("whole.hdf", "shared/top.hdf", "shared/bottom.hdf")


def test_killed_rank_ends_the_job_and_is_named(slurm, launcher):
    Path(write("noting", f'#!/bin/sh\necho $$ > pid$PMIX_RANK\nexec "{BINARY}" "$@"\n')).chmod(0o755)
    script = ["sbatch", "--parsable", ROOT / "jobs/run.sbatch", write("blocks.toml", ENDLESS)]
    job = slurm.ask(*script, LAUNCHER=launcher, SCIAGENTS="./noting").stdout.strip()
    logged(job, "step ")
    os.kill(int(Path("pid2").read_text()), signal.SIGKILL)
    logged(job, "(task|rank) 2")
    assert slurm.statuses(job)


def test_srun_without_pmix_is_refused(slurm, wall):
    done = slurm.ask("srun", "--mpi=none", "--ntasks=3", BINARY, "run", wall)
    assert (done.returncode, done.stderr.count("use `srun --mpi=pmix`")) == (2, 1)
