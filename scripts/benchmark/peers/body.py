"""A converted Gmsh mesh in FEniCSx, with its named parts and boundaries, and probes on them."""

from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import cpp, fem, mesh
from mpi4py import MPI

from benchmark.peers.algebra import compiled
from benchmark.peers.harness import COMM


def share(array: Any) -> Any:
    return np.array_split(array, COMM.size)[COMM.rank]


def slab(points: Any, cells: Any) -> Any:
    """This rank's cells: an equal slice across the x axis, which is much cheaper than partitioning their graph."""
    position = points[cells[:, 0], 0]
    cuts = np.quantile(position[::16], np.arange(1, COMM.size) / COMM.size)
    return np.flatnonzero(np.searchsorted(cuts, position) == COMM.rank)


def stay(_comm: Any, _parts: int, cell_types: Any, cells: Any) -> Any:
    count = len(cells[0]) // cpp.mesh.cell_num_vertices(cell_types[0])
    return cpp.graph.AdjacencyList_int32(np.full((count, 1), COMM.rank, np.int32))


class Body:
    """The boundary "rest" has the outer faces of no group. Elements have the order of the mesh."""

    def __init__(self, path: str) -> None:
        with np.load(path) as file:
            points, cells, groups, sides = (file[key] for key in ("points", "cells", "groups", "sides"))
            self.tags = dict(zip(file["names"].tolist(), file["tags"].tolist(), strict=True)) | {"rest": 0}
        dimension = points.shape[1]
        self.degree = 1 if cells.shape[1] == dimension + 1 else 2
        shape = "triangle" if dimension == 2 else "tetrahedron"
        geometry = basix.ufl.element("Lagrange", shape, self.degree, shape=(dimension,))
        mine = slab(points, cells)
        self.mesh = mesh.create_mesh(COMM, cells[mine], geometry, share(points), stay if COMM.size > 1 else None)

        topology = self.mesh.topology
        original = mine[topology.original_cell_index - (COMM.exscan(len(mine)) or 0)]
        topology.create_connectivity(dimension - 1, dimension)
        topology.create_connectivity(dimension, dimension - 1)
        facets = mesh.exterior_facet_indices(topology)
        outer = fem.compute_integration_domains(fem.IntegralType.exterior_facet, topology, facets).reshape(-1, 2)
        cell_tags, outer_tags = groups[original], sides[original[outer[:, 0]], outer[:, 1]]
        self.cells = {tag: np.flatnonzero(cell_tags == tag).astype(np.int32) for tag in sorted(self.tags.values())}
        self.facets = {tag: facets[outer_tags == tag] for tag in self.cells}
        self._dx = ufl.Measure("dx", self.mesh, subdomain_data=list(self.cells.items()))
        by_tag = [(tag, outer[outer_tags == tag].ravel()) for tag in self.cells]
        self._ds = ufl.Measure("ds", self.mesh, subdomain_data=by_tag)

    def dx(self, part: str) -> Any:
        """The cheapest rule that keeps the element's order."""
        return self._dx(self.tags[part], degree=self.degree)

    def ds(self, boundary: str) -> Any:
        return self._ds(self.tags[boundary], degree=2 * self.degree)

    def held(self, space: Any, boundary: str, value: Any) -> Any:
        dofs = fem.locate_dofs_topological(space, self.mesh.topology.dim - 1, self.facets[self.tags[boundary]])
        return fem.dirichletbc(value, dofs, space)

    def largest(self, field: Any, part: str, component: int = 0) -> float:
        """Between the nodes too, in the cells that have the largest nodal values."""
        dofs = field.function_space.dofmap
        values = field.x.array[dofs.bs * dofs.list[self.cells[self.tags[part]]] + component]
        cell = self.mesh.basix_cell()
        lattice = basix.create_lattice(cell, 16, basix.LatticeType.equispaced, True)
        weights = basix.ufl.element("Lagrange", cell, self.degree).tabulate(0, lattice)[0]
        values = values[values.max(axis=1).argsort()[-200:]] @ weights.T
        return float(COMM.allreduce(values.max(initial=-np.inf), MPI.MAX))


def mean(expression: Any, measure: Any) -> float:
    exact = measure(degree=4)
    total, size = (COMM.allreduce(fem.assemble_scalar(compiled(f * exact))) for f in (expression, 1))
    return float(total / size)
