#!/usr/bin/env python3
"""Finds the copper spreader of at most 40 g that keeps its chip coolest, with SciPy and the sensitivities of sciagents.

python inputs/optimise-spreader.py
"""

from functools import cache
from pathlib import Path

from scipy.optimize import NonlinearConstraint, minimize

import sciagents

MODEL, NAMES, MOST_GRAMS = Path(__file__).with_name("spreader.toml"), ("radius", "thickness"), 40
# The optimiser works in centimetres, in which both dimensions are near one.
UNIT = 0.01


@cache
def solve(design: tuple[float, ...]) -> sciagents.Result:
    """One run gives the values and the slopes of both probes."""
    values = {name: UNIT * size for name, size in zip(NAMES, design, strict=True)}
    return sciagents.run(MODEL, set=values, sensitivity=NAMES, progress=False)


def value(probe: str, design: tuple[float, ...]) -> float:
    return solve(tuple(design)).probe(probe).value


def slopes(probe: str, design: tuple[float, ...]) -> list[float]:
    return [UNIT * solve(tuple(design)).sensitivity(probe, name) for name in NAMES]


best = minimize(
    lambda design: value("peak", design),
    x0=[2, 0.2],
    jac=lambda design: slopes("peak", design),
    bounds=[(0.8, 5), (0.05, 2)],
    constraints=NonlinearConstraint(lambda it: value("mass", it), 0, MOST_GRAMS, jac=lambda it: [slopes("mass", it)]),
    method="SLSQP",
    # Each run chooses its own mesh, so a gain below the error bar is noise.
    options={"ftol": 0.01},
)
peak, error_bar = solve(tuple(best.x)).probe("peak")
print(f"radius {10 * best.x[0]:.1f} mm, thickness {10 * best.x[1]:.2f} mm: {peak:.2f} ± {error_bar:.2f} °C")
print(f"{value('mass', best.x):.1f} g, after {solve.cache_info().misses} runs")
