"""A film at x = 1, which draws this expression of u through each unit of its area."""

import sys

import numpy as np

from sciagents import Part

part = Part()
points = part.points[part.points[:, 0] == 1]
part.serve(lambda request: (None, eval(sys.argv[1], {"u": request.values, "exp": np.exp})), points, per_area=True)
