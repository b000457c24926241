"""What all measurements share: the options, running a command, and medians of runs taken in turn."""

import math
import shlex
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from cases import ENVIRONMENT

HERE = Path(__file__).resolve().parent


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Options:
    binary: Path
    peers: Path
    meshes: Path
    ranks: int
    runs: int
    n: int | None


@dataclass(frozen=True)
class Cost:
    """Of one side's run. Times are in seconds."""

    whole: float
    solver: float
    mesh: float
    iterations: float
    unknowns: float
    peaks: list[float] = field(default_factory=list)  # MiB, by rank
    probes: dict[str, float] = field(default_factory=dict)

    @property
    def mib(self) -> float:
        return sum(self.peaks)

    def __str__(self) -> str:
        return f"{self.whole:.2f} s, {self.mib:.0f} MiB, {self.iterations:.0f} iterations"


def output_of(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, env=ENVIRONMENT | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise BenchmarkError(f"{words[0]} is not on PATH") from None
    if done.returncode:
        raise BenchmarkError(f"status {done.returncode} from {shlex.join(words)}\n{done.stderr[-2000:].strip()}")
    return done.stdout


def require_agreement(mine: dict[str, float], theirs: dict[str, float], tolerance: float) -> None:
    if mine.keys() != theirs.keys():
        raise BenchmarkError(f"our probes are {sorted(mine)}, and the peer's are {sorted(theirs)}")
    apart = [name for name in mine if not math.isclose(mine[name], theirs[name], rel_tol=tolerance)]
    if apart:
        values = "; ".join(f"{name} is {mine[name]:.8g} against {theirs[name]:.8g}" for name in apart)
        raise BenchmarkError(f"the probes differ by more than {tolerance:g} of their size: {values}")


def median(costs: Sequence[Cost]) -> Cost:
    numbers = [f.name for f in fields(Cost) if f.type is float]
    middle = {name: statistics.median(getattr(cost, name) for cost in costs) for name in numbers}
    by_memory = sorted(costs, key=lambda cost: cost.mib)[len(costs) // 2]
    return Cost(**middle, peaks=by_memory.peaks, probes=costs[-1].probes)


def in_turn(runs: int, *sides: Callable[[], Cost]) -> list[Cost]:
    """The median of each side. Taking turns lets a noisy machine disturb all alike."""
    rounds = [[side() for side in sides] for _ in range(runs)]
    return [median(costs) for costs in zip(*rounds, strict=True)]
