"""Patterns as users store, make and look at them."""

from .files import TEXT_SUFFIXES, PatternFile, open_patterns
from .values import as_pattern

__all__ = ["TEXT_SUFFIXES", "PatternFile", "as_pattern", "open_patterns"]
