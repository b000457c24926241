"""Cell-centred finite volumes on the unit square or cube at x = 1, with a diffusion of 3 and u = 4 at x = 2."""

import itertools
from functools import reduce

import numpy as np

from sciagents import Part

part = Part()
n, across = int(part.parameters["n"]), part.dimension - 1
insulated = np.diff(np.eye(n), axis=0).T @ np.diff(np.eye(n), axis=0)
held = insulated + np.diag([2] + [0] * (n - 2) + [2])
axes = range(part.dimension)
matrix = sum(reduce(np.kron, [np.eye(n) if a != b else insulated if a else held for b in axes]) for a in axes)
points = np.array([[1, *(np.array(corner) / n)] for corner in np.ndindex((n + 1,) * across)])
offsets = np.array(list(itertools.product([0, 1], repeat=across)))
faces = [np.ravel_multi_index((offsets + cell).T, (n + 1,) * across) for cell in np.ndindex((n,) * across)]


def solve(request):
    load = np.zeros((n, len(faces)))
    load[0], load[-1] = 2 * request.values, 2 * 4
    first = np.linalg.solve(matrix, load.ravel())[: len(faces)]
    return None, 3 * (request.values - first) * 2 * n


part.serve(solve, points, faces=faces, centred=True, per_area=True)
