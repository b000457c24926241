"""Unchanged preCICE participants as parts, through the real library. `scripts/test -m slow` installs it."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cases import BINARY, ENVIRONMENT, ROOT, TIMEOUT
from conftest import running, sciagents, solve, wait_until, write
from outside_models import SOLVERS, block, model
from sciagents import Result
from sciagents._precice.points import distinct, on_surface

slow = pytest.mark.slow
ROBIN = "ambient,conductance"
TIME = {"start": 2, "end": 2.7, "step": 0.1}


def participant(reads="value", writes="influx", name="Layer", launcher=(), **options):
    words = [f"{key}={value}" for key, value in (options | {"reads": reads, "writes": writes, "name": name}).items()]
    names = {
        "reads": {key: key for key in reads.split(",")},
        "writes": {key: f"own-{key}" for key in writes.split(",")},
    }
    return {
        "command": [*launcher, sys.executable, str(SOLVERS / "participant.py"), *words],
        "precice": {"participant": name, "mesh": "Layer-Mesh"} | names,
    }


def layered(solver, dimension=2, time=None):
    """A brick and a layer, with the field of solvers/participant.py."""
    low, high = [0] * (dimension - 1), [1] * (dimension - 1)
    field = "x^2 / 2 + y" + " + 2 * z" * (dimension == 3)
    law = {"capacity": 1} if time else {"source": -1}
    start = {"initial": field} if time else {}
    parts = {
        "brick": block([0, *low], [1, *high], 3, element="p2", diffusion=1, **law, **start),
        "layer": block([1, *low], [2, *high], 4, solver=solver, **start),
    }
    slopes = {"y == 0": -1, "y == 1": 1} | ({"z == 0": -2, "z == 1": 2} if dimension == 3 else {})
    boundaries = {where: {"where": where, "subdomain": "brick", "influx": flux} for where, flux in slopes.items()}
    boundaries["cold"] = {"where": "x == 0", "value": field + (f" + t - {time['start']}" if time else "")}
    probe = {"joint": {"at": [1, *[0.3] * (dimension - 1)], "subdomain": "brick"}}
    return model(subdomain=parts, boundary=boundaries, probe=probe, **({"time": time} if time else {}))


def assert_exact(summary, dimension=2, duration=0.0, within=1e-6):
    assert summary["probes"]["joint"] == pytest.approx(duration + 0.8 + 0.6 * (dimension == 3), abs=within)
    assert summary["interfaces"]["brick|layer"]["flow"] == pytest.approx(-1, abs=10 * within)


def own_result(rank=0):
    """What the participant writes once its coupling has ended."""
    return json.loads(Path(f"Layer-{rank}.json").read_text())


def survivors():
    """The commands, by process, that still run in the test's folder, or below it."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if process.name != str(os.getpid()) and (process / "cwd").readlink().is_relative_to(Path.cwd()):
                found[process.name] = (process / "cmdline").read_text()
        except OSError:
            continue
    return found


def failure(solver, *arguments, status=1, **options):
    outcome = sciagents("run", layered(solver, **options), *arguments)
    assert outcome.status == status, outcome.stderr
    assert "layer" in outcome.errors[0]
    wait_until(lambda: not survivors())
    return outcome.stderr


def test_without_pyprecice_the_message_says_how_to_install_it():
    write("precice.py", "raise ImportError('No module named precice')")
    assert "pip install pyprecice" in failure(participant())


def test_configuration_of_the_user_is_left_alone():
    write("precice-config.xml", "<precice-configuration />")
    assert "precice-config.xml" in failure(participant(), status=2)
    assert Path("precice-config.xml").read_text() == "<precice-configuration />"


def grid(*counts):
    """The nodes and the cells of a unit square or cube."""
    nodes = np.stack(np.meshgrid(*(np.linspace(0, 1, count + 1) for count in counts), indexing="ij"), axis=-1)
    numbers = np.arange(nodes[..., 0].size).reshape(nodes.shape[:-1])
    square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    corners = square if len(counts) == 2 else [(*corner, up) for up in (0, 1) for corner in square]
    columns = [numbers[tuple(map(slice, corner, np.add(corner, counts)))].ravel() for corner in corners]
    return nodes.reshape(-1, len(counts)), [np.stack(columns, axis=1)]


@pytest.mark.parametrize("counts", [(8, 8), (4, 40), (40, 4), (6, 5, 7)], ids=str)
@pytest.mark.parametrize("axes", [[0], [0, 1]], ids=["one-side", "two-sides"])
@pytest.mark.parametrize("order", [1, 2])
def test_interface_is_picked_from_a_layer_of_cells(counts, axes, order):
    points = grid(*(order * count for count in counts))[0]
    depths = (points * counts)[:, axes].min(axis=1)
    picked = on_surface(points[depths < 1.01], *grid(*[3] * len(counts)))
    assert picked.tolist() == points[depths == 0].tolist()


