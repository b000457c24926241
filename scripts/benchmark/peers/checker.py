"""The checkerboards in one piece: du/dt - div(k grad u) = 1, with u = 0 on the rim.

Arguments: the workload, and the cells across for the warm-up and for the timed run.
"""

import sys
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import ufl
from dolfinx import cpp, fem, mesh

from benchmark.peers.algebra import CG, PROJECTED_GUESS, boomeramg, compiled, load, march, matrix, solver
from benchmark.peers.harness import COMM, Record, warm_up_and_run

STEP = 1e-4
PROBES: dict[int, list[tuple[float, ...]]] = {
    2: [(0.125, 0.125), (0.375, 0.125), (0.375, 0.375)],
    3: [(0.25, 0.25, 0.25), (0.75, 0.25, 0.25)],
}


class Board(NamedTuple):
    dimension: int
    blocks: int
    degree: int = 1
    steps: int = 0


BOARDS = {
    "checker2d": Board(2, 4),
    "checker2d-p2": Board(2, 4, degree=2),
    "transient2d": Board(2, 4, steps=100),
    "checker3d": Board(3, 2),
}


def unit_grid(dimension: int, n: int) -> Any:
    def slabs(_comm: Any, parts: int, cell_types: Any, cells: Any) -> Any:
        """Partitions by vertex number, which is much cheaper than partitioning the cells' graph."""
        first = cells[0][:: cpp.mesh.cell_num_vertices(cell_types[0])]
        return cpp.graph.AdjacencyList_int32((first * parts // (n + 1) ** dimension).astype(np.int32)[:, None])

    create = mesh.create_rectangle if dimension == 2 else mesh.create_box
    corners = [np.zeros(dimension), np.ones(dimension)]
    partitioner = slabs if COMM.size > 1 else None
    return create(COMM, corners, [n] * dimension, ghost_mode=mesh.GhostMode.none, partitioner=partitioner)


def conductivity(grid: Any, board: Board) -> Any:
    k = fem.Function(fem.functionspace(grid, ("DG", 0)))
    centres = mesh.compute_midpoints(grid, board.dimension, np.arange(len(k.x.array), dtype=np.int32))
    soft = np.floor(board.blocks * centres).sum(axis=1) % 2 == 0
    k.x.array[k.function_space.dofmap.list[:, 0]] = np.where(soft, 1.0, 1000.0)
    return k


def run(board: Board, n: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        grid = unit_grid(board.dimension, int(n))

    with record.phase("assembly"):
        space = fem.functionspace(grid, ("Lagrange", board.degree))
        x = space.tabulate_dof_coordinates()[:, : board.dimension]
        rim = np.flatnonzero(((x < 1e-12) | (x > 1 - 1e-12)).any(axis=1))
        fixed = [fem.dirichletbc(0.0, rim.astype(np.int32), space)]
        u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
        stiffness = conductivity(grid, board) * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx
        mass = u * v / STEP * ufl.dx
        operator = matrix(compiled(stiffness + mass if board.steps else stiffness), fixed, drop_zeros=True)
        inertia: Any = matrix(compiled(mass), fixed, drop_zeros=True) if board.steps else None
        source = load(compiled(v * ufl.dx), fixed)

    with record.phase("setup"):
        ksp = solver(operator, CG | boomeramg() | (PROJECTED_GUESS if board.steps else {}))

    with record.phase("solve"):
        solution = operator.createVecRight()
        if board.steps:
            record.iterations = march(ksp, inertia, source, solution, board.steps)
        else:
            ksp.solve(source, solution)
            record.iterations = ksp.getIterationNumber()

    record.unknowns = solution.size
    probes = {"total": source.dot(solution)}  # the source holds the integral of each basis function
    for index, vertex in enumerate(PROBES[board.dimension]):
        here = np.abs(x[: solution.local_size] - vertex).max(axis=1) < 1e-12
        probes[f"p{index}"] = COMM.allreduce(float(solution.array_r[here].sum()))
    return probes


if __name__ == "__main__":
    warm_up_and_run(partial(run, BOARDS[sys.argv[1]]), *sys.argv[2:])
