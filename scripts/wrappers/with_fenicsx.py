"""Solves -div(diffusion grad u) = 1 with FEniCSx, on a mesh of its own, with u = 0 on all sides but x = 1.

The lines that end in "# wrap" are all that sciagents adds to the solver.

    sciagents run inputs/outside/pair.toml
"""

from typing import Any

import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem import petsc
from mpi4py import MPI
from petsc4py import PETSc

from sciagents import Part, Request  # wrap

part = Part()  # wrap
low, high = part.points.min(axis=0), part.points.max(axis=0)  # wrap
n, diffusion = part.parameters["n"], part.parameters["diffusion"]  # wrap

grid = mesh.create_rectangle(MPI.COMM_SELF, [low, high], [round(n * side) for side in high - low])
space = fem.functionspace(grid, ("Lagrange", 1))
trial, test = ufl.TrialFunction(space), ufl.TestFunction(space)
conduction = fem.Constant(grid, float(diffusion)) * ufl.inner(ufl.grad(trial), ufl.grad(test)) * ufl.dx
stiffness = petsc.assemble_matrix(fem.form(conduction))
stiffness.assemble()
load = petsc.assemble_vector(fem.form(test * ufl.dx))

points = space.tabulate_dof_coordinates()[:, :2]
on_side = np.isclose(points, low) | np.isclose(points, high)
on_rim = on_side[:, 1] | on_side[:, 0] & ~np.isclose(points[:, 0], 1)
held = np.flatnonzero(on_side.any(axis=1)).astype(np.int32)
matrix = stiffness.copy()
matrix.zeroRowsColumns(held)
direct = PETSc.KSP().create(MPI.COMM_SELF)
direct.setOperators(matrix)
direct.setType("preonly")
direct.pc.setType("cholesky")
direct.pc.setFactorSolverType("cholmod")
u = load.duplicate()


def solve(request: Request) -> tuple[Any, Any]:  # wrap
    u.set(0)
    u.array[request.indices] = request.values  # wrap
    u.array[on_rim] = 0
    rest = load - stiffness * u
    rest.array[held] = u.array[held]
    direct.solve(rest, u)
    residual = stiffness * u - load  # wrap
    return u.array, residual.array.copy()  # wrap


part.serve(solve, points, space.dofmap.list)  # wrap
