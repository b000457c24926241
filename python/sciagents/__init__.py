"""Lets a Python solver take part in a sciagents model (see `Part`), and opens results (see `Result`)."""

from .results import Reading, Result
from .tables import Table
from .wrapping import Part, Request, Step

__all__ = ["Part", "Reading", "Request", "Result", "Step", "Table"]
