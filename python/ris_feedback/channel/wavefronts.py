"""Sums of waves over a panel's cells. Each draw has its own number of rays, hence the loops."""

import numpy as np

from ..core.kernels import inner, kernel
from ..core.lanes import WIDTH, load, padded, phasor, planes, store
from ..core.plane_waves import row_factor

_LANES = np.arange(WIDTH, dtype=np.float32)
_CELL, _LAG = _LANES // 2, _LANES % 2 / 4
"""Lanes hold real and imaginary parts in turn. An imaginary part is the real one a quarter back."""


def sum_of_waves(
    shape: tuple[int, int, int],
    draw: np.ndarray,
    gain: np.ndarray,
    source: np.ndarray,
    pitches: tuple[float, float],
    spherical: bool,
) -> np.ndarray:
    """The field of some rays, complex64 (count, rows, cols).

    Ray i belongs to `draw[i]` and has `gain[i]` at the panel's centre. It comes from `source[i]`:
    wavelengths from that centre along the rows' direction, the columns' and the normal. `pitches`
    are the wavelengths between rows and between columns.
    """
    count, rows, cols = shape
    field = np.zeros((count, rows, padded(2 * cols) // 2), np.complex64)
    if spherical:
        _add_spheres(field, cols, draw, gain, source, pitches)
    else:
        _add_planes(field.view(np.float32), cols, draw, gain, source, pitches)
    return field[..., :cols]


@inner(allocates=False)
def _distance(source: np.ndarray, ray: int, rise: float, shift: float) -> float:
    """Of a ray's source from the cell that lies so far up and across from the centre."""
    up, side, out = source[ray, 0] - rise, source[ray, 1] - shift, source[ray, 2]
    return float(np.sqrt(up * up + side * side + out * out))


@kernel(nogil=True, fastmath=True)
def _add_spheres(
    field: np.ndarray,
    cols: int,
    draw: np.ndarray,
    gain: np.ndarray,
    source: np.ndarray,
    pitches: tuple[float, float],
) -> None:
    rows = field.shape[1]
    for ray in range(len(draw)):
        distance = _distance(source, ray, 0.0, 0.0)
        for row in range(rows):
            rise = pitches[0] * (row - (rows - 1) / 2)
            for col in range(cols):
                path = _distance(source, ray, rise, pitches[1] * (col - (cols - 1) / 2))
                delay = np.exp(2j * np.pi * (distance - path))
                field[draw[ray], row, col] += gain[ray] * delay * distance / max(path, pitches[1])


@kernel(nogil=True)
def _add_planes(
    parts: np.ndarray,
    cols: int,
    draw: np.ndarray,
    gain: np.ndarray,
    source: np.ndarray,
    pitches: tuple[float, float],
) -> None:
    """`parts` is the field as float32 (count, rows, padded 2·cols)."""
    _, rows, width = parts.shape
    down, across = planes(2, 1, padded(rows)), planes(2, 1, width)
    for ray in range(len(draw)):
        own, distance = draw[ray], _distance(source, ray, 0.0, 0.0)
        row_turns = pitches[0] * source[ray, 0] / distance
        col_turns = pitches[1] * source[ray, 1] / distance
        for row in range(0, rows, WIDTH):
            first = row_turns * (row - (rows - 1) / 2)
            turns = load(_LANES, (0,)) * row_turns + (first - np.rint(first))
            store(down, (0, row), phasor(turns) * gain[ray])
        for at in range(0, width, WIDTH):
            first = col_turns * (at // 2 - (cols - 1) / 2)
            turns = load(_CELL, (0,)) * col_turns + (first - np.rint(first))
            store(across, (0, at), phasor(turns - load(_LAG, (0,))))
        for row in range(rows):
            for at in range(0, width, WIDTH):
                wave = load(across, (0, at)) * row_factor(down, 0, row)
                store(parts, (own, row, at), load(parts, (own, row, at)) + wave.real)
