#!/usr/bin/env python3
"""Compare what `check` foresees with what a run takes, and `auto` with each fixed method.

By default the models are those of benchmark/models/unfitted, to which the adviser's formulas were not fitted. No
history is used. Times are the least of several runs, and memory is the sum of the ranks' peaks. The status is 1 if a
time is off by more than 2 times, a memory by more than 1.3, or `auto` takes more than 1.25 times as long as the best
fixed method.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.ours import MODELS, WITH_PEAK
from cases import BINARY, ENVIRONMENT, TIMEOUT

UNFITTED = sorted((MODELS / "unfitted").glob("*.toml"))
METHODS = ["balancing", "multilevel", "robin", "dirichlet-neumann"]


@dataclass(frozen=True)
class Trial:
    binary: Path
    ranks: int
    model: Path
    refinements: int

    def start(self, command: str, *arguments: str, limit: float = TIMEOUT) -> tuple[Any, float] | None:
        """What it prints, and its bytes; None if it fails, or passes the limit of seconds."""
        launcher = ["mpirun", "--oversubscribe", "-n", self.ranks] if self.ranks > 1 else []
        own = [command, self.model, "--refine", self.refinements, "--json", "--threads", 1]
        own += ["--set", "solve.accuracy=false"]
        with tempfile.TemporaryDirectory() as scratch:
            words = ["timeout", limit, *launcher, *WITH_PEAK, scratch, self.binary, *own, *arguments]
            done = subprocess.run([*map(str, words)], cwd=scratch, env=ENVIRONMENT, capture_output=True, check=False)
            if done.returncode:
                return None
            return json.loads(done.stdout), 1024 * sum(int(peak.read_text()) for peak in Path(scratch).glob("peak-*"))

    def cost(self, method: str, limit: float = TIMEOUT) -> tuple[float, float]:
        """Seconds and bytes."""
        outcome = self.start("run", "--set", f"solve.relaxation={method}", limit=limit)
        return (outcome[0]["seconds"]["total"], outcome[1]) if outcome else (math.inf, math.nan)


def judge(trial: Trial, runs: int) -> bool:
    if not (checked := trial.start("check")):
        sys.exit(f"error: `sciagents check` fails on {trial.model}")
    overview, (seconds, peak), fixed = checked[0], (math.inf, math.nan), dict.fromkeys(METHODS, 0.0)
    # The methods take turns, so that a busy spell of the machine hits them all.
    for run in range(runs):
        seconds, peak = min((seconds, peak), trial.cost("auto"))
        # One that takes longer than `auto` cannot be the best, so it is cut short, and not tried again.
        limit = min(seconds + (0.5 if trial.ranks > 1 else 0.05), TIMEOUT)
        for method in (method for method in METHODS if fixed[method] < math.inf):
            taken = trial.cost(method, limit)[0]
            fixed[method] = min(fixed[method], taken) if run else taken
    best = min(fixed, key=fixed.__getitem__)
    time, memory = overview["expected"]["seconds"] / seconds, overview["expected"]["bytes"] / peak
    lag = max(seconds / fixed[best], 1)
    figures = f"{overview['unknowns']:9}{seconds:9.2f}{time:10.2f}{peak / 2**20:7.0f}{memory:10.2f}"
    print(f"{trial.model.stem:23}{figures}   {lag:.2f} {best if lag > 1 else ''}", flush=True)
    return 1 / 2 <= time <= 2 and 1 / 1.3 <= memory <= 1.3 and lag <= 1.25


def named(name: str) -> list[Path]:
    return [Path(name).resolve()] if Path(name).is_file() else [model for model in UNFITTED if name in model.stem]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="MODEL", help="a file, or part of a default model's name")
    parser.add_argument("--refine", type=int, default=0, help="default: 0")
    parser.add_argument("--runs", type=int, default=3, help="default: 3")
    parser.add_argument("--ranks", type=int, default=1, help="of one thread each; default: 1")
    parser.add_argument("--bin", type=Path, default=BINARY, help="default: target/release/sciagents")
    given = parser.parse_args()
    models = [model for name in given.names or [""] for model in named(name)]
    if not all(map(named, given.names)) or min(given.runs, given.ranks) < 1:
        parser.error(f"give at least one run and one rank, and files or {', '.join(it.stem for it in UNFITTED)}")
    print(f"{'model':23}{'unknowns':>9}{'seconds':>9}{'foreseen':>10}{'MiB':>7}{'foreseen':>10}   auto / best")
    verdicts = [judge(Trial(given.bin.resolve(), given.ranks, model, given.refine), given.runs) for model in models]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
