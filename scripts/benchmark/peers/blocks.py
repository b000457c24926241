"""A preCICE participant that solves some unit squares of a 4 by 4 checkerboard, by finite volumes.

Arguments: its name, the cells along a square, a conductance, and its squares as COLUMN,ROW. All squares have a source
of 1, and the board is held at 0 on its left. A poor conductor reads temperatures. A good one may float, so it reads
Robin data, which the poor one writes with that conductance.
"""

import json
import sys
from pathlib import Path

import numpy as np
import precice

SIDE, CONTRAST = 4, 1000
NAME, N, CONDUCTANCE = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
SQUARES = [tuple(map(int, word.split(","))) for word in sys.argv[4:]]
IS_GOOD = sum(SQUARES[0]) % 2 == 1
CONDUCTIVITY = CONTRAST if IS_GOOD else 1
HALF_CELL = 2 * N * CONDUCTIVITY  # the conductance from a face to the centre of its cell


def faces(square: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the faces that touch other squares, and the cells behind them."""
    numbers, along = np.arange(N * N).reshape(N, N), (np.arange(N) + 0.5) / N
    sides = [(axis, end) for axis in (0, 1) for end in (0, 1) if 0 < square[axis] + end < SIDE]
    centres = [np.insert(along[:, None], axis, end, axis=1) + square for axis, end in sides]
    return np.concatenate(centres), np.concatenate([numbers.take(-end, axis) for axis, end in sides])


def conduction(square: tuple[int, ...]) -> np.ndarray:
    differences = np.diff(np.eye(N), axis=0)
    line = CONDUCTIVITY * differences.T @ differences
    cold = np.diag((np.arange(N * N) < N) * (square[0] == 0) * HALF_CELL / N)
    return np.asarray(np.kron(line, np.eye(N)) + np.kron(np.eye(N), line) + cold)


def main() -> None:
    centres, behind = zip(*map(faces, SQUARES), strict=True)
    coupling, mesh = precice.Participant(NAME, "precice-config.xml", 0, 1), f"{NAME}-Mesh"
    vertices = [coupling.set_mesh_vertices(mesh, points) for points in centres]
    coupling.initialize()
    solves, means = 0, {}
    while coupling.is_coupling_ongoing():
        coupling.requires_writing_checkpoint()
        step = coupling.get_max_time_step_size()
        for square, cells, own in zip(SQUARES, behind, vertices, strict=True):
            outside = coupling.read_data(mesh, "Ambient" if IS_GOOD else "Temperature", own, step)
            tie = np.full(len(own), float(HALF_CELL))
            if IS_GOOD:
                film = coupling.read_data(mesh, "Conductance", own, step)
                film = np.where(film > 0, film, CONDUCTANCE)  # preCICE's data are zero until the first exchange
                tie = tie * film / (tie + film)
            matrix = conduction(square) + np.diag(np.bincount(cells, tie / N, N * N))
            u = np.linalg.solve(matrix, 1 / N**2 + np.bincount(cells, tie * outside / N, N * N))
            influx = tie * (outside - u[cells])
            if IS_GOOD:
                coupling.write_data(mesh, "Temperature", own, u[cells] + influx / HALF_CELL)
            else:
                coupling.write_data(mesh, "Ambient", own, outside - influx / CONDUCTANCE)
                coupling.write_data(mesh, "Conductance", own, np.full(len(own), CONDUCTANCE))
            means[str(square)] = u.mean()
        solves += 1
        coupling.advance(step)
        coupling.requires_reading_checkpoint()
    coupling.finalize()
    Path(f"{NAME}.json").write_text(json.dumps({"solves": solves, "means": means}))


if __name__ == "__main__":
    main()
