"""Time the release binary, beside FEniCSx, preCICE and NGSolve (workloads) or alone (studies), and print medians.

Each side gets one core a rank, and they run in turn. Neither is charged for starting up or for writing results: the
peer's time is the sum of its own phases, and ours is the wall time less that of a tiny run and less `seconds.write`.
"Solver" is set-up and iterations. Memory is the sum of the ranks' peaks. A workload fails if the probes disagree.

Missing peers are installed from conda-forge and PyPI, and missing meshes are made. sciagents itself is never built.
"""

import argparse
import shutil
import sys
from pathlib import Path

from benchmark.compare import alone, beside_peer
from benchmark.cooling import FLOWS
from benchmark.design import design
from benchmark.measure import BenchmarkError, Options
from benchmark.outside import wrapped_pair
from benchmark.participants import participants
from benchmark.studies import STUDIES
from benchmark.workloads import WORKLOADS
from cases import BINARY

# They make no sense without the peers.
CONTESTS = {"wrapped-pair": wrapped_pair, "participants": participants} | {flow.name: flow.contest for flow in FLOWS}
ALONE = STUDIES | {"design": design}
REPORTS = ALONE | CONTESTS
GROUPS = {"workloads": [*WORKLOADS], "studies": [*ALONE], "all": [*WORKLOADS, *REPORTS]}
FOLDER = BINARY.parent.parent / "benchmark"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def command_line() -> argparse.ArgumentParser:
    lines = ["workloads, with their default n:", *(f"  {name:15}{w.n}" for name, w in WORKLOADS.items())]
    lines += ["studies:", *(f"  {name:15}{study.__doc__}" for name, study in REPORTS.items())]
    parser = argparse.ArgumentParser(
        "scripts/benchmark/run",
        description=__doc__,
        epilog="\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a workload, a study, `workloads`, `studies` or `all` (the default)")
    add("--n", type=positive, help="another size, for one NAME; edges are proportional to 1 / n")
    add("--runs", type=positive, default=3, help="default: 3")
    add("--ranks", type=positive, default=2, help="default: 2")
    add("--no-peer", action="store_true", help="run our side of the workloads only")
    add("--bin", type=Path, default=BINARY, help="default: target/release/sciagents")
    add("--peers", type=Path, default=FOLDER / "peers", help="their folder; default: target/benchmark/peers")
    add("--meshes", type=Path, default=FOLDER / "meshes", help="their folder; default: target/benchmark/meshes")
    return parser


def main() -> int:
    parser = command_line()
    given = parser.parse_args()
    names = [name for word in given.names or ["all"] for name in GROUPS.get(word, [word])]
    if unknown := [name for name in names if name not in GROUPS["all"]]:
        parser.error(f"there is no {unknown[0]}; choose from {', '.join([*GROUPS['all'], *GROUPS])}")
    if given.n and len(names) > 1:
        parser.error("--n needs exactly one NAME")
    if not given.bin.is_file():
        parser.error(f"there is no {given.bin}; run cargo build --release")
    if not shutil.which("time"):
        parser.error("GNU time is not on PATH; on Debian, install the package `time`")

    options = Options(
        given.bin.resolve(), given.peers.resolve(), given.meshes.resolve(), given.ranks, given.runs, given.n
    )
    measure = alone if given.no_peer else beside_peer
    status = 0
    for name in (name for name in names if not (given.no_peer and name in CONTESTS)):
        try:
            report = REPORTS[name](options) if name in REPORTS else measure(WORKLOADS[name], options)
            print(f"{name}: {report}", flush=True)
        except BenchmarkError as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
