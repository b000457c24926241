"""A preCICE participant in Nutils. It knows nothing of sciagents.

It conducts heat between x = 1 and x = 2, with a conductivity of 4. At the Gauss points of x = 1, it reads the heat
that leaves, and writes the temperature. Its other conditions are those of u = t + START.
"""

import numpy as np
import precice
from nutils import function, mesh, solver
from nutils.expression_v2 import Namespace

START = "0.5 + x_1 + (x_0 - 1) (1 + x_1) / 4 + (x_0 - 1)^2 / 8"

domain, geometry = mesh.rectilinear([np.linspace(1, 2, 5), np.linspace(0, 1, 6)])
wall = domain.boundary["left"].sample("gauss", degree=4)
ns = Namespace()
ns.x = geometry
ns.define_for("x", gradient="grad", normal="n", jacobians=("dV", "dS"))
ns.u, ns.v, ns.old = (domain.field(name, btype="std", degree=2) for name in ("u", "v", "old"))
ns.t, ns.step, ns.start = function.field("t"), function.field("step"), START @ ns
ns.outflux = function.field("outflux", wall.basis())

residual = domain.integral("(v (u - old) / step + 4 grad_i(v) grad_i(u)) dV" @ ns, degree=4)
residual -= domain.boundary["bottom,top"].integral("v (3 + x_0) n_1 dS" @ ns, degree=4)
heat = solver.System(residual + wall.integral("v outflux dS" @ ns), trial="u", test="v")
far = solver.System(domain.boundary["right"].integral("(u - start - t)^2 dS" @ ns, degree=4), trial="u")
u = solver.System(domain.integral("(u - start)^2 dV" @ ns, degree=4), trial="u").solve()["u"]
on_wall = function.factor(wall.bind(ns.u))

coupling = precice.Participant("Right", "precice-config.xml", 0, 1)
points = coupling.set_mesh_vertices("Right-Mesh", wall.eval(ns.x))
coupling.initialize()
time = 0.0
while coupling.is_coupling_ongoing():
    if coupling.requires_writing_checkpoint():
        saved = u, time
    step = coupling.get_max_time_step_size()
    time += step
    given = {"old": u, "t": time, "step": step, "outflux": coupling.read_data("Right-Mesh", "Heat-Flux", points, step)}
    u = heat.solve(arguments=given, constrain=far.solve_constraints(arguments={"t": time}, droptol=1e-12))["u"]
    coupling.write_data("Right-Mesh", "Temperature", points, function.eval(on_wall, {"u": u}))
    coupling.advance(step)
    if coupling.requires_reading_checkpoint():
        u, time = saved
coupling.finalize()

print("mean temperature", domain.integrate("u dV" @ ns, degree=4, arguments={"u": u}))
