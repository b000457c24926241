"""Compares two results of one model, whatever the ranks and the splitting that made them."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


def fields(path: Path) -> Iterator[tuple[str, Numbers]]:
    """Each array of each subdomain at all written times, with the points in the order of their positions."""
    with h5py.File(path) as file:
        grid, points = file["VTKHDF"], file["VTKHDF/Points"][...]
        owners = np.empty(len(points), int)
        owners[grid["Connectivity"][...]] = np.repeat(grid["CellData/subdomain"], np.diff(grid["Offsets"]))
        for owner in np.unique(owners):
            rows = np.flatnonzero(owners == owner)
            rows = rows[np.lexsort(points[rows].T)]
            yield f"points {owner}", points[rows]
            for name, values in grid["PointData"].items():
                yield f"{name} {owner}", values[...].reshape(-1, len(points), *values.shape[1:])[:, rows]


def record(path: Path) -> Iterator[tuple[str, Any]]:
    with h5py.File(path) as file:
        yield "written", file["VTKHDF"].get("Steps/Values", np.zeros(1))[...]
        yield "times", file["sciagents/times"][...]
        yield from ((f"history {name}", values[...]) for name, values in file["sciagents/probes"].items())
        summary = json.loads(file["sciagents/summary"][()])
    yield from ((f"probe {name}", value) for name, value in summary["probes"].items())
    yield "flows", [0, *(it["flow"] for kind in ("boundaries", "interfaces") for it in summary[kind].values())]
    yield "firings", [0, *(watch.get("time", watch["fired"]) for watch in summary.get("watches", {}).values())]


def difference(reference: Path, parts: Sequence[Path]) -> tuple[float, str]:
    """The largest difference, relative to the size of its array, and that array. Bridged jobs write several `parts`."""
    wanted = dict(fields(reference))
    found = dict(field for part in parts for field in fields(part))
    if found.keys() != wanted.keys():
        return np.inf, "the list of arrays"
    wanted.update(record(reference))
    differences = []
    for name, values in [*found.items(), *(entry for part in parts for entry in record(part))]:
        # A part that is not elastic has NaN for its displacement.
        if not np.array_equal(np.isnan(values), np.isnan(wanted[name])):
            return np.inf, name
        ours, theirs = np.nan_to_num(values).astype(float), np.nan_to_num(wanted[name])
        differences.append((float(np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1.0)), name))
    return max(differences)
