#!/usr/bin/env python3
"""Solves the validation cases with the release binary, and rewrites the table at the end of docs/validation.md.

Each reference value is the one that the case's own `# expect` line gives. The Python package must be installed.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cases import BINARY, CASES, ENVIRONMENT, ROOT, expectations, look_up, stage
from sciagents import Result

PAGE = ROOT / "docs/validation.md"
HEADER = "| case | source | reference value | our value |\n| --- | --- | --: | --: |\n"
DIGITS = 5
STREET = ROOT / "tests/models/vortex-street.toml"
STREET_RANGES = {"peak drag coefficient": (3.22, 3.24), "Strouhal number": (0.295, 0.305)}


class Case(NamedTuple):
    model: str
    title: str
    source: str
    quantities: dict[str, str]
    """What to call each, by its path in the summary."""
    factor: float = 1
    """It turns the summary's values into the published ones."""


DRAG, NUSSELT = {"boundaries.holes.force.0": "drag coefficient"}, "Nusselt number"
TABLE = [
    Case("physics/nafems-t2", "Radiating bar", "NAFEMS T2", {"probes.end": "end temperature, K"}),
    Case("physics/nafems-t3", "Wall heated by a sine", "NAFEMS T3", {"probes.C": "temperature after 32 s, °C"}),
    Case("steady/nafems-t4", "Plate with convection", "NAFEMS T4", {"probes.E": "temperature at E, °C"}),
    Case("physics/nafems-le1", "Elliptic membrane", "NAFEMS LE1", {"probes.D": "stress at D, Pa"}),
    Case("assemblies/nafems-le10", "Thick plate, from a STEP file", "NAFEMS LE10", {"probes.D": "stress at D, Pa"}),
    Case("assemblies/hertz-cylinder", "Roller on a block", "Hertz", {"probes.peak": "peak pressure, MPa"}),
    Case("assemblies/hertz-sphere", "Ball on a block", "Hertz", {"probes.peak": "peak pressure, MPa"}),
    Case("assemblies/press-fit", "Press fit", "Lamé", {"probes.hoop": "hoop stress, MPa"}),
    Case(
        "steady/iso10211-case2",
        "Roof section",
        "ISO 10211, case 2",
        {
            "probes.A": "temperature at A, °C",
            "probes.H": "temperature at H, °C",
            "boundaries.outside.flow": "heat flow, W/m",
        },
    ),
    Case(
        "steady/iso10211-case4",
        "Iron bar through insulation",
        "ISO 10211, case 4",
        {"probes.bar_end": "temperature of its cold end, °C", "boundaries.cold.flow": "heat flow of a quarter, W"},
    ),
    Case("cooling/cylinder-in-a-channel", "Cylinder in a channel", "Schäfer and Turek, 2D-1", DRAG, -500),
    Case("cooling/cylinder-in-a-duct", "Cylinder in a duct", "Schäfer and Turek, 3D-1Z", DRAG, -500 / 0.41),
    Case("cooling/heated-cavity-1e3", "Cavity at Ra = 1e3", "de Vahl Davis", {"boundaries.right.flow": NUSSELT}),
    Case("cooling/heated-cavity-1e4", "Cavity at Ra = 1e4", "de Vahl Davis", {"boundaries.right.flow": NUSSELT}),
    Case("cooling/heated-cavity", "Cavity at Ra = 1e5", "de Vahl Davis", {"boundaries.cold.flow": NUSSELT}),
    Case("cooling/heated-cavity-1e6", "Cavity at Ra = 1e6", "de Vahl Davis", {"boundaries.right.flow": NUSSELT}),
    Case("cooling/heated-tube", "Heated tube with its flow solved", "closed form", {"probes.wall": "wall, °C"}),
    Case("cooling/channel", "Coolant in a bore", "closed form", {"channels.water.outlet": "outlet, °C"}),
    Case("cooling/grey-cylinders", "Grey cylinders", "closed form", {"boundaries.outside.flow": "heat flow, W/m"}),
    Case("cooling/grey-spheres", "Grey spheres", "closed form", {"boundaries.outside.flow": "heat flow, W"}),
    Case("cooling/facing-squares", "Black squares", "closed form", {"boundaries.receiver.flow": "heat flow, W"}, -1),
    Case("physics/bimetal", "Bimetal strip", "Timoshenko's beam theory", {"probes.invar_bond": "bond stress, Pa"}),
    Case("physics/insulated-pipe", "Axisymmetric pipe", "closed form", {"boundaries.air.flow": "heat loss, W"}),
    Case("physics/kirchhoff", "Conductivity 1 + u", "closed form", {"probes.joint": "u at the joint"}),
    Case("physics/conductivity-table", "Tabulated conductivities", "closed form", {"probes.joint": "joint, °C"}),
    Case("physics/conjugate-channel", "Laminar channel", "closed form", {"probes.wetted_wall": "u at the wall"}),
    Case("physics/helmholtz", "Standing wave in two media", "closed form", {"probes.joint": "u at the joint"}),
    Case("physics/contact-resistance", "Contact resistance", "closed form", {"probes.hot_side": "u on the hot side"}),
    Case("physics/partition-ratio", "Partition ratio", "closed form", {"probes.gel_side": "u on the gel's side"}),
    Case("physics/interface-source", "Heating film", "closed form", {"probes.film": "u in the film"}),
    Case("physics/radiating-interface", "Radiation across a joint", "closed form", {"probes.hot_face": "hot face, K"}),
    Case("physics/pulse", "Pulses shorter than a step", "energy balance", {"probes.mean": "mean u"}),
    Case("physics/substeps", "Substeps", "manufactured solution", {"probes.fast": "u in the fast part"}),
    Case("physics/fd-beside-p2", "Finite differences", "manufactured solution", {"probes.joint": "u at the joint"}),
]


