"""One square of pair2d, coupled to the other by preCICE. couple.sh starts both.

Arguments: Dirichlet (the left square) or Neumann (the right one), the cells in a unit of length, and the right width.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import precice
import ufl
from dolfinx import fem, mesh
from petsc4py import PETSc

from benchmark.peers.algebra import compiled, load, matrix, solver
from benchmark.peers.harness import COMM, Record

ROLE = sys.argv[1]
IS_LEFT = ROLE == "Dirichlet"
END = 1 + float(sys.argv[3])
LEFT_EDGE, WIDTH, CONDUCTIVITY = (0.0, 1.0, 1.0) if IS_LEFT else (1.0, END - 1, 10.0)
PROBES = {"p0": (0.5, 0.5)} if IS_LEFT else {"p1": (1.0, 0.5), "p2": (1 + WIDTH / 2, 0.5)}
# Two methods: CHOLMOD orders by AMD, and does not try METIS.
CHOLMOD = {"ksp_type": "preonly", "pc_type": "cholesky", "pc_factor_mat_solver_type": "cholmod"}
AMD_ONLY = {"mat_cholmod_nmethods": 2}


class Half:
    def __init__(self, n: int, record: Record) -> None:
        with record.phase("mesh"):
            grid = mesh.create_rectangle(COMM, [[LEFT_EDGE, 0], [LEFT_EDGE + WIDTH, 1]], [round(n * WIDTH), n])

        with record.phase("assembly"):
            space = fem.functionspace(grid, ("Lagrange", 1))
            u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
            form = fem.Constant(grid, CONDUCTIVITY) * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx
            self.stiffness = matrix(compiled(form), [], drop_zeros=True)
            self.source = load(compiled(v * ufl.dx), [])
            self.x = space.tabulate_dof_coordinates()[:, :2]
            self.space = space  # owns the communicator of the vectors
            on_rim = ((self.x < 1e-12) | (self.x > np.array([END, 1]) - 1e-12)).any(axis=1)
            on_interface = np.isclose(self.x[:, 0], 1) & ~on_rim
            self.interface = np.flatnonzero(on_interface).astype(np.int32)
            self.fixed = np.flatnonzero(on_rim | (on_interface & IS_LEFT)).astype(np.int32)
            operator = self.stiffness.copy()
            operator.zeroRowsColumns(self.fixed)
            operator.setOption(PETSc.Mat.Option.SPD, True)

        with record.phase("setup"):
            self.ksp = solver(operator, {**CHOLMOD, **AMD_ONLY})
            self.u = self.source.duplicate()

    def residual(self) -> Any:
        return self.source - self.stiffness * self.u

    def respond(self, data: Any) -> Any:
        """The flux for given values, or the values for a given flux. Fluxes are residuals, so they conserve."""
        self.u.set(0)
        if IS_LEFT:
            self.u.array[self.interface] = data
            right_side = self.residual()
        else:
            right_side = self.source.copy()
            right_side.array[self.interface] += data
        right_side.array[self.fixed] = self.u.array[self.fixed]
        self.ksp.solve(right_side, self.u)
        return (self.residual() if IS_LEFT else self.u).array[self.interface]


def couple(half: Half, record: Record) -> None:
    participant = precice.Participant(ROLE, "precice-config.xml", 0, 1)
    name, (read, write) = f"{ROLE}-Mesh", ("U", "Flux") if IS_LEFT else ("Flux", "U")
    vertices = participant.set_mesh_vertices(name, half.x[half.interface])
    participant.initialize()
    while participant.is_coupling_ongoing():
        participant.requires_writing_checkpoint()  # must be asked, though a steady solve has no state to save
        step = participant.get_max_time_step_size()
        participant.write_data(name, write, vertices, half.respond(participant.read_data(name, read, vertices, step)))
        participant.advance(step)
        participant.requires_reading_checkpoint()
        record.iterations += 1
    participant.finalize()


def main() -> None:
    Half(8, Record())  # compiles the forms
    Path("go").open("w" if IS_LEFT else "r").close()  # a FIFO, so that both clocks start together
    record = Record()
    half = Half(int(sys.argv[2]), record)
    with record.phase("solve"):
        couple(half, record)
    record.unknowns = half.u.size
    probes = {name: half.u.array[np.abs(half.x - point).sum(axis=1).argmin()] for name, point in PROBES.items()}
    record.report(probes | {"total": half.source.dot(half.u)})


if __name__ == "__main__":
    main()
