"""Laminar flows beside NGSolve and FEniCSx, and the view factors of many faces."""

import statistics
from dataclasses import dataclass
from functools import partial

from benchmark import peer
from benchmark.measure import Cost, Options, in_turn, require_agreement
from benchmark.meshes import mesh, meshed
from benchmark.ours import MODELS, Model, grid, launch
from benchmark.peers.laminar import ACCURACY
from cases import look_up

FACES_A_SQUARE = 508


@dataclass(frozen=True)
class Flow:
    """Each side's settings are the fastest of those tried that reach the accuracy."""

    name: str
    reference: float
    # The path of the answer in our summary, and the factor on it.
    reading: tuple[str, float]
    # Gmsh's geometry, its n and its switches.
    geometry: tuple[str, int, tuple[str, ...]]
    # NGSolve's fineness and its orders, and the fineness from which it raises the order by itself.
    ngsolve: tuple[float, ...]
    ngsolve_rising: float
    # The order, and the cells along a side where FEniCSx makes its own mesh.
    fenicsx: tuple[int, ...]

    def kept(self, options: Options) -> Model:
        name, n, switches = self.geometry
        return meshed(f"{self.name}-kept", mesh(name, n, options.meshes, switches))

    def ours(self, model: Model, options: Options) -> Cost:
        """Starting a process takes longer than these runs, so they are timed from within, as the peers are."""
        _, summary, peaks = launch(model, options.binary, 1, options.ranks)
        whole, answer = summary["seconds"]["total"] - summary["seconds"]["write"], look_up(summary, self.reading[0])
        return Cost(
            whole, 0, 0, summary["iterations"], summary["unknowns"], peaks, {"answer": self.reading[1] * answer}
        )

    def contest(self, options: Options) -> str:
        """a laminar flow to its accuracy, beside NGSolve and FEniCSx"""
        peer.require(peer.FENICSX, options)
        peer.require_ngsolve(options)
        name, n, switches = self.geometry
        meshes = [] if self.fenicsx[1:] else [peer.converted(mesh(name, n, options.meshes, switches), options)]
        sides = {
            "kept mesh": partial(self.ours, self.kept(options), options),
            "NGSolve": partial(peer.ngsolve, options, "flow_ngsolve", self.name, *self.ngsolve),
            "FEniCSx": partial(peer.fenicsx, options, "flow_fenicsx", self.name, *self.fenicsx, *meshes),
            "adapted": partial(self.ours, Model(MODELS / f"{self.name}.toml", estimates=True), options),
            "NGSolve, rising": partial(peer.ngsolve, options, "flow_ngsolve", self.name, self.ngsolve_rising),
        }
        costs, lines = in_turn(options.runs, *sides.values()), []
        for side, cost in zip(sides, costs, strict=True):
            require_agreement(cost.probes, {"answer": self.reference}, ACCURACY[self.name])
            error = cost.probes["answer"] / self.reference - 1
            lines.append(f"  {side}: {cost.whole:.3f} s, {cost.unknowns:.0f} unknowns, {error:+.3%}")
        kept, ngsolve, fenicsx, adapted, rising = (cost.whole for cost in costs)
        return "\n".join([f"kept {min(ngsolve, fenicsx) / kept:.1f}x, adapted {rising / adapted:.1f}x", *lines])


DRAG = "boundaries.holes.force.0"
FLOWS = [
    Flow("cylinder2d", 5.57954, (DRAG, -500), ("cylinder", 14, ()), (1, 3), 1, (3,)),
    Flow("cavity2d", 8.8252, ("boundaries.right.flow", 1), ("cavity2d", 7, ()), (0.75, 3), 1, (3, 8)),
    Flow("cylinder3d", 6.18533, (DRAG, -500 / 0.41), ("cylinder", 8, ("solid",)), (1.8, 2, 3), 1.4, (3,)),
]


def view_factors(options: Options) -> str:
    """a steady run of pins that shade each other, with 508 n^2 radiating faces (n = 10) and with ten times that"""
    lines = []
    for n in (options.n or 10, round((options.n or 10) * 10**0.5)):
        runs = [launch(grid("pins3d", n), options.binary, options.ranks, 1) for _ in range(options.runs)]
        seconds, (_, summary, peaks) = statistics.median(run[0] for run in runs), runs[0]
        flow = summary["boundaries"]["cold"]["flow"]
        lines.append(
            f"  {FACES_A_SQUARE * n * n} faces: {seconds:.1f} s, {sum(peaks):.0f} MiB; the roof takes {flow:.5g}"
        )
    return "\n".join(["the whole run takes", *lines])
