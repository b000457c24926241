#!/usr/bin/env python3
"""Stands in for a CAD program: writes the named solids of a battery module to a STEP file, in millimetres.

Twelve round cells stand on a thermal pad, on a cold plate with two bores. A busbar lies on top of them.
"""

import argparse
import itertools
from pathlib import Path

from step_file import write_step

PITCH, RADIUS, HEIGHT, ROWS = 23, 10.5, 70, 2


def solids(columns: int) -> dict[str, str]:
    """Each solid's name, and the lines that make it in Gmsh as the volume `v`."""
    length, width = PITCH * columns, PITCH * ROWS
    bores = "".join(f"Cylinder(v + {row}) = {{0, {PITCH * (row - 0.5)}, -5, {length}, 0, 0, 2.5}};" for row in (1, 2))
    made = {
        "plate": f"Box(v) = {{0, 0, -9, {length}, {width}, 8}}; {bores}"
        "BooleanDifference{Volume{v}; Delete;}{Volume{v + 1, v + 2}; Delete;}",
        "pad": f"Box(v) = {{0, 0, -1, {length}, {width}, 1}};",
        "busbar": f"Box(v) = {{6, 6, {HEIGHT}, {length - 12}, {width - 12}, 1.5}};",
    }
    for number, (row, column) in enumerate(itertools.product(range(ROWS), range(columns)), 1):
        centre = f"{PITCH * (column + 0.5)}, {PITCH * (row + 0.5)}"
        made[f"cell_{number}"] = f"Cylinder(v) = {{{centre}, 0, 0, 0, {HEIGHT}, {RADIUS}}};"
    return made


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "step", nargs="?", type=Path, default=Path(__file__).with_suffix(".step"), help="the file to write"
    )
    parser.add_argument("--columns", type=int, default=6, help="the cells in each of the two rows; default: 6")
    given = parser.parse_args()
    write_step(given.step, solids(given.columns))
