"""A checkerboard of 16 preCICE participants: the solves that each needs under sciagents, and under plain preCICE."""

import json
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmark import peer
from benchmark.measure import HERE, BenchmarkError, Options, output_of, require_agreement
from cases import ENVIRONMENT

SQUARES = {f"{'Good' if (i + j) % 2 else 'Poor'}{i}{j}": [f"{i},{j}"] for i in range(4) for j in range(4)}
# Plain preCICE does best if all squares of one colour are merged into one participant.
COLOURS = {colour: [it[0] for name, it in SQUARES.items() if colour in name] for colour in ("Poor", "Good")}
DATA = ["Temperature", "Ambient", "Conductance"]
ON_LOOPBACK = ENVIRONMENT | {"UCX_NET_DEVICES": "lo"}
KEYS = {"Temperature": "value", "Ambient": "ambient", "Conductance": "conductance"}
TOLERANCE, MOST_ITERATIONS = 1e-8, 1000


@dataclass(frozen=True)
class Scheme:
    kind: str
    conductance: float = 1
    acceleration: str = "IQN-ILS"
    filter: str = 'type="QR1" limit="1e-12"'
    preconditioner: str = "constant"


# No other conductance from 0.1 to 10, filter or preconditioner that was tried did better, and nor did IQN-IMVJ.
BEST = [Scheme("multi"), Scheme("parallel-implicit"), Scheme("serial-implicit")]


def written(name: str) -> list[str]:
    return DATA[:1] if name.startswith("Good") else DATA[1:]


def read(name: str) -> list[str]:
    return [data for data in DATA if data not in written(name)]


def tags(tag: str, data: list[str], name: str, key: str = "name", rest: str = "") -> list[str]:
    return [f'<{tag} {key}="{it}" mesh="{name}-Mesh" {rest}/>' for it in data]


def configuration(scheme: Scheme, names: list[str]) -> str:
    lines = ['<log enabled="false" />', '<profiling mode="off" />', *(f'<data:scalar name="{it}" />' for it in DATA)]
    for name in names:
        lines += [f'<mesh name="{name}-Mesh" dimensions="2">', *(f'<use-data name="{it}" />' for it in DATA), "</mesh>"]
    is_multi = scheme.kind == "multi"
    # The participant that maps the data, and those on whose meshes they are exchanged.
    hub, spokes = ("Relay", names) if is_multi else ("Good", ["Poor"])
    for name in [*spokes, hub]:
        lines.append(f'<participant name="{name}">')
        if name == "Relay":
            for it in spokes:
                lines.append(f'<receive-mesh name="{it}-Mesh" from="{it}" api-access="true" />')
                lines += tags("read-data", written(it), it) + tags("write-data", read(it), it)
        else:
            lines.append(f'<provide-mesh name="{name}-Mesh" />')
            lines += tags("read-data", read(name), name) + tags("write-data", written(name), name)
        if name == "Good":
            mapping = '<mapping:nearest-neighbor direction="{}" from="{}-Mesh" to="{}-Mesh" constraint="consistent" />'
            lines.append('<receive-mesh name="Poor-Mesh" from="Poor" />')
            lines += [mapping.format("read", "Poor", "Good"), mapping.format("write", "Good", "Poor")]
        lines.append("</participant>")
    lines += [f'<m2n:sockets acceptor="{hub}" connector="{name}" network="lo" />' for name in spokes]
    lines.append(f"<coupling-scheme:{scheme.kind}>")
    if is_multi:
        lines += ['<participant name="Relay" control="true" />', *(f'<participant name="{it}" />' for it in names)]
    else:
        lines.append('<participants first="Poor" second="Good" />')
    lines += ['<max-time-windows value="1" />', '<time-window-size value="1" />']
    lines.append(f'<max-iterations value="{MOST_ITERATIONS}" />')
    varying, accelerated = DATA[:1] if scheme.kind == "serial-implicit" else DATA[:2], []
    for name in spokes:
        lines += tags("exchange", written(name), name, "data", f'from="{name}" to="{hub}" ')
        lines += tags("exchange", read(name), name, "data", f'from="{hub}" to="{name}" ')
        lines += tags("relative-convergence-measure", varying, name, "data", f'limit="{TOLERANCE}" ')
        accelerated += tags("data", varying, name)
    lines += [f"<acceleration:{scheme.acceleration}>", *accelerated, f"<filter {scheme.filter} />"]
    lines += [
        '<initial-relaxation value="1" />',
        f'<max-used-iterations value="{MOST_ITERATIONS}" />',
    ]
    lines += [f'<preconditioner type="{scheme.preconditioner}" />', f"</acceleration:{scheme.acceleration}>"]
    lines.append(f"</coupling-scheme:{scheme.kind}>")
    return "\n".join(["<precice-configuration>", *lines, "</precice-configuration>"])


def model(python: Path, n: int) -> str:
    lines = ["[solve]", f"tolerance = {TOLERANCE}"]
    for name, [square] in SQUARES.items():
        i, j = map(int, square.split(","))
        command = [str(python), str(HERE / "peers/blocks.py"), name, str(n), "1", square]
        reads, writes = (", ".join(f'{KEYS[it]} = "{it}"' for it in data) for data in (read(name), written(name)))
        names = f'participant = "{name}", mesh = "{name}-Mesh", reads = {{ {reads} }}, writes = {{ {writes} }}'
        lines += [f"[subdomain.{name}]", f"rectangle = [[{i}, {j}], [{i + 1}, {j + 1}]]"]
        lines += [f"solver.command = {json.dumps(command)}", f'solver.precice = {{ {names}, python = "{python}" }}']
    return "\n".join(lines)


def outcome(folder: Path) -> tuple[list[int], dict[str, float]]:
    """The solves that each participant has counted, and the mean temperature of each square."""
    reports = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    return [it["solves"] for it in reports], {key: mean for it in reports for key, mean in it["means"].items()}


def under_precice(python: Path, n: int, scheme: Scheme) -> tuple[list[int], dict[str, float]]:
    shares = SQUARES if scheme.kind == "multi" else COLOURS
    commands = [["blocks.py", name, str(n), str(scheme.conductance), *squares] for name, squares in shares.items()]
    commands += [["relay.py", *shares]] if scheme.kind == "multi" else []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "precice-config.xml").write_text(configuration(scheme, [*shares]))
        jobs = [
            subprocess.Popen([python, HERE / "peers" / it[0], *it[1:]], cwd=folder, env=ON_LOOPBACK) for it in commands
        ]
        try:
            if any(job.wait(600) for job in jobs):
                raise BenchmarkError(f"preCICE failed with {scheme}")
        finally:
            for job in jobs:
                job.kill()
        return outcome(Path(folder))


def participants(options: Options) -> str:
    """the solves of 16 preCICE participants in a checkerboard (n = 8), under sciagents and under preCICE"""
    peer.require(peer.PRECICE, options)
    python, n = options.peers / peer.PRECICE / "bin/python", options.n or 8
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "board.toml")
        path.write_text(model(python, n))
        output_of(options.binary, "run", path, "-o", path.with_suffix(".hdf"))
        solves, means = outcome(Path(folder))
    counts = []
    for scheme in BEST:
        count, theirs = under_precice(python, n, scheme)
        require_agreement(means, theirs, 1e-5)
        counts.append(f"{max(count)} ({scheme.kind})")
    return f"{statistics.mean(solves):.1f} solves a square, at most {max(solves)}, against {', '.join(counts)}"
