"""Stand-ins for the open panels, as strict as their firmware, with faults on demand."""

from .base import Emulator
from .openris import OpenRisEmulator
from .opensourceris import OpenSourceRisEmulator

__all__ = ["Emulator", "OpenRisEmulator", "OpenSourceRisEmulator"]