def test_points_of_a_curved_surface_all_stay_but_for_copies():
    def ring(radii, angles):
        return np.c_[np.cos(angles * np.pi / 2), np.sin(angles * np.pi / 2)] * np.c_[1 + radii]

    (nodes, cells), points = grid(2, 4), ring(np.zeros(200), np.linspace(0, 1, 200))
    stated = np.r_[points, points[::7] * (1 + 1e-15)]
    assert on_surface(distinct(stated), ring(*nodes.T), cells).tolist() == points.tolist()


@slow
@pytest.mark.parametrize(
    ("reads", "writes"),
    [
        *[("value", writes) for writes in ("influx", "outflux", ROBIN, "value,outflux")],
        *[("influx", "value"), ("outflux", ROBIN)],
        *[(ROBIN, writes) for writes in ("value", "influx", ROBIN)],
    ],
)
@pytest.mark.parametrize("time", [None, TIME], ids=["steady", "transient"])
def test_each_kind_of_data(reads, writes, time):
    summary = solve(layered(participant(reads, writes, capacity=2 if time else 0), time=time))
    assert_exact(summary, duration=0.7 if time else 0)
    assert own_result()["time"] == pytest.approx(0.7 if time else 2, abs=1e-12)
    assert own_result()["rise"] == pytest.approx([0.7 if time else 0] * 5, abs=1e-6)
    counts, accepted = summary["subdomains"]["layer"], 7 if time else 1
    assert own_result()["solves"] == counts["solves"] + counts["probing_solves"] + accepted
    assert Path("model.solvers/layer.out").read_text() == "connected\n"
    assert Path("model.solvers/layer.err").read_text() == ""


@slow
@pytest.mark.parametrize("at", ["nodes", "centres", "gauss"])
@pytest.mark.parametrize(
    ("dimension", "reads", "writes"), [(2, "value", "influx"), (3, "value", "influx"), (3, ROBIN, "value")]
)
def test_points_of_each_kind(at, dimension, reads, writes):
    assert_exact(solve(layered(participant(reads, writes, at=at, dimension=dimension), dimension=dimension)), dimension)


@slow
@pytest.mark.parametrize(("reads", "writes"), [("value", "influx"), ("influx", "value"), (ROBIN, "value,influx")])
@pytest.mark.parametrize(("dimension", "at", "time"), [(2, "centres", TIME), (2, "gauss", None), (3, "centres", None)])
def test_values_are_on_a_mesh_of_their_own(dimension, at, time, reads, writes):
    solver = participant(reads, writes, at=at, dimension=dimension, value_mesh="Nodes", capacity=2 if time else 0)
    solver["precice"]["value_mesh"] = "Nodes"
    path = layered(solver, dimension, time)
    assert_exact(solve(path), dimension, duration=0.7 if time else 0)
    assert Path("model.solvers/layer.err").read_text() == ""
    outcome = sciagents("conform", path)
    assert outcome.status == 0, outcome.stdout + outcome.stderr


@pytest.mark.parametrize(("writes", "words"), [("influx", "has a `value`"), ("value", "must write its `influx`")])
def test_a_mesh_for_values_that_cannot_serve_is_refused(writes, words):
    solver = participant(ROBIN, writes)
    solver["precice"]["value_mesh"] = "Nodes"
    assert words in failure(solver, status=2)


@slow
def test_participant_takes_steps_of_its_own():
    assert_exact(solve(layered(participant(capacity=2, step=0.03), time=TIME)), duration=0.7)
    assert own_result()["rise"] == pytest.approx([0.7] * 5, abs=1e-6)


@slow
@pytest.mark.parametrize("ranks", [None, 2])
def test_participant_has_ranks_of_its_own(ranks):
    launcher = [f"{sys.prefix}/precice/bin/mpiexec", "-launcher", "fork", "-hosts", "localhost", "-n", "2"]
    assert_exact(solve(layered(participant(launcher=launcher)), ranks=ranks))
    assert [len(own_result(rank)["rise"]) for rank in (0, 1)] == [3, 3]
    assert not survivors()


@slow
def test_participant_that_cannot_roll_back_is_asked_once_a_step():
    summary = solve(layered(participant(capacity=2) | {"explicit": True}, time=TIME | {"step": 0.01}))
    assert_exact(summary, duration=0.7, within=0.02)
    assert own_result()["solves"] == 70
    assert own_result()["time"] == pytest.approx(0.7, abs=1e-12)


@slow
def test_participant_creeps_to_its_steady_state():
    assert_exact(solve(layered(participant(relaxation=0.5) | {"pseudo_time": True})), within=1e-5)
    assert not survivors()


