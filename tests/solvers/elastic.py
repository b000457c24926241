"""A solver for the tests: a solid of first-order elements on the part's simplices, in plane strain if it is plane.

Its parameters are young, poisson, weight (along -y), viscosity (Kelvin's time) and density. If it exchanges u too, it
conducts with diffusion and capacity, swells with expansion, and softens with softening. Its arguments are NAME=WORD:

    takes   the kind of data for the displacement
    on      it states only the points where this holds
    x, y, z where it holds that component at zero by itself
    flaw    "sign" or "flat"
"""

import math
import sys

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from sciagents import Part

options, part = dict(word.split("=", 1) for word in sys.argv[1:]), Part()
points, cells, size, dimension = part.points, part.cells, len(part.points), part.dimension
given = dict.fromkeys(["weight", "viscosity", "density", "capacity", "expansion", "softening"], 0) | part.parameters


def where(condition):
    return np.broadcast_to(eval(condition, dict(zip("xyz", points.T, strict=False))), size)


def assembled(blocks, rows, columns):
    rows, columns = np.broadcast_arrays(rows[:, :, None], columns[:, None])
    return sparse.coo_array((blocks.ravel(), (rows.ravel(), columns.ravel()))).tocsr()


frames = np.concatenate([np.ones((*cells.shape, 1)), points[cells]], axis=2)
volumes, slopes = abs(np.linalg.det(frames)) / math.factorial(dimension), np.linalg.inv(frames)[:, 1:]
dofs = (cells[:, :, None] * dimension + np.arange(dimension)).reshape(len(cells), -1)
gradients = np.einsum("cdi,ab->cadib", slopes, np.eye(dimension)).reshape(len(cells), dimension, dimension, -1)
strains, swellings = (gradients + gradients.swapaxes(1, 2)) / 2, np.einsum("caai->ci", gradients)
shears = np.einsum("cabi,cabj->cij", strains, strains)
if part.axisymmetric:
    radii = points[cells, 0].mean(axis=1)
    hoops = (dofs % 2 == 0) / (3 * radii[:, None])
    volumes, swellings = 2 * np.pi * radii * volumes, swellings + hoops
    shears += hoops[:, :, None] * hoops[:, None]
mu, bulk = given["young"] / (2 + 2 * given["poisson"]), given["young"] / (1 - 2 * given["poisson"])
hooke = 2 * mu * shears + (bulk - 2 * mu) / 3 * swellings[:, :, None] * swellings[:, None]
shares = (1 + np.eye(dimension + 1)) / ((dimension + 1) * (dimension + 2))
mass = assembled(volumes[:, None, None] * shares, cells, cells)
conduction = assembled(np.einsum("c,cdi,cdj->cij", volumes, slopes, slopes), cells, cells)
inertia = given["density"] * sparse.kron(mass, np.eye(dimension))
weight = -given["weight"] * np.outer(mass.sum(axis=1), np.eye(dimension)[1]).ravel()

stated = np.flatnonzero(where(options.get("on", "True")))
held = np.stack([where(options.get(axis, "False")) for axis in "xyz"[:dimension]], axis=1)
held[:, 0] |= part.axisymmetric & (points[:, 0] == 0)
displacement, velocity = np.zeros((2, size * dimension))
u = part.initials.get("u", np.zeros(size)).copy()
before = u.copy()


def respond(request, matrix, load, held):
    """The solution under the request's conditions, and the answer."""
    numbers = np.arange(held.size).reshape(held.shape)
    ports, free = numbers[stated[request.indices]], ~held.ravel()
    field, ties, loads = np.zeros((3, held.size))
    if request.kind == "values":
        field[ports], free[ports] = request.values, False
    elif request.kind == "robin":
        ties[ports], loads[ports] = request.conductances, request.loads
    else:
        loads[ports] = request.fluxes
    field[held.ravel()] = 0
    tied = (matrix + sparse.diags_array(ties)).tocsr()
    field[free] = spsolve(tied[free][:, free], (load + loads - tied @ field)[free])
    return field, (field[ports if "on" in options else numbers], (matrix @ field - load)[ports])


def conduct(request):
    new, old = given["capacity"] * np.array(request.step.weights if request.step else (0, 0))
    load = mass @ (new * u + old * (u - before))
    before[:] = u
    u[:], answer = respond(request, given["diffusion"] * conduction + new * mass, load, where("False"))
    return answer


def deform(request):
    rate, heat = 1 / request.step.length if request.step else 0, u[cells].mean(axis=1)
    stiffness = assembled((volumes / (1 + given["softening"] * heat))[:, None, None] * hooke, dofs, dofs)
    swelling = np.bincount(dofs.ravel(), ((bulk * given["expansion"] * volumes * heat)[:, None] * swellings).ravel())
    drag = given["viscosity"] * rate * stiffness + rate**2 * inertia
    load = weight + swelling + drag @ displacement + rate * inertia @ velocity
    field, (values, forces) = respond(request, stiffness + drag, load, held)
    velocity[:], displacement[:] = rate * (field - displacement), field
    return values, {"sign": -forces, "flat": forces.ravel()}.get(options.get("flaw"), forces)


part.serve(
    deform if len(part.fields) == 1 else lambda it: {"u": conduct(it["u"]), "displacement": deform(it["displacement"])},
    points[stated],
    None if "on" in options else cells,
    takes={"displacement": options.get("takes", "values")},
    state=[u, before, displacement, velocity],
)
