"""Opens the result files of `sciagents run`."""

import json
import math
import os
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._seal import is_intact
from .tables import Table

if TYPE_CHECKING:
    import pyvista

Floats = NDArray[np.float64]

FORMAT_VERSION = 1
# VTK's cell types. Results of version 0.1 have the first, which VTK before 9.7 takes to be inside out.
PLAIN_WEDGES, LAGRANGE_WEDGE = (13, 32), 73


class Reading(NamedTuple):
    """A value and its estimated absolute error, which is infinite if the value is singular, and NaN if not known."""

    value: float
    uncertainty: float


class Extreme(NamedTuple):
    """A probe's extreme. What does not apply to the probe is None, as `time` is without `over_time`."""

    value: float
    uncertainty: float
    part: str | None
    location: tuple[float, ...] | None
    time: float | None


class Result:
    """A result file, open for reading.

        with sciagents.Result("plate.hdf") as result:
            hottest = result.field("u", part="copper").max()
            current, error_bar = result.flow("terminal", "V")

    A `part` is a subdomain's name; None is the whole model. A `step` indexes `times`, and -1 is the last.
    Opening reads the whole file once, and raises ValueError if it is damaged.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        # Only here, so that a wrapped solver neither waits for HDF5 nor meets a second copy of it.
        import h5py

        damaged = "is damaged, or has changed since it was written; copy it again, or run the model again"
        try:
            self._file = h5py.File(path, "r")
        except BlockingIOError as error:
            raise BlockingIOError(f"another program has locked {path} for writing; close it there first") from error
        except OSError as error:
            if error.errno is not None:
                raise
            raise ValueError(f"{path} is not a result of sciagents, or {damaged}") from error
        try:
            version = self._file["sciagents"].attrs["format_version"]
        except (KeyError, OSError, RuntimeError):
            version = None
        # A later format may have another checksum, so its version is asked first.
        if version is not None and version > FORMAT_VERSION:
            cause = "has a newer format; update this package"
        elif not is_intact(path):
            cause = damaged
        else:
            cause = "is not a result of sciagents" if version is None else ""
        if cause:
            self.close()
            raise ValueError(f"{path} {cause}")
        self._grid, self._record = self._file["VTKHDF"], self._file["sciagents"]
        self._rows: dict[str | None, slice] = {None: slice(0, len(self._grid["Points"]))}

        self.path = Path(path)
        #: What `run --json` prints.
        self.summary: dict[str, Any] = json.loads(self._record["summary"][()])
        self.parts: list[str] = list(self._record["subdomains"].asstr())
        #: The names of all point arrays: values, fluxes, velocities, displacements and stresses.
        self.fields: list[str] = list(self._grid["PointData"])
        #: The scalar fields that were solved for: `u`, if some part has it, and then the named ones.
        self.scalar_fields: list[str] = [it for it in ("u", *self.summary.get("fields", ())) if it in self.fields]
        #: Those of the written steps; one in a steady result.
        self.times: Floats = self._grid.get("Steps/Values", self._record["times"])[...]
        #: The arguments of `--set`, as typed, and "--steady" if that was given.
        self.overrides: list[str] = list(self._record["model/overrides"].asstr())
        #: The words of `[labels]`, by field, parameter or "t", and the probes' units.
        self.labels: dict[str, str] = self.summary.get("labels", {})
        self.units: dict[str, str] = self.summary.get("units", {})
        #: The argument of `--refine`.
        self.refine = int(self._record["model"].attrs["refine"])

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> "Result":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    @cached_property
    def stored_parts(self) -> list[str]:
        """Those whose fields are here: all of `parts`, unless bridged jobs shared them."""
        return [self.parts[owner] for owner in np.unique(self._owners)]

    def points(self, part: str | None = None) -> Floats:
        """A row of x, y and z for each point. Every part has points of its own, so those on interfaces repeat."""
        return np.asarray(self._grid["Points"][self._points(part)])

    def field(self, name: str = "u", part: str | None = None, step: int = -1) -> Floats:
        """A value, or a row of components, for each of `points(part)`. It is NaN in a part that lacks the field."""
        _check("field", name, self.fields)
        if not -len(self.times) <= step < len(self.times):
            raise IndexError(f"there is no step {step}; the result has {len(self.times)}")
        first, rows = step % len(self.times) * len(self._grid["Points"]), self._points(part)
        return np.asarray(self._grid["PointData"][name][first + rows.start : first + rows.stop])

    def flux(self, name: str = "u", part: str | None = None, step: int = -1) -> Floats:
        """The three components of `-diffusion grad` of a scalar field, for each of `points(part)`."""
        _check("scalar field", name, self.scalar_fields)
        return self.field("flux" if name == "u" else f"{name}_flux", part, step)

    def parts_with(self, name: str) -> list[str]:
        """The `stored_parts` that have values of one of `fields`."""
        _check("field", name, self.fields)
        return [part for part in self.stored_parts if not np.isnan(self.field(name, part)).all()]

    def field_summary(self, name: str = "u") -> dict[str, Any]:
        """A scalar field's `boundaries`, `interfaces`, `subdomains`, `balance`, and perhaps `uncertainty` and `error`.

        The keys are the same for `u` as for a named field. `subdomains` has `min` and `max` of the parts with values.
        """
        _check("scalar field", name, self.scalar_fields)
        own = self.summary if name == "u" else self.summary["fields"][name]
        parts = own["subdomains"].items()
        ranges = {part: {"min": it["min"], "max": it["max"]} for part, it in parts if it["min"] is not None}
        keys = ("boundaries", "interfaces", "balance", "uncertainty", "error")
        return {key: own[key] for key in keys if key in own} | {"subdomains": ranges}

    def probe(self, name: str) -> Reading:
        """A probe's value with its error bar. `line` reads a line probe, and "peak.cell_1" one part of an `each`.

        The value of a `time_when` that never holds is NaN.
        """
        _check("probe", name, [probe for probe, value in self._probes.items() if not isinstance(value, list)])
        bars = self.summary.get("uncertainty")
        owner = {"uncertainty": {"probes": _flat(bars["probes"])}} if bars else {}
        return _reading(self._probes[name], owner, "probes", name)

    def each(self, name: str) -> dict[str, Reading]:
        """The values of a probe with `each`, by part."""
        probes = self.summary["probes"]
        _check("probe with `each`", name, [probe for probe, value in probes.items() if isinstance(value, dict)])
        return {part: self.probe(f"{name}.{part}") for part in probes[name]}

    def extreme(self, name: str) -> Extreme:
        """A probe's value, with the part, the place and the time at which it has that minimum or maximum."""
        value, bar = self.probe(name)
        part, at, time = (_flat(self.summary.get(key, {})).get(name) for key in ("parts", "locations", "times"))
        return Extreme(value, bar, part, None if at is None else tuple(at), time)

    def flow(self, name: str, field: str = "u") -> Reading:
        """The last flow of a scalar field out of a boundary or across an interface, with its error bar."""
        own = self.field_summary(field)
        _check("boundary or interface", name, [*own["boundaries"], *own["interfaces"]])
        kind = "boundaries" if name in own["boundaries"] else "interfaces"
        return _reading(own[kind][name]["flow"], own, kind, name)

    def sensitivity(self, output: str, parameter: str, field: str = "u") -> float:
        """The derivative of a probe, or else of a field's flow at a boundary or an interface. NaN if it is not known.

        `summary["sensitivities"]` has those of lines, forces and coolants too.
        """
        tree = self.summary.get("sensitivities", {"parameters": {}})
        _check("sensitivity to", parameter, list(tree["parameters"]))
        _check("field", field, ["u", *tree.get("fields", ())])
        own = tree if field == "u" else tree["fields"][field]
        known = own.get("interfaces", {}) | own.get("boundaries", {})
        for name, slopes in own.get("probes", {}).items():
            if isinstance(self.summary["probes"][name], dict):
                known |= {f"{name}.{part}": it for part, it in slopes.items()}
            elif name not in self.lines:
                known[name] = slopes
        _check("probe, boundary or interface", output, list(known))
        return math.nan if known[output][parameter] is None else float(known[output][parameter])

    def volume_flow(self, name: str) -> Reading:
        """The last volume of fluid that leaves a boundary or crosses an interface in a unit of time."""
        kinds = self._kinds_with("volume_flow", name)
        bars = {"uncertainty": self.summary["uncertainty"]["volume_flows"]} if "uncertainty" in self.summary else {}
        return _reading(self.summary[kinds[name]][name]["volume_flow"], bars, kinds[name], name)

    def outlet(self, channel: str) -> Reading:
        """The last temperature of a channel's coolant at its outlet."""
        _check("channel", channel, list(self.summary.get("channels", {})))
        bars = {"uncertainty": self.summary["uncertainty"]["channels"]} if "uncertainty" in self.summary else {}
        return _reading(self.summary["channels"][channel]["outlet"], bars, channel, "outlet")

    def force(self, name: str) -> tuple[Reading, ...]:
        """By axis, the last force on the model at a boundary, or on the second side of an interface."""
        return self._load("force", name)

    def moment(self, name: str) -> tuple[Reading, ...]:
        """The moment of a `force` about the x, y and z axes."""
        return self._load("moment", name)

    def _kinds_with(self, key: str, name: str) -> dict[str, str]:
        kinds = {
            it: kind for kind in ("interfaces", "boundaries") for it, row in self.summary[kind].items() if key in row
        }
        _check(f"boundary or interface with a {key}", name, list(kinds))
        return kinds

    def _load(self, key: str, name: str) -> tuple[Reading, ...]:
        kinds = self._kinds_with(key, name)
        bars = {"uncertainty": self.summary["uncertainty"][f"{key}s"]} if "uncertainty" in self.summary else {}
        return tuple(_reading(value, bars, kinds[name], name) for value in self.summary[kinds[name]][name][key])

    def history(self, probe: str) -> Floats:
        """A row for every time step, written or not, and a column for each of the probe's points."""
        _check("probe", probe, list(self._probes))
        return np.asarray(self._history(probe)[...])

    def probes(self) -> Table:
        """The column `t`, and one for each probe but the lines, with a row for every time step, written or not."""
        names = [name for name, value in self._probes.items() if not isinstance(value, list)]
        # No probe has `|` in its name.
        columns = {("t|probe" if name == "t" else name): self._history(name)[:, 0] for name in names}
        return Table({"t": self._record["times"][...]} | columns)

    @property
    def lines(self) -> list[str]:
        """The names of the line probes."""
        return [name for name, value in self.summary["probes"].items() if isinstance(value, list)]

    def line(self, name: str, row: int = -1) -> Table:
        """The columns `distance`, `x`, `y`, `z` and `value` of a line probe, at the time of this row of `probes()`."""
        _check("line probe", name, self.lines)
        history = self._history(name)
        start, end = history.attrs["line"]
        points = np.linspace(start, end, history.shape[1])
        x, y, z = points.T
        return Table(distance=np.linalg.norm(points - points[0], axis=1), x=x, y=y, z=z, value=history[row])

    def mesh(self, part: str | None = None, step: int = -1) -> "pyvista.UnstructuredGrid":
        """The cells with all fields, and the cell field `subdomain`, which indexes `parts`. It needs pyvista."""
        import pyvista

        cells = self._cells(part)
        offsets = self._grid["Offsets"][cells.start : cells.stop + 1]
        nodes = self._nodes(cells) - self._points(part).start
        counted = np.insert(nodes, offsets[:-1] - offsets[0], np.diff(offsets))
        types = self._grid["Types"][cells]
        types[np.isin(types, PLAIN_WEDGES)] = LAGRANGE_WEDGE
        mesh = pyvista.UnstructuredGrid(counted, types, self.points(part))
        # pyvista shows the array that it is given first.
        main = [name for name in (*self.scalar_fields, "von_mises") if name in self.fields]
        for name in dict.fromkeys(main + self.fields):
            mesh.point_data[name] = self.field(name, part, step)
        mesh.cell_data.set_array(self._owners[cells], "subdomain")
        return mesh

    @cached_property
    def _probes(self) -> dict[str, Any]:
        return _flat(self.summary["probes"])

    @cached_property
    def _owners(self) -> NDArray[np.int32]:
        return np.asarray(self._grid["CellData/subdomain"][...])

    def _cells(self, part: str | None) -> slice:
        if part is None:
            return slice(0, len(self._grid["Types"]))
        _check("part", part, self.parts)
        start, stop = np.searchsorted(self._owners, self.parts.index(part) + np.arange(2))
        if start == stop:
            raise KeyError(f"part {part!r} is in the result of another of the bridged jobs")
        return slice(int(start), int(stop))

    def _nodes(self, cells: slice) -> NDArray[np.int64]:
        offsets = self._grid["Offsets"]
        return np.asarray(self._grid["Connectivity"][offsets[cells.start] : offsets[cells.stop]])

    def _points(self, part: str | None) -> slice:
        if part not in self._rows:
            nodes = self._nodes(self._cells(part))
            self._rows[part] = slice(int(nodes.min()), int(nodes.max()) + 1)
        return self._rows[part]

    def _history(self, probe: str) -> Any:
        return self._record["probes"]["|." if probe == "." else probe]


def _flat(by_probe: dict[str, Any]) -> dict[str, Any]:
    """Entries by whole names, such as `peak.cell_1` for a probe with `each`."""
    flat: dict[str, Any] = {}
    for name, entry in by_probe.items():
        flat |= {f"{name}.{part}": it for part, it in entry.items()} if isinstance(entry, dict) else {name: entry}
    return flat


def _reading(value: float | None, owner: dict[str, Any], kind: str, name: str) -> Reading:
    bar = owner["uncertainty"][kind][name] if "uncertainty" in owner else math.nan
    return Reading(math.nan if value is None else value, math.inf if bar is None else bar)


def _check(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise KeyError(f"there is no {kind} {name!r}; the result has {', '.join(map(repr, known[:20])) or 'none'}")
