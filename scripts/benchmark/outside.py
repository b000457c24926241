"""Outside solvers: the cost of an exchange, and the solves that two FEniCSx parts need, beside preCICE."""

import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

from benchmark import peer
from benchmark.measure import HERE, BenchmarkError, Options, output_of
from cases import ENVIRONMENT, ROOT

RIGHT_WIDTH = 0.25


def summary_of(model: Path, n: int, options: Options, **variables: str) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        words = ["--json", "--threads", 1, "-o", f"{scratch}/out.hdf", "--set", f"n={n}"]
        return json.loads(output_of(options.binary, "run", model, *words, **variables))


def exchange(options: Options) -> str:
    """one request and its answer, for a Python solver with n = 10,000 interface points"""
    n = options.n or 10_000
    # The solver needs NumPy, which the tests' Python has.
    path = f"{ROOT / '.venv/bin'}:{ENVIRONMENT['PATH']}"
    runs = [summary_of(HERE / "models/exchange.toml", n, options, PATH=path) for _ in range(options.runs)]
    films = [run["subdomains"]["film"] for run in runs]
    each = statistics.median(film["solver_seconds"] / film["solves"] for film in films)
    whole = statistics.median(run["seconds"]["solve"] / run["iterations"] for run in runs)
    return f"an exchange of {n} points takes {1e3 * each:.2f} ms, and a whole round {1e3 * whole:.0f} ms"


def wrapped_pair(options: Options) -> str:
    """the solves of each side of inputs/outside/pair.toml (n = 64), and those under preCICE's parallel scheme"""
    n = options.n or 64
    peer.require(peer.PRECICE, options)
    path = f"{options.peers / peer.PRECICE / 'bin'}:{ENVIRONMENT['PATH']}"
    ours = summary_of(ROOT / "inputs/outside/pair.toml", n, options, PATH=path)
    theirs = peer.precice(options, n, RIGHT_WIDTH, "parallel")
    gap = abs(ours["probes"]["joint"] / theirs.probes["p1"] - 1)
    if gap > 1e-6:
        raise BenchmarkError(f"the values at the joint differ by {gap:.1e}")
    solves, probing = (max(it[key] for it in ours["subdomains"].values()) for key in ("solves", "probing_solves"))
    return f"{solves} solves a side and {probing} to probe, against {theirs.iterations:.0f}; they agree to {gap:.0e}"
