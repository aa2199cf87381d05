"""Requal: a recovery control plane for AI agents."""

__version__ = "0.1.0"
