"""Blocks that make, carry, check and score frames."""

from .bit_unpacker import bit_unpacker
from .index_packer import index_packer
from .link_monitor import link_monitor
from .noisy_bit_channel import noisy_bit_channel

__all__ = ["bit_unpacker", "index_packer", "link_monitor", "noisy_bit_channel"]
