"""Patterns as users store, make and look at them."""

from .files import PatternFile, open_patterns

__all__ = ["PatternFile", "open_patterns"]
