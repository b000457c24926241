"""A preCICE participant that knows nothing of sciagents: a layer of one temperature a point, behind a film at x = 1.

Its sources suit the field u = t + x^2 / 2 + y + 2 z in front of it. Its arguments are KEY=VALUE; see OPTIONS.
"""

import itertools
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import precice

OPTIONS = {"name": "Layer", "mesh": "Layer-Mesh", "config": "precice-config.xml", "reads": "value", "writes": "influx"}
OPTIONS |= {"dimension": "2", "at": "nodes", "capacity": "0", "fault": "", "relaxation": "1"}
OPTIONS |= dict(word.split("=") for word in sys.argv[1:])
MESH, FAULT, CAPACITY, FILM = OPTIONS["mesh"], OPTIONS["fault"], float(OPTIONS["capacity"]), 3
NODES = OPTIONS.get("value_mesh")
LEAK = 0 if CAPACITY else 1
RANK, RANKS = int(os.environ.get("PMI_RANK", 0)), int(os.environ.get("PMI_SIZE", 1))

if FAULT == "never connects":
    Path("started").touch()
    time.sleep(1000)

centres = (np.arange(4) + 0.5) / 4
line = {
    "nodes": np.linspace(0, 1, 5),
    "centres": centres,
    "gauss": np.r_[centres - 48**-0.5 / 2, centres + 48**-0.5 / 2],
}
points = np.array([(1, *rest) for rest in itertools.product(line[OPTIONS["at"]], repeat=int(OPTIONS["dimension"]) - 1)])
# Neighbouring ranks both state the point between them.
points = points[RANK * len(points) // RANKS : (RANK + 1) * len(points) // RANKS + 1]
points = np.random.default_rng(0).permutation(points)


def interpolation(at, grid):
    """The matrix that takes values on a grid to other points, linearly along each axis."""
    weights = np.ones((len(at), len(grid)))
    for here, there in zip(at.T[1:], grid.T[1:], strict=True):
        knots, place = np.unique(there, return_inverse=True)
        left = np.searchsorted(knots, here).clip(1, len(knots) - 1)[:, None] - 1
        part = (here[:, None] - knots[left]) / np.diff(knots)[left]
        weights *= (place == left) * (1 - part) + (place == left + 1) * part
    return weights


def read(name, step):
    if name == "value" and NODES:
        return interpolation(points, nodes) @ coupling.read_data(NODES, name, corners, step)
    return coupling.read_data(MESH, name, vertices, step)


def write(name, data):
    if name == "value" and NODES:
        coupling.write_data(NODES, "own-value", corners, interpolation(nodes, points) @ data)
    else:
        coupling.write_data(MESH, f"own-{name}", vertices, data)


coupling = precice.Participant(OPTIONS["name"], OPTIONS["config"], RANK, RANKS)
vertices = coupling.set_mesh_vertices(MESH, points + float(OPTIONS.get("lift", 0)) * np.eye(points.shape[1])[1])
if NODES:
    nodes = np.array([(1, *rest) for rest in itertools.product(line["nodes"], repeat=points.shape[1] - 1)])
    corners = coupling.set_mesh_vertices(NODES, nodes)
coupling.initialize()
print("connected")
start = 0.5 + points[:, 1:] @ [1, 2][: points.shape[1] - 1] + 1 / FILM
layer, now, solves = start, 0.0, 0
while coupling.is_coupling_ongoing():
    if coupling.requires_writing_checkpoint():
        saved = layer, now
    step = coupling.get_max_time_step_size()
    step = min(step, float(OPTIONS.get("step", step)))
    data = {name: read(name, step) for name in OPTIONS["reads"].split(",")}

    solves += 1
    if solves == 7 and FAULT == "dies":
        raise OverflowError("the layer has melted")
    if solves == 7 and FAULT == "leaves":
        os._exit(0)
    if solves == 7 and FAULT == "hangs":
        print("waiting for a licence", file=sys.stderr)
        time.sleep(1000)

    # To the wall, the layer is an ambient behind a conductance.
    inertia = CAPACITY / step + LEAK
    ambient = (CAPACITY / step * layer + CAPACITY + 1 + LEAK * start) / inertia
    conductance = np.full(len(points), FILM * inertia / (FILM + inertia))
    if "value" in data:
        influx = conductance * (data["value"] - ambient)
    elif "ambient" in data:
        influx = (data["ambient"] - ambient) / (1 / conductance + 1 / data["conductance"])
    else:
        influx = data["influx"] if "influx" in data else -data["outflux"]
    value = ambient + influx / conductance
    layer, now = layer + float(OPTIONS["relaxation"]) * (value - influx / FILM - layer), now + step
    if OPTIONS["relaxation"] != "1":
        influx = FILM * (value - layer)

    answers = {"value": value, "influx": influx, "outflux": -influx, "ambient": ambient, "conductance": conductance}
    for name in OPTIONS["writes"].split(","):
        write(name, answers[name])
    coupling.advance(step)
    if coupling.requires_reading_checkpoint():
        layer, now = saved
coupling.finalize()
Path(f"{OPTIONS['name']}-{RANK}.json").write_text(
    json.dumps({"time": now, "rise": list(layer - start), "solves": solves})
)
