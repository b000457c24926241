"""Steady linear problems on a Body."""

from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from petsc4py import PETSc

from benchmark.peers.algebra import CG, Settings, boomeramg, compiled, load, matrix, solver
from benchmark.peers.body import Body
from benchmark.peers.harness import COMM, Record

# Two levels for second-order elements: first-order ones on the same mesh are the coarse level.
# The smoother is Chebyshev's with Jacobi.
P_MULTIGRID: Settings = {
    "pc_type": "mg",
    "pc_mg_levels": 2,
    "pc_mg_galerkin": "both",
    "mg_levels_pc_type": "jacobi",
    "mg_coarse_ksp_type": "preonly",
}
# Compared on coldplate3d at full size on 2 ranks: the best of four settings of BoomerAMG alone takes twice as long,
# and GAMG 10 times. Gauss-Seidel smoothing takes a tenth to a third longer.
SECOND_ORDER_HEAT = CG | P_MULTIGRID | boomeramg("mg_coarse_", agg_nl=0)


# For each node of a second-order tetrahedron, the two corners that it lies midway between.
BETWEEN = [[0, 0], [1, 1], [2, 2], [3, 3], [2, 3], [1, 3], [1, 2], [0, 3], [0, 2], [0, 1]]


def from_first_order(space: Any, fixed: list[Any]) -> Any:
    """The interpolation, without the stored zeros of FEniCSx's own, which would slow the Galerkin product."""
    fine, coarse = space.dofmap, fem.functionspace(space.mesh, ("Lagrange", 1)).dofmap
    numbers = np.concatenate([np.arange(*coarse.index_map.local_range), coarse.index_map.ghosts])
    parents = np.empty((fine.list.max() + 1, 2), np.int32)
    parents[fine.list] = numbers[coarse.list][:, BETWEEN]
    columns = (fine.bs * parents[: fine.index_map.size_local, None] + np.arange(fine.bs)[:, None]).reshape(-1, 2)
    for condition in fixed:
        dofs, owned = condition.dof_indices()
        columns[dofs[:owned]] = -1  # which PETSc skips
    sizes = [(fine.bs * dofs.index_map.size_local, None) for dofs in (fine, coarse)]
    interpolation = PETSc.Mat().createAIJ(sizes, bsize=fine.bs, comm=COMM)
    rows = np.arange(*interpolation.getOwnershipRange(), dtype=np.int32).repeat(2)
    interpolation.setPreallocationCOO(rows, columns.astype(np.int32).ravel())
    interpolation.setValuesCOO(np.full(len(rows), 0.5))
    return interpolation


def solve(name: str, bilinear: Any, linear: Any, fixed: list[Any], settings: Settings, record: Record) -> Any:
    """In PETSC_OPTIONS, this solver's options start with `name` and an underscore."""
    space = linear.arguments()[0].ufl_function_space()
    with record.phase("assembly"):
        form = compiled(bilinear)
        operator = matrix(form, fixed)
        right_side = load(compiled(linear), fixed, form)
    with record.phase("setup"):
        interpolation = from_first_order(space, fixed) if settings["pc_type"] == "mg" else None
        ksp = solver(operator, settings, f"{name}_", interpolation)
    with record.phase("solve"):
        field = fem.Function(space)
        ksp.solve(right_side, field.x.petsc_vec)
        field.x.scatter_forward()
    record.iterations += ksp.getIterationNumber()
    record.unknowns += right_side.size
    ksp.destroy()
    operator.destroy()
    return field


def conduction(
    body: Body, space: Any, parts: dict[str, tuple[Any, float]], convection: dict[str, tuple[float, float]]
) -> tuple[Any, Any]:
    """Each part has a conductivity and a source; each convecting boundary a coefficient and an ambient value."""
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    bilinear = sum(k * ufl.inner(ufl.grad(u), ufl.grad(v)) * body.dx(name) for name, (k, _) in parts.items())
    bilinear += sum(h * u * v * body.ds(name) for name, (h, _) in convection.items())
    linear = sum(source * v * body.dx(name) for name, (_, source) in parts.items() if source)
    linear += sum(h * ambient * v * body.ds(name) for name, (h, ambient) in convection.items())
    return bilinear, linear


def temperature(
    body: Body,
    parts: dict[str, tuple[Any, float]],
    convection: dict[str, tuple[float, float]],
    values: dict[str, float],
    settings: Settings,
    record: Record,
) -> Any:
    with record.phase("assembly"):
        space = fem.functionspace(body.mesh, ("Lagrange", body.degree))
        bilinear, linear = conduction(body, space, parts, convection)
        fixed = [body.held(space, name, value) for name, value in values.items()]
    return solve("heat", bilinear, linear, fixed, settings, record)
