"""Installs as the manual says, outside the checkout, and with MPICH. Each test builds the program again."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cases import BINARY, ENVIRONMENT, ROOT, TIMEOUT
from conftest import solve

pytestmark = pytest.mark.slow

TARGET = BINARY.parents[1]
INSTALL = ["cargo", "install", "--locked", "--root=installed", "--target-dir=built"]
# Installing is what is tried, so the program need not be fast, and its dependencies may be the checkout's.
THRIFT = ["--config=profile.release.package.sciagents.opt-level=0", f"--config=build.build-dir='{TARGET}'"]
INSTALLED = "installed/bin/sciagents"


def run(*command, env=None, check=True, timeout=TIMEOUT):
    words = ["timeout", "--kill-after=5", *map(str, [timeout, *command])]
    done = subprocess.run(words, env=ENVIRONMENT | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done


def install(*arguments, env=None):
    run(*INSTALL, *THRIFT, *arguments, env=env, timeout=3600)


def assert_solves_and_reports(*launcher, env=None):
    run(INSTALLED, "new", "chip.toml", env=env)
    summary = json.loads(run(*launcher, "-n", 3, INSTALLED, "run", "chip.toml", "--json", env=env).stdout)
    assert (summary["ranks"], summary["boundaries"]["cooled"]["flow"]) == (3, pytest.approx(400))
    assert summary["probes"]["hottest"] == pytest.approx(solve("chip.toml")["probes"]["hottest"])
    run(INSTALLED, "report", "chip.hdf", env=env)
    assert "Chip on a spreader" in Path("chip.html").read_text(encoding="utf-8")


def test_from_a_packaged_crate():
    run("cargo", "package", "--manifest-path", ROOT / "Cargo.toml", "--no-verify", "--allow-dirty", "--target-dir=.")
    [crate] = Path("package").glob("*.crate")
    run("tar", "-xf", crate)
    assert Path(crate.stem, "LICENSE").is_file()
    install("--path", crate.stem)
    assert_solves_and_reports("mpirun", "--oversubscribe")


def test_from_a_git_url():
    run("git", "clone", ROOT, "clone")
    install("--git", Path("clone").resolve().as_uri(), "sciagents")
    assert_solves_and_reports("mpirun", "--oversubscribe")


def test_with_mpich_and_under_the_wrong_launcher(wall):
    # In a folder of its own, since a system package would take over `mpicc` and `mpirun`.
    mpich = TARGET / "mpich"
    if not (mpich / "bin/mpiexec").exists():
        run("micromamba", "create", "--yes", "--prefix", mpich, "--channel", "conda-forge", "mpich", timeout=1800)
    module = {"MPICC": str(mpich / "bin/mpicc"), "MPICH_CC": "cc", "LD_LIBRARY_PATH": str(mpich / "lib")}
    # Cargo does not notice another MPI, but it builds the bindings again for another profile.
    install("--path", ROOT, "--config=profile.release.package.mpi-sys.opt-level=1", env=module)
    assert_solves_and_reports(mpich / "bin/mpiexec", env=module)

    mismatches = [
        ("Open MPI", [mpich / "bin/mpiexec", "-n", 2, BINARY]),
        ("MPICH", ["mpirun", "--oversubscribe", "-n", 2, "env", f"LD_LIBRARY_PATH={mpich / 'lib'}", INSTALLED]),
    ]
    for library, command in mismatches:
        done = run(*command, "run", wall, check=False)
        assert (done.returncode, done.stderr.count(f"this program was built with {library}")) == (2, 1), done.stderr
        assert not Path("wall.hdf").exists()


def test_python_package_from_a_wheel(wall):
    shutil.copytree(ROOT / "python", "source")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./source", timeout=600)
    [wheel] = Path().glob("*.whl")
    run(sys.executable, "-m", "venv", "fresh")
    run("fresh/bin/pip", "install", wheel, timeout=600)
    solve(wall)
    script = "import sciagents; print(sciagents.Part.__name__, sciagents.Result('wall.hdf').field().max())"
    assert run("fresh/bin/python", "-I", "-c", script).stdout.split() == ["Part", "4.0"]
    assert list(Path("fresh").rglob("sciagents/py.typed"))
