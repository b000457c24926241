"""Helpers that drive the release binary as a user does. Every test runs in an empty folder of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import pytest
from vtkmodules.vtkIOHDF import vtkHDFReader

from cases import BINARY, ENVIRONMENT, ROOT, TIMEOUT
from results import difference

# Two slabs in series, with non-matching meshes. The flow is hot / (1/1 + 1/3), and u at the joint equals it.
WALL = """\
[parameters]
hot = 4

[subdomain.brick]
rectangle = [[0, 0], [1, 1]]
diffusion = 1
element = "p1"
cells = [8, 8]

[subdomain.stone]
rectangle = [[1, 0], [2, 1]]
diffusion = 3
element = "p2"
cells = [5, 5]

[boundary.left]
value = 0

[boundary.right]
value = "hot"

[probe.joint]
at = [1, 0.5]
"""

# Two insulated blocks whose source keeps u at 2 t everywhere.
BLOCKS = """\
[defaults]
diffusion = 1
capacity = 3
initial = 0
source = 6

[subdomain.a]
rectangle = [[0, 0], [1, 1]]
element = "p1"
cells = [4, 4]

[subdomain.b]
rectangle = [[1, 0], [2, 1]]
element = "p2"
cells = [3, 3]

[time]
end = 1
step = 0.1

[probe.mean]
reduce = "mean"
"""
# For BLOCKS, which then runs until it is stopped.
ENDLESS = ["--set", "time.end=1e6", "--set", "time.write_every=1000"]

# For identities that hold on one mesh and with the stated steps.
AS_STATED = ["--set", "solve.accuracy=false"]

# BLOCKS, whose log says "fired" once it has solved a step.
ANNOUNCING = BLOCKS + '[watch.first]\nany.a = "t > 0"\n'

HEATER = ROOT / "tests/models/heater.toml"


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def summary(self):
        return json.loads(self.stdout)

    @property
    def errors(self):
        return [line for line in self.stderr.splitlines() if line.startswith("error: ")]


@contextmanager
def started(*arguments, ranks=None, env=None, wrapper=(), **options):
    """The running program: under mpirun if `ranks` is given, else alone. It does not outlive the block or TIMEOUT."""
    launcher = ["mpirun", "--oversubscribe", "-n", ranks] if ranks else []
    command = ["timeout", "--kill-after=5", TIMEOUT, *launcher, *wrapper, BINARY, *arguments]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(map(str, command), env=ENVIRONMENT | (env or {}), encoding="utf-8", **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def sciagents(*arguments, **options):
    with started(*arguments, **options) as process:
        stdout, stderr = process.communicate()
    assert process.returncode != 124, f"no end after {TIMEOUT} s:\n{stderr}"
    assert "panicked" not in (stderr or ""), stderr
    return Outcome(process.returncode, stdout, stderr)


@dataclass
class Job:
    process: subprocess.Popen
    folder: Path

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait_for(self, *words):
        while not any(word in self.log for word in words):
            assert self.process.poll() is None or any(word in self.log for word in words), self.log
            time.sleep(0.01)

    def signal(self, number, rank=0):
        os.kill(int(sorted(self.folder.glob("pid*"))[rank].read_text()), number)

    def outcome(self):
        stdout, _ = self.process.communicate()
        assert "panicked" not in self.log, self.log
        return Outcome(self.process.returncode, stdout, self.log)


@contextmanager
def running(model, *arguments, until=("step ", "solving"), **options):
    """A job in the background, once it has logged one of these words."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        noting = ["sh", "-c", 'echo $$ > "$0/pid$OMPI_COMM_WORLD_RANK"; exec "$@"', folder]
        with started("run", model, "--json", *arguments, stderr=log, wrapper=noting, **options) as process:
            job = Job(process, Path(folder))
            job.wait_for(*until)
            yield job


def assert_same(reference, *parts, within=1e-6):
    size, where = difference(Path(reference), [Path(part) for part in parts])
    assert size <= within, where


def script(name, *arguments):
    """Runs one of the Python scripts, as if the package were installed."""
    command, env = [sys.executable, ROOT / "scripts" / name, *arguments], {"PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run(command, env=ENVIRONMENT | env, capture_output=True, text=True, timeout=TIMEOUT)
    return Outcome(done.returncode, done.stdout, done.stderr)


def solve(model, *arguments, **options):
    """The summary of a run that must succeed."""
    outcome = sciagents("run", model, "--json", *arguments, **options)
    assert outcome.status == 0, outcome.stderr
    return outcome.summary


def settings(*overrides):
    return [word for override in overrides for word in ("--set", override)]


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def names():
    """Of all that is in the test's folder."""
    return sorted(path.name for path in Path().iterdir())


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < deadline, [path.read_text() for path in Path().glob("*log")]
        time.sleep(0.05)
    return found


def read_grid(path, *datasets):
    with h5py.File(path) as file:
        return [file["VTKHDF"][name][...] for name in datasets]


def read_with_vtk(path, step=0):
    reader = vtkHDFReader()
    reader.SetFileName(path)
    reader.SetStep(step)
    reader.Update()
    return reader.GetOutput()


def pytest_sessionstart():
    # Also for the scripts and packages that a test starts.
    os.environ["SCIAGENTS_DATA"] = "off"
    if not BINARY.is_file():
        raise pytest.UsageError(f"there is no {BINARY}; run cargo build --release")


@pytest.fixture(scope="session", autouse=True)
def _own_folder_for_mpi():
    """Open MPI fails to start if another test's job removes their common folder just then."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        ENVIRONMENT["OMPI_MCA_orte_tmpdir_base"] = folder
        yield


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def wall():
    return write("wall.toml", WALL)


@pytest.fixture
def blocks():
    return write("blocks.toml", BLOCKS)


@pytest.fixture(params=[None, 3], ids=["alone", "3-ranks"])
def ranks(request):
    return request.param
