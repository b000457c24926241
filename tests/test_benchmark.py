"""Our side of the benchmark, at tiny sizes. No peer runs, and no time is judged."""

import re
import subprocess
from pathlib import Path

import pytest

from benchmark.cooling import FLOWS
from benchmark.measure import BenchmarkError, Options, require_agreement
from benchmark.ours import launch
from benchmark.peers.laminar import ACCURACY
from benchmark.studies import STUDIES
from benchmark.width import FEATURES, model_of
from benchmark.workloads import WORKLOADS, ToAccuracy
from cases import BINARY, ROOT, TIMEOUT

# What each peer finds at the workload's tiny size, on Gmsh 4.8's meshes.
PEER_PROBES = {
    "checker2d": {"p0": 3.936968e-3, "p1": 6.072689e-5, "p2": 4.036368e-3, "total": 5.614739e-4},
    "checker2d-p2": {"p0": 4.716482e-3, "p1": 6.172525e-5, "p2": 4.845689e-3, "total": 1.130330e-3},
    "transient2d": {"p0": 3.909460e-3, "p1": 6.061459e-5, "p2": 4.005854e-3, "total": 5.577513e-4},
    "checker3d": {"p0": 1.290043e-2, "p1": 4.551930e-5, "total": 1.809880e-3},
    "precice": {"p0": 7.710260e-2, "p1": 2.062295e-2, "p2": 1.159823e-2, "total": 4.481406e-2},
    "cables2d": {"hottest": 73.97, "backfill": 36.97, "street": 25.46},
    "coldplate3d": {"switch": 96.79, "diode": 81.47, "bolts": 50.61, "wall": 49.32},
    "flange3d": {"hottest": 217.2, "collar": 167.5, "growth": 2.903e-4, "swelling": 1.961e-4, "axial_stress": -4.535e7},
    "heatsink3d": {"junction": 79.86, "sink": 64.71},
    "smoothsink3d": {"junction": 79.86, "sink": 64.71},
    "warmup3d": {"junction": 73.45, "sink": 58.43},
    "quench3d": {"hottest": 314.4, "mean": 296.1, "bore": 275.7},
} | {name: dict(it.converged) for name, it in WORKLOADS.items() if isinstance(it, ToAccuracy)}
ON_ANOTHER_MESH = 0.02
# For each study, a tiny n and a fact of its report that does not depend on the clock.
STUDY_FACTS = {
    "exchange": (100, "an exchange of 100 points takes"),
    "nonmatching2d": (32, "1296 unknowns.*1312 unknowns"),
    "nonmatching3d": (8, "1000 unknowns.*972 unknowns"),
    "cores": (16, "1 rank: .*2 ranks: .*2 threads: "),
    "growth2d": (64, "576 unknowns.*4624 unknowns"),
    "growth3d": (12, "216 unknowns.*2744 unknowns"),
    "root-memory": (16, r"[1-9]\d* MiB against [1-9]\d*, on 8 ranks"),
    "subdomains": (4, " 4 subdomains.* 16 subdomains"),
    "time-steps": (8, "steady: .* 20 steps: .* 120 steps: "),
    "checkpoint": (8, "transient2d, 144 unknowns.*checker2d, 144 unknowns"),
    "lopsided": (20, "steady .* transient "),
    "migration": (8, r"\d move\(s\) in 4 steps"),
    "watch": (8, "the watch takes .*144 unknowns"),
    "error-bars": (8, "checker2d: .* times the memory.*flange3d: "),
    "contact": (1, r"2D, .* rounds.*3D, .* rounds"),
    "view-factors": (1, "508 faces.*4572 faces"),
    "meshing": (1, "5 solids, .* from the cache.*23 solids"),
    "width": (1, "the worst is"),
    "bandwidth": (1, r"1 core\(s\): reading \d.*2 core\(s\): reading \d"),
}
LONG_STUDIES = ["width", "error-bars"]


def benchmark(*arguments):
    command = [ROOT / "scripts/benchmark/run", "--runs=1", "--peers=peers", "--meshes=meshes", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload_gives_the_peers_answer(name):
    workload = WORKLOADS[name]
    options = Options(BINARY, Path("peers"), Path("meshes"), ranks=2, runs=1, n=None)
    cost = workload.our_side(workload.tiny_n, options)()
    tolerance = ON_ANOTHER_MESH if options.meshes.exists() else workload.tolerance
    assert cost.probes == pytest.approx(PEER_PROBES[name], rel=tolerance)
    assert len(cost.peaks) == (1 if isinstance(workload, ToAccuracy) else 2)


@pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: flow.name)
def test_flow_on_its_kept_mesh_reaches_its_accuracy(flow):
    options = Options(BINARY, Path("peers"), Path("meshes"), ranks=1, runs=1, n=None)
    answer = flow.ours(flow.kept(options), options).probes["answer"]
    assert answer == pytest.approx(flow.reference, rel=ACCURACY[flow.name])


@pytest.mark.parametrize("name", FEATURES)
def test_each_feature_of_the_width_table_runs(name):
    with model_of(FEATURES[name], 0.02) as model:
        summary = launch(model, BINARY, 1, 1)[1]
    assert summary["status"] == "converged"


@pytest.mark.parametrize("name", [pytest.param(it, marks=[pytest.mark.slow] * (it in LONG_STUDIES)) for it in STUDIES])
def test_study_reports(name):
    n, fact = STUDY_FACTS[name]
    done = benchmark(name, f"--n={n}")
    assert done.returncode == 0, done.stderr
    assert re.match(f"{name}: .*{fact}", done.stdout, re.DOTALL), done.stdout


def test_a_mesh_is_made_once_and_no_peer_is_installed_unasked():
    first, second = (benchmark("cables2d", "--n=20", "--no-peer") for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0)
    assert "Meshing" in first.stderr
    assert second.stderr == ""
    assert not Path("peers").exists()


@pytest.mark.parametrize("theirs", [{"a": 1.001}, {"a": float("nan")}, {"b": 1.0}, {}])
def test_probes_that_disagree_fail(theirs):
    require_agreement({"a": 1.0}, {"a": 1.00001}, 1e-4)
    with pytest.raises(BenchmarkError):
        require_agreement({"a": 1.0}, theirs, 1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["checker"], "there is no checker; choose from checker2d"),
        (["--bin=missing"], "run cargo build --release"),
        (["workloads", "--n=8"], "exactly one NAME"),
        (["checker2d", "--n=12"], "a multiple of 8"),
        (["precice", "--n=8", "--ranks=1"], "on 2 ranks only"),
    ],
)
def test_bad_request_is_refused(arguments, message):
    done = benchmark(*arguments)
    assert done.returncode != 0
    assert message in done.stderr
