"""One start of a participant and of its worker. Whichever of the two dies, nobody is left waiting."""

import fcntl
import multiprocessing
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..wrapping import Floats
from . import worker
from .config import Setup
from .worker import Data

# Seconds for a participant to connect if the model states no `timeout`, and to end once it has lost its partner.
_PATIENCE, _GRACE = 300, 2
_POLL = 0.02


class CouplingError(Exception):
    """A fault that ends the job, in words for the user."""


class Launch:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        # In a fresh folder, no address that an earlier start has left behind can mislead this one.
        self.folder = Path(tempfile.mkdtemp(prefix="launch-", dir=setup.work))
        self.participant: subprocess.Popen[bytes] | None = None
        self.is_connected = False
        self.is_ongoing = True

    def connect(self, span: float | None, points: Floats, initial: Data | None) -> Any:
        """Starts both sides, ours on `points`. Without `initial` data, it only returns the participant's points."""
        xml = self.setup.xml(points.shape[1], span, self.folder, scouts=initial is None)
        (self.folder / worker.CONFIG).write_text(xml, encoding="utf-8")
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self.worker = context.Process(target=worker.work, args=(theirs, self.setup, self.folder, points, initial))
        self.worker.start()
        theirs.close()
        self._receive()
        with _configured(self.setup, xml):
            try:
                self.participant = subprocess.Popen(self.setup.command)
            except OSError as error:
                fix = 'name a program on the PATH, or give its path from the model\'s folder, as in "./solver"'
                raise CouplingError(f"it cannot be started: {error.strerror}; {fix}") from None
            found = self._receive(None if self.setup.timeout else time.monotonic() + _PATIENCE)
        self.is_connected = True
        return found

    def advance(self, length: float, data: Data) -> Data:
        """Has the participant solve one window."""
        with suppress(OSError):  # a dead worker shows in what follows
            self.pipe.send((length, data))
        answer, self.is_ongoing = self._receive()
        return dict(answer)

    def wait(self) -> None:
        """Lets a participant whose coupling has ended write its results."""
        if self.participant and (status := self.participant.wait()):
            raise CouplingError(f"the participant {_ending(status)} after the coupling had ended")

    def _receive(self, deadline: float | None = None) -> Any:
        while not self.pipe.poll(_POLL):
            # After its last window, a participant may exit before the worker has passed its answer on.
            if self.participant and self.participant.poll() is not None and not self.pipe.poll(_GRACE):
                raise self._fault(None)
            if deadline and time.monotonic() > deadline:
                fix = "or allow it more time with `timeout`"
                raise CouplingError(f"it has not connected within {_PATIENCE} s; {self._checklist()}, {fix}")
        try:
            message = self.pipe.recv()
        except (EOFError, OSError):
            self.worker.join()
            log = self.folder / worker.LOG
            raise self._fault(f"preCICE {_ending(self.worker.exitcode or 0)}; see {log}") from None
        if isinstance(message, str):
            raise self._fault(message)
        return message

    def _fault(self, complaint: str | None) -> CouplingError:
        """Blames the participant, unless the worker has a `complaint` other than that it has lost its partner."""
        if self.participant is None or (complaint and "using sockets" not in complaint):
            return CouplingError(complaint)
        try:
            ending = _ending(self.participant.wait(_GRACE))
        except subprocess.TimeoutExpired:
            ending = "closed its connection"
        if self.is_connected:
            return CouplingError(f"the participant {ending} before the coupling had ended")
        return CouplingError(f"the participant {ending} before it had connected; {self._checklist()}")

    def _checklist(self) -> str:
        setup = self.setup
        meshes = f'meshes "{setup.mesh}" and "{setup.value_mesh}"' if setup.value_mesh else f'mesh "{setup.mesh}"'
        return f'check that it reads {setup.config}, and calls itself "{setup.participant}" and its {meshes}'


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


@contextmanager
def _configured(setup: Setup, xml: str) -> Iterator[None]:
    """Keeps `xml` where the participant looks for it. Other parts and runs that use the same file wait their turn."""
    try:
        with Path(setup.config).open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if (old := file.read()) and setup.marker.encode() not in old:
                raise CouplingError(f"sciagents did not write {setup.config}, and will not replace it; move it away")
            file.truncate(0)
            file.write(xml.encode())
            file.flush()
            yield
    except OSError as error:
        raise CouplingError(f"{setup.config} cannot be written: {error.strerror}") from None
