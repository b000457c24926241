"""models/flange3d.toml in one piece. Arguments: the converted meshes for the warm-up and for the timed run."""

import sys
from typing import Any, NamedTuple

import numpy as np
import ufl
from dolfinx import fem

from benchmark.peers.algebra import CG
from benchmark.peers.body import Body, mean
from benchmark.peers.fields import P_MULTIGRID, SECOND_ORDER_HEAT, solve, temperature
from benchmark.peers.harness import Record, warm_up_and_run

# Compared at full size on 2 ranks: GAMG with rigid-body modes takes 4.4 times as long, and MUMPS alone 5.1 times.
# Two Chebyshev steps take as long as one, Gauss-Seidel a little longer.
ELASTIC = CG | P_MULTIGRID | {"mg_levels_ksp_max_it": 1}
ELASTIC |= {"mg_coarse_pc_type": "cholesky", "mg_coarse_pc_factor_mat_solver_type": "mumps"}

REFERENCE, PRESSURE = 20, 4e6


class Material(NamedTuple):
    conductivity: float
    young: float
    poisson: float
    expansion: float

    def stress(self, strain: Any) -> Any:
        dilation = self.poisson / (1 - 2 * self.poisson) * ufl.tr(strain)
        return self.young / (1 + self.poisson) * (strain + dilation * ufl.Identity(3))

    def thermal_strain(self, u: Any) -> Any:
        return self.expansion * (u - REFERENCE) * ufl.Identity(3)


PARTS = {
    "body": Material(45, 205e9, 0.29, 12e-6),
    "liner": Material(12, 200e9, 0.31, 13.5e-6),
    "collar": Material(167, 69e9, 0.33, 23e-6),
}


def strain(field: Any) -> Any:
    return ufl.sym(ufl.grad(field))


def displacement(body: Body, u: Any, record: Record) -> Any:
    with record.phase("assembly"):
        space = fem.functionspace(body.mesh, ("Lagrange", body.degree, (3,)))
        w, v = ufl.TrialFunction(space), ufl.TestFunction(space)
        bilinear = sum(ufl.inner(m.stress(strain(w)), strain(v)) * body.dx(name) for name, m in PARTS.items())
        linear = sum(ufl.inner(m.stress(m.thermal_strain(u)), strain(v)) * body.dx(name) for name, m in PARTS.items())
        linear -= PRESSURE * ufl.dot(ufl.FacetNormal(body.mesh), v) * body.ds("bore")
        fixed = [body.held(space, "seat", np.zeros(3))]
    return solve("elastic", bilinear, linear, fixed, ELASTIC, record)


def run(path: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        body = Body(path)
    parts = {name: (material.conductivity, 0.0) for name, material in PARTS.items()}
    u = temperature(body, parts, {"bore": (250, 400), "rest": (60, 25)}, {"seat": 40.0}, SECOND_ORDER_HEAT, record)
    w = displacement(body, u, record)
    liner = PARTS["liner"]
    return {
        "hottest": body.largest(u, "liner"),
        "collar": mean(u, body.dx("collar")),
        "growth": body.largest(w, "body", 2),
        "swelling": body.largest(w, "collar", 0),
        "axial_stress": mean(liner.stress(strain(w) - liner.thermal_strain(u))[2, 2], body.dx("liner")),
    }


if __name__ == "__main__":
    warm_up_and_run(run, *sys.argv[1:])
