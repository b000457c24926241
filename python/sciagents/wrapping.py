"""Wraps a solver, so that a model can name it as `solver = { command = ["python3", "solver.py"] }`."""

import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _wire
from ._centres import Centres

_VERSION = 1

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Kind = Literal["values", "fluxes", "robin"]


@dataclass(frozen=True)
class Step:
    """A step in time. In the model's scheme, du/dt is `weights[0] (u - last) - weights[1] (last - before last)`."""

    time: float
    """Where the step ends. The data belong to this time."""
    length: float
    weights: tuple[float, float]


@dataclass(frozen=True)
class Request:
    """The conditions for one solve. A flux is what enters the part through one point.

    The lists have an entry for each of `indices`; those that do not belong to the `kind` are empty.
    """

    kind: Kind
    indices: Indices
    """The solver's points on interfaces and on the model's boundaries, in rising order. They never change."""
    areas: Floats
    """The integral of each one's basis function over those faces."""
    values: Floats
    fluxes: Floats
    conductances: Floats
    """Robin data: `flux + conductance * value = load`."""
    loads: Floats
    step: Step | None
    parameters: dict[str, float]


Solve = Callable[[Request], tuple[ArrayLike | None, ArrayLike | None]]


class Part:
    """The subdomain that this process solves, as the model describes it. Make one, and call `serve`."""

    name: str
    dimension: int
    axisymmetric: bool
    time: tuple[float, float] | None
    """The start and the end, in a transient model."""
    parameters: dict[str, float]
    points: Floats
    """A mesh of the part's shape, which the solver may use: a row for each point."""
    initial: Floats | None
    """The subdomain's `initial` at those points, if it has one."""

    def __init__(self) -> None:
        # Programs that this one starts must not take the pipes for their own.
        requests, replies = (os.environ.pop(f"SCIAGENTS_{name}", "") for name in ("REQUESTS", "REPLIES"))
        if not (requests and replies):
            raise RuntimeError("sciagents starts this program: name it in `solver.command`, and run the model")
        self._requests = Path(requests).open("rb")  # noqa: SIM115
        self._replies = Path(replies).open("wb")  # noqa: SIM115
        _, part = _wire.receive(self._requests) or ("", {})
        self.name, self.dimension, self.axisymmetric = part["name"], part["dimension"], part["axisymmetric"]
        self.time = part["time"] and tuple(part["time"])
        self.parameters, self.points = part["parameters"], part["points"]
        self.initial = part["initial"] if len(part["initial"]) else None
        self.cell_blocks: list[Indices] = part["cells"]
        """That mesh's cells: a table for each shape of cell, with a row of points for each cell, in VTK's order."""

    @property
    def cells(self) -> Indices:
        """The cells of a mesh that has one shape of cell."""
        if len(self.cell_blocks) > 1:
            raise ValueError("the mesh has several shapes of cell; use `cell_blocks`")
        return self.cell_blocks[0]

    def serve(
        self,
        solve: Solve,
        points: ArrayLike | None = None,
        cells: ArrayLike | Sequence[ArrayLike] | None = None,
        *,
        faces: ArrayLike | Sequence[ArrayLike] | None = None,
        takes: Kind | Sequence[Kind] = "values",
        state: NDArray[Any] | Sequence[NDArray[Any]] | None = None,
        initial: ArrayLike | None = None,
        field: bool | None = None,
        per_area: bool = False,
        supply: float | None = None,
        follows_parameters: bool = False,
        centred: bool = False,
    ) -> None:
        """Answers requests until the run ends.

        `solve` returns the values and the fluxes, each for all points or for `request.indices` alone. The fluxes are
        the residual `A u - b` of the part's own equations. One that follows from the request may be None.

        points: a row of coordinates for each. Without them, the solver uses the part's mesh.
        cells: the whole mesh, as a row of points for each cell, corners first.
        faces: or else the interface's faces, in the same form. With neither, the points are the interface's alone.
        takes: the kinds of request that `solve` can meet.
        state: in a transient model, all arrays that a step changes. They are saved and rolled back in place.
        initial: the field at the start of a transient model.
        field: whether `solve` returns the values at all points. By default, it must if there is a mesh.
        per_area: fluxes, loads and conductances are for each unit of area.
        supply: for a part that takes only fluxes, and whose level nothing fixes, the total of its sources.
        follows_parameters: `solve` reads `request.parameters`, so they may change during the run.
        centred: `solve` takes a value at the centre of each of the `faces`, and returns the flux through each.
        """
        points = None if points is None else _floats(points)
        if centred:
            blocks = _blocks(faces)
            if points is None or blocks is None or takes != "values":
                raise ValueError("a `centred` solver states `points` and `faces`, and takes values")
            centres = Centres(points[:, : self.dimension], blocks, self.axisymmetric)
            solve, per_area = _at_corners(solve, centres, per_area), False
        has_field = (points is None or cells is not None) if field is None else field
        arrays = [state] if isinstance(state, np.ndarray) else state or []
        session = _Session(solve, len(self.points if points is None else points), has_field, arrays, initial)
        can = {"field": has_field, "roll_back": state is not None, "checkpoint": state is not None}
        offer = {
            "version": _VERSION,
            "takes": [takes] if isinstance(takes, str) else list(takes),
            "can": [word for word, is_so in (can | {"parameters": follows_parameters}).items() if is_so],
            "points": points,
            "cells": _blocks(cells),
            "faces": _blocks(faces),
            "per_area": bool(per_area),
            "supply": None if supply is None else float(supply),
        }
        with self._requests, self._replies:
            _wire.reply(self._replies, "get_capabilities", offer)
            while request := _wire.receive(self._requests):
                verb, content = request
                _wire.reply(self._replies, verb, getattr(session, verb)(content) or {})


