"""The controller of preCICE's multi scheme for the participants of blocks.py, whose names are the arguments.

That scheme accelerates only data that pass through its controller. So this one hands each face's data to the square
on the other side.
"""

import sys

import numpy as np
import precice

MESHES = [f"{name}-Mesh" for name in sys.argv[1:]]
WRITTEN = {mesh: ["Temperature"] if mesh.startswith("Good") else ["Ambient", "Conductance"] for mesh in MESHES}


def main() -> None:
    coupling = precice.Participant("Relay", "precice-config.xml", 0, 1)
    for mesh in MESHES:
        coupling.set_mesh_access_region(mesh, [-1, 5, -1, 5])
    coupling.initialize()
    stated = {mesh: coupling.get_mesh_vertex_ids_and_coordinates(mesh) for mesh in MESHES}
    places = {mesh: [tuple(point) for point in stated[mesh][1].round(9)] for mesh in MESHES}
    while coupling.is_coupling_ongoing():
        coupling.requires_writing_checkpoint()
        step = coupling.get_max_time_step_size()
        data: dict[str, dict[tuple[float, ...], float]] = {"Temperature": {}, "Ambient": {}, "Conductance": {}}
        for mesh in MESHES:
            for name in WRITTEN[mesh]:
                data[name].update(zip(places[mesh], coupling.read_data(mesh, name, stated[mesh][0], step), strict=True))
        for mesh in MESHES:
            for name in data.keys() - WRITTEN[mesh]:
                coupling.write_data(mesh, name, stated[mesh][0], np.array([data[name][at] for at in places[mesh]]))
        coupling.advance(step)
        coupling.requires_reading_checkpoint()
    coupling.finalize()


if __name__ == "__main__":
    main()
