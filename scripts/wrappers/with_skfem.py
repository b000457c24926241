"""Solves capacity du/dt - div(diffusion grad u) = source with scikit-fem, on the triangles or tetrahedra of a part.

The three numbers come from `solver.parameters`. The model gives the element, the boundaries and `initial`.

    sciagents run inputs/outside/roof.toml
"""

from functools import lru_cache
from typing import Any

import numpy as np
import skfem
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree
from skfem.helpers import dot, grad

from sciagents import Part, Request

part = Part()
given = {"source": 0.0, "capacity": 0.0} | part.parameters
corners, cells = np.unique(part.cells[:, : part.dimension + 1], return_inverse=True)
shape = skfem.MeshTri if part.dimension == 2 else skfem.MeshTet
mesh = shape(part.points[corners].T.copy(), cells.reshape(len(part.cells), -1).T.copy())
elements = {3: skfem.ElementTriP1, 6: skfem.ElementTriP2, 4: skfem.ElementTetP1, 10: skfem.ElementTetP2}
basis = skfem.Basis(mesh, elements[part.cells.shape[1]](), intorder=5)


def weight(at: Any) -> Any:
    return 2 * np.pi * at.x[0] if part.axisymmetric else 1


stiffness = skfem.BilinearForm(lambda u, v, at: dot(grad(u), grad(v)) * weight(at)).assemble(basis)
mass = skfem.BilinearForm(lambda u, v, at: u * v * weight(at)).assemble(basis)
u = np.zeros(basis.N) if part.initial is None else part.initial[KDTree(part.points).query(basis.doflocs.T)[1]]
before = u.copy()


@lru_cache(maxsize=1)
def factored(rate: float, held: tuple[int, ...]) -> Any:
    matrix = given["diffusion"] * stiffness + given["capacity"] * rate * mass
    free = np.setdiff1d(np.arange(basis.N), held)
    return matrix, free, splu(matrix[free][:, free].tocsc())


def solve(request: Request) -> tuple[Any, Any]:
    new, old = request.step.weights if request.step else (0, 0)
    matrix, free, factor = factored(new, tuple(request.indices))
    load = mass @ (given["source"] + given["capacity"] * (new * u + old * (u - before)))
    before[:], u[:] = u, 0
    u[request.indices] = request.values
    u[free] = factor.solve((load - matrix @ u)[free])
    return u, matrix @ u - load


part.serve(solve, basis.doflocs.T, basis.element_dofs.T, state=[u, before], initial=u)
