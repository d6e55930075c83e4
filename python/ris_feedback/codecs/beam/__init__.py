"""The beam knowledge base codec."""

from .codec import BeamCodec

__all__ = ["BeamCodec"]