def _at_corners(solve: Solve, centres: Centres, per_area: bool) -> Solve:
    def solve_at_corners(request: Request) -> tuple[None, Floats]:
        faces = np.arange(len(centres.areas))
        _, fluxes = solve(replace(request, indices=faces, areas=centres.areas, values=centres.gather(request.values)))
        if fluxes is None or np.size(fluxes) != len(faces):
            raise ValueError(f"`solve` must return a flux for each of the {len(faces)} faces")
        return None, centres.spread(_floats(fluxes).ravel() * (centres.areas if per_area else 1))

    return solve_at_corners


def _floats(numbers: ArrayLike) -> Floats:
    return np.array(numbers, dtype=np.float64)


def _blocks(rows: Any) -> list[Indices] | None:
    if rows is None:
        return None
    return [np.asarray(block, dtype=np.int64) for block in (rows if len(rows) and np.ndim(rows[0]) == 2 else [rows])]


class _Session:
    """A method for each verb of the protocol."""

    def __init__(
        self,
        solve: Solve,
        point_count: int,
        has_field: bool,
        state: Sequence[NDArray[Any]],
        initial: ArrayLike | None,
    ) -> None:
        self.solve, self.point_count, self.has_field, self.state = solve, point_count, has_field, state
        self.field = None if initial is None else _floats(np.broadcast_to(initial, point_count))
        self.save_step({})

    def interface(self, content: dict[str, Any]) -> None:
        self.indices, self.areas = content["indices"], content["areas"]
        self.indices.flags.writeable = self.areas.flags.writeable = False

    def next_iteration(self, content: dict[str, Any]) -> dict[str, Any]:
        kind: Kind = "values" if "values" in content else "fluxes" if "fluxes" in content else "robin"
        lists = {key: content.get(key, np.empty(0)) for key in ("values", "fluxes", "conductances", "loads")}
        step = content["step"]
        step = step and Step(step["time"], step["length"], tuple(step["weights"]))
        answer = self.solve(
            Request(kind, self.indices, self.areas, step=step, parameters=content["parameters"], **lists)
        )
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise TypeError("`solve` must return a pair: the values and the fluxes")
        values, fluxes = (None if numbers is None else _floats(numbers).ravel() for numbers in answer)
        if self.has_field:
            if values is None or len(values) != self.point_count:
                given = "no" if values is None else len(values)
                raise ValueError(f"`solve` returned {given} values for {self.point_count} points; or say field=False")
            self.field = values
        return {"values": self.on_interface(values), "fluxes": self.on_interface(fluxes)}

    def on_interface(self, numbers: Floats | None) -> Floats | None:
        return numbers[self.indices] if numbers is not None and len(numbers) == self.point_count else numbers

    def get_solution(self, _: dict[str, Any]) -> dict[str, Any]:
        return {"values": self.field}

    def save_step(self, _: dict[str, Any]) -> None:
        self.saved, self.saved_field = [array.copy() for array in self.state], self.field

    def roll_back(self, _: dict[str, Any]) -> None:
        self.field = self.saved_field
        for array, saved in zip(self.state, self.saved, strict=True):
            array[...] = saved

    def get_state(self, _: dict[str, Any]) -> dict[str, Any]:
        file = io.BytesIO()
        for array in self.saved:
            np.save(file, array, allow_pickle=False)
        return {"state": np.frombuffer(file.getvalue(), np.uint8)}

    def set_state(self, content: dict[str, Any]) -> None:
        file = io.BytesIO(content["state"].tobytes())
        self.saved, self.saved_field = [np.load(file, allow_pickle=False) for _ in self.state], None
        self.roll_back({})
