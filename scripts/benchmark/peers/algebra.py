"""Assembling into PETSc, and solving. PETSC_OPTIONS overrides the settings, for trying others."""

from typing import Any

from dolfinx import fem
from dolfinx.fem import petsc
from petsc4py import PETSc

from benchmark.peers.harness import COMM, JIT

Settings = dict[str, object]

CG: Settings = {"ksp_type": "cg", "ksp_rtol": 1e-8, "ksp_norm_type": "unpreconditioned"}
# Each time step starts from a projection on the earlier solutions.
PROJECTED_GUESS: Settings = {"ksp_guess_type": "fischer", "ksp_guess_fischer_model": "1,50"}


def boomeramg(prefix: str = "", **changes: object) -> Settings:
    """By default, one level of aggressive coarsening, and Gauss-Seidel forward on the way down and backward up."""
    tuned = {
        "coarsen_type": "HMIS",
        "interp_type": "ext+i",
        "P_max": 4,
        "agg_nl": 1,
        "agg_num_paths": 2,
        "relax_type_down": "SOR/Jacobi",
        "relax_type_up": "backward-SOR/Jacobi",
        "no_CF": True,
    }
    return {f"{prefix}pc_type": "hypre"} | {f"{prefix}pc_hypre_boomeramg_{k}": v for k, v in (tuned | changes).items()}


def compiled(form: Any) -> Any:
    return fem.form(form, jit_options=JIT)


def matrix(form: Any, fixed: list[Any], drop_zeros: bool = False) -> Any:
    """Dropping zeros pays on grids, whose right angles give many."""
    result = petsc.create_matrix(form)
    result.setOption(PETSc.Mat.Option.IGNORE_ZERO_ENTRIES, drop_zeros)
    petsc.assemble_matrix(result, form, bcs=fixed)
    result.assemble()
    result.setOption(PETSc.Mat.Option.SPD, True)
    return result


def load(form: Any, fixed: list[Any], lifted: Any = None) -> Any:
    """`lifted` is the bilinear form, needed only if a fixed value is not zero."""
    result = petsc.assemble_vector(form)
    if lifted and fixed:
        petsc.apply_lifting(result, [lifted], [fixed])
    result.ghostUpdate(PETSc.InsertMode.ADD, PETSc.ScatterMode.REVERSE)
    petsc.set_bc(result, fixed)
    return result


def solver(operator: Any, settings: Settings, prefix: str = "", interpolation: Any = None) -> Any:
    """A solver that is set up. With `interpolation`, it has a coarse level of the Galerkin kind."""
    options = PETSc.Options(prefix)
    for key, value in settings.items():
        if not options.hasName(key):
            options[key] = value
    ksp = PETSc.KSP().create(COMM)
    ksp.setOptionsPrefix(prefix)
    ksp.setOperators(operator)
    ksp.setFromOptions()
    if interpolation and ksp.pc.getType() == "mg":
        ksp.pc.setMGInterpolation(1, interpolation)
    ksp.setErrorIfNotConverged(True)
    ksp.setUp()
    return ksp


def march(ksp: Any, inertia: Any, source: Any, solution: Any, steps: int) -> int:
    """Takes steps of backward Euler, and returns their iterations."""
    right_side, iterations = source.copy(), 0
    for _ in range(steps):
        inertia.multAdd(solution, source, right_side)
        ksp.solve(right_side, solution)
        iterations += ksp.getIterationNumber()
    return iterations
