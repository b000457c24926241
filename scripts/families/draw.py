"""What the families share: random values, materials, roots and Bessel functions."""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Answer(NamedTuple):
    exact: float
    scale: float
    """What a relative error is measured against: the value's own size, or for a temperature its rise."""


class Drawn(NamedTuple):
    text: str
    answers: dict[str, Answer]
    """By the path in the summary."""


class Material(NamedTuple):
    conductivity: float
    capacity: float

    @property
    def diffusivity(self) -> float:
        return self.conductivity / self.capacity

    @property
    def keys(self) -> str:
        return f"diffusion = {self.conductivity}\ncapacity = {self.capacity}"


# From copper, aluminium and steels to glass, concrete and a plastic.
MATERIALS = [
    Material(*it) for it in [(400, 3.4e6), (200, 2.4e6), (50, 3.6e6), (15, 4e6), (1, 2e6), (1.4, 2e6), (0.2, 1.8e6)]
]


class Draw(random.Random):
    def between(self, low: float, high: float) -> float:
        """Evenly in the logarithm, to three digits, as a user would type it."""
        return float(f"{math.exp(self.uniform(math.log(low), math.log(high))):.3g}")

    def material(self) -> Material:
        return self.choice(MATERIALS)

    def ambient(self) -> float:
        return self.choice([0, 20, 293.15])


def own(exact: float) -> Answer:
    return Answer(float(exact), abs(float(exact)))


def above(ambient: float, rise: float) -> Answer:
    return Answer(ambient + float(rise), abs(float(rise)))


def bisect(function: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The root within each pair of ends."""
    sign = np.sign(function(high))
    for _ in range(64):
        middle = (low + high) / 2
        is_above = np.sign(function(middle)) == sign
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return low


def slab_modes(biot: float, count: int) -> tuple[Array, Array]:
    """The roots of `b tan b = biot`, and the coefficients of the series of `cos(b x)` that is 1."""
    starts = np.pi * np.arange(count, dtype=np.float64)
    roots = bisect(lambda b: b * np.sin(b) - biot * np.cos(b), starts, starts + np.pi / 2)
    return roots, 4 * np.sin(roots) / (2 * roots + np.sin(2 * roots))


def bessel(order: int, argument: Array) -> Array:
    angles = np.pi * (np.arange(2000) + 0.5) / 2000
    return np.asarray(np.cos(order * angles - np.outer(argument, np.sin(angles))).mean(axis=1))


def erfcx(argument: float) -> float:
    """`exp(x^2) erfc(x)`."""
    if argument < 25:
        return math.exp(argument**2) * math.erfc(argument)
    return (1 - 0.5 / argument**2 + 0.75 / argument**4) / (argument * math.sqrt(math.pi))
