"""The cost of sensitivities and of sweeps, in runs of the same model."""

import json
import re
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmark.measure import Options, output_of
from benchmark.ours import MODELS

LOADS = 20


def timed(options: Options, command: str, model: Path, *arguments: str) -> tuple[float, Any]:
    """The wall time of one process with a thread for each core, starting and writing included, and what it prints."""
    with tempfile.TemporaryDirectory() as scratch:
        common = ["--json", "--no-history", "--threads", options.ranks, "-o", Path(scratch, "out")]
        start = time.perf_counter()
        output = output_of(options.binary, command, model, *common, *arguments)
        return time.perf_counter() - start, json.loads(output)


def design(options: Options) -> str:
    """ten sensitivities, one to a dimension, and a sweep over twenty loads, against plain runs with default settings"""
    lines = []
    for model in sorted((MODELS / "design").glob("*.toml")):
        parameters = dict(re.findall(r"^(\w+) = ([\d.e-]+)$", model.read_text().split("\n\n[")[1], re.MULTILINE))
        low, high = 0.5 * float(parameters["load"]), 1.5 * float(parameters["load"])
        loads = [low + (high - low) * index / (LOADS - 1) for index in range(LOADS)]
        rows = []
        for _ in range(options.runs):
            plain, summary = timed(options, "run", model)
            ten, _ = timed(options, "run", model, "--sensitivity", ",".join(list(parameters)[:10]))
            shape, _ = timed(options, "run", model, "--sensitivity", "top")
            swept, _ = timed(options, "sweep", model, "--vary", f"load={low}:{high}:{LOADS}")
            apart = sum(timed(options, "run", model, "--set", f"load={load}")[0] for load in loads)
            rows.append((plain, ten, shape, swept, apart))
        plain, ten, shape, swept, apart = map(statistics.median, zip(*rows, strict=True))
        lines.append(
            f"  {model.stem}: {summary['unknowns']} unknowns in {plain:.2f} s;"
            f" ten sensitivities add {ten / plain - 1:.2f} runs, and one to a dimension {shape / plain - 1:.2f};"
            f" the sweep takes {swept:.2f} s, which is {swept / apart:.2f} of its runs apart"
        )
    return "\n".join(["in runs of the same model", *lines])
