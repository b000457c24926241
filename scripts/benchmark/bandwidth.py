"""The machine's memory bandwidth, from the C library's vectorised memchr and memcpy."""

import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier

from benchmark.measure import BenchmarkError

PASSES = 7


def stream(size: int, together: Barrier, results: "SimpleQueue[tuple[float, float]]") -> None:
    source, target = bytearray(b"\1") * size, memoryview(bytearray(b"\1") * size)

    def median_seconds(action: Callable[[], object]) -> float:
        times = []
        for _ in range(PASSES):
            together.wait()
            start = time.perf_counter()
            action()
            together.wait()
            times.append(time.perf_counter() - start)
        return sorted(times)[PASSES // 2]

    def copy() -> None:
        target[:] = source

    results.put((median_seconds(lambda: source.find(0)), median_seconds(copy)))


def gigabytes_a_second(cores: int, size: int) -> tuple[float, float]:
    """Of all cores together, each with arrays of `size` bytes: reading, and copying (bytes read and written)."""
    context = multiprocessing.get_context("spawn")
    together, results = context.Barrier(cores, timeout=60), context.SimpleQueue()
    workers = [context.Process(target=stream, args=(size, together, results)) for _ in range(cores)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise BenchmarkError("a streaming process failed")
    reading, copying = results.get()
    return cores * size / reading / 1e9, 2 * cores * size / copying / 1e9
