"""Blocks that carry frames as radio bursts."""

from .burst_receiver import burst_receiver
from .burst_transmitter import burst_transmitter
from .modem_link import modem_link

__all__ = ["burst_receiver", "burst_transmitter", "modem_link"]