@slow
@pytest.mark.parametrize(("reads", "writes"), [("value", "influx"), ("influx", "value"), (ROBIN, "value")])
@pytest.mark.parametrize("capacity", [0.01, 2, 1e6])
def test_participant_that_steps_in_time_is_not_taken_for_steady(capacity, reads, writes):
    assert "steps in time; set `solver.pseudo_time" in failure(participant(reads, writes, capacity=capacity))


def bedded(reads, writes, *words, **tables):
    """A block that a pressure of 1e6 pushes onto solvers/springs.py."""
    names = {"participant": "Bed", "mesh": "Bed-Mesh", "reads": reads, "writes": writes}
    solver = {"command": [sys.executable, str(SOLVERS / "springs.py"), *words], "precice": names}
    solver["fields"] = [*reads] if "u" in reads else ["displacement"]
    law = {"elasticity": {"young": 1e9, "poisson": 0, "plane": "strain"}} | ({"diffusion": 1} if "u" in reads else {})
    parts = {"block": block([0, 0], [1, 1], 3, **law), "bed": block([1, 0], [2, 1], 4, solver=solver)}
    load = {"where": "x == 0", "pressure": tables.pop("pressure", 1e6)} | ({"value": 80} if "u" in reads else {})
    return model(subdomain=parts, boundary={"load": load}, probe={"moved": {"at": [0, 0.3], "of": "disp_x"}}, **tables)


FORCED = {"force": "Force"}, {"value": "Displacement"}


@slow
@pytest.mark.parametrize(("reads", "writes"), [FORCED, FORCED[::-1], ({"influx": "Traction"}, FORCED[1])], ids=str)
def test_participant_solves_a_solid(reads, writes):
    summary = solve(bedded(reads, writes, *reads.values()))
    assert summary["probes"]["moved"] == pytest.approx(1.5e-3, rel=1e-6)
    assert summary["interfaces"]["bed|block"]["force"][:2] == pytest.approx([-1e6, 0], abs=1)
    assert Path("model.solvers/bed.out").read_text() == "ended\n"


@slow
def test_participant_exchanges_heat_and_forces_at_once():
    reads = {"u": {"value": "Temperature"}, "displacement": FORCED[0]}
    writes = {"u": {"influx": "Heat-Flux"}, "displacement": FORCED[1]}
    summary = solve(bedded(reads, writes, "Force", "warm"))
    assert summary["probes"]["moved"] == pytest.approx(1.5e-3 - 20 * 1e-5, rel=1e-6)
    assert Path("model.solvers/bed.out").read_text() == "ended\n"


@slow
def test_solid_participant_follows_a_load_that_jumps():
    solve(bedded(*FORCED, "Force", pressure="if(t < 0.2, 1e6, 2e6 + 1e6 * t)", time={"end": 0.4, "step": 0.1}))
    moved = Result("model.hdf").history("moved").ravel()
    assert moved[[0, 1, -2, -1]] == pytest.approx(1.5e-3 * np.array([1, 1, 2.3, 2.4]), rel=1e-6)
    assert Path("model.solvers/bed.out").read_text() == "ended\n"


@slow
def test_steady_participant_starts_again_when_a_watch_changes_the_model():
    watch = {"more": {"any": {"block": "iteration >= 0"}, "then": {"set": {"load": 2e6}}}}
    summary = solve(bedded(*FORCED, "Force", pressure="load", parameters={"load": 1e6}, watch=watch))
    assert summary["probes"]["moved"] == pytest.approx(3e-3, rel=1e-6)


@slow
def test_parts_share_one_configuration_file(ranks):
    # Each layer sends the heat `3 / 4 (11 / 6 + y - u)` into its brick, so that the mean of u there is 1.
    parts = {}
    for name, depth in ("near", 1), ("far", 3):
        parts[f"{name}-brick"] = block([1 - depth, 0], [1, 1], 3, diffusion=depth)
        parts[name] = block([1, 0], [2, 1], 4, solver=participant(name=name, lift=2 * depth))
        for key in f"{name}-brick", name:
            parts[key]["rectangle"] = [[x, y + 2 * depth] for x, y in parts[key]["rectangle"]]
    cold = {"cold": {"where": "x == 0 && y < 4 || x == -2", "value": 0}}
    summary = solve(model(subdomain=parts, boundary=cold), ranks=ranks)
    assert [abs(it["flow"]) for it in summary["interfaces"].values()] == pytest.approx([1, 1], abs=1e-6)


@slow
def test_configuration_lies_where_the_participant_looks():
    Path("case").mkdir()
    solver = participant(config="case/coupling.xml")
    solver["precice"]["config"] = "case/coupling.xml"
    assert_exact(solve(layered(solver)))
    assert not Path("precice-config.xml").exists()


