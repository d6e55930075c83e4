"""Finds a wavefront that is too curved to show as one peak in the spectrum."""

import numpy as np

from ..kernels import inner
from .fit import TARGET

_SAMPLES_A_SIDE = 12
_STEPS_A_SIDE = np.array([24, 8, 3])


@inner
def _second_difference(
    fields: np.ndarray, cols: int, first: tuple[int, int], second: tuple[int, int]
) -> float:
    """The mean change, in turns, of the target's phase step `first` over the step `second`."""
    rows, overall = fields.shape[2], 0j
    down, across = first[0] + second[0], first[1] + second[1]

    def at(row: int, col: int) -> complex:
        return fields[0, TARGET, row, col] + 1j * fields[1, TARGET, row, col]

    for row in range(0, rows - down, 1 + abs(rows - down) // _SAMPLES_A_SIDE):
        for col in range(0, cols - across, 1 + abs(cols - across) // _SAMPLES_A_SIDE):
            inside = at(row + first[0], col + first[1]) * at(row + second[0], col + second[1])
            overall += at(row, col) * at(row + down, col + across) * inside.conjugate()
    return np.arctan2(overall.imag, overall.real) / (2 * np.pi)


@inner
def estimate_curvature(
    fields: np.ndarray, cols: int, block: np.ndarray, longest_only: bool
) -> None:
    """Set a fit's `block` of quadratic terms.

    Long steps measure well but wrap round. Short ones unwrap them, unless many rays mislead them.
    """
    rows = fields.shape[2]
    for term in range(3):
        for parts in _STEPS_A_SIDE[-1 if longest_only else 0 :]:
            down, across = max(rows // parts, 1), max(cols // parts, 1)
            first = (down, 0) if term < 2 else (0, across)
            second = (down, 0) if term == 0 else (0, across)
            x, y = down / rows, across / cols
            scale = (2 * x * x, x * y, 2 * y * y)[term]
            surprise = _second_difference(fields, cols, first, second) - block[term] * scale
            block[term] += (surprise - round(surprise)) / scale
