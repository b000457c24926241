#!/usr/bin/env python3
"""Run the real agents on up to 4,096 simulated ranks, print what they cost, and draw docs/scaling.svg.

Each rank has one square of a checkerboard. Work takes the processor time that it took here, and messages the time that
a model of the network gives them. The projection extends the line through the two largest runs.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cases import ROOT
from drawing import COLOURS, dot, label, line, picture

PROJECTED_RANKS = 10_000
PHASES = ["mesh", "assembly", "setup", "solve"]
# The build of scripts/test, which is lightly optimised.
BUILD = ["--release", "--lib", "--config", "profile.release.package.sciagents.opt-level=1"]
COMMAND = ["cargo", "test", *BUILD, "--", "--ignored", "--nocapture", "run::tests::scaling::measure"]
HEADINGS = [
    "method",
    "ranks",
    "iterations",
    "messages, median rank",
    "busiest rank",
    "kB, median rank",
    "root",
    "work, median rank, ms",
    "root",
    *(f"{phase}, ms" for phase in PHASES),
    "write, ms",
]


@dataclass
class Run:
    ranks: int
    unknowns: int
    iterations: int
    seconds: dict[str, float]
    network: dict[str, float]
    # By rank; messages and bytes are those sent and received.
    messages: list[float]
    bytes: list[float]
    work: list[float]

    def row(self) -> list[float]:
        median = statistics.median
        traffic = [median(self.messages), max(self.messages), median(self.bytes) / 1e3, self.bytes[0] / 1e3]
        times = [median(self.work), self.work[0], *(self.seconds[phase] for phase in [*PHASES, "write"])]
        return [self.ranks, self.iterations, *traffic, *(1e3 * time for time in times)]


def simulate(side: int, cells: int, method: str) -> Run:
    wanted = {"SCALING": f"{side} {cells} {side * side} solve.relaxation={method}"}
    done = subprocess.run(COMMAND, cwd=ROOT, env=os.environ | wanted, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stdout + done.stderr)
    return Run(**json.loads(next(text for text in done.stdout.splitlines() if text.startswith("{"))))


def projected(runs: list[Run], phase: str) -> float:
    """Whatever grew between the two largest runs is taken to grow on in proportion to the ranks."""
    small, large = runs[-2:]
    slope = max(large.seconds[phase] - small.seconds[phase], 0) / (large.ranks - small.ranks)
    return large.seconds[phase] + slope * (PROJECTED_RANKS - large.ranks)


def panel(left: float, method: str, runs: list[Run]) -> list[str]:
    def at(ranks: int, seconds: float) -> tuple[float, float]:
        across = math.log(ranks / runs[0].ranks) / math.log(PROJECTED_RANKS / runs[0].ranks)
        return left + 230 * across, 210 - 45 * math.log10(max(seconds, 1e-4) / 1e-4)

    shapes = [label(left, 16, f"{method}: virtual time; dashes are a projection")]
    for seconds, name in [(1e-4, "0.1 ms"), (1e-3, "1 ms"), (1e-2, "10 ms"), (1e-1, "0.1 s"), (1.0, "1 s")]:
        start, end = at(runs[0].ranks, seconds), at(PROJECTED_RANKS, seconds)
        shapes += [line([start, end], "#dddddd"), label(left - 6, start[1] + 4, name, "end")]
    ticks = [*(run.ranks for run in runs), PROJECTED_RANKS]
    shapes += [label(at(ranks, 1)[0], 226, str(ranks), "middle") for ranks in ticks]
    shapes.append(label(left + 115, 242, "ranks", "middle"))
    for index, (phase, colour) in enumerate(zip(PHASES, COLOURS, strict=False)):
        points = [at(run.ranks, run.seconds[phase]) for run in runs]
        ahead = line([points[-1], at(PROJECTED_RANKS, projected(runs, phase))], colour, stroke_dasharray="3 3")
        shapes += [line(points, colour), ahead, *(dot(*point, colour) for point in points)]
        shapes.append(label(left + 60 * index, 260, phase, colour=colour))
    return shapes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--sides", type=int, nargs="+", default=[4, 8, 16, 32, 64], help="squares across; default: 4 8 16 32 64")
    add("--cells", type=int, default=32, help="cells across a square; default: 32")
    add("--methods", nargs="+", default=["balancing", "multilevel"], help="default: balancing multilevel")
    add("--plot", type=Path, default=ROOT / "docs/scaling.svg", help="default: docs/scaling.svg")
    given = parser.parse_args()
    sides = sorted(set(given.sides))
    if len(sides) < 2 or sides[0] < 1 or sides[-1] ** 2 >= PROJECTED_RANKS:
        parser.error("--sides needs at least two sizes from 1 to 99")

    print("| " + " | ".join(HEADINGS) + " |\n" + "| --- " * len(HEADINGS) + "|")
    shapes = []
    for index, method in enumerate(given.methods):
        runs = []
        for side in sides:
            runs.append(simulate(side, given.cells, method))
            figures = (f"{figure:,.0f}" if figure >= 10 else f"{figure:.2g}" for figure in runs[-1].row())
            print(f"| {method} | {' | '.join(figures)} |", flush=True)
        ahead = " | ".join(f"{1e3 * projected(runs, phase):,.0f}" for phase in [*PHASES, "write"])
        print(f"| projection | {PROJECTED_RANKS:,} {'| ' * 8}{ahead} |")
        shapes += panel(55 + 330 * index, method, runs)
    print(f"\nThe network, in seconds and in bytes a second: {runs[0].network}")
    given.plot.write_text(picture(330 * len(given.methods), 270, shapes), encoding="utf-8")


if __name__ == "__main__":
    main()
