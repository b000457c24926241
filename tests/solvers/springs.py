"""A preCICE participant that knows nothing of sciagents: a bed of springs on the unit side at x = 1.

Its argument is the datum that it reads: Force, Traction or Displacement. With a second argument it also reads a
temperature, which it loses through a film of 3, and which lengthens the springs.
"""

import sys

import numpy as np
import precice

READS, IS_WARM, STIFFNESS, MESH = sys.argv[1], len(sys.argv) > 2, np.array([2e9, 1e9]), "Bed-Mesh"
points = np.stack([np.ones(5), np.linspace(0, 1, 5)], axis=1)
areas = np.array([[1], [2], [2], [2], [1]]) / 8

coupling = precice.Participant("Bed", "precice-config.xml", 0, 1)
vertices = coupling.set_mesh_vertices(MESH, points)
coupling.initialize()
while coupling.is_coupling_ongoing():
    coupling.requires_writing_checkpoint()
    step, at_rest = coupling.get_max_time_step_size(), 0
    if IS_WARM:
        temperature = coupling.read_data(MESH, "Temperature", vertices, step)
        coupling.write_data(MESH, "Heat-Flux", vertices, 3 * temperature)
        at_rest = np.outer(temperature, [-1e-5, 0])
    given = coupling.read_data(MESH, READS, vertices, step)
    if READS == "Displacement":
        coupling.write_data(MESH, "Force", vertices, -STIFFNESS * areas * (given - at_rest))
    else:
        traction = given / areas if READS == "Force" else given
        coupling.write_data(MESH, "Displacement", vertices, at_rest + traction / STIFFNESS)
    coupling.advance(step)
    coupling.requires_reading_checkpoint()
coupling.finalize()
print("ended")
