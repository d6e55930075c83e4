"""How widely the encoder searches."""

import math
from typing import NamedTuple

_SHORT_BITS = 48
_LONG_BITS = 96
"""From here on, the last beam matters less, and a forecast of the rounding is nearly exact."""
_FEW_WAVES_BITS = 128
"""Or half as many on a sample, whose spectrum is folded."""
_SAMPLE_SIDES = 32, 64
"""The most cells along a side of a sample. Its FFT suits powers of two."""
_LEAST_CELLS, _CELLS_A_BIT = 560, 8
"""What a sample needs."""
_LEAST_SAVING = 4
"""A sample has at most one in this many cells."""


class Effort(NamedTuple):
    joins_spectra: bool
    """A missing wave shows in both families. One spectrum serves them, unless waves crowd it."""
    peaks: int
    """Of each spectrum, that are weighed for a new beam."""
    tries: int
    """Of those, how many are refined when the bits are nearly spent."""
    steps: int
    """Most Gauss-Newton steps after each addition."""
    thrift: float
    """A beam is not refined if it promises less than this share of what its bits are worth."""
    stages: int
    """Stages of the fit's growth that are quantised."""
    flips: int
    """Other coarse bins tried for each of them."""
    paths: int
    """Lattice points kept while quantising."""
    margin: float
    """What is forecast to lose more than this many times the best is not looked at."""
    starts: int
    """Whole searches, each of which trusts the magnitudes to another degree."""
    strides: tuple[int, int]
    """Fits are grown on every so many rows and columns."""


def effort_for(level: int, bits: int, shape: tuple[int, int]) -> Effort:
    """The search for a `Budget`'s effort. Short messages are quick, so they get a wider one.

    A sample of the cells saves more time than further tries take, which make up for its errors.
    """
    width = level + 1 if bits <= _SHORT_BITS else level
    strides = _strides(shape, bits) if level == 1 else (1, 1)
    is_sampled, is_long = max(strides) > 1, bits >= _LONG_BITS
    return Effort(
        joins_spectra=level == 1 and bits <= _FEW_WAVES_BITS // (1 + is_sampled),
        peaks=4 + width // 2,
        tries=min(2 * width - is_long + 2 * is_sampled, 3 + width // 3),
        steps=2 + width // 3 + max(2 * (bits <= _SHORT_BITS), is_sampled),
        thrift=0.6 / width if level == 1 else -math.inf,
        stages=2 * width,
        flips=4 * width,
        paths=4 * width,
        margin=(1.25 if is_long else 1.4) if width == 1 else 1.5 + width / 4,
        starts=level,
        strides=strides,
    )


def _strides(shape: tuple[int, int], bits: int) -> tuple[int, int]:
    for side in _SAMPLE_SIDES:
        down, across = (-(-int(cells) // side) for cells in shape)
        cells = (shape[0] // down) * (shape[1] // across)
        if down * across >= _LEAST_SAVING and cells >= max(_LEAST_CELLS, _CELLS_A_BIT * bits):
            return down, across
    return 1, 1
