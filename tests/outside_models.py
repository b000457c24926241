"""Models whose parts the solver in solvers/dense.py takes over."""

import json
import sys
from functools import partial

from cases import ROOT
from conftest import write

SOLVERS = ROOT / "tests/solvers"


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(entry)}" for key, entry in value.items()) + "}"
    return "[" + ", ".join(map(toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


def model(**tables):
    return write("model.toml", "".join(f"{key} = {toml(value)}\n" for key, value in tables.items()))


def block(low, high, cells, **keys):
    shape = "rectangle" if len(low) == 2 else "box"
    return {shape: [list(low), list(high)], "cells": [cells] * len(low), "element": "p1"} | keys


def script(name, *options, **parameters):
    return {"command": [sys.executable, str(SOLVERS / name), *options], "parameters": parameters}


dense = partial(script, "dense.py")


def lump():
    """A body of one temperature behind a film, which keeps that temperature in a file."""
    write("lump.txt", "10")
    write("points.txt", "x, y\n1, 1\n1, 0.4\n1, 0\n")
    command = [sys.executable, "-S", str(SOLVERS / "lump.py"), "{step}", "{film}"]
    files = {"input": "in.txt", "output": "out.txt", "points": "points.txt", "state": "lump.txt"}
    return files | {"command": command, "per_area": True, "parameters": {"film": 2}}


def wall(solver, cells=(6, 6), dimension=2, **tables):
    """Brick, and stone whose solver has a diffusion of 3. Then u is 3 x in the one, and 2 + x in the other."""
    low, high = [0] * (dimension - 1), [1] * (dimension - 1)
    parts = {
        "brick": block([0, *low], [1, *high], cells[0], diffusion=1),
        "stone": block([1, *low], [2, *high], cells[1], solver=solver),
    }
    if "parameters" in solver:
        solver["parameters"].setdefault("diffusion", 3)
    usual = {
        "boundary": {"left": {"value": 0}, "right": {"value": 4}},
        "probe": {"joint": {"at": [1, *[0.3] * (dimension - 1)]}},
    }
    return model(subdomain=parts, **(usual | tables))


def warming_wall(solver, **tables):
    """Both parts start at zero."""
    time = {"end": 0.4, "step": 0.1}
    return wall(solver, **({"defaults": {"capacity": 1, "initial": 0}, "time": time} | tables))
