"""The body of lump.py on a pipe. Its state is one array, which starts at zero: how far it has cooled from 10."""

import numpy as np

from sciagents import Part

FILM = 2
part, fall = Part(), np.zeros(1)


def solve(request):
    rate = request.step.length * FILM
    fall[:] = 10 - (10 - fall + rate * (request.areas @ request.values)) / (1 + rate)
    return None, FILM * (request.values - 10 + fall)


part.serve(solve, part.points[part.points[:, 0] == 1], per_area=True, state=fall)
