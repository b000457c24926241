"""The examples of outside solvers, file mode, and the Python package."""

import shutil
import subprocess
from pathlib import Path

import pytest

from cases import BINARY, CASES, ENVIRONMENT, ROOT, TIMEOUT, expectations
from conftest import sciagents, settings, solve, write
from outside_models import lump, script, toml, wall, warming_wall
from test_docs import blocks

EXAMPLES, WRAPPERS = ROOT / "inputs/outside", ROOT / "scripts/wrappers"


def run(*command, **options):
    return subprocess.run(command, env=ENVIRONMENT, check=True, timeout=10 * TIMEOUT, **options)


def test_scikit_fem_meets_iso_10211():
    summary = solve(EXAMPLES / "roof.toml")
    wanted = expectations(CASES / "steady/iso10211-case2.toml")
    standard = {path: float(value.split()[0]) for path, relation, value in wanted if relation == "="}
    found = {f"probes.{name}": value for name, value in summary["probes"].items()}
    found |= {f"boundaries.{name}.flow": boundary["flow"] for name, boundary in summary["boundaries"].items()}
    assert found == pytest.approx(standard, abs=0.1)
    assert summary["iterations"] <= 30


def test_scikit_fem_reproduces_a_transient_parabola():
    summary = solve(EXAMPLES / "warming.toml", ranks=2)
    assert summary["error"]["max"] <= 1e-8 * summary["subdomains"]["left"]["max"]


def test_fortran_program_in_file_mode():
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    run("gfortran", "-o", "plate", WRAPPERS / "plate.f90")
    assert solve("legacy.toml")["probes"] == pytest.approx({"joint": 3, "edge": 3.75})
    assert sciagents("conform", "legacy.toml").status == 0
    inward = sciagents("conform", "legacy.toml", *settings("subdomain.plate.solver.outward=false"))
    assert "sign of the flux is wrong" in inward.stdout


@pytest.mark.parametrize("solver", [lump, lambda: script("cooling.py")], ids=["files", "one-array"])
def test_state_is_rolled_back(solver):
    # The brick holds no heat, so with the film it conducts 1 / (1 + 1 / 2).
    path = warming_wall(solver(), boundary={"left": {"value": 0}})
    summary = solve(path, *settings("defaults.capacity=1e-12"))
    assert summary["boundaries"]["left"]["flow"] == pytest.approx(2 / 3 * 10 / (1 + 0.1 * 2 / 3) ** 4)


def test_answer_of_few_digits_meets_a_tolerance_to_match():
    short = '$0 = sprintf("%.4E", 3 * ($3 - 4) * (1 + $2))'
    write("points.txt", "".join(f"1 {row / 7}\n" for row in range(8)))
    solver = {"input": "in", "output": "out", "points": "points.txt", "per_area": True}
    path = wall(solver | {"command": ["awk", f'{{ {short}; print > "out" }}', "in"]}, boundary={"left": {"value": 0}})
    rounded = solve(path, *settings("solve.tolerance=1e-3"))["probes"]
    write(path, Path(path).read_text().replace("%.4E", "%.15E"))
    assert rounded == pytest.approx(solve(path)["probes"], rel=1e-3)


def test_linked_solver():
    command = [BINARY.parent / "examples/fin", "run", EXAMPLES / "fin.toml"]
    assert "70" in run(*command, capture_output=True, text=True).stdout.split("root")[1].split()[0]
    assert "no solver of that name is linked" in sciagents("run", EXAMPLES / "fin.toml").stderr


def test_manuals_first_solver():
    page = ROOT / "docs/wrapping.md"
    write("film.py", blocks(page, "python")[0])
    assert solve(write("model.toml", blocks(page, "ini")[0]))["boundaries"]["cold"]["flow"] == pytest.approx(3)
    assert sciagents("conform", "model.toml").status == 0


def test_manuals_bed_of_springs():
    page = ROOT / "docs/outside-fields.md"
    write("bed.py", blocks(page, "python")[0])
    assert solve(write("model.toml", blocks(page, "ini")[0]))["probes"]["sinking"] == pytest.approx(1.5e-3)
    assert sciagents("conform", "model.toml").status == 0


@pytest.mark.slow
def test_fenicsx_starts_its_own_mpi_and_agrees_with_the_built_in_solver():
    peer = BINARY.parent.parent / "benchmark/peers/env"
    if not peer.exists():
        run(ROOT / "scripts/benchmark/peers/install.sh", peer)
    command = toml([str(peer / "bin/python"), str(WRAPPERS / "with_fenicsx.py")])
    # FEniCSx compiles its forms with the peer's compiler, but the launcher must stay ours.
    path = {"PATH": f"{ENVIRONMENT['PATH']}:{peer}/bin"}
    outside = solve(EXAMPLES / "pair.toml", *settings(f"defaults.solver.command={command}"), ranks=2, env=path)
    cells = ["subdomain.left.cells=[64, 64]", "subdomain.right.cells=[16, 64]", "defaults.element=p1"]
    same = ["defaults.solver=false", "defaults.source=1", *cells]
    built_in = write("pair.toml", (EXAMPLES / "pair.toml").read_text() + "[boundary.rim]\nrest = true\nvalue = 0\n")
    assert outside["probes"] == pytest.approx(solve(built_in, *settings(*same))["probes"], rel=1e-7)
