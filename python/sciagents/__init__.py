"""Lets a Python solver take part in a sciagents model. See `Part`."""

from .wrapping import Part, Request, Step

__all__ = ["Part", "Request", "Step"]
