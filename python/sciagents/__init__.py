"""Runs sciagents (see `run`, `sweep` and `fit`), opens its results (`Result`), and wraps solvers for it (`Part`)."""

from ._program import InputError, RunError, RunWarning
from .results import Reading, Result
from .studies import Fit, Run, Sweep, fit, run, sweep
from .tables import Table
from .wrapping import Part, Request, Step

__all__ = [
    "Fit",
    "InputError",
    "Part",
    "Reading",
    "Request",
    "Result",
    "Run",
    "RunError",
    "RunWarning",
    "Step",
    "Sweep",
    "Table",
    "fit",
    "run",
    "sweep",
]
