"""Blocks that show a link. Qt loads only when one is built."""

from .live_view import live_view

__all__ = ["live_view"]
