#!/usr/bin/env python3
"""Time the release binary on a 4 by 4 checkerboard with a contrast of 1000, steady and transient.

    scripts/benchmark.py [--cells 1024] [--runs 3] [--threads 1]

Prints medians. Times leave out writing the result.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from cases import BINARY

FEW_STEPS, MANY_STEPS = 20, 120


@dataclass
class Cost:
    seconds: float
    mebibytes: float
    iterations: float


def checkerboard(cells: int, steps: int) -> str:
    """Steady if there are no steps."""
    lines = ["[defaults]", "source = 1", 'element = "p1"', f"cells = [{cells // 4}, {cells // 4}]"]
    if steps:
        lines += ["capacity = 1", "initial = 0", "[time]", "step = 1e-4", f"end = {steps * 1e-4}"]
    for i, j in product(range(4), repeat=2):
        corners = [[i / 4, j / 4], [(i + 1) / 4, (j + 1) / 4]]
        lines += [f"[subdomain.s{i}{j}]", f"rectangle = {corners}", f"diffusion = {1000 if (i + j) % 2 else 1}"]
    lines += ["[boundary.rim]", "rest = true", "value = 0", "[probe.total]", 'reduce = "integral"']
    return "\n".join(lines)


def run(model: str, threads: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.toml").write_text(model)
        command = [str(BINARY), "run", "model.toml", "--json", "--threads", str(threads)]
        with Path(folder, "summary.json").open("w+") as output:
            quiet = os.environ | {"SCIAGENTS_LOG": "warn"}
            _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, env=quiet, stdout=output).pid, 0)
            if status:
                raise SystemExit(f"{BINARY} failed")
            output.seek(0)
            summary = json.load(output)
    seconds = summary["seconds"]
    return Cost(seconds["total"] - seconds["write"], usage.ru_maxrss / 1024, summary["iterations"])


def median(costs: tuple[Cost, ...]) -> Cost:
    return Cost(*map(statistics.median, zip(*((c.seconds, c.mebibytes, c.iterations) for c in costs), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cells", type=int, default=1024, help="across the whole square; a multiple of 4")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()

    # In turn, so that a noisy machine disturbs all three alike.
    models = [checkerboard(options.cells, steps) for steps in (0, FEW_STEPS, MANY_STEPS)]
    rounds = [[run(model, options.threads) for model in models] for _ in range(options.runs)]
    steady, few, many = map(median, zip(*rounds, strict=True))
    for name, cost in (("steady", steady), (f"{FEW_STEPS} steps", few), (f"{MANY_STEPS} steps", many)):
        print(f"{name}: {cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB, {cost.iterations:.0f} iterations")
    step = (many.seconds - few.seconds) / (MANY_STEPS - FEW_STEPS)
    print(f"one more step: {step:.3f} s, {step / steady.seconds:.2f} of the steady run")


if __name__ == "__main__":
    main()
