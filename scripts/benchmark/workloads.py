"""The workloads: a model for each side, its full and its tiny size, and how closely the answers must agree."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmark import peer
from benchmark.measure import BenchmarkError, Cost, Options
from benchmark.meshes import mesh, meshed
from benchmark.ours import grid, ours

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


class Grid(Workload):
    def our_side(self, n: int, options: Options) -> Side:
        if n % 8:
            raise BenchmarkError("--n must be a multiple of 8, so that the probes lie on vertices")
        return partial(ours, grid(self.model, n), options, tiny=grid(self.model, self.tiny_n))

    def peer_side(self, n: int, options: Options) -> Side:
        peer.require(peer.FENICSX, options)
        return partial(peer.fenicsx, options, "checker", self.model, self.tiny_n, n)


class Coupled(Grid):
    def peer_side(self, n: int, options: Options) -> Side:
        if options.ranks != 2:
            raise BenchmarkError("the peer runs on 2 ranks only")
        peer.require(peer.PRECICE, options)
        return partial(peer.precice, options, n)


class Meshed(Workload):
    """Both sides read the same Gmsh mesh, and pay for reading and partitioning it."""

    def our_side(self, n: int, options: Options) -> Side:
        return partial(ours, meshed(self.model, n, options.meshes), options)

    def peer_side(self, n: int, options: Options) -> Side:
        peer.require(peer.FENICSX, options)
        files = [peer.converted(mesh(self.model, size, options.meshes), options) for size in (self.tiny_n, n)]
        return partial(peer.fenicsx, options, self.model, *files)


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
}
