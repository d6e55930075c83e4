"""What the numbers in a stored pattern mean."""

import numpy as np

from ..errors import RisError
from ..panel import Panel
from ..phase import TURN, wrap


def as_pattern(values: np.ndarray, panel: Panel) -> np.ndarray:
    """Commanded phases for stored real `values`: radians, or state numbers if all are whole."""
    if not np.isfinite(values).all():
        raise RisError("a pattern holds NaN or infinity")
    if values.dtype.kind == "f" and (values % 1).any():
        check_radians(values)
        return wrap(values.astype(np.float64))
    return state_pattern(values, panel)


def check_radians(values: np.ndarray) -> None:
    """Degrees would pass for radians, and give a wrong pattern."""
    if (largest := np.abs(values).max()) > 1.01 * TURN:
        raise RisError(
            f"{largest:g} is more than 2π; give phases in radians, not degrees, and wrap them"
        )


def state_pattern(numbers: np.ndarray, panel: Panel) -> np.ndarray:
    """Commanded phases for state `numbers`. Cells that take any phase read 0 and 1 as 0 and π."""
    phases = panel.state_phases if panel.states else np.array([0, np.pi], np.float32)
    for number in (float(numbers.min()), float(numbers.max())):
        if not 0 <= number < len(phases):
            states = f"0 to {len(phases) - 1}" if panel.states else "not given"
            raise RisError(
                f"a pattern of whole numbers holds state numbers, but {number:g} is none: "
                f"this panel's states are {states}, and phases are given in radians"
            )
    return phases[numbers.astype(int)]
