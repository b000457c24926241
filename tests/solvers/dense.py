"""A solver for the tests: first-order elements on the part's simplices, with dense matrices.

It solves capacity du/dt - div(diffusion (1 + slope u) grad u) + reaction u = source. Its arguments are NAME=WORD:

    takes   values, fluxes or robin, or several with commas
    states  cells, faces or points; the last two only where `on` holds
    holds   where it holds u at the parameter `held` by itself
    floats  given fluxes, it leaves its level open
    forgets it names no state
    flaw    what it does wrong; some flaws wait for the solve whose number is `when`
"""

import itertools
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from sciagents import Part

options = dict(word.partition("=")[::2] for word in sys.argv[1:])
flaw, part = options.get("flaw"), Part()
Path(f"{part.name}.pid").write_text(str(os.getpid()))
points, cells, size, dimension = part.points, part.cells, len(part.points), part.dimension

frames = np.concatenate([np.ones((*cells.shape, 1)), points[cells]], axis=2)
volumes, slopes = abs(np.linalg.det(frames)) / math.factorial(dimension), np.linalg.inv(frames)[:, 1:]
stiffness, mass, places = np.zeros((size, size)), np.zeros((size, size)), (cells[:, :, None], cells[:, None])
np.add.at(stiffness, places, np.einsum("c,cdi,cdj->cij", volumes, slopes, slopes))
np.add.at(mass, places, volumes[:, None, None] * (1 + np.eye(dimension + 1)) / ((dimension + 1) * (dimension + 2)))


def where(condition):
    return np.broadcast_to(eval(condition, dict(zip("xyz", points.T, strict=False))), size)


def numbers(parameters):
    return {"diffusion": 1, "slope": 0, "reaction": 0, "source": 0, "capacity": 0, "held": 0} | parameters


states, held = options.get("states", "cells"), where(options.get("holds", "False"))
stated = np.arange(size) if states == "cells" else np.flatnonzero(where(options["on"]))
u = np.zeros(size) if part.initial is None else part.initial.copy()
before, count = u.copy(), itertools.count(1)


def misbehave():
    print("the mesh is tangled", file=sys.stderr, flush=True)
    if flaw == "exits":
        sys.exit(7)
    if flaw == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if flaw == "hangs":
        child = subprocess.Popen(["sleep", "100"])
        Path("child.pid").write_text(str(child.pid))
        time.sleep(100)


def solve(request):
    print("(reply :content(this is only chatter")
    is_due = flaw and next(count) == int(options.get("when", 0))
    if is_due:
        misbehave()
    given, ports = numbers(request.parameters), stated[request.indices]
    if flaw == "order":
        ports = ports[::-1]
    new, old = request.step.weights if request.step else (0, 0)
    absorbing = (given["reaction"] + given["capacity"] * new) * mass
    load = mass @ (given["source"] + given["capacity"] * (new * u + old * (u - before)))
    before[:] = u

    def residual():
        return given["diffusion"] * stiffness @ (u + given["slope"] * u**2 / 2) + absorbing @ u - load

    free, ties, loads = ~held, np.zeros(size), np.zeros(size)
    if request.kind == "values":
        u[ports], free[ports] = request.values, False
    elif request.kind == "robin":
        ties[ports], loads[ports] = request.conductances, request.loads
    else:
        loads[ports] = request.fluxes
    u[held] = given["held"]
    if given["slope"]:
        u[free] = abs(u[free])
    free[0] &= request.kind != "fluxes" or "floats" not in options
    for _ in range(30 if given["slope"] else 1):
        matrix = given["diffusion"] * stiffness * (1 + given["slope"] * u) + absorbing + np.diag(ties)
        u[free] -= np.linalg.solve(matrix[free][:, free], (residual() + ties * u - loads)[free])

    fluxes = residual()[ports]
    fluxes = {"sign": -fluxes, "density": fluxes / request.areas}.get(flaw, fluxes)
    if is_due:
        fluxes = {"nan": fluxes * np.nan, "short": fluxes[1:]}.get(flaw, fluxes)
    values = u if states == "cells" else u[ports]
    return values, fluxes


sides = (side for cell in cells for side in itertools.combinations(cell, dimension) if np.isin(side, stated).all())
part.serve(
    solve,
    points[stated],
    cells if states == "cells" else None,
    faces=np.searchsorted(stated, list(sides)) if states == "faces" else None,
    takes=options.get("takes", "values").split(","),
    state=None if "forgets" in options else [before] if flaw == "remembers" else [u, before],
    initial=u[stated] if states == "cells" else None,
    supply=numbers(part.parameters)["source"] * mass.sum() if "floats" in options else None,
    follows_parameters=True,
)
