#!/usr/bin/env python3
"""Times `sciagents check` on inputs that are large in one way each, and on ones ten times smaller.

    scripts/growth.py [--shrink FACTOR] [KIND]...

A ratio far above 10 shows a step whose cost grows faster than its input.
"""

import argparse
import math
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from cases import BINARY, ENVIRONMENT

DEFAULTS = "[defaults]\ndiffusion = 1\nreaction = 1\nelement = 'p1'\nsize = 1\n"
SQUARE = "[subdomain.a]\nrectangle = [[0, 0], [1, 1]]\n"


def lines(count: int, line: Callable[[int], str]) -> str:
    return "".join(f"{line(index)}\n" for index in range(count))


def part(index: int) -> str:
    return f"subdomain.s{index}.rectangle = [[{index}, 0], [{index + 1}, 1]]"


def ring(count: int) -> str:
    return str([[math.cos(math.tau * index / count), math.sin(math.tau * index / count)] for index in range(count)])


def table(count: int) -> str:
    Path("k.csv").write_text(lines(count, lambda i: f"{i};{i % 7},5"))
    return f"table.k.file = 'k.csv'\n{SQUARE}source = 'k(x)'\n"


def includes(count: int) -> str:
    for index in range(count):
        Path(f"{index}.toml").write_text(part(index))
    return f"include = {[f'{index}.toml' for index in range(count)]}\n"


def with_each_part(line: Callable[[int], str]) -> Callable[[int], str]:
    return lambda count: lines(count + 1, part) + lines(count, line)


# For each kind, the larger count, and the model without its defaults.
KINDS: dict[str, tuple[int, Callable[[int], str]]] = {
    "parameters in a chain": (
        100_000,
        lambda n: lines(n, lambda i: f"parameters.p{i} = 'p{i + 1} + 1'") + f"parameters.p{n} = 0\n{SQUARE}",
    ),
    "terms of an expression": (100_000, lambda n: f"{SQUARE}source = '{' + '.join(f'{i} * x' for i in range(n))}'\n"),
    "rows of a table": (500_000, table),
    "corners of a polygon": (20_000, lambda n: f"subdomain.a.polygon = {ring(n)}\n"),
    "holes": (
        2000,
        lambda n: (
            f"[subdomain.a]\nrectangle = [[0, 0], [{n}, 1]]\nholes = [\n"
            + lines(n, lambda i: f"{{ rectangle = [[{i}.3, 0.3], [{i}.7, 0.7]] }},")
            + "]\n"
        ),
    ),
    "parts": (10_000, lambda n: lines(n, part)),
    "included files": (5000, includes),
    "parts, each with a boundary": (
        5000,
        with_each_part(lambda i: f"boundary.b{i} = {{ on = 'top', subdomain = 's{i}', value = 1 }}"),
    ),
    "parts, each with an interface": (5000, with_each_part(lambda i: f"interface.'s{i}|s{i + 1}'.resistance = 1")),
    "parts, each with a probe": (5000, with_each_part(lambda i: f"probe.p{i}.at = [{i}.5, 0.5]")),
}


def seconds(model: str) -> float:
    """Of the processor, so that other programs matter little."""
    Path("model.toml").write_text(model + DEFAULTS)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [str(BINARY), "check", "model.toml", "--threads", "1"]
    subprocess.run(command, env=ENVIRONMENT | {"SCIAGENTS_LOG": "error"}, stdout=subprocess.DEVNULL, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"a word of one of: {'; '.join(KINDS)}")
    parser.add_argument("--shrink", type=int, default=1, help="divides all counts")
    arguments = parser.parse_args()
    print("| input | count | seconds | times those of a tenth |\n| --- | --: | --: | --: |")
    for kind, (count, model) in KINDS.items():
        if any(word in kind for word in arguments.kinds or [""]):
            count //= arguments.shrink
            small, large = (seconds(model(size)) for size in (count // 10, count))
            print(f"| {kind} | {count:,} | {large:.2f} | {large / small:.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
