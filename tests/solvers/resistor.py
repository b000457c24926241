"""A solver for the tests: a bar from x = 1 to 2, which is grounded and cold at its far end, and heated by its current.

It has one temperature, midway along its two thermal halves. Its resistance is 1 + slope times that.
"""

import numpy as np

from sciagents import Part

part = Part()
stored = np.zeros(1)


def solve(requests):
    heat, current = requests["u"], requests["V"]
    rate = part.parameters.get("capacity", 0) / heat.step.length if heat.step else 0
    middle = stored[0]
    for _ in range(200):
        density = current.values / (1 + part.parameters["slope"] * middle)
        power = current.areas @ (density * current.values)
        middle = (2 * heat.areas @ heat.values + power + rate * stored[0]) / (4 + rate)
    stored[0] = middle
    return {"u": (None, 2 * (heat.values - middle)), "V": (None, density)}


part.serve(solve, part.points[part.points[:, 0] == 1], per_area=True, state=stored)
