"""Meshing a CAD file, and solving contact, at a usual size and at ten times that."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmark.measure import Options, output_of
from benchmark.ours import MODELS, Model, launch
from cases import ROOT

GROWTH = 10
MODULE = ROOT / "inputs/battery-module"


def mesh_seconds(options: Options, model: Path, cache: Path) -> tuple[float, int]:
    """The wall time of `check`, which meshes and assembles, and the unknowns."""
    command = [
        "mpirun",
        "--oversubscribe",
        "-n",
        options.ranks,
        options.binary,
        "check",
        model,
        "--json",
        "--threads=1",
    ]
    start = time.perf_counter()
    overview = json.loads(output_of(*command, SCIAGENTS_DATA=str(cache)))
    return time.perf_counter() - start, overview["unknowns"]


def meshing(options: Options) -> str:
    """the battery module with rows of n = 6 cells and of ten times that, from its STEP file and from the cache"""
    lines = []
    for columns in (options.n or 6, GROWTH * (options.n or 6)):
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "battery-module.toml")
            model.write_bytes(MODULE.with_suffix(".toml").read_bytes())
            output_of(sys.executable, MODULE.with_suffix(".py"), model.with_suffix(".step"), "--columns", columns)
            caches = [Path(folder, f"cache{run}") for run in range(options.runs)]
            first, again = ([mesh_seconds(options, model, cache) for cache in caches] for _ in range(2))
        cold, warm = (statistics.median(seconds for seconds, _ in runs) for runs in (first, again))
        lines.append(
            f"  {2 * columns + 3} solids, {first[0][1]} unknowns: {cold:.2f} s, and {warm:.2f} s from the cache"
        )
    return "\n".join(["`check` takes", *lines])


def contact(options: Options) -> str:
    """a plate that lifts off its base, in 2D and 3D, at n percent of the usual size (n = 100) and at ten times that"""
    lines = []
    for dimension in (2, 3):
        for size in ((options.n or 100) / 100, GROWTH * (options.n or 100) / 100):
            seconds, path, scale = {}, MODELS / f"lifting{dimension}d.toml", f"n={size ** (1 / dimension)}"
            for joint in ("sliding", "contact"):
                model = Model(path, (scale, f"interface.seat.mechanical={joint}"))
                runs = [launch(model, options.binary, options.ranks, 1) for _ in range(options.runs)]
                seconds[joint] = statistics.median(summary["seconds"]["total"] for _, summary, _ in runs)
            _, summary, peaks = runs[0]
            lines.append(
                f"  {dimension}D, {summary['unknowns']} unknowns: {seconds['contact']:.2f} s, {sum(peaks):.0f} MiB, "
                f"{summary['contact_rounds']} rounds, "
                f"{seconds['contact'] / seconds['sliding']:.1f} times a sliding joint"
            )
    return "\n".join(["with non-matching meshes", *lines])
