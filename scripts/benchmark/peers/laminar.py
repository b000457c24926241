"""What both peers of the flow workloads share."""

import math
from collections.abc import Callable

ACCURACY = {"cylinder2d": 0.001, "cavity2d": 0.005, "cylinder3d": 0.01}
RAYLEIGH_STEPS, PRANDTL = (1e4, 1e5, 1e6), 0.71
# The drag coefficient of a unit of force, in 2D and 3D.
COEFFICIENT = {2: 500, 3: 500 / 0.41}
# Factors serve for as long as each step is this much smaller than the last.
SLOWEST = 0.3


def newton(factor: Callable[[], None], step: Callable[[], float], tolerance: float) -> None:
    """`step` solves with the last factors, and returns the relative change."""
    last, is_stale = math.inf, True
    for _ in range(50):
        if is_stale:
            factor()
        change = step()
        if change < tolerance:
            return
        last, is_stale = change, change > SLOWEST * min(last, 1)
    raise RuntimeError("Newton's method does not converge")
