"""Rewrites a binary Gmsh 4.1 file of simplices as plain arrays, in the same order.

Arguments: the .msh file and the .npz file.
"""

import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from dolfinx import cpp, mesh

NODES_OF_TYPE = {1: 2, 2: 3, 4: 4, 8: 3, 9: 6, 11: 10}


class Section:
    def __init__(self, data: bytes, name: str) -> None:
        heading = f"\n${name}\n".encode()
        self.data, self.offset = data, data.index(heading) + len(heading)

    def take(self, kind: str, count: int) -> Any:
        values = np.frombuffer(self.data, kind, count, self.offset)
        self.offset += values.nbytes
        return values

    def counted_tags(self) -> Any:
        return self.take("i4", self.take("i8", 1)[0])


def groups_of_entities(section: Section) -> dict[tuple[int, int], Any]:
    groups = {}
    for dimension, count in enumerate(section.take("i8", 4)):
        for _ in range(count):
            [entity] = section.take("i4", 1)
            section.take("f8", 6 if dimension else 3)
            groups[dimension, entity] = section.counted_tags()
            if dimension:
                section.counted_tags()
    return groups


def nodes(section: Section) -> tuple[Any, Any]:
    """The points, and for each node tag its row among them."""
    blocks, count, _, largest = section.take("i8", 4)
    tags, points = [], []
    for _ in range(blocks):
        section.take("i4", 3)
        [size] = section.take("i8", 1)
        tags.append(section.take("i8", size))
        points.append(section.take("f8", 3 * size).reshape(-1, 3))
    rows = np.zeros(largest + 1, np.int32)
    rows[np.concatenate(tags)] = np.arange(count)
    return np.concatenate(points), rows


def elements(section: Section, groups: dict[tuple[int, int], Any]) -> dict[int, Any]:
    """By dimension, a row for each element: its group, then its node tags."""
    blocks: dict[int, list[Any]] = {}
    for _ in range(section.take("i8", 4)[0]):
        dimension, entity, kind = section.take("i4", 3)
        [size] = section.take("i8", 1)
        rows = section.take("i8", size * (1 + NODES_OF_TYPE[kind])).reshape(size, -1).copy()
        rows[:, 0] = groups[dimension, entity].item()
        blocks.setdefault(int(dimension), []).append(rows)
    return {dimension: np.concatenate(rows) for dimension, rows in blocks.items()}


def groups_of_sides(corners: Any, facets: Any, facet_groups: Any) -> Any:
    """For each cell, the group of the side opposite each corner, or 0."""

    def keys(rows: Any) -> Any:
        return np.ravel_multi_index(tuple(np.sort(rows).T), (corners.max() + 1,) * rows.shape[1])

    known = keys(facets)
    order = known.argsort()
    sides = np.stack([keys(np.delete(corners, corner, axis=1)) for corner in range(corners.shape[1])], axis=1)
    nearest = order[np.searchsorted(known[order], sides).clip(max=len(known) - 1)]
    return np.where(known[nearest] == sides, facet_groups[nearest], 0)


def convert(source: str, target: str) -> None:
    data = Path(source).read_bytes()
    names = re.findall(r'^\d (\d+) "(.*)"$', data[: data.index(b"$EndPhysicalNames")].decode("latin1"), re.MULTILINE)
    points, rows = nodes(Section(data, "Nodes"))
    by_dimension = elements(Section(data, "Elements"), groups_of_entities(Section(data, "Entities")))
    dimension = max(by_dimension)
    cells, facets = by_dimension[dimension], by_dimension[dimension - 1]
    shape = mesh.CellType.triangle if dimension == 2 else mesh.CellType.tetrahedron
    np.savez(
        target,
        points=points[:, :dimension],
        cells=rows[cells[:, 1:]][:, cpp.io.perm_gmsh(shape, cells.shape[1] - 1)],
        groups=cells[:, 0].astype(np.int8),
        sides=groups_of_sides(cells[:, 1 : dimension + 2], facets[:, 1 : dimension + 1], facets[:, 0]).astype(np.int8),
        tags=[int(tag) for tag, _ in names],
        names=[name for _, name in names],
    )


if __name__ == "__main__":
    convert(*sys.argv[1:])
