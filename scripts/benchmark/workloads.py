"""The workloads: a model for each side, its full and its tiny size, and how closely the answers must agree."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmark import peer
from benchmark.measure import BenchmarkError, Cost, Options, require_agreement
from benchmark.meshes import mesh, meshed
from benchmark.ours import MODELS, Model, grid, ours

Side = Callable[[], Cost]


@dataclass(frozen=True)
class Workload(ABC):
    model: str
    n: int
    tiny_n: int = 8
    tolerance: float = 2e-5  # relative, on every probe

    @abstractmethod
    def our_side(self, n: int, options: Options) -> Side:
        """Prepares what is not timed, and returns the timed run."""

    @abstractmethod
    def peer_side(self, n: int, options: Options) -> Side:
        """The same for the peer."""


class OnKeptMesh(Workload):
    """Both sides solve on the same mesh, with the same steps."""

    @abstractmethod
    def our_model(self, n: int, options: Options) -> Model: ...


class Grid(OnKeptMesh):
    def our_model(self, n: int, options: Options) -> Model:
        if n % 8:
            raise BenchmarkError("--n must be a multiple of 8, so that the probes lie on vertices")
        return grid(self.model, n)

    def our_side(self, n: int, options: Options) -> Side:
        return partial(ours, self.our_model(n, options), options, tiny=grid(self.model, self.tiny_n))

    def peer_side(self, n: int, options: Options) -> Side:
        peer.require(peer.FENICSX, options)
        return partial(peer.fenicsx, options, "checker", self.model, self.tiny_n, n)


class Coupled(Grid):
    def peer_side(self, n: int, options: Options) -> Side:
        if options.ranks != 2:
            raise BenchmarkError("the peer runs on 2 ranks only")
        peer.require(peer.PRECICE, options)
        return partial(peer.precice, options, n)


@dataclass(frozen=True)
class Meshed(OnKeptMesh):
    """Both sides read the same Gmsh mesh, and pay for reading and partitioning it."""

    geometry: str = ""  # by default, that of the model's name
    switches: tuple[str, ...] = ()

    def mesh(self, n: int, options: Options) -> Path:
        return mesh(self.geometry or self.model, n, options.meshes, self.switches)

    def our_model(self, n: int, options: Options) -> Model:
        return meshed(self.model, self.mesh(n, options))

    def our_side(self, n: int, options: Options) -> Side:
        return partial(ours, self.our_model(n, options), options)

    def peer_side(self, n: int, options: Options) -> Side:
        peer.require(peer.FENICSX, options)
        files = [peer.converted(self.mesh(size, options), options) for size in (self.tiny_n, n)]
        return partial(peer.fenicsx, options, self.model, *files)


@dataclass(frozen=True)
class ToAccuracy(Workload):
    """Each side chooses its own meshes and steps, and must come within the tolerance of the `converged` probes."""

    n: int = 1
    tolerance: float = 0.005
    converged: tuple[tuple[str, float], ...] = ()

    def our_side(self, n: int, options: Options) -> Side:
        """Like the peer, it takes threads and no ranks."""
        model = Model(MODELS / f"{self.model}.toml", estimates=True)
        return partial(self.checked, partial(ours, model, options, 1, options.ranks))

    def peer_side(self, n: int, options: Options) -> Side:
        peer.require_ngsolve(options)
        return partial(self.checked, partial(peer.ngsolve, options, "adaptive", self.model))

    def checked(self, side: Side) -> Cost:
        cost = side()
        require_agreement(cost.probes, dict(self.converged), self.tolerance)
        return cost


WORKLOADS: dict[str, Workload] = {
    "checker2d": Grid("checker2d", 1024),
    "checker2d-p2": Grid("checker2d-p2", 512),
    "transient2d": Grid("transient2d", 512),
    "checker3d": Grid("checker3d", 64),
    "precice": Coupled("pair2d", 512),
    # The two sides integrate varying coefficients and curved cells by different rules.
    "cables2d": Meshed("cables2d", 320, tiny_n=30, tolerance=2e-4),
    "coldplate3d": Meshed("coldplate3d", 72, tiny_n=10, tolerance=1e-4),
    "flange3d": Meshed("flange3d", 21, tiny_n=8, tolerance=1e-4),
    "heatsink3d": Meshed("heatsink3d", 52, tiny_n=10, tolerance=1e-4),
    "smoothsink3d": Meshed("heatsink3d", 52, tiny_n=10, tolerance=1e-4, switches=("smoothed",)),
    "warmup3d": Meshed("warmup3d", 41, tiny_n=10, tolerance=1e-4, geometry="heatsink3d"),
    "quench3d": Meshed("quench3d", 27, tolerance=1e-4),
    # The sag is that of Kirchhoff's plate. On the others, both sides agree to 0.05% when they are asked for far more.
    "die3d": ToAccuracy("die3d", converged=(("junction", 24.32),)),
    "plate3d": ToAccuracy("plate3d", converged=(("sag", -2.399e-5),)),
    "pulse2d": ToAccuracy("pulse2d", converged=(("peak", 19.669), ("last", 5.589))),
}
