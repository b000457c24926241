"""models/warmup3d.toml in one piece. Arguments: the converted meshes for the warm-up and for the timed run."""

import sys

import ufl
from dolfinx import fem

from benchmark.peers.algebra import PROJECTED_GUESS, compiled, load, march, matrix, solver
from benchmark.peers.body import Body
from benchmark.peers.fields import SECOND_ORDER_HEAT, conduction, from_first_order
from benchmark.peers.harness import Record, warm_up_and_run
from benchmark.peers.heatsink3d import CONVECTION, PARTS, probes

CAPACITIES = {"sink": 2.4e6, "spreader": 3.4e6, "die": 1.6e6}
INITIAL, STEP, STEPS = 25.0, 5.0, 40


def run(path: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        body = Body(path)
    with record.phase("assembly"):
        space = fem.functionspace(body.mesh, ("Lagrange", body.degree))
        stiffness, supply = conduction(body, space, PARTS, CONVECTION)
        u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
        mass = sum(c / STEP * u * v * body.dx(name)(degree=4) for name, c in CAPACITIES.items())
        operator, inertia = matrix(compiled(stiffness + mass), []), matrix(compiled(mass), [])
        source = load(compiled(supply), [])
    with record.phase("setup"):
        ksp = solver(operator, SECOND_ORDER_HEAT | PROJECTED_GUESS, "heat_", from_first_order(space, []))
    with record.phase("solve"):
        field = fem.Function(space)
        field.x.array[:] = INITIAL
        record.iterations = march(ksp, inertia, source, field.x.petsc_vec, STEPS)
        field.x.scatter_forward()
    record.unknowns = source.size
    ksp.destroy()
    return probes(body, field)


if __name__ == "__main__":
    warm_up_and_run(run, *sys.argv[1:])
