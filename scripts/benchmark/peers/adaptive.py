"""NGSolve's side of the workloads of time to accuracy: adaptive.py WORKLOAD THREADS [ORDER [ACCURACY]].

Each loop refines until its probes change by less than the accuracy, since a user has no other sign of being done.
"""

import json
import math
import resource
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import ngsolve as ng
import numpy as np
from netgen import occ

Probes = dict[str, float]
# The probes and the unknowns of each pass.
Passes = Iterator[tuple[Probes, int]]
# Each pass refines the fewest cells that have this share of the estimated energy error.
BULK = 0.6


def refine(mesh: Any, flux: Any, weight: Any, space: Any) -> None:
    """Bisects where the flux is farthest from its continuous recovery in `space`."""
    recovered = ng.GridFunction(space)
    recovered.Set(flux)
    gap = flux - recovered
    errors = ng.Integrate(weight * ng.InnerProduct(gap, gap), mesh, element_wise=True).NumPy()
    falling = np.sort(errors)[::-1]
    least = falling[np.searchsorted(np.cumsum(falling), BULK * falling.sum())]
    cells = mesh.ngmesh.Elements3D() if mesh.dim == 3 else mesh.ngmesh.Elements2D()
    cells.NumPy()["refine"] = errors >= least
    mesh.Refine()


def solve(space: Any, bilinear: Any, linear: Any) -> Any:
    """A direct solve, after the cells' inner unknowns are condensed."""
    form = ng.BilinearForm(bilinear, symmetric=True, condense=True).Assemble()
    load, solution = ng.LinearForm(linear).Assemble().vec, ng.GridFunction(space)
    load.data += form.harmonic_extension_trans * load
    solution.vec.data = form.mat.Inverse(space.FreeDofs(True), inverse="sparsecholesky") * load
    solution.vec.data += form.harmonic_extension * solution.vec
    solution.vec.data += form.inner_solve * load
    return solution


def die3d(order: int, _accuracy: float) -> Passes:
    # Netgen's tolerances suit millimetres.
    plate, die = occ.Box((0, 0, 0), (60, 40, 3)).mat("plate"), occ.Box((20, 15, 3), (23, 18, 3.4)).mat("die")
    plate.faces.Min(occ.Z).name = "bottom"
    mesh = ng.Mesh(occ.OCCGeometry(occ.Glue([plate, die])).GenerateMesh(maxh=15, grading=0.7))
    conductivity = mesh.MaterialCF({"plate": 0.2, "die": 0.13})
    while True:
        space = ng.H1(mesh, order=order)
        u, v = space.TnT()
        form = conductivity * ng.grad(u) * ng.grad(v) * ng.dx + 0.005 * u * v * ng.ds("bottom")
        rise = solve(space, form, 20 / 3.6 * v * ng.dx("die"))
        yield {"junction": rise(mesh(21.5, 16.5, 3.4))}, space.ndof
        refine(mesh, conductivity * ng.grad(rise), 1 / conductivity, ng.HDiv(mesh, order=order - 1))


def plate3d(order: int, _accuracy: float) -> Passes:
    plate = occ.Box((0, 0, 0), (300, 200, 2))
    plate.faces.name = "edge"
    plate.faces.Max(occ.Z).name, plate.faces.Min(occ.Z).name = "top", "bottom"
    mesh = ng.Mesh(occ.OCCGeometry(plate).GenerateMesh(maxh=40))
    shear, lame = 2e5 / 2.6, 2e5 * 0.3 / (1.3 * 0.4)

    def stress(displacement: Any) -> Any:
        strain = ng.Sym(ng.Grad(displacement))
        return 2 * shear * strain + lame * ng.Trace(strain) * ng.Id(3)

    while True:
        space = ng.VectorH1(mesh, order=order, dirichlet="edge")
        u, v = space.TnT()
        form = ng.InnerProduct(stress(u), ng.Sym(ng.Grad(v))) * ng.dx
        displacement = solve(space, form, -1e-3 * v[2] * ng.ds("top"))
        yield {"sag": 1e-3 * displacement(mesh(150, 100, 1))[2]}, space.ndof
        refine(mesh, stress(displacement), 1, ng.MatrixValued(ng.H1(mesh, order=order - 1), symmetric=True))


