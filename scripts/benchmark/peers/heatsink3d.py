"""models/heatsink3d.toml in one piece. Arguments: the converted meshes for the warm-up and for the timed run."""

import sys
from typing import Any

from benchmark.peers.body import Body, mean
from benchmark.peers.fields import SECOND_ORDER_HEAT, temperature
from benchmark.peers.harness import Record, warm_up_and_run

CONVECTION = {"underside": (5.0, 40.0), "rest": (25.0, 25.0)}
PARTS = {"sink": (200, 0.0), "spreader": (390, 0.0), "die": (120, 6e8)}


def probes(body: Body, u: Any) -> dict[str, float]:
    return {"junction": body.largest(u, "die"), "sink": mean(u, body.dx("sink"))}


def run(path: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        body = Body(path)
    return probes(body, temperature(body, PARTS, CONVECTION, {}, SECOND_ORDER_HEAT, record))


if __name__ == "__main__":
    warm_up_and_run(run, *sys.argv[1:])
