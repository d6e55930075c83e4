"""Finding a beam from received power alone, for labs that have no channel estimates."""

from .meter import SimulatedMeter
from .search import DEFAULT_MEASUREMENTS, BeamSweep

__all__ = ["DEFAULT_MEASUREMENTS", "BeamSweep", "SimulatedMeter"]
