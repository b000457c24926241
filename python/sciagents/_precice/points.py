"""Picks the points of the interface from those that a participant states."""

import itertools

import numpy as np
from numpy.typing import NDArray

from ..wrapping import Floats, Indices

_QUADRILATERAL = [[0, 1], [1, 2], [2, 3], [3, 0]]
_HEXAHEDRON = [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]]
_WEDGE = [[0, 1, 2], [3, 4, 5], [0, 1, 4, 3], [1, 2, 5, 4], [2, 0, 3, 5]]
_PYRAMID = [[0, 1, 2, 3], [0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]]
# The corners of each side of a cell, by the dimension and the cell's number of points.
_SIDES = {
    **{(2, count): [*map(list, itertools.combinations(range(3), 2))] for count in (3, 6)},
    **{(3, count): [*map(list, itertools.combinations(range(4), 3))] for count in (4, 10)},
    **{(2, count): _QUADRILATERAL for count in (4, 8, 9)},
    **{(3, count): _HEXAHEDRON for count in (8, 20, 27)},
    **{(3, count): _WEDGE for count in (6, 15, 18)},
    **{(3, count): _PYRAMID for count in (5, 13, 14)},
}
# A point lies behind another if its depth is greater by this fraction of their distance. Between points of a curved
# surface, the facets of the part's mesh cause smaller slopes.
_STEEP = 0.35
# Facets whose normals have a smaller product meet at an edge.
_SMOOTH = np.cos(np.radians(35))


def distinct(points: Floats) -> Floats:
    """Without the copies that several ranks state of one point."""
    # The odd spacing keeps round coordinates away from the limits between two steps.
    spacing = np.pi * 1e-10 * (np.ptp(points, axis=0).max() or 1)
    first = np.unique(np.rint((points - points.min(axis=0)) / spacing), axis=0, return_index=True)[1]
    return points[np.sort(first)]


def on_surface(points: Floats, nodes: Floats, cells: list[Indices]) -> Floats:
    """All `points`, unless they fill a layer of cells in the part that `nodes` and `cells` mesh.

    The FEniCSx adapter states all points of each cell that touches the interface. Of such a layer, only the points on
    those sides of the part are kept along which it runs, and not those on the sides at which it ends.
    """
    facets = _skin(cells, nodes.shape[1])
    sample = points[np.argsort(np.linalg.norm(points - points[0], axis=1))[:100]]
    if _behind(sample, np.array([_distances(point, nodes[facets]).min() for point in sample])).mean() < 0.2:
        return points
    sides, corners = _smooth_sides(facets, nodes), nodes[facets]
    depths = np.full((len(points), sides.max() + 1), np.inf)
    for point, row in zip(points, depths, strict=True):
        np.minimum.at(row, sides, _distances(point, corners))
    is_behind, nearest = _behind(points, depths.min(axis=1)), depths.argmin(axis=1)
    # A point on an edge is on several sides.
    is_on = ~is_behind[:, None] & (depths <= 2 * depths.min(axis=1, keepdims=True) + 1e-6 * np.ptp(points))
    is_kept, is_explained = np.zeros((2, len(points)), bool)
    for side in np.argsort(-is_on.sum(axis=0)):
        if (is_on[:, side] & ~is_explained).any():
            thickness = depths[is_behind & (nearest == side), side].max(initial=0)
            is_kept |= is_on[:, side]
            is_explained |= is_on[:, side] | (depths[:, side] < 1.5 * thickness)
    kept: Floats = points[is_kept]
    return kept


def _skin(cells: list[Indices], dimension: int) -> Indices:
    """The surface of a mesh, as segments or triangles."""
    sides = [block[:, side] for block in cells for side in _SIDES[dimension, block.shape[1]]]
    facets = []
    for width in {side.shape[1] for side in sides}:
        rows = np.concatenate([side for side in sides if side.shape[1] == width])
        _, first, counts = np.unique(np.sort(rows), axis=0, return_index=True, return_counts=True)
        outer = rows[first[counts == 1]]
        facets += [outer[:, :3], outer[:, [2, 3, 0]]] if width == 4 else [outer]
    return np.concatenate(facets)


def _distances(point: Floats, corners: Floats) -> Floats:
    """From each facet. It is exact where the point lies over the facet, and else a little too large."""
    edges, offset = corners[:, 1:] - corners[:, :1], point - corners[:, 0]
    along = np.linalg.solve(edges @ edges.transpose(0, 2, 1), edges @ offset[:, :, None]).clip(min=0)
    along /= along.sum(axis=1, keepdims=True).clip(min=1)
    distances: Floats = np.linalg.norm(offset - (along * edges).sum(axis=1), axis=1)
    return distances


def _behind(points: Floats, depths: Floats) -> NDArray[np.bool_]:
    pairs = zip(points, depths, strict=True)
    return np.array([(depth - depths > _STEEP * np.linalg.norm(points - at, axis=1)).any() for at, depth in pairs])


def _smooth_sides(facets: Indices, nodes: Floats) -> Indices:
    """Numbers the facets, so that those which join without an edge have the same number."""
    normals = np.linalg.svd(nodes[facets[:, 1:]] - nodes[facets[:, :1]])[2][:, -1]
    around: dict[int, list[int]] = {}
    for facet, corners in enumerate(facets.tolist()):
        for node in corners:
            around.setdefault(node, []).append(facet)
    sides = np.full(len(facets), -1)
    for seed in range(len(facets)):
        front = [seed] if sides[seed] < 0 else []
        sides[front] = sides.max() + 1 if front else 0
        for facet in front:
            for other in (other for node in facets[facet] for other in around[node]):
                if sides[other] < 0 and abs(normals[facet] @ normals[other]) > _SMOOTH:
                    sides[other] = sides[seed]
                    front.append(other)
    return sides