@slow
@pytest.mark.parametrize("time", [None, TIME], ids=["steady", "transient"])
def test_conform_finds_a_reversed_sign(time):
    solver = participant(capacity=2 if time else 0)
    outcome = sciagents("conform", layered(solver, time=time))
    assert outcome.status == 0, outcome.stdout + outcome.stderr
    solver["precice"]["writes"] = {"outflux": "own-influx"}
    outcome = sciagents("conform", layered(solver, time=time))
    assert outcome.status == 1
    assert "sign of the flux is wrong" in outcome.stdout


@slow
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("dies", ["exited with status 1 before the coupling had ended", "the layer has melted"]),
        ("leaves", ["exited with status 0 before the coupling had ended"]),
        ("hangs", ["`timeout`", "waiting for a licence"]),
        ("never connects", ["`timeout`"]),
    ],
)
def test_faulty_participant_ends_the_job(fault, words):
    message = failure(participant(fault=fault, capacity=2) | {"timeout": 5}, time=TIME)
    assert all(word in message for word in words), message


@slow
def test_missing_participant_ends_the_job():
    assert "cannot be started" in failure(participant() | {"command": ["./missing"]})


@slow
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"participant": "Other"}, '"Layer"'),
        ({"mesh": "Other"}, '"Layer-Mesh"'),
        ({"reads": {"value": "Other"}}, '"value"'),
        ({"writes": {"influx": "Other"}}, '"own-influx"'),
        ({"config": "other.xml"}, "precice-config.xml"),
    ],
    ids=["participant", "mesh", "read", "written", "config"],
)
def test_other_name_ends_the_job(change, named):
    solver = participant()
    solver["precice"] |= change
    assert named in failure(solver).partition("ends:")[2]


@slow
def test_killed_job_leaves_no_process_and_nothing_that_blocks_the_next():
    def behind_a_script(solver):
        return solver | {"command": ["sh", "-c", shlex.join(solver["command"]) + "; true"]}

    with running(layered(behind_a_script(participant(fault="never connects"))), until=("",)) as job:
        wait_until(lambda: Path("started").exists())
        job.signal(signal.SIGKILL)
    wait_until(lambda: not survivors())
    # A participant that is killed while it waits for its partner leaves its address behind.
    write("precice-config.xml", re.sub('exchange-directory=".*"', "", Path("precice-config.xml").read_text()))
    with subprocess.Popen(participant()["command"], env=ENVIRONMENT | {"UCX_NET_DEVICES": "lo"}) as alone:
        wait_until(lambda: [path for path in Path().glob("precice-run/**/*") if path.is_file()])
        alone.kill()
    assert_exact(solve(layered(behind_a_script(participant()))))
    assert not survivors()


@slow
def test_sockets_stay_on_loopback():
    with running(layered(participant(fault="hangs", capacity=2), time=TIME), until=("",)):
        log = Path("model.solvers/layer.err")
        wait_until(lambda: log.exists() and "licence" in log.read_text())
        lines = subprocess.run(["ss", "-Hanptu"], capture_output=True, text=True, check=True).stdout.splitlines()
        ours = [pid for pid, command in survivors().items() if command.startswith(("python", sys.executable))]
    addresses = [line.split()[4] for line in lines if any(f"pid={pid}," in line for pid in ours)]
    assert addresses
    assert all(address.startswith("127.") for address in addresses), addresses


@slow
def test_fenicsx_and_nutils_give_the_same_answer_as_under_plain_precice():
    peer = BINARY.parent.parent / "benchmark/peers/env-precice"
    if not peer.exists():
        subprocess.run([ROOT / "scripts/benchmark/peers/install.sh", peer], check=True)
    env = ENVIRONMENT | {"PATH": f"{peer}/bin:{ENVIRONMENT['PATH']}", "UCX_NET_DEVICES": "lo"}
    for folder in "plain", "ours":
        shutil.copytree(ROOT / "inputs/outside/precice", folder, ignore=shutil.ignore_patterns("precice-*"))
    shutil.copy("plain/plain.xml", "plain/precice-config.xml")
    both = "python3 left.py > left.out & python3 right.py > right.out; wait"
    subprocess.run(["timeout", str(TIMEOUT), "sh", "-c", both], cwd="plain", env=env, check=True)
    # The points come without their weights, so a flux that varies has an error of second order in the cells.
    assert solve("ours/pair.toml", "-o", "pair.hdf", env=env)["probes"]["joint"] == pytest.approx(1.3, abs=2e-4)
    assert sciagents("conform", "ours/pair.toml", env=env).status == 0
    for name, mean in ("left", 11 / 12), ("right", 83 / 48):
        for folder, within in ("plain", 1e-8), ("pair.solvers", 2e-5):
            assert float(Path(folder, f"{name}.out").read_text().split()[-1]) == pytest.approx(mean, abs=within)
