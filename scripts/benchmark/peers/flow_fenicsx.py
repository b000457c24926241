"""FEniCSx's side of the flow workloads: WORKLOAD ORDER, and then a converted mesh or the cavity's cells along a side.

The elements are Taylor and Hood's, MUMPS factors the Jacobian, and drag and heat come from the residual.
"""

import sys
from functools import partial
from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem import petsc

from benchmark.peers.algebra import compiled, load, solver
from benchmark.peers.body import Body
from benchmark.peers.harness import COMM, Record, warm_up_and_run
from benchmark.peers.laminar import ACCURACY, COEFFICIENT, PRANDTL, RAYLEIGH_STEPS, newton

MUMPS = {"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps", "mat_mumps_icntl_14": 60}


def mixed(grid: Any, order: int, scalars: int) -> Any:
    element = partial(basix.ufl.element, "Lagrange", grid.basix_cell())
    parts = [element(order, shape=(grid.topology.dim,)), element(order - 1), *[element(order)] * scalars]
    return fem.Function(fem.functionspace(grid, basix.ufl.mixed_element(parts)))


class Newton:
    """The `state` meets its conditions from the start, so the `held` unknowns do not change."""

    def __init__(self, form: Any, state: Any, held: list[Any]) -> None:
        self.state, self.increment = state, fem.Function(state.function_space)
        self.defect, self.jacobian = compiled(-form), compiled(ufl.derivative(form, state))
        self.held = [fem.dirichletbc(fem.Function(state.function_space), np.unique(np.concatenate(held)))]
        self.matrix, self.ksp = petsc.create_matrix(self.jacobian), None

    def factor(self) -> None:
        self.matrix.zeroEntries()
        petsc.assemble_matrix(self.matrix, self.jacobian, bcs=self.held)
        self.matrix.assemble()
        self.ksp = self.ksp or solver(self.matrix, MUMPS)

    def step(self) -> float:
        assert self.ksp
        self.ksp.solve(load(self.defect, self.held), self.increment.x.petsc_vec)
        self.increment.x.scatter_forward()
        self.state.x.array[:] += self.increment.x.array
        return float(self.increment.x.petsc_vec.norm() / self.state.x.petsc_vec.norm())

    def reaction(self, test: Any) -> float:
        return float(load(self.defect, []).dot(test.x.petsc_vec))


def dofs(space: Any, facets: Any) -> Any:
    return fem.locate_dofs_topological(space, space.mesh.topology.dim - 1, facets)


def cylinder(order: int, accuracy: float, path: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        body = Body(path)
    with record.phase("assembly"):
        state, dimension = mixed(body.mesh, order, 0), body.mesh.topology.dim
        space, test = state.function_space, fem.Function(state.function_space)
        facets = {name: body.facets[tag] for name, tag in body.tags.items()}
        (u, p), (v, q) = ufl.split(state), ufl.TestFunctions(space)
        form = (
            1e-3 * ufl.inner(ufl.grad(u), ufl.grad(v)) + ufl.dot(ufl.grad(u) * u, v) - p * ufl.div(v) - q * ufl.div(u)
        )

        peak = 0.3 if dimension == 2 else 0.45
        state.sub(0).sub(0).interpolate(
            lambda x: peak * np.prod(4 * x[1:dimension] * (0.41 - x[1:dimension]) / 0.41**2, 0)
        )
        held = [dofs(space.sub(0), facets[name]) for name in ("inlet", "cylinder", "rest")]
        state.x.array[np.concatenate(held[1:])] = 0
        test.x.array[dofs(space.sub(0).sub(0), facets["cylinder"])] = 1
        problem = Newton(form * ufl.dx(degree=2 * order), state, held)
    with record.phase("solve"):
        newton(problem.factor, problem.step, accuracy)
        # Where the cylinder meets a wall, its test function feels the wall's friction too.
        friction = 1e-3 * ufl.dot(ufl.grad(u) * ufl.FacetNormal(body.mesh), ufl.split(test)[0])
        of_walls = COMM.allreduce(fem.assemble_scalar(compiled(friction * body.ds("rest")))) if dimension == 3 else 0
        drag = problem.reaction(test) + of_walls
    record.unknowns = space.dofmap.index_map.size_global
    return {"answer": COEFFICIENT[dimension] * drag}


def cavity(order: int, accuracy: float, cells: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        grid = mesh.create_unit_square(COMM, int(cells), int(cells), mesh.CellType.quadrilateral)
        grid.geometry.x[:] -= 0.8 * np.sin(2 * np.pi * grid.geometry.x) / (2 * np.pi)
        left, right = (mesh.locate_entities_boundary(grid, 1, lambda x, at=at: np.isclose(x[0], at)) for at in (0, 1))
    with record.phase("assembly"):
        state, rayleigh = mixed(grid, order, 1), fem.Constant(grid, 0.0)
        space, test = state.function_space, fem.Function(state.function_space)
        (u, p, t), (v, q, s) = ufl.split(state), ufl.TestFunctions(space)
        form = PRANDTL * (ufl.inner(ufl.grad(u), ufl.grad(v)) - rayleigh * t * v[1]) + ufl.dot(ufl.grad(u) * u, v)
        form += ufl.dot(ufl.grad(t), ufl.grad(s) + u * s) - p * ufl.div(v) - q * (ufl.div(u) + 1e-10 * p)
        state.sub(2).interpolate(lambda x: 0.5 - x[0])
        walls = dofs(space.sub(0), mesh.exterior_facet_indices(grid.topology))
        hot, cold = (dofs(space.sub(2), side) for side in (left, right))
        test.x.array[hot] = -1
        problem = Newton(form * ufl.dx(degree=2 * order), state, [walls, hot, cold])
    with record.phase("solve"):
        for rayleigh.value in RAYLEIGH_STEPS:
            newton(problem.factor, problem.step, accuracy / 5 if rayleigh.value == RAYLEIGH_STEPS[-1] else 0.1)
        nusselt = problem.reaction(test)
    record.unknowns = space.dofmap.index_map.size_global
    return {"answer": nusselt}


if __name__ == "__main__":
    name, order, size = sys.argv[1:]
    warm_up_and_run(partial(cavity if name == "cavity2d" else cylinder, int(order), ACCURACY[name]), size, size)
