"""The process that is the participant's partner in preCICE.

It is a process of its own because the library blocks without releasing the interpreter, cannot be interrupted, and
starts MPI, which a process may do only once.
"""

import os
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from ..wrapping import Floats
from .config import MESH, NAME, Setup, data_names

Data = dict[str, Floats]
"""Numbers at the points of the mesh, by preCICE's name for them."""

CONFIG, LOG = "precice-config.xml", "precice.log"
_EVERYWHERE = [-1e100, 1e100]
# A window that ends this near to the end of the run, as a fraction of its length, ends there.
_ROUND_OFF = 1e-6


def work(pipe: Connection, setup: Setup, folder: Path, points: Floats, initial: Data | None) -> None:
    """Sends None once the library has loaded, and again once it has connected. Then answers each (length, data).

    Without `initial` data, it sends the participant's points when it has connected, and only waits. A text is a fault,
    and the last message.
    """
    os.chdir(folder)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The library's complaints about a lost partner would bury the participant's own last words.
    with Path(LOG).open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    try:
        _couple(pipe, setup, points, initial)
    except ImportError as error:
        pipe.send(_how_to_install(error))
    except RuntimeError as error:
        pipe.send(f"preCICE says: {' '.join(str(error).split())}")


def _how_to_install(error: ImportError) -> str:
    return (
        f"{sys.executable} cannot load pyprecice ({error}); install preCICE 3 and then `pip install pyprecice`, or let "
        "`scripts/install-precice` in the sources of sciagents do both, or name another Python in `precice.python`"
    )


def _couple(pipe: Connection, setup: Setup, points: Floats, initial: Data | None) -> None:
    from precice import Participant

    coupling = Participant(NAME, CONFIG, 0, 1)
    pipe.send(None)
    vertices = coupling.set_mesh_vertices(MESH, points)
    if initial is None:
        coupling.set_mesh_access_region(setup.mesh, _EVERYWHERE * points.shape[1])
        coupling.initialize()
        pipe.send(np.array(coupling.get_mesh_vertex_ids_and_coordinates(setup.mesh)[1]))
        signal.pause()
        return

    def write(data: Data) -> None:
        for name, numbers in data.items():
            coupling.write_data(MESH, name, vertices, numbers)

    if coupling.requires_initial_data():
        write(initial)
    coupling.initialize()
    pipe.send(None)
    while coupling.is_coupling_ongoing():
        length, data = pipe.recv()
        coupling.requires_writing_checkpoint()
        write(data)
        rest = coupling.get_max_time_step_size()
        length = rest if abs(rest - length) < _ROUND_OFF * length else length
        coupling.advance(length)
        # The clock has either gone back to the start of the window, or stands at its end.
        end = length if coupling.requires_reading_checkpoint() else 0
        answer = {name: np.array(coupling.read_data(MESH, name, vertices, end)) for name in data_names(setup.writes)}
        pipe.send((answer, coupling.is_coupling_ongoing()))
    coupling.finalize()
