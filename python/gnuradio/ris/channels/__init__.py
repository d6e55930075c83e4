"""Blocks that supply channels."""

from .sources import channel_file_source, channel_source, simris_source

__all__ = ["channel_file_source", "channel_source", "simris_source"]
