"""NGSolve's side of the flow workloads: flow_ngsolve.py WORKLOAD THREADS FINENESS [ORDER...].

The elements are Taylor and Hood's, on one mesh that is graded by hand, and each order starts from the last. Without any
ORDER, the order rises until the answer changes by less than the accuracy, since a user has no other sign of being done.
Drag and heat come from the residual.
"""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import ngsolve as ng
from netgen import occ
from ngsolve.meshes import MakeStructured2DMesh

from benchmark.peers.adaptive import print_report
from benchmark.peers.laminar import ACCURACY, COEFFICIENT, PRANDTL, RAYLEIGH_STEPS, newton

# The answer and the unknowns at each order.
Passes = Iterator[tuple[float, int]]


def solve(state: Any, linear: Any, jacobian: Any, nonlinear: Any, tolerance: float) -> Any:
    """Returns the residual, whose entries at held unknowns are the reactions."""
    space, inverse = state.space, None
    defect = ng.BilinearForm((linear + nonlinear).Compile(), nonassemble=True)
    tangent = ng.BilinearForm((linear + jacobian).Compile(), condense=True)
    residual, change = state.vec.CreateVector(), state.vec.CreateVector()

    def factor() -> None:
        nonlocal inverse
        inverse = tangent.Assemble().mat.Inverse(space.FreeDofs(True), inverse="umfpack")

    def step() -> float:
        defect.Apply(state.vec, residual)
        residual.data += tangent.harmonic_extension_trans * residual
        change.data = inverse * residual
        change.data += tangent.harmonic_extension * change
        change.data += tangent.inner_solve * residual
        state.vec.data -= change
        return float(ng.Norm(change) / ng.Norm(state.vec))

    newton(factor, step, tolerance)
    defect.Apply(state.vec, residual)
    return residual


def raised(space: Any, last: Any) -> Any:
    state = ng.GridFunction(space)
    for new, old in zip(state.components, last.components if last else (), strict=False):
        new.Set(old)
    return state


def lifted(space: Any, component: int, value: Any, boundary: str) -> Any:
    function = ng.GridFunction(space)
    function.components[component].Set(value, definedon=space.mesh.Boundaries(boundary))
    return function


def drag(mesh: Any, inflow: Any, orders: Sequence[int], accuracy: float) -> Passes:
    state, along = None, ng.CF((1, 0, 0)[: mesh.dim])
    for order in orders:
        mesh.Curve(order)
        space = ng.VectorH1(mesh, order=order, dirichlet="inlet|wall|cylinder") * ng.H1(mesh, order=order - 1)
        # Condensing needs the pressure's inner unknowns to stay.
        pressures = space.Range(1)
        for unknown in range(pressures.start, pressures.stop):
            space.SetCouplingType(unknown, ng.COUPLING_TYPE.WIREBASKET_DOF)
        space.FinalizeUpdate()
        state, held = raised(space, state), lifted(space, 0, inflow * along, "inlet")
        state.vec.data = (
            ng.Projector(space.FreeDofs(), True) * state.vec + ng.Projector(space.FreeDofs(), False) * held.vec
        )
        ((u, p), (v, q)), w = space.TnT(), state.components[0]
        stokes = 1e-3 * ng.InnerProduct(ng.Grad(u), ng.Grad(v)) - ng.div(u) * q - ng.div(v) * p
        linear = (stokes - 1e-8 * p * q) * ng.dx
        jacobian = (ng.Grad(u) * w + ng.Grad(w) * u) * v * ng.dx
        residual = solve(state, linear, jacobian, ng.Grad(u) * u * v * ng.dx, accuracy)
        # Where the cylinder meets a wall, its test function feels the wall's friction too.
        test, normal = lifted(space, 0, along, "cylinder"), ng.specialcf.normal(mesh.dim)
        friction = 1e-3 * ng.BoundaryFromVolumeCF(ng.Grad(w)) * normal * test.components[0]
        of_walls = ng.Integrate(friction * ng.ds("wall"), mesh) if mesh.dim == 3 else 0
        yield COEFFICIENT[mesh.dim] * (of_walls - ng.InnerProduct(residual, test.vec)), space.ndof


