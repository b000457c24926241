"""Compares two results of one model, whatever the ranks and the splitting that made them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sciagents import Result

# A uniform `u` leaves fluxes and flows below this fraction of itself. They have no size to be compared with.
ROUND_OFF = 1e-13


def fields(path: Path) -> Iterator[tuple[str, Any]]:
    """Each array of each subdomain at all written times, with the points in the order of their positions."""
    with Result(path) as result:
        for part in result.stored_parts:
            points = result.points(part)
            order = np.lexsort(points.T)
            yield f"points of {part}", points[order]
            for name in result.fields:
                yield f"{name} of {part}", [result.field(name, part, step)[order] for step in range(len(result.times))]


def record(path: Path) -> Iterator[tuple[str, Any]]:
    with Result(path) as result:
        summary = result.summary
        yield "written", result.times
        yield "times", result.probes()["t"]
        yield from ((f"history {name}", result.history(name)) for name in summary["probes"])
    yield from ((f"probe {name}", value) for name, value in summary["probes"].items())
    # Each field has its own unit, so its flows are an array of their own.
    for name, own in {"u": summary, **summary.get("fields", {})}.items():
        flows = [it["flow"] for kind in ("boundaries", "interfaces") for it in own[kind].values()]
        yield f"flows of field {name}", [0, *flows]
    yield "firings", [0, *(watch.get("time", watch["fired"]) for watch in summary.get("watches", {}).values())]


def difference(reference: Path, parts: Sequence[Path]) -> tuple[float, str]:
    """The largest difference, relative to the size of its array, and that array. Bridged jobs write several `parts`."""
    wanted = dict(fields(reference))
    found = dict(field for part in parts for field in fields(part))
    if found.keys() != wanted.keys():
        return np.inf, "the list of arrays"
    wanted.update(record(reference))
    largest = max((np.abs(np.nan_to_num(it)).max() for name, it in found.items() if name.startswith("u of")), default=0)
    differences = []
    for name, values in [*found.items(), *(entry for part in parts for entry in record(part))]:
        # A part has NaN for a field that it lacks, and a line has null outside the model.
        ours, theirs = np.array(values, float), np.array(wanted[name], float)
        if not np.array_equal(np.isnan(ours), np.isnan(theirs)):
            return np.inf, name
        ours, theirs = np.nan_to_num(ours), np.nan_to_num(theirs)
        if name.startswith(("flux of", "flows of field u")) and np.abs([ours, theirs]).max() < ROUND_OFF * largest:
            continue
        differences.append((float(np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1.0)), name))
    return max(differences)
