"""Blocks at the panel."""

from .phase_sink import phase_sink

__all__ = ["phase_sink"]
