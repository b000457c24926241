"""models/quench3d.toml in one piece. Arguments: the converted meshes for the warm-up and for the timed run.

Each step starts from an extrapolation, and keeps the Jacobian of an earlier step for as long as that converges fast.
"""

import sys
from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from mpi4py import MPI

from benchmark.peers.algebra import compiled, load, matrix, solver
from benchmark.peers.body import Body, mean
from benchmark.peers.fields import SECOND_ORDER_HEAT, from_first_order
from benchmark.peers.harness import COMM, Record, warm_up_and_run

INITIAL, AMBIENT, KELVIN, STEP, STEPS = 850.0, 25.0, 273.15, 20.0, 30
TOLERANCE, SLOWEST = 1e-8, 0.03
SETTINGS = SECOND_ORDER_HEAT | {"ksp_type": "gmres", "ksp_rtol": 1e-2, "ksp_pc_side": "right"}


def enthalpy(u: Any) -> Any:
    return ((0.4 * u + 750) * u + 3.4e6) * u


def residual(body: Body, u: Any, last: Any) -> Any:
    v = ufl.TestFunction(u.function_space)
    inside = (54 - 0.03 * u) * ufl.inner(ufl.grad(u), ufl.grad(v)) + (enthalpy(u) - enthalpy(last)) / STEP * v
    outside = 10 * (u - AMBIENT) + 4.5e-8 * ((u + KELVIN) ** 4 - (AMBIENT + KELVIN) ** 4)
    return inside * body.dx("hub")(degree=4) + 250 * (u - AMBIENT) * v * body.ds("bore") + outside * v * body.ds("rest")


def run(path: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        body = Body(path)
    with record.phase("assembly"):
        space = fem.functionspace(body.mesh, ("Lagrange", body.degree))
        u, last, increment = (fem.Function(space) for _ in range(3))
        u.x.array[:] = last.x.array[:] = INITIAL
        form = residual(body, u, last)
        defect, jacobian = compiled(-form), compiled(ufl.derivative(form, u))
    with record.phase("setup"):
        interpolation = from_first_order(space, [])

    ksp: Any = None
    rate = 1.0
    for _ in range(STEPS):
        u.x.array[:], last.x.array[:] = 2 * u.x.array - last.x.array, u.x.array.copy()
        change = np.inf
        while True:
            with record.phase("assembly"):
                right_side = load(defect, [])
                operator = matrix(jacobian, []) if rate > SLOWEST else None
            with record.phase("solve"):
                if operator:
                    if ksp:
                        ksp.getOperators()[0].destroy()
                        ksp.destroy()
                    ksp = solver(operator, SETTINGS, "heat_", interpolation)
                ksp.solve(right_side, increment.x.petsc_vec)
                increment.x.scatter_forward()
                u.x.array[:] += increment.x.array
                size, scale = (COMM.allreduce(np.abs(it.x.array).max(), MPI.MAX) for it in (increment, u))
            record.iterations += ksp.getIterationNumber()
            rate, change = size / scale / change, size / scale
            if change <= TOLERANCE or 0 < 10 * rate * change <= TOLERANCE:
                break
    record.unknowns = right_side.size
    return {"hottest": body.largest(u, "hub"), "mean": mean(u, body.dx("hub")), "bore": mean(u, body.ds("bore"))}


if __name__ == "__main__":
    warm_up_and_run(run, *sys.argv[1:])
