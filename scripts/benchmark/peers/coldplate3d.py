"""models/coldplate3d.toml in one piece. Arguments: the converted meshes for the warm-up and for the timed run."""

import sys

from benchmark.peers.algebra import CG, boomeramg
from benchmark.peers.body import Body, mean
from benchmark.peers.fields import temperature
from benchmark.peers.harness import Record, warm_up_and_run

SETTINGS = CG | boomeramg()

PARTS = {
    "plate": (167, 0.0),
    "base": (390, 0.0),
    "substrates": (24, 0.0),
    "switches": (120, 7e8),
    "diodes": (120, 5e8),
    "bolts": (15, 0.0),
}


def run(path: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        body = Body(path)
    u = temperature(body, PARTS, {"supply": (9000, 40), "return": (9000, 44), "rest": (10, 55)}, {}, SETTINGS, record)
    return {
        "switch": body.largest(u, "switches"),
        "diode": body.largest(u, "diodes"),
        "bolts": mean(u, body.dx("bolts")),
        "wall": mean(u, body.ds("supply")),
    }


if __name__ == "__main__":
    warm_up_and_run(run, *sys.argv[1:])
