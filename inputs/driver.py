#!/usr/bin/env python3
"""Stands in for a CAD program: writes the tutorial's motor driver to a STEP file, in millimetres.

Three chips stand in a row on a heat sink, whose five fins point down.
"""

import argparse
from pathlib import Path

from step_file import write_step

GROOVES = "".join(f"Box(v + {n}) = {{{14 * n - 10}, 0, -25, 10, 40, 20}};" for n in range(1, 5))
SOLIDS = {
    "sink": f"Box(v) = {{0, 0, -25, 60, 40, 25}}; {GROOVES}"
    "BooleanDifference{Volume{v}; Delete;}{Volume{v + 1 : v + 4}; Delete;}",
    **{f"chip_{n}": f"Box(v) = {{{18 * n - 11}, 14, 0, 10, 12, 3}};" for n in range(1, 4)},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", type=Path, help="the file to write")
    write_step(parser.parse_args().step, SOLIDS)
