"""Lets a Python solver take part in a sciagents model (see `Part`), and opens results (see `Result`)."""

from .results import Result
from .tables import Table
from .wrapping import Part, Request, Step

__all__ = ["Part", "Request", "Result", "Step", "Table"]