def pulse2d(order: int, accuracy: float) -> Passes:
    base, die = occ.Rectangle(20, 3).Face(), occ.MoveTo(8, 3).Rectangle(4, 0.3).Face()
    base.name, die.name = "base", "die"
    base.edges.Min(occ.Y).name, die.edges.Max(occ.Y).name = "bottom", "top"
    mesh = ng.Mesh(occ.OCCGeometry(occ.Glue([base, die]), dim=2).GenerateMesh(maxh=3, grading=0.7))
    conductivity = mesh.MaterialCF({"base": 0.39, "die": 0.13})
    capacity, tolerance = mesh.MaterialCF({"base": 3.4e-3, "die": 1.6e-3}), accuracy
    while True:
        space = ng.H1(mesh, order=order)
        u, v = space.TnT()
        form = conductivity * ng.grad(u) * ng.grad(v) * ng.dx + 0.01 * u * v * ng.ds("bottom")
        stiffness, mass = (
            ng.BilinearForm(it, symmetric=True).Assemble().mat for it in (form, capacity * u * v * ng.dx)
        )
        load, rise, hottest = ng.LinearForm(5 * v * ng.ds("top")).Assemble().vec, *map(ng.GridFunction, [space] * 2)
        stepper, junction, peak = Stepper(mass, stiffness, tolerance), mesh(10, 3.3), 0.0
        for _ in range(10):
            stepper.advance(rise.vec, load, 0.002)
            peak, hottest.vec.data = max(peak, rise(junction)), rise.vec
            stepper.advance(rise.vec, 0 * load, 0.008)
        yield {"peak": peak, "last": rise(junction)}, space.ndof
        refine(mesh, conductivity * ng.grad(hottest), 1 / conductivity, ng.HDiv(mesh, order=order - 1))
        tolerance /= 4


class Stepper:
    """The two-stage SDIRK method with its embedded estimate. Steps are halved and doubled, to reuse factors."""

    GAMMA = 1 - math.sqrt(0.5)

    def __init__(self, mass: Any, stiffness: Any, tolerance: float) -> None:
        self.mass, self.stiffness, self.tolerance = mass, stiffness, tolerance
        self.inverses: dict[float, Any] = {}
        self.first_steps: dict[float, float] = {}

    def inverse(self, step: float) -> Any:
        if step not in self.inverses:
            matrix = self.mass.CreateMatrix()
            matrix.AsVector().data = self.mass.AsVector() + self.GAMMA * step * self.stiffness.AsVector()
            self.inverses[step] = matrix.Inverse(inverse="sparsecholesky")
        return self.inverses[step]

    def advance(self, values: Any, load: Any, length: float) -> None:
        """Goes through a stretch of constant load. `done` and `share` are fractions of it."""
        first, second, residual = (values.CreateVector() for _ in range(3))
        done, share = 0.0, self.first_steps.get(length, 1.0)
        while done < 1:
            step = share * length
            residual.data = load - self.stiffness * values
            first.data = self.inverse(step) * residual
            residual.data -= (1 - self.GAMMA) * step * self.stiffness * first
            second.data = self.inverse(step) * residual
            slopes, old = [it.FV().NumPy() for it in (first, second)], values.FV().NumPy()
            new = old + step * ((1 - self.GAMMA) * slopes[0] + self.GAMMA * slopes[1])
            error = self.GAMMA * step * abs(slopes[1] - slopes[0]).max() / (self.tolerance * abs(new).max())
            # The estimate is that of the first-order stage, and so far too large for the step that is kept.
            if error > 10:
                share /= 2
                continue
            if done == 0:
                self.first_steps[length] = share
            old[:], done = new, done + share
            if error < 2.5 and done % (2 * share) == 0:
                share *= 2


# With the order that is fastest among those from 2 to 6 that reach the accuracy.
WORKLOADS: dict[str, tuple[Callable[[int, float], Passes], int]] = {
    "die3d": (die3d, 3),
    "plate3d": (plate3d, 5),
    "pulse2d": (pulse2d, 2),
}


def main(name: str, threads: str, order: str = "", accuracy: str = "0.005") -> None:
    workload, best_order = WORKLOADS[name]
    ng.SetNumThreads(int(threads))
    ng.SetHeapSize(100_000_000)
    start, before = time.perf_counter(), None
    with ng.TaskManager():
        for count, (probes, unknowns) in enumerate(workload(int(order or best_order), float(accuracy)), 1):
            report = {"probes": probes, "unknowns": unknowns, "iterations": count}
            if before and all(math.isclose(before[it], probes[it], rel_tol=float(accuracy)) for it in probes):
                break
            before = probes
    print_report(report, start)


def print_report(report: dict[str, Any], start: float) -> None:
    seconds = {"mesh": 0.0, "assembly": 0.0, "solve": time.perf_counter() - start}
    print(json.dumps(report | {"seconds": seconds, "peaks": [resource.getrusage(0).ru_maxrss / 1024]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