def cylinder2d(fineness: float, orders: Sequence[int], accuracy: float) -> Passes:
    channel, hole = occ.Rectangle(2.2, 0.41).Face(), occ.Circle((0.2, 0.2), 0.05).Face()
    channel.edges.name, hole.edges.name, hole.edges.maxh = "wall", "cylinder", 0.04 / fineness
    channel.edges.Min(occ.X).name, channel.edges.Max(occ.X).name = "inlet", "outlet"
    mesh = ng.Mesh(occ.OCCGeometry(channel - hole, dim=2).GenerateMesh(maxh=0.2 / fineness))
    return drag(mesh, 1.2 * ng.y * (0.41 - ng.y) / 0.41**2, orders, accuracy)


def cylinder3d(fineness: float, orders: Sequence[int], accuracy: float) -> Passes:
    duct, hole = occ.Box((0, 0, 0), (2.5, 0.41, 0.41)), occ.Cylinder((0.5, 0.2, 0), occ.Z, r=0.05, h=0.41)
    duct.faces.name, hole.faces.name, hole.faces.maxh = "wall", "cylinder", 0.07 / fineness
    duct.faces.Min(occ.X).name, duct.faces.Max(occ.X).name = "inlet", "outlet"
    mesh = ng.Mesh(occ.OCCGeometry(duct - hole).GenerateMesh(maxh=0.25 / fineness, grading=0.6, curvaturesafety=1))
    return drag(mesh, 7.2 * ng.y * ng.z * (0.41 - ng.y) * (0.41 - ng.z) / 0.41**4, orders, accuracy)


def cavity2d(fineness: float, orders: Sequence[int], accuracy: float) -> Passes:
    def graded(*x: float) -> tuple[float, ...]:
        return tuple(it - 0.8 * math.sin(2 * math.pi * it) / (2 * math.pi) for it in x)

    cells, state, rayleigh = round(8 * fineness), None, ng.Parameter(0)
    mesh = MakeStructured2DMesh(nx=cells, ny=cells, mapping=graded)
    for order in orders:
        velocity, heat = (
            ng.VectorH1(mesh, order=order, dirichlet=".*"),
            ng.H1(mesh, order=order, dirichlet="left|right"),
        )
        space, steps = velocity * ng.H1(mesh, order=order - 1) * heat, RAYLEIGH_STEPS[-1 if state else 0 :]
        state = raised(space, state)
        if order == orders[0]:
            state.components[2].Set(0.5 - ng.x)
        ((u, p, t), (v, q, s)), (w, _, now) = space.TnT(), state.components
        flow = PRANDTL * (ng.InnerProduct(ng.Grad(u), ng.Grad(v)) - rayleigh * t * v[1]) - ng.div(u) * q - ng.div(v) * p
        linear = (flow - 1e-10 * p * q + ng.grad(t) * ng.grad(s)) * ng.dx
        jacobian = ((ng.Grad(u) * w + ng.Grad(w) * u) * v + (w * ng.grad(t) + u * ng.grad(now)) * s) * ng.dx
        nonlinear = (ng.Grad(u) * u * v + u * ng.grad(t) * s) * ng.dx
        for number in steps:
            rayleigh.Set(number)
            residual = solve(state, linear, jacobian, nonlinear, accuracy / 5 if number == steps[-1] else 0.1)
        yield ng.InnerProduct(residual, lifted(space, 2, 1, "left").vec), space.ndof


def main(name: str, threads: str, fineness: str, *orders: str) -> None:
    workload = {it.__name__: it for it in (cylinder2d, cavity2d, cylinder3d)}[name]
    ng.SetNumThreads(int(threads))
    ng.SetHeapSize(100_000_000)
    start, before = time.perf_counter(), math.nan
    with ng.TaskManager():
        passes = workload(float(fineness), [*map(int, orders)] or range(2, 8), ACCURACY[name])
        for count, (answer, unknowns) in enumerate(passes, 1):
            report = {"probes": {"answer": answer}, "unknowns": unknowns, "iterations": count}
            if not orders and math.isclose(before, answer, rel_tol=ACCURACY[name]):
                break
            before = answer
    print_report(report, start)


if __name__ == "__main__":
    main(*sys.argv[1:])
