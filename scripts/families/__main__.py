"""Solves seeded models of each family with default settings, and tells how true the values and their error bars are.

Run it from `scripts`, as `python3 -m families`. It fails if a figure misses its bound.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from cases import BINARY, ENVIRONMENT, TIMEOUT, look_up

from . import solids, steady, transient
from .draw import Draw

TUNED = [
    steady.die_on_plate,
    steady.strip_heater,
    steady.fin,
    steady.lagged_pipe,
    steady.heated_stream,
    steady.hot_rod,
    steady.catalyst_sphere,
    transient.sprayed_wall,
    transient.sudden_contact,
    transient.pulsed_surface,
    transient.freezing,
    solids.pressed_tube,
    solids.loaded_beam,
]
# These were kept aside while the estimator's constants were chosen.
HELD_OUT = [
    steady.eccentric_pipe,
    steady.laser_on_disk,
    transient.quenched_block,
    transient.carried_front,
    transient.plunged_ball,
    solids.plate_with_hole,
    solids.bent_plate,
]
FAMILIES = {family.__name__: family for family in TUNED + HELD_OUT}
# The bars of smaller errors are not held to be tight.
NOTABLE = 5e-4


class Outcome(NamedTuple):
    seconds: float
    errors: list[tuple[float, float]]
    """The relative error and bar of each value. A run that fails has an infinite error."""
    remark: str

    @property
    def is_right(self) -> bool:
        return all(error <= 0.01 for error, _ in self.errors)

    @property
    def is_covered(self) -> bool:
        return all(error <= bar for error, bar in self.errors)


def solve(family: str, seed: int, folder: Path) -> Outcome:
    drawn, path = FAMILIES[family](Draw(f"{family} {seed}")), folder / f"{family}-{seed}.toml"
    path.write_text(drawn.text, encoding="utf-8")
    start = time.monotonic()
    command = ["timeout", str(TIMEOUT), str(BINARY), "run", path.name, "--json"]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    seconds = time.monotonic() - start
    if done.returncode != 0:
        return Outcome(seconds, [(float("inf"), 0)], done.stderr.strip().rpartition("\n")[2])
    summary, errors = json.loads(done.stdout), []
    for name, (exact, scale) in drawn.answers.items():
        bar = look_up(summary["uncertainty"], name.removesuffix(".flow")) if "uncertainty" in summary else 0
        errors.append((abs(look_up(summary, name) - exact) / scale, (bar or 0) / scale))
    return Outcome(seconds, errors, "; ".join(summary["warnings"]))


def report(title: str, outcomes: list[Outcome]) -> bool:
    """Prints a row of the table, and tells whether it meets the bounds."""
    right, covered = (
        statistics.mean(it) for it in zip(*((it.is_right, it.is_covered) for it in outcomes), strict=True)
    )
    ratios = [bar / error for it in outcomes for error, bar in it.errors if error > NOTABLE]
    ratio, seconds = statistics.median(ratios or [0]), [it.seconds for it in outcomes]
    cells = [title, len(outcomes), f"{right:.1%}", f"{covered:.1%}", f"{ratio:.1f}" if ratios else ""]
    print("|", " | ".join(map(str, cells)), f"| {statistics.median(seconds):.2f} | {max(seconds):.1f} |", flush=True)
    return right >= 0.98 and covered >= 0.95 and ratio <= 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAMILY", default=list(FAMILIES), help=", ".join(FAMILIES))
    parser.add_argument("--models", type=int, default=11, help="for each family")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where the models and their results stay")
    options = parser.parse_args()
    print("| family | models | within 1% | within their bars | median bar / error | median seconds | most seconds |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    outcomes: dict[str, list[Outcome]] = {name: [] for name in options.names}
    with tempfile.TemporaryDirectory() as scratch:
        for name, found in outcomes.items():
            for seed in range(options.first_seed, options.first_seed + options.models):
                found.append(outcome := solve(name, seed, options.keep or Path(scratch)))
                if outcome.remark or not (outcome.is_right and outcome.is_covered):
                    errors = ", ".join(f"{error:.3%} with a bar of {bar:.3%}" for error, bar in outcome.errors)
                    print(f"{name} {seed}: {errors}. {outcome.remark}", file=sys.stderr)
            report(name.replace("_", " "), found)
    if held := [outcome for family in HELD_OUT for outcome in outcomes.get(family.__name__, [])]:
        report("held out", held)
    return 0 if report("all", [outcome for found in outcomes.values() for outcome in found]) else 1


if __name__ == "__main__":
    sys.exit(main())
