"""A layer behind the interface, at points that the test gives: capacity dT/dt = film (u - T) - loss (T - far).

The arguments are the kind of data that it takes, a file of points, and `far` as an expression of x, y and z. Further
words are `forgets`, with which it names no state, and `lumped`, with which all points have one value. With the
parameter `pace`, a steady solve is one step of that length. It counts its calls in the file `calls`.
"""

import sys
from pathlib import Path

import numpy as np

from sciagents import Part

takes, file, far, *words = sys.argv[1:]
part, points = Part(), np.loadtxt(file, ndmin=2)
given = {"film": 3, "loss": 1e12, "capacity": 1, "start": 0, "sign": 1} | part.parameters
far = eval(far, vars(np) | dict(zip("xyz", points.T, strict=False))) + np.zeros(len(points))
layer = np.full(len(points), float(given["start"]))


def solve(request):
    with Path("calls").open("a") as calls:
        print(request.step.time if request.step else 0, file=calls)
    inertia = given["capacity"] / (request.step.length if request.step else given.get("pace", np.inf))
    behind = inertia + given["loss"]
    conductance, ambient = 1 / (1 / given["film"] + 1 / behind), (inertia * layer + given["loss"] * far) / behind
    even = (lambda list: np.average(list, weights=request.areas)) if "lumped" in words else (lambda list: list)
    if request.kind == "values":
        values = request.values
    elif request.kind == "fluxes":
        values = even(ambient + request.fluxes / conductance)
    else:
        values = even(request.loads + conductance * ambient) / even(request.conductances + conductance)
    values = values + np.zeros(len(points))
    fluxes = conductance * (values - ambient)
    layer[:] = values - fluxes / given["film"]
    return (None, given["sign"] * fluxes) if request.kind == "values" else (values, None)


part.serve(solve, points, takes=takes, per_area=True, state=None if "forgets" in words else layer)
