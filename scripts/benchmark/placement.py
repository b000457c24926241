"""Studies of how the work is placed on the ranks, and moved between them."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchmark.measure import BenchmarkError, Options, in_turn, output_of
from benchmark.ours import MODELS, grid, ours

IN_TIME = ("defaults.capacity=1", "defaults.initial=0", "time.end=0.005", "time.step=1e-4", "time.write_every=50")
ON_OWN_CORE = (
    'shift "$OMPI_COMM_WORLD_RANK"; core=$1; shift "$((2 - OMPI_COMM_WORLD_RANK))"; exec taskset -c "$core" "$@"'
)
RIVAL = "import os, time\nos.sched_setaffinity(0, [{core}])\ntime.sleep({delay})\nwhile True: pass"


def lopsided(options: Options) -> str:
    """90% of the unknowns in one part (n = 1024), on one rank and on --ranks: steady, and 50 steps at half of n"""
    lines, n = [], options.n or 1024
    for name, model in ("steady", grid("lopsided2d", n)), ("transient", grid("lopsided2d", n // 2, *IN_TIME)):
        one, many = in_turn(options.runs, partial(ours, model, options, 1), partial(ours, model, options))
        lines.append(f"{name} {one.whole / many.whole:.2f} times faster on {options.ranks} ranks: {one}; then {many}")
    return "\n  ".join(lines)


@contextmanager
def rival(core: int, delay: float) -> Iterator[None]:
    """A busy process that takes half of a core, after some seconds."""
    with subprocess.Popen([sys.executable, "-c", RIVAL.format(core=core, delay=delay)]) as process:
        try:
            yield
        finally:
            process.kill()


def beside_rival(options: Options, delay: float, *arguments: str) -> Any:
    """The summary of transient2d on two ranks, of which the second loses half its core."""
    cores, n = sorted(os.sched_getaffinity(0)), options.n or 800
    if len(cores) < 2:
        raise BenchmarkError("this needs two cores")
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", 2, "sh", "-c", ON_OWN_CORE, "sh", *cores[:2]]
    settings = ["--set", f"n={n}", "--set", f"time.end={n // 2}e-4", "--set", f"time.write_every={n}", *arguments]
    settings += ["--set", "solve.accuracy=false"]
    with tempfile.TemporaryDirectory() as scratch, rival(cores[1], delay):
        command = [options.binary, "run", MODELS / "transient2d.toml", "--json", "-o", f"{scratch}/out.hdf"]
        return json.loads(output_of(*launcher, *command, *settings))


def migration(options: Options) -> str:
    """transient2d (n = 800, n / 2 steps) on 2 ranks, one of which loses half its core after 2 s"""
    rounds = [[beside_rival(options, 2, *flag) for flag in (["--no-migration"], [])] for _ in range(options.runs)]
    fixed, moving = (statistics.median(run["seconds"]["total"] for run in side) for side in zip(*rounds, strict=True))
    [staying, moved] = rounds[-1]
    change = abs(moved["probes"]["total"] / staying["probes"]["total"] - 1)
    return (
        f"ends {fixed / moving:.2f} times sooner with migration: {moving:.1f} s against {fixed:.1f}\n"
        f"  {moved.get('migrations', 0)} move(s) in {moved['steps']} steps; the answer changes by {change:.0e}"
    )
