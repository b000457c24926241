"""Wraps a solver, so that a model can name it as `solver = { command = ["python3", "solver.py"] }`."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast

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

    The lists have an entry for each of `indices`; those that do not belong to the `kind` are empty. For the
    displacement, an entry is a row of components, and a flux is the force on the part.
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


Answer = tuple[ArrayLike | None, ArrayLike | None]
Solve = Callable[[Request], Answer]
SolveFields = Callable[[dict[str, Request]], Mapping[str, Answer]]
Kinds = Kind | Sequence[Kind]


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
    fields: list[str]
    """The fields that the solver exchanges."""
    initials: dict[str, Floats]
    """The `initial` at the part's points, of each of those fields that has one."""
    initial: Floats | None
    """The same for the first field."""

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
        self.fields = part["exchanges"]
        of_fields = _wire.by_field(self.fields, part)
        self.initials = {name: own["initial"] for name, own in of_fields.items() if len(own["initial"])}
        self.initial = self.initials.get(self.fields[0])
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
        solve: Solve | SolveFields,
        points: ArrayLike | None = None,
        cells: ArrayLike | Sequence[ArrayLike] | None = None,
        *,
        faces: ArrayLike | Sequence[ArrayLike] | None = None,
        takes: Kinds | Mapping[str, Kinds] = "values",
        state: NDArray[Any] | Sequence[NDArray[Any]] | None = None,
        initial: ArrayLike | Mapping[str, ArrayLike] | None = None,
        field: bool | None = None,
        per_area: bool = False,
        supply: float | None = None,
        follows_parameters: bool = False,
        centred: bool = False,
    ) -> None:
        """Answers requests until the run ends.

        `solve` returns the values and the fluxes, each for all points or for `request.indices` alone. The fluxes are
        the residual `A u - b` of the part's own equations. One that follows from the request may be None.
        With several fields, it takes a request for each and returns such a pair for each, both by name. `takes` and
        `initial` may then be given by name too.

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
            if len(self.fields) > 1 or "displacement" in self.fields:
                raise ValueError("`centred` serves one scalar field; state the faces' centres as bare `points` instead")
            centres = Centres(points[:, : self.dimension], blocks, self.axisymmetric)
            solve, per_area = _at_corners(cast(Solve, solve), centres, per_area), False
        has_field = (points is None or cells is not None) if field is None else field
        arrays = [state] if isinstance(state, np.ndarray) else state or []
        count = len(self.points if points is None else points)
        shapes = {name: (count, self.dimension) if name == "displacement" else (count,) for name in self.fields}
        if len(shapes) > 1 and not (initial is None or isinstance(initial, Mapping)):
            raise TypeError(f"with several fields, give `initial` by name, as in {{'{self.fields[0]}': 0}}")
        session = _Session(solve, shapes, has_field, arrays, self._by_name("initial", initial))
        kinds = dict.fromkeys(self.fields, "values") | self._by_name("takes", takes)
        taken = {name: {"takes": [it] if isinstance(it, str) else list(it)} for name, it in kinds.items()}
        can = {"field": has_field, "roll_back": state is not None, "checkpoint": state is not None}
        offer = {
            "version": _VERSION,
            **_wire.of_fields(taken),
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

    def _by_name(self, argument: str, given: Any) -> dict[str, Any]:
        """An argument that holds for all fields, or names those for which it does."""
        if not isinstance(given, Mapping):
            return {} if given is None else dict.fromkeys(self.fields, given)
        if unknown := given.keys() - self.fields:
            raise ValueError(f"`{argument}` names {sorted(unknown)}, but `solver.fields` in the model is {self.fields}")
        return dict(given)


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


def _rows(numbers: ArrayLike, row: list[int]) -> Floats:
    """A flat list does not tell in which order it has the components of a vector, so those must come in rows."""
    array = _floats(numbers)
    if row and [*array.shape[1:]] != row:
        raise ValueError(
            f"`solve` must return a row of {row[0]} components for each point, not the shape {array.shape}"
        )
    return array if row else array.ravel()


def _blocks(rows: Any) -> list[Indices] | None:
    if rows is None:
        return None
    return [np.asarray(block, dtype=np.int64) for block in (rows if len(rows) and np.ndim(rows[0]) == 2 else [rows])]


class _Session:
    """A method for each verb of the protocol. `shapes` has the shape of each whole field."""

    def __init__(
        self,
        solve: Callable[[Any], Any],
        shapes: Mapping[str, tuple[int, ...]],
        has_field: bool,
        state: Sequence[NDArray[Any]],
        initials: dict[str, ArrayLike],
    ) -> None:
        self.solve, self.shapes, self.has_field, self.state = solve, shapes, has_field, state
        self.fields = {name: _floats(np.broadcast_to(initial, shapes[name])) for name, initial in initials.items()}
        self.save_step({})

    def interface(self, content: dict[str, Any]) -> None:
        self.interfaces = _wire.by_field([*self.shapes], content)
        for own in self.interfaces.values():
            own["indices"].flags.writeable = own["areas"].flags.writeable = False

    def next_iteration(self, content: dict[str, Any]) -> dict[str, Any]:
        step = content["step"]
        step = step and Step(step["time"], step["length"], tuple(step["weights"]))
        requests = {}
        for name, own in _wire.by_field([*self.shapes], content).items():
            kind: Kind = "values" if "values" in own else "fluxes" if "fluxes" in own else "robin"
            lists = {key: own.get(key, np.empty(0)) for key in ("values", "fluxes", "conductances", "loads")}
            requests[name] = Request(
                kind, **self.interfaces[name], **lists, step=step, parameters=content["parameters"]
            )
        answers = self.solve(requests) if len(requests) > 1 else {name: self.solve(requests[name])}
        if not (isinstance(answers, Mapping) and answers.keys() == requests.keys()):
            raise TypeError(f"`solve` must return a dictionary with a pair for each of {[*requests]}")
        return _wire.of_fields({name: self.checked(name, answers[name]) for name in requests})

    def checked(self, name: str, answer: Any) -> dict[str, Any]:
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise TypeError("`solve` must return a pair: the values and the fluxes")
        (count, *row), indices = self.shapes[name], self.interfaces[name]["indices"]
        values, fluxes = (None if numbers is None else _rows(numbers, row) for numbers in answer)
        if self.has_field:
            if values is None or len(values) != count:
                given = "no" if values is None else len(values)
                raise ValueError(f"`solve` returned {given} values for {count} points; or say field=False")
            self.fields = self.fields | {name: values}
        lists = {"values": values, "fluxes": fluxes}
        return {key: it[indices] if it is not None and len(it) == count else it for key, it in lists.items()}

    def get_solution(self, _: dict[str, Any]) -> dict[str, Any]:
        return _wire.of_fields({name: {"values": self.fields.get(name)} for name in self.shapes})

    def save_step(self, _: dict[str, Any]) -> None:
        self.saved, self.saved_fields = [array.copy() for array in self.state], self.fields

    def roll_back(self, _: dict[str, Any]) -> None:
        self.fields = self.saved_fields
        for array, saved in zip(self.state, self.saved, strict=True):
            array[...] = saved

    def get_state(self, _: dict[str, Any]) -> dict[str, Any]:
        file = io.BytesIO()
        for array in self.saved:
            np.save(file, array, allow_pickle=False)
        return {"state": np.frombuffer(file.getvalue(), np.uint8)}

    def set_state(self, content: dict[str, Any]) -> None:
        file = io.BytesIO(content["state"].tobytes())
        self.saved, self.saved_fields = [np.load(file, allow_pickle=False) for _ in self.state], {}
        self.roll_back({})
