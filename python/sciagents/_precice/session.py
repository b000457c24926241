"""Turns the requests of the solver protocol into preCICE's time windows."""

import os
from contextlib import suppress

import numpy as np

from .. import _wire
from . import data
from .config import COUNTER, Setup
from .data import Content
from .launch import CouplingError, Launch
from .points import distinct, on_surface
from .processes import end_descendants
from .worker import Data

# A window that is shorter than this fraction of the next was only an instant after a jump in the model's data.
_INSTANT = 1e-2


class Session:
    """A method for each verb of the protocol.

    preCICE wants the data at the start before it tells the participant's points, but sciagents can give them only
    afterwards. So a first launch merely fetches the points, and the real one waits for the first request to solve.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.launch: Launch | None = None
        self.initial: Data = {}
        self.counter = 0
        # The length and the latest data of a window that has been solved but not accepted.
        self.window: tuple[float, Data] | None = None
        self.has_stepped = self.has_accepted = False
        # How far the participant's clock is ahead of the last accepted step.
        self.lead = 0.0

    def get_capabilities(self, part: Content) -> Content:
        self.span = part["time"] and float(part["time"][1] - part["time"][0])
        found = Launch(self.setup).connect(self.span, part["points"][:1], None)
        _discard_launch()
        if not (len(found) and np.isfinite(found).all()):
            raise CouplingError(f'its mesh "{self.setup.mesh}" has no points, or one that is not finite')
        self.points = on_surface(distinct(found), part["points"], part["cells"])
        return {
            "version": 1,
            **_wire.of_fields({field: {"takes": [data.kind(names)]} for field, names in self.setup.reads.items()}),
            "can": ["roll_back"] if self.setup.rolls_back else [],
            "points": self.points,
            "per_area": True,
        }

    def interface(self, content: Content) -> None:
        interfaces = _wire.by_field([*self.setup.reads], content)
        self.areas = {field: own["areas"] for field, own in interfaces.items()}
        self.points = self.points[next(iter(interfaces.values()))["indices"]]

    def next_iteration(self, content: Content) -> Content:
        requests = _wire.by_field([*self.setup.reads], content)
        read: Data = {}
        for field, names in self.setup.reads.items():
            read |= data.to_read(requests[field], names, self.areas[field])
        written = self._step(float(content["step"]["length"]), read) if content["step"] else self._settle(read)
        answers = {
            field: data.answer(requests[field], {key: written[name] for key, name in names.items()}, self.areas[field])
            for field, names in self.setup.writes.items()
        }
        return _wire.of_fields(answers)

    def save_step(self, _: Content) -> None:
        if self.has_stepped or self.span is None:
            self._accept()

    def roll_back(self, _: Content) -> None:
        self.has_stepped = False

    def finish(self) -> None:
        """Lets the participant end by itself, if the run has reached the end that it was told."""
        if self.span is None and self.window:
            read = self.window[1]
            self._accept()
            self._settle(read)
        if self.launch and not self.launch.is_ongoing:
            self.launch.wait()

    def _settle(self, read: Data) -> Data:
        """Solves in a steady model. The request after an accepted window ends the coupling, and has the same data."""
        if self.launch and not self.launch.is_ongoing:
            last_read, written = self.last
            if all(np.array_equal(read[name], last_read[name]) for name in read):
                return written
            self.launch.wait()
            self.launch, self.has_accepted = None, False
        self.last: tuple[Data, Data] = read, self._advance(1.0, read) if self.has_accepted else self._try(1.0, read)
        return self.last[1]

    def _step(self, length: float, read: Data) -> Data:
        if self.window and abs((length - self.lead) / self.window[0] - 1) > 1e-9:
            if not self.has_accepted:
                _discard_launch()
                self.launch = self.window = None
            elif self.window[0] < _INSTANT * length:
                # preCICE cannot take a window back, so the instant counts as the beginning of the next step.
                lead = self.lead + self.window[0]
                self._accept()
                self.lead = lead
            else:
                raise CouplingError("preCICE cannot repeat a step with another length; choose a smaller `time.step`")
        self.has_stepped = self.setup.rolls_back
        return self._try(self.window[0] if self.window else length - self.lead, read)

    def _try(self, length: float, read: Data) -> Data:
        """Has the participant solve a window, and then return to its start if it can."""
        self.counter += 1
        self.window = (length, read) if self.setup.rolls_back else None
        return self._advance(length, read)

    def _accept(self) -> None:
        """The participant solves the window once more, and keeps it since the counter has not changed."""
        if self.window:
            self._advance(*self.window)
            self.window, self.has_stepped, self.has_accepted, self.lead = None, False, True, 0.0

    def _advance(self, length: float, read: Data) -> Data:
        self.initial = self.initial or read
        if self.launch is None:
            self.launch = Launch(self.setup)
            self.launch.connect(self.span, self.points, self.initial)
        if not self.launch.is_ongoing:
            raise CouplingError("it was asked for a step beyond the end of the run")
        counter = {COUNTER: np.full(len(self.points), float(self.counter))} if self.setup.rolls_back else {}
        return self.launch.advance(length, read | counter)


def _discard_launch() -> None:
    """Ends a launch that is not the real one, and empties the logs of it."""
    end_descendants()
    for log in 1, 2:
        with suppress(OSError):
            os.ftruncate(log, 0)
