"""Every feature against the plain linear model that it is added to, at a usual size and at ten times that."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark.checkerboard import checkerboard
from benchmark.measure import HERE, Options, output_of
from benchmark.ours import MODELS, Model, launch

DIMENSIONS = {"slab2d": 2, "slab3d": 3, "board": 2}
GROWTH = 10
# Reads every field of every step and all probes, as a user's script would, and prints the seconds.
READER = """
import sys, time
from sciagents import Result
start = time.perf_counter()
with Result(sys.argv[1]) as result:
    for step in range(max(len(result.times), 1)):
        for name in result.fields:
            result.field(name, step=step)
    result.probes()
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Feature:
    base: str
    overrides: tuple[str, ...]


def stepped(*overrides: str) -> Feature:
    return Feature("slab2d", overrides)


def steady(*overrides: str) -> Feature:
    return Feature("slab3d", overrides)


def probes(count: int, keys: str) -> str:
    """`keys` has {i} for the probe's number, and {x} for a place along the model."""
    tables = (f"p{i} = {{ {keys.format(i=i + 1, x=0.1 * (i + 0.5) / count)} }}" for i in range(count))
    return f"probe={{ {', '.join(tables)} }}"


VARYING = "subdomain.strip.diffusion=45 - 0.03 * u"
RADIATING = "boundary.air.radiation=5e-8"
SUBSTEPS = "subdomain.block.substeps=4"
WIRED = (
    "defaults.field.V.diffusion=1e6 / (1 + 0.004 * u)",
    "subdomain.strip.source=dissipation(V)",
    "boundary.end.field.V.value=0.2",
    "boundary.lead.field.V.value=0",
)
ELASTIC = (
    "defaults.elasticity={ young = 2e11, poisson = 0.3, expansion = 1.2e-5, reference = 20 }",
    "boundary.end.displacement={ x = 0, y = 0, z = 0 }",
)

FEATURES = {
    "transient": stepped(),
    "diffusion(u)": stepped(VARYING),
    "capacity(u)": stepped("subdomain.strip.capacity=3.6e6 + 2000 * u"),
    "source(u)": stepped("subdomain.block.source=3e7 * (1 + 0.001 * u)"),
    "radiation in time": stepped(RADIATING),
    "latent heat": stepped("subdomain.strip.latent={ heat = 2e8, from = 80, to = 90 }"),
    "convection(t)": stepped("boundary.air.convection=40 + 30 * sin(t / 5)"),
    "source(t)": stepped("subdomain.block.source=3e7 * (1 + sin(t / 5))"),
    "value(t)": stepped("boundary.end.value=20 + 10 * sin(t / 5)"),
    "moving source": stepped("subdomain.strip.source=1e8 * exp(-((x - 0.04 - t / 1500)^2 + (y - 0.02)^2) / 5e-5)"),
    "velocity in time": stepped("subdomain.strip.velocity=[-0.002, 0]"),
    "substeps": stepped(SUBSTEPS),
    "substeps, diffusion(u)": stepped(SUBSTEPS, "subdomain.block.diffusion=390 - 0.05 * u"),
    "Joule heat in time": stepped(*WIRED),
    "controller": stepped("subdomain.block.source=3e5 * (120 - probe(joint))"),
    "50 means": stepped(probes(50, "reduce = 'mean', of = 'u / {i}'")),
    "50 means of squares": stepped(probes(50, "reduce = 'mean', of = '(u - {i})^2'")),
    "50 boundary means": stepped(probes(50, "reduce = 'mean', boundary = 'air', of = 'u / {i}'")),
    "50 maxima": stepped(probes(50, "reduce = 'max', of = 'u - {i}'")),
    "1000 points in time": stepped(probes(1000, "at = [{x}, 0.02]")),
    "watch": stepped("watch={ hot = { any = { '*' = 'max_u > 1e9' } } }"),
    "every step written": stepped("time.write_every=1"),
    "steady": steady(),
    "steady diffusion(u)": steady(VARYING),
    "radiation": steady(RADIATING),
    "laminate": steady("subdomain.strip.diffusion=[300, 300, 0.5]"),
    "velocity": steady("subdomain.strip.velocity=[-0.02, 0, 0]", "subdomain.strip.capacity=3.6e6"),
    "resistance": steady("interface={ joint = { between = ['block', 'strip'], resistance = 1e-4 } }"),
    "non-matching": steady("subdomain.block.cells=['floor(10 * n)', 'floor(19 * n)', 'floor(12 * n)']"),
    "Joule heat": steady(*WIRED),
    "thermal stress": steady(*ELASTIC),
    "1000 points": steady(probes(1000, "at = [{x}, 0.02, 0.013]")),
    "50 mean fluxes": steady(probes(50, "reduce = 'mean', of = 'flux_x / {i}'")),
    "16 parts": Feature("board", ()),
    "1024 non-matching parts": Feature("board", ("many",)),
}


@dataclass(frozen=True)
class Sample:
    seconds: float
    mib: float
    unknowns: int
    reading: float  # the seconds that Python takes to read the result


@contextmanager
def model_of(feature: Feature, size: float) -> Iterator[Model]:
    scale = size ** (1 / DIMENSIONS[feature.base])
    if feature.base != "board":
        yield Model(MODELS / f"{feature.base}.toml", (f"n={scale}", *feature.overrides))
        return
    blocks, unlike = (32, 1) if feature.overrides else (4, 0)
    cells = max(round(384 * scale / blocks), 2)
    with checkerboard(2, blocks, cells, cells - unlike) as model:
        yield model


def sample(feature: Feature, size: float, options: Options) -> Sample:
    """Times are those of the summary, so they include writing but not starting up."""
    with model_of(feature, size) as model, tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "out.hdf")
        runs = [launch(model, options.binary, options.ranks, 1, result) for _ in range(options.runs)]
        reading = output_of(sys.executable, "-c", READER, result, PYTHONPATH=str(HERE.parent.parent / "python"))
    seconds = statistics.median(summary["seconds"]["total"] for _, summary, _ in runs)
    return Sample(seconds, sum(runs[0][2]), runs[0][1]["unknowns"], float(reading))


def width(options: Options) -> str:
    """each feature against the plain linear model, at n percent of the usual size (n = 100) and at ten times that"""
    size, plain, worst = (options.n or 100) / 100, dict[str, float](), (0.0, "")
    lines = [f"{'feature':26}seconds  x plain  Python, s  ten times the size: x time  x memory"]
    for name, feature in FEATURES.items():
        print(f"Timing: {name}", file=sys.stderr)
        usual, large = sample(feature, size, options), sample(feature, GROWTH * size, replace(options, runs=1))
        ratio = usual.seconds / plain.setdefault(feature.base, usual.seconds)
        # Cells come in whole numbers, so the larger model is not exactly ten times as large.
        share = GROWTH * usual.unknowns / large.unknowns
        growth = f"{share * large.seconds / usual.seconds:28.1f}{share * large.mib / usual.mib:10.1f}"
        lines.append(f"{name:26}{usual.seconds:7.2f}{ratio:9.1f}{usual.reading:11.3f}{growth}")
        worst = max(worst, (ratio, name))
    return "\n".join([f'the worst is "{worst[1]}", at {worst[0]:.1f} times the plain model', *lines])
