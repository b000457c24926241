"""Turns the requests of the solver protocol into preCICE's time windows."""

import os
from contextlib import suppress
from typing import Any

import numpy as np

from .config import COUNTER, Setup
from .launch import CouplingError, Launch
from .points import distinct, on_surface
from .processes import end_descendants
from .worker import Data

Content = dict[str, Any]
_KINDS = {"value": "values", "influx": "fluxes", "outflux": "fluxes", "ambient": "robin", "conductance": "robin"}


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

    def get_capabilities(self, part: Content) -> Content:
        self.span = part["time"] and float(part["time"][1] - part["time"][0])
        found = Launch(self.setup).connect(self.span, part["points"][:1], None)
        _discard_launch()
        if not (len(found) and np.isfinite(found).all()):
            raise CouplingError(f'its mesh "{self.setup.mesh}" has no points, or one that is not finite')
        self.points = on_surface(distinct(found), part["points"], part["cells"])
        return {
            "version": 1,
            "takes": [_KINDS[next(iter(self.setup.reads))]],
            "can": ["roll_back"] if self.setup.rolls_back else [],
            "points": self.points,
            "per_area": True,
        }

    def interface(self, content: Content) -> None:
        self.points = self.points[content["indices"]]

    def next_iteration(self, request: Content) -> Content:
        step, data = request["step"], _data(request, self.setup.reads)
        length = float(step["length"]) if step else 1.0
        if self.window and abs(length / self.window[0] - 1) > 1e-9:
            if self.has_accepted:
                raise CouplingError("preCICE cannot repeat a step with another length; choose a smaller `time.step`")
            _discard_launch()
            self.launch = self.window = None
        self.initial = self.initial or data
        self.counter += 1
        length = self.window[0] if self.window else length
        written = self._advance(length, data)
        if self.setup.rolls_back:
            self.window, self.has_stepped = (length, data), bool(step)
        return _answer(request, {key: written[name] for key, name in self.setup.writes.items()})

    def save_step(self, _: Content) -> None:
        if self.has_stepped:
            self._accept()

    def roll_back(self, _: Content) -> None:
        self.has_stepped = False

    def finish(self) -> None:
        """Lets the participant end by itself, if the run has reached the end that it was told."""
        if self.span is None:
            self._accept()
        if self.launch and not self.launch.is_ongoing:
            self.launch.wait()

    def _accept(self) -> None:
        """The participant solves the window once more, and keeps it since the counter has not changed."""
        if self.window:
            self._advance(*self.window)
            self.window, self.has_stepped, self.has_accepted = None, False, True

    def _advance(self, length: float, data: Data) -> Data:
        if self.launch is None:
            self.launch = Launch(self.setup)
            self.launch.connect(self.span, self.points, self.initial)
        if not self.launch.is_ongoing:
            raise CouplingError("it was asked for a step beyond the end of the run")
        counter = {COUNTER: np.full(len(self.points), float(self.counter))} if self.setup.rolls_back else {}
        return self.launch.advance(length, data | counter)


def _discard_launch() -> None:
    """Ends a launch that is not the real one, and empties the logs of it."""
    end_descendants()
    for log in 1, 2:
        with suppress(OSError):
            os.ftruncate(log, 0)


def _data(request: Content, reads: dict[str, str]) -> Data:
    if "values" in request:
        data = {"value": request["values"]}
    elif "fluxes" in request:
        data = {"influx": request["fluxes"], "outflux": -request["fluxes"]}
    else:
        data = {"ambient": request["loads"] / request["conductances"], "conductance": request["conductances"]}
    return {name: data[key] for key, name in reads.items()}


def _answer(request: Content, written: Data) -> Content:
    """What is left out follows from the request. Written Robin data mean `influx = conductance * (value - ambient)`."""
    values = written.get("value")
    fluxes = -written["outflux"] if "outflux" in written else written.get("influx")
    if "ambient" in written:
        ambient, conductance = written["ambient"], written["conductance"]
        with np.errstate(all="ignore"):  # sciagents tells where an answer is not finite
            if values is None and "values" in request:
                values = request["values"]
            elif values is None and "fluxes" in request:
                values = ambient + request["fluxes"] / conductance
            elif values is None:
                values = (request["loads"] + conductance * ambient) / (request["conductances"] + conductance)
            if fluxes is None and "values" in request:
                fluxes = conductance * (values - ambient)
    return {"values": values, "fluxes": fluxes}
