"""Installs the peers, and times one run of a peer."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmark.measure import HERE, BenchmarkError, Cost, Options, output_of

FENICSX, PRECICE = "env", "env-precice"
NGSOLVE = "ngsolve==6.2.2608"
IMPORTS = {FENICSX: "import dolfinx", PRECICE: "import dolfinx, precice"}
VARIABLES = {"PYTHONPATH": str(HERE.parent), "OMP_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1"}


def inside(environment: str, options: Options, *command: object) -> str:
    return output_of("micromamba", "run", "-p", options.peers / environment, *command, **VARIABLES)


def require(environment: str, options: Options) -> None:
    if not shutil.which("micromamba"):
        raise BenchmarkError("the peers need micromamba on PATH; install it, or pass --no-peer")
    folder = options.peers / environment
    if not folder.exists():
        print(f"Installing from conda-forge: {folder}", file=sys.stderr)
        if subprocess.run([HERE / "peers/install.sh", folder], stdout=sys.stderr).returncode:
            raise BenchmarkError(f"could not install {folder}")
    try:
        inside(environment, options, "python", "-c", IMPORTS[environment])
    except BenchmarkError as error:
        raise BenchmarkError(f"{folder} does not work; remove it to have it installed again\n{error}") from None


def require_ngsolve(options: Options) -> None:
    folder = options.peers / "env-ngsolve"
    if not (folder / "installed").exists():
        print(f"Installing with pip: {folder}", file=sys.stderr)
        output_of(sys.executable, "-m", "venv", "--clear", folder)
        output_of(folder / "bin/python", "-m", "pip", "install", NGSOLVE, "numpy")
        (folder / "installed").touch()


def ngsolve(options: Options, script: str, workload: str, *arguments: object) -> Cost:
    """It takes a thread for each of our ranks."""
    command = [options.peers / "env-ngsolve/bin/python", "-m", f"benchmark.peers.{script}", workload, options.ranks]
    return cost(json.loads(output_of(*command, *arguments, OPENBLAS_NUM_THREADS="1", PYTHONPATH=str(HERE.parent))))


def converted(mesh: Path, options: Options) -> Path:
    """The mesh as plain arrays, which the peer reads fastest."""
    path = mesh.with_suffix(".npz")
    if not path.exists():
        partial = path.with_stem("partial")
        inside(FENICSX, options, "python", "-m", "benchmark.peers.convert", mesh, partial)
        partial.rename(path)
    return path


def cost(report: Any) -> Cost:
    seconds = report["seconds"]
    whole = sum(seconds.values())
    solver = whole - seconds["mesh"] - seconds["assembly"]
    return Cost(
        whole, solver, seconds["mesh"], report["iterations"], report["unknowns"], report["peaks"], report["probes"]
    )


def fenicsx(options: Options, script: str, *arguments: object) -> Cost:
    command = ["mpirun", "-n", options.ranks, "python", "-m", f"benchmark.peers.{script}", *arguments]
    return cost(json.loads(inside(FENICSX, options, *command)))


def precice(options: Options, n: int, right_width: float = 1, scheme: str = "serial") -> Cost:
    """The time is that of the slower half."""
    output = inside(PRECICE, options, HERE / "peers/couple.sh", n, right_width, scheme)
    left, right = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
    slower = max(left, right, key=lambda half: sum(half["seconds"].values()))
    both = {key: left[key] + right[key] for key in ("unknowns", "peaks")}
    probes = left["probes"] | right["probes"] | {"total": left["probes"]["total"] + right["probes"]["total"]}
    return cost(slower | both | {"probes": probes})
