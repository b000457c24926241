"""Between the corners of faces and their centres. Fluxes take the transpose of the values' map, so they conserve."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Centres:
    def __init__(self, points: Floats, blocks: list[NDArray[np.int64]], axisymmetric: bool) -> None:
        if any(block.shape[1] not in ((2,) if points.shape[1] == 2 else (3, 4)) for block in blocks):
            raise ValueError("the faces of a `centred` solver have only corners")
        self.blocks, self.point_count = blocks, len(points)
        self.areas = np.concatenate([_areas(points[block], axisymmetric) for block in blocks])

    def gather(self, values: Floats) -> Floats:
        return np.concatenate([values[block].mean(axis=1) for block in self.blocks])

    def spread(self, fluxes: Floats) -> Floats:
        widths = np.concatenate([np.full(len(block), block.shape[1]) for block in self.blocks])
        corners = np.concatenate([block.ravel() for block in self.blocks])
        return np.bincount(corners, np.repeat(fluxes / widths, widths), self.point_count).astype(np.float64)


def _areas(corners: Floats, axisymmetric: bool) -> Floats:
    edges = corners[:, 1:] - corners[:, :1]
    if corners.shape[1] == 2:
        areas = np.linalg.norm(edges[:, 0], axis=1) * (2 * np.pi * corners[:, :, 0].mean(axis=1) if axisymmetric else 1)
    else:
        # The four triangles of a quadrangle's corners cover it twice, in whatever order they come.
        triangles = [np.cross(edges[:, i], edges[:, j]) for i in range(edges.shape[1]) for j in range(i)]
        if corners.shape[1] == 4:
            triangles.append(np.cross(edges[:, 1] - edges[:, 0], edges[:, 2] - edges[:, 0]))
        areas = np.linalg.norm(triangles, axis=2).sum(axis=0) / (2 if corners.shape[1] == 3 else 4)
    return np.asarray(areas, np.float64)
