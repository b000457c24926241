"""models/cables2d.toml in one piece. Arguments: the converted meshes for the warm-up and for the timed run."""

import sys

import ufl

from benchmark.peers.algebra import CG, boomeramg
from benchmark.peers.body import Body, mean
from benchmark.peers.fields import temperature
from benchmark.peers.harness import Record, warm_up_and_run

# Compared at full size on 2 ranks: three other settings of BoomerAMG take 1.3 to 1.6 times as long, GAMG 2.5 times,
# and MUMPS 3.6 times.
SETTINGS = CG | boomeramg()


def run(path: str, record: Record) -> dict[str, float]:
    with record.phase("mesh"):
        body = Body(path)
    x, y = ufl.SpatialCoordinate(body.mesh)
    parts = {
        "soil": ((2.2 - 1.4 * ufl.exp(y / 1.5)) * (1 + 0.3 * ufl.sin(9 * y + 1.5 * x)), 0),
        "backfill": (1.2 - 0.8 * ufl.exp(-((x / 0.45) ** 2) - ((y + 1.1) / 0.2) ** 2), 0),
        "paving": (0.75, 0),
        "insulation": (0.29, 150),
        "conductors": (390, 2.4e4),
    }
    u = temperature(body, parts, {"street": (12, 25), "main": (1.5, 90)}, {"groundwater": 10.0}, SETTINGS, record)
    return {
        "hottest": body.largest(u, "conductors"),
        "backfill": mean(u, body.dx("backfill")),
        "street": mean(u, body.ds("street")),
    }


if __name__ == "__main__":
    warm_up_and_run(run, *sys.argv[1:])
