"""Measurements of sciagents alone. Each docstring is a line of --help."""

import statistics
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmark.assemblies import contact, meshing
from benchmark.bandwidth import gigabytes_a_second
from benchmark.checkerboard import checkerboard
from benchmark.cooling import view_factors
from benchmark.measure import Cost, Options, in_turn
from benchmark.ours import Model, grid, launch, ours
from benchmark.outside import exchange
from benchmark.placement import lopsided, migration
from benchmark.width import width
from benchmark.workloads import WORKLOADS, OnKeptMesh

FEW_STEPS, MANY_STEPS = 20, 120
MANY_RANKS = 8


def run_all(options: Options, *models: Model, ranks: int | None = None) -> list[Cost]:
    return in_turn(options.runs, *(partial(ours, model, options, ranks) for model in models))


def against(first: Cost, second: Cost) -> str:
    return (
        f"{second.whole / first.whole:.2f} times the time and {second.mib / first.mib:.2f} times the memory\n"
        + "\n".join(f"  {cost.unknowns:.0f} unknowns: {cost}" for cost in (first, second))
    )


def nonmatching(options: Options, dimension: int, blocks: int, n: int) -> str:
    cells = max(n // blocks, 2)
    fine = cells + max(cells // 8, 1)
    coarse = max(round((2 * (cells + 1) ** dimension - (fine + 1) ** dimension) ** (1 / dimension)) - 1, 1)
    with checkerboard(dimension, blocks, cells, cells) as even, checkerboard(dimension, blocks, fine, coarse) as uneven:
        return f"non-matching takes {against(*run_all(options, even, uneven))}"


def nonmatching2d(options: Options) -> str:
    """checker2d (n = 1024), matching and then not, with as many unknowns"""
    return nonmatching(options, 2, 4, options.n or 1024)


def nonmatching3d(options: Options) -> str:
    """checker3d (n = 64), likewise"""
    return nonmatching(options, 3, 2, options.n or 64)


def growth(options: Options, model: str, dimension: int, n: int) -> str:
    tenth = max(4 * round(((n + 1) / 10 ** (1 / dimension) - 1) / 4), 4)
    small, large = run_all(options, grid(model, tenth), grid(model, n))
    return f"{large.unknowns / small.unknowns:.1f} times the unknowns take {against(small, large)}"


def growth2d(options: Options) -> str:
    """checker2d with a tenth of the unknowns, and with all (n = 2048)"""
    return growth(options, "checker2d", 2, options.n or 2048)


def growth3d(options: Options) -> str:
    """checker3d (n = 96), likewise"""
    return growth(options, "checker3d", 3, options.n or 96)


def cores(options: Options) -> str:
    """checker2d (n = 1024) on one core, on --ranks ranks, and on as many threads"""
    run, count = partial(ours, grid("checker2d", options.n or 1024), options), options.ranks
    one, ranks, threads = in_turn(options.runs, partial(run, 1), partial(run, count), partial(run, 1, count))
    return (
        f"{one.whole / ranks.whole:.2f} times faster on {count} ranks, "
        f"and {one.whole / threads.whole:.2f} on {count} threads\n"
        f"  1 rank: {one}\n  {count} ranks: {ranks}\n  {count} threads: {threads}"
    )


def root_memory(options: Options) -> str:
    """the root's peak against the median rank's, for checker2d (n = 1024) on 8 ranks"""
    [cost] = run_all(options, grid("checker2d", options.n or 1024), ranks=MANY_RANKS)
    root, middle = cost.peaks[0], statistics.median(cost.peaks)
    return f"{root / middle:.2f} times the median rank's: {root:.0f} MiB against {middle:.0f}, on {MANY_RANKS} ranks"


def subdomains(options: Options) -> str:
    """a checkerboard of n by n subdomains (n = 64) of 16 by 16 cells, against a quarter of them"""
    many = options.n or 64
    few = max(many // 2, 1)
    with checkerboard(2, few, 16, 16) as quarter, checkerboard(2, many, 16, 16) as whole:
        small, large = run_all(options, quarter, whole)
    lines = (f"  {n * n} subdomains: {cost}; mesh phase {cost.mesh:.3f} s" for n, cost in ((few, small), (many, large)))
    growth = f"reading, meshing and finding interfaces take {large.mesh / small.mesh:.2f} times as long"
    return "\n".join([growth, *lines])


def time_steps(options: Options) -> str:
    """the cost of one more BDF2 step of transient2d (n = 512), on one core"""
    n = options.n or 512
    transient = [grid("transient2d", n, "time.scheme=bdf2", f"time.end={k}e-4") for k in (FEW_STEPS, MANY_STEPS)]
    steady, few, many = run_all(options, grid("checker2d", n), *transient, ranks=1)
    step = (many.whole - few.whole) / (MANY_STEPS - FEW_STEPS)
    return (
        f"one more step takes {step:.4f} s, {step / steady.whole:.1%} of the steady run\n"
        f"  steady: {steady}\n  {FEW_STEPS} steps: {few}\n  {MANY_STEPS} steps: {many}"
    )


def watch(options: Options) -> str:
    """transient2d (n = 512), and the same with a watch on the maximum of every subdomain"""
    n, never = options.n or 512, 'watch={ hot = { any = { "*" = "max_u > 1e9" } } }'
    return f"the watch takes {against(*run_all(options, grid('transient2d', n), grid('transient2d', n, never)))}"


def error_bars(options: Options) -> str:
    """each workload on a kept mesh with error bars, against `accuracy = false` with as many steps"""
    lines = ["the default run against one without an estimate"]
    for name, workload in WORKLOADS.items():
        if isinstance(workload, OnKeptMesh):
            model = workload.our_model(max(workload.tiny_n, options.n or workload.n), options)
            default = replace(model, estimates=True)
            summary = launch(default, options.binary, options.ranks, 1)[1]
            if "inner_steps" in summary:
                step = f"time.step={summary['time'] / summary['inner_steps']}"
                model = replace(model, overrides=(*model.overrides, step))
            lines.append(f"{name}: {against(*run_all(options, model, default))}")
    return "\n".join(lines)


def checkpoint(options: Options) -> str:
    """a checkpoint of transient2d (n = 1024) after each of 5 steps of BDF2, and of checker2d after each iteration"""
    n, lines = options.n or 1024, ["the mean seconds of a save, synced to the disk that has --meshes"]
    options.meshes.mkdir(parents=True, exist_ok=True)
    for model in (
        grid("transient2d", n, "time.scheme=bdf2", "time.end=5e-4", "time.write_every=5"),
        grid("checker2d", n),
    ):
        means = []
        for _ in range(options.runs):
            with tempfile.TemporaryDirectory(dir=options.meshes) as folder:
                saving = ("--checkpoint", folder, "--checkpoint-every", "0")
                summary = launch(replace(model, options=saving), options.binary, options.ranks, 1)[1]
                mib = max(Path(folder).glob("checkpoint-*")).stat().st_size / 2**20
            means.append(summary["checkpoints"]["seconds"] / summary["checkpoints"]["saved"])
        lines.append(
            f"  {model.path.stem}, {summary['unknowns']} unknowns: {statistics.median(means):.3f} s, {mib:.0f} MiB"
        )
    return "\n".join(lines)


def bandwidth(options: Options) -> str:
    """streaming through arrays of n MiB (n = 512), on one core and on --ranks cores"""
    lines = ["in GB/s; copying counts bytes read and bytes written"]
    for count in sorted({1, options.ranks}):
        reading, copying = gigabytes_a_second(count, (options.n or 512) << 20)
        lines.append(f"  {count} core(s): reading {reading:.1f}, copying {copying:.1f}")
    return "\n".join(lines)


STUDIES: dict[str, Callable[[Options], str]] = {
    study.__name__.replace("_", "-"): study
    for study in (
        nonmatching2d,
        nonmatching3d,
        cores,
        growth2d,
        growth3d,
        root_memory,
        subdomains,
        time_steps,
        lopsided,
        migration,
        meshing,
        contact,
        view_factors,
        watch,
        error_bars,
        exchange,
        checkpoint,
        bandwidth,
        width,
    )
}
