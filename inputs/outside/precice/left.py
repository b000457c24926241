"""A preCICE participant in FEniCSx, through its adapter. It knows nothing of sciagents.

It conducts heat in the unit square, reads the temperature at x = 1, and writes the heat that enters there. Its other
conditions are those of u = t + x^2 / 2 + x y.
"""

import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from fenicsxprecice import Adapter, CouplingMesh
from mpi4py import MPI

DIRECT = {"petsc_options": {"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps"}}


def on_wall(x):
    return np.isclose(x[0], 1)


grid = mesh.create_unit_square(MPI.COMM_WORLD, 6, 6)
space = fem.functionspace(grid, ("Lagrange", 2))
old, cold, wall = (fem.Function(space) for _ in range(3))
old.interpolate(lambda x: x[0] ** 2 / 2 + x[0] * x[1])
held = [
    fem.dirichletbc(cold, fem.locate_dofs_geometrical(space, lambda x: np.isclose(x[0], 0))),
    fem.dirichletbc(wall, fem.locate_dofs_geometrical(space, on_wall)),
]
u, v, step = ufl.TrialFunction(space), ufl.TestFunction(space), fem.Constant(grid, 1.0)
stiffness = (u * v / step + ufl.dot(ufl.grad(u), ufl.grad(v))) * ufl.dx
load = old * v / step * ufl.dx + ufl.SpatialCoordinate(grid)[0] * ufl.FacetNormal(grid)[1] * v * ufl.ds
heat = LinearProblem(stiffness, load, bcs=held, petsc_options_prefix="heat", **DIRECT)
slope = LinearProblem(u * v * ufl.dx, heat.u.dx(0) * v * ufl.dx, petsc_options_prefix="slope", **DIRECT)

coupling = Adapter(MPI.COMM_WORLD, "left.json", digit_cutoff=12)
coupling.initialize([CouplingMesh("Left-Mesh", on_wall, {"Temperature": space}, {"Heat-Flux": slope.u})])
time = 0.0
while coupling.is_coupling_ongoing():
    if coupling.requires_writing_checkpoint():
        coupling.store_checkpoint(old, time, 0)
    step.value = length = coupling.get_max_time_step_size()
    time += length
    cold.x.array[:] = time
    coupling.read_data("Left-Mesh", "Temperature", length, wall)
    wall.x.scatter_forward()
    old.x.array[:] = heat.solve().x.array
    coupling.write_data("Left-Mesh", "Heat-Flux", slope.solve())
    coupling.advance(length)
    if coupling.requires_reading_checkpoint():
        saved, time, _ = coupling.retrieve_checkpoint()
        old.x.array[:] = saved.x.array
coupling.finalize()

mean = grid.comm.allreduce(fem.assemble_scalar(fem.form(old * ufl.dx)))
if grid.comm.rank == 0:
    print("mean temperature", mean)
