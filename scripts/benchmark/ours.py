"""One timed run of sciagents."""

import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.measure import HERE, Cost, Options, output_of

MODELS = HERE / "models"
# Each rank leaves its peak memory, in KiB, in a file of its own.
WITH_PEAK = ["sh", "-c", 'exec time -f %M -o "$0/peak-${OMPI_COMM_WORLD_RANK:-0}" "$@"']


@dataclass(frozen=True)
class Model:
    path: Path
    overrides: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    # Unless this is set, the run has no error estimate, as its peer has none.
    estimates: bool = False


def grid(name: str, n: int, *overrides: str) -> Model:
    """One of the models that make their own uniform grids."""
    return Model(MODELS / f"{name}.toml", (f"n={n}", *overrides))


def launch(
    model: Model, binary: Path, ranks: int, threads: int, result: Path | None = None
) -> tuple[float, Any, list[float]]:
    """The wall time, the summary, and each rank's peak in MiB. The result is kept only if it has a path."""
    launcher = ["mpirun", "--oversubscribe", "-n", ranks] if ranks > 1 else []
    overrides = model.overrides if model.estimates else (*model.overrides, "solve.accuracy=false")
    settings = [word for override in overrides for word in ("--set", override)]
    with tempfile.TemporaryDirectory() as scratch:
        result = result or Path(scratch, "out.hdf")
        command = [binary, "run", model.path, "--json", "--threads", threads, "-o", result, *settings]
        start = time.perf_counter()
        output = output_of(*launcher, *WITH_PEAK, scratch, *command, *model.options)
        wall = time.perf_counter() - start
        peaks = [int(Path(scratch, f"peak-{rank}").read_text()) / 1024 for rank in range(ranks)]
    return wall, json.loads(output), peaks


def ours(model: Model, options: Options, ranks: int | None = None, threads: int = 1, tiny: Model | None = None) -> Cost:
    """The run of `tiny` stands for starting up. By default it is a grid, since a coarse Gmsh part is not tiny."""
    job = options.binary, ranks or options.ranks, threads
    # Its sync may wait for the disk to finish with the run before it.
    tiny_wall, tiny_summary, _ = launch(tiny or grid("checker2d", 8), *job)
    start_up = tiny_wall - tiny_summary["seconds"]["write"]
    wall, summary, peaks = launch(model, *job)
    seconds = summary["seconds"]
    return Cost(
        whole=wall - start_up - seconds["write"],
        solver=seconds["setup"] + seconds["solve"] + seconds["estimate"],
        mesh=seconds["mesh"],
        iterations=summary["iterations"],
        unknowns=summary["unknowns"],
        peaks=peaks,
        probes=summary["probes"],
    )
