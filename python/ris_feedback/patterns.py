"""Patterns as users store them."""

import numpy as np

from .errors import RisError
from .panel import Panel
from .phase import wrap


def as_pattern(values: np.ndarray, panel: Panel) -> np.ndarray:
    """Commanded phases for stored real `values`: radians, or state numbers if all are whole."""
    if not np.isfinite(values).all():
        raise RisError("a pattern holds NaN or infinity")
    if not values.any() or (values % 1).any():
        return wrap(values.astype(np.float64))
    if values.min() < 0 or values.max() >= len(panel.states):
        raise RisError(
            "a pattern of whole numbers must hold the panel's state numbers, "
            f"and this panel has {len(panel.states) or 'no'} states; phases are given in radians"
        )
    return panel.state_phases[values.astype(int)]
