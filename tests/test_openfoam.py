"""OpenFOAM cools a built-in plate in file mode. The reference is the built-in laminar flow on the same problem."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cases import ENVIRONMENT, ROOT, TIMEOUT
from conftest import sciagents, settings, solve, write

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "inputs/outside/openfoam"
INLET, POWER, CAPACITY, VOLUME_FLOW = 20, 500, 4.2e6, 0.02 * 0.002

BUILT_IN = settings(
    "subdomain.water.solver=false",
    "subdomain.water.fluid={ density = 1000, viscosity = 1e-3 }",
    "subdomain.water.diffusion=0.6",
    f"subdomain.water.capacity={CAPACITY}",
    "solve.accuracy=3e-4",
)
OPENINGS = f"""
[boundary]
inlet = {{ where = "x == 0", fluid.velocity = [0.02, 0], value = {INLET} }}
outlet = {{ where = "x == 0.03", fluid.pressure = 0 }}
"""


@pytest.fixture(scope="module")
def openfoam():
    """OpenFOAM's environment. Its folder comes last, so that the launcher stays ours."""
    prefix = ROOT / "target/openfoam"
    if not (prefix / "bin/rhoSimpleFoam").exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        command = ["micromamba", "create", "--yes", "--prefix", prefix, *channel, "openfoam=2412"]
        subprocess.run(command, check=True, timeout=10 * TIMEOUT)
    return {"PATH": f"{ENVIRONMENT['PATH']}:{prefix}/bin", "WM_PROJECT_DIR": str(prefix)}


def face_centres(folder, env):
    command = [sys.executable, folder / "advance.py", "--faces"]
    return subprocess.check_output(command, env=ENVIRONMENT | env, text=True, timeout=TIMEOUT)


def error(summary, reference):
    """The largest of the probes' errors, as a share of the hottest point's rise above the inlet."""
    return max(abs(summary["probes"][name] - reference[name]) for name in reference) / (reference["hottest"] - INLET)


def assert_heat_balances(summary):
    """Once in the model's own account, and once in that of OpenFOAM, whose outlet the model never sees."""
    assert summary["interfaces"]["plate|water"]["flow"] == pytest.approx(POWER)
    [table] = Path("plate.solvers/water.work/case/postProcessing/outlet").glob("*/*.dat")
    _, kelvin = np.loadtxt(table)
    assert CAPACITY * VOLUME_FLOW * (kelvin - 273.15 - INLET) == pytest.approx(POWER, rel=1e-4)


def test_listed_points_are_those_of_the_mesh(openfoam):
    assert face_centres(EXAMPLE, openfoam) == (EXAMPLE / "faces.txt").read_text()


def test_plate_converges_to_the_built_in_flow_and_loses_no_heat(openfoam):
    reference = solve(write("reference.toml", (EXAMPLE / "plate.toml").read_text() + OPENINGS), *BUILT_IN)["probes"]
    coarse = solve(EXAMPLE / "plate.toml", env=openfoam, ranks=2)
    assert_heat_balances(coarse)
    assert error(coarse, reference) <= 0.01

    finer = shutil.copytree(EXAMPLE, Path("finer"))
    mesh, counts = finer / "case/system/blockMeshDict", r"(?m)^(before|along|after|across) (\d+);"
    write(mesh, re.sub(counts, lambda it: f"{it[1]} {2 * int(it[2])};", mesh.read_text()))
    write(finer / "faces.txt", face_centres(finer, openfoam))
    fine = solve(finer / "plate.toml", env=openfoam)
    assert_heat_balances(fine)
    assert error(fine, reference) <= error(coarse, reference) / 2


def test_mistake_in_the_case_shows_openfoams_message(openfoam):
    broken = shutil.copytree(EXAMPLE, Path("broken"))
    write(broken / "case/0/U", (EXAMPLE / "case/0/U").read_text().replace("outlet", "exit"))
    outcome = sciagents("run", broken / "plate.toml", env=openfoam)
    assert outcome.status == 1
    assert 'subdomain "water"' in outcome.stderr
    assert "Cannot find patchField entry for outlet" in outcome.stderr
