"""models/coldplate3d.toml in one piece. Arguments: the converted meshes for the warm-up and for the timed run."""

import sys

from benchmark.peers.body import Body, mean
from benchmark.peers.fields import SECOND_ORDER_HEAT, temperature
from benchmark.peers.harness import Record, warm_up_and_run

CONVECTION = {"supply": (9000.0, 40.0), "return": (9000.0, 44.0), "rest": (10.0, 55.0)}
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
    u = temperature(body, PARTS, CONVECTION, {}, SECOND_ORDER_HEAT, record)
    return {
        "switch": body.largest(u, "switches"),
        "diode": body.largest(u, "diodes"),
        "bolts": mean(u, body.dx("bolts")),
        "wall": mean(u, body.ds("supply")),
    }


if __name__ == "__main__":
    warm_up_and_run(run, *sys.argv[1:])
