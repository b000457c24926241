"""A peer's clock and its report."""

import json
import resource
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mpi4py import MPI

COMM = MPI.COMM_WORLD
JIT = {"cffi_extra_compile_args": ["-O3", "-march=native"]}


class Record:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.iterations = 0
        self.unknowns = 0
        self.peaks: list[float] = []

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charges the block. Peak memory is that at the end of the last such block, so probes are free."""
        COMM.barrier()
        start = time.perf_counter()
        yield
        COMM.barrier()
        self.seconds[name] += time.perf_counter() - start
        self.peaks = COMM.allgather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

    def report(self, probes: dict[str, float]) -> None:
        if COMM.rank == 0:
            print(json.dumps(vars(self) | {"probes": probes}))


def warm_up_and_run(run: Callable[[str, Record], dict[str, float]], tiny: str, full: str) -> None:
    """The tiny run compiles the forms, which is not charged."""
    run(tiny, Record())
    record = Record()
    record.report(run(full, record))