def solve(model: Path) -> Any:
    start = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            done = subprocess.run([BINARY, *stage(model)], env=ENVIRONMENT, capture_output=True, encoding="utf-8")
        finally:
            os.chdir(start)
    if done.returncode != 0:
        sys.exit(f"{model} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def rows(case: Case) -> Iterator[str]:
    model = CASES / f"{case.model}.toml"
    references = {path: wanted.split()[0] for path, _, wanted in expectations(model)}
    summary = solve(model)
    link = f"[{case.title}](../{model.relative_to(ROOT)})"
    for path, quantity in case.quantities.items():
        reference, ours = case.factor * float(references[path]), case.factor * look_up(summary, path)
        yield f"| {link}: {quantity} | {case.source} | {reference:.{DIGITS}g} | {ours:#.{DIGITS}g} |\n"


def vortex_street() -> dict[str, float]:
    """The peak of the drag and the Strouhal number, in the last unit of time."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "street.hdf")
        subprocess.run([BINARY, "run", STREET, "-o", path], env=ENVIRONMENT, capture_output=True, check=True)
        with Result(path) as result:
            history = {name: np.asarray(column) for name, column in result.probes().items()}
    time, drag, lift = (history[name][history["t"] > history["t"][-1] - 1] for name in ("t", "drag", "lift"))
    rising = np.flatnonzero((lift[:-1] < 0) & (lift[1:] >= 0))
    zeros = time[rising] - lift[rising] * np.diff(time)[rising] / np.diff(lift)[rising]
    return {"peak drag coefficient": drag.max(), "Strouhal number": 0.1 / np.diff(zeros).mean()}


def street_rows(found: dict[str, float]) -> list[str]:
    link = f"[Vortex street](../{STREET.relative_to(ROOT)})"
    return [
        f"| {link}: {name} | Schäfer and Turek, 2D-2 | {low} to {high} | {found[name]:#.4g} |\n"
        for name, (low, high) in STREET_RANGES.items()
    ]


def current_page(street: list[str] | None = None) -> str:
    """Without new rows of the vortex `street`, the page keeps its own."""
    introduction, _, table = PAGE.read_text(encoding="utf-8").partition(HEADER)
    street = street or [row for row in table.splitlines(keepends=True) if STREET.name in row]
    return introduction + HEADER + "".join([*(row for case in TABLE for row in rows(case)), *street])


if __name__ == "__main__":
    if not BINARY.is_file():
        sys.exit(f"there is no {BINARY}; run cargo build --release")
    PAGE.write_text(current_page(street_rows(vortex_street())), encoding="utf-8")
