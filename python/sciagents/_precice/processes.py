"""Ends all that this process has started. Its process group will not do, since it is a member itself."""

import ctypes
import os
import signal
import time
from contextlib import suppress
from pathlib import Path


def _descendants() -> list[int]:
    """The living processes below this one, parents first."""
    children: dict[int, list[int]] = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent = (path / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(int(path.name))
    found = [os.getpid()]
    for process in found:
        found += children.get(process, [])
    return found[1:]


def adopt_orphans() -> None:
    """Keeps a process below this one even if its parent ends, so that `end_descendants` finds it."""
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def end_descendants() -> None:
    """Ends the worker, the participant and all that it has started, such as the solver behind a shell script."""
    # Frozen first, so that none of them sees another one end and fills the log with complaints.
    for number in signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT:
        _signal_all(number)
    # sciagents kills this process a second after asking it to end.
    deadline = time.monotonic() + 0.5
    while _descendants():
        time.sleep(0.005)
        if time.monotonic() > deadline:
            _signal_all(signal.SIGKILL)


def _signal_all(number: int) -> None:
    for process in _descendants():
        with suppress(OSError):
            os.kill(process, number)
