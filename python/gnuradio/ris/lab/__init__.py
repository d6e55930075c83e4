"""Blocks for a real lab: live channel estimates, and a beam sweep where there are none."""

from .beam_sweep import beam_sweep
from .estimates_source import estimates_source
from .simulated_power_meter import simulated_power_meter

__all__ = ["beam_sweep", "estimates_source", "simulated_power_meter"]
