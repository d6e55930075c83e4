"""The search for preambles over time and frequency.

Frequencies are searched in *bands* of 15. One inverse transform of 16 lanes correlates a block with
the preamble at all of a band's frequencies, and its last lane measures the band's power. Each
correlation is divided by the power under it, so amplitude does not matter.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import lanes
from ..core.kernels import inner, kernel
from .filtering import Doubles
from .waveform import PREAMBLE, PULSE_REACH, Floats, Modulator, Samples

BLOCK = 512
"""Symbols in one transform."""
LEAD, TRAIL = PULSE_REACH + 2, len(PREAMBLE) + PULSE_REACH + 2
"""Symbols needed before the first position searched, and after the last."""
_POINTS = 2 * BLOCK  # the search runs at two points a symbol
_WINDOW = 2 * len(PREAMBLE)  # points
_BIN_STEP = 5  # between the frequencies tried: about half the preamble's resolution
_TRIED = lanes.WIDTH - 1
BAND_BINS = _TRIED * _BIN_STEP
BAND_WIDTH = BAND_BINS / BLOCK
"""Cycles a symbol. Band n is centred on n times this."""
# A correlation's power counts if it is this many times what random signs or noise would give.
_OVER_ITS_BAND = 6.5
_CACHED_ROWS = 256
_POWER, _LEVEL, _POSITION, _BIN, _ALL_LEVELS, _ROWS = range(6)
"""For each point: its best correlation, that band's power, where it is, and all bands' power."""


class _Tables(NamedTuple):
    templates: Floats  # (2, points, lanes): conjugate spectra, in digit-reversed order
    bins: NDArray[np.int64]  # of each of those rows, from the lowest frequency
    twiddles: Samples
    is_tried: Floats  # (lanes,): 1, or 0 for the lane that measures power


def bands_between(low: float, high: float) -> range:
    """The bands that cover these frequencies, in cycles a symbol."""
    return range(round(low / BAND_WIDTH), round(high / BAND_WIDTH) + 1)


class Detector:
    def __init__(self) -> None:
        self._tables = _make_tables()
        self._work = lanes.planes(2, _POINTS, lanes.WIDTH)

    def search(self, spectrum: Samples, symbols: int, bands: Collection[int]) -> Doubles:
        """Return a row for each likely preamble: its position in symbols, and its frequency.

        `spectrum` is that of a whole BLOCK, of which the first `symbols` hold samples.
        """
        found = np.zeros((_ROWS, 2 * (symbols - TRAIL) + 1), np.float32)
        peaks = np.empty((BLOCK, 2))
        numbers = np.fromiter(bands, np.int64)
        count = _search(spectrum, numbers, self._tables, self._work, found, peaks)
        return peaks[:count]


def _make_tables() -> _Tables:
    # Cut to the window, or a strong burst just outside it would count as a match.
    time, shaper = np.arange(_WINDOW) - 1, Modulator(2)
    frequencies = (np.arange(_TRIED) - _TRIED // 2) * _BIN_STEP / BLOCK
    shapes = np.zeros((_POINTS, lanes.WIDTH), np.complex128)
    preamble = shaper.shape(PREAMBLE)[2 * PULSE_REACH + time]
    shapes[time, :_TRIED] = preamble[:, None] * np.exp(1j * np.pi * time[:, None] * frequencies)
    pulse = shaper.shape(np.ones(1, np.float32))
    shapes[np.arange(len(pulse)) - 2 * PULSE_REACH, _TRIED] = pulse
    shapes /= np.sqrt(np.sum(np.abs(shapes) ** 2, axis=0))
    order = np.arange(_POINTS).reshape([4] * round(math.log(_POINTS, 4))).T.ravel()
    spectra = np.fft.fft(shapes, axis=0)[order].conj()
    templates = lanes.planes(2, _POINTS, lanes.WIDTH)
    templates[:] = spectra.real, spectra.imag
    return _Tables(
        templates,
        ((order + _POINTS // 2) % _POINTS).astype(np.int64),
        np.exp(2j * np.pi * np.arange(_POINTS) / _POINTS).astype(np.complex64),
        (np.arange(lanes.WIDTH) < _TRIED).astype(np.float32),
    )


@kernel(nogil=True, fastmath=True, standalone=True)
def _search(
    spectrum: Samples,
    bands: NDArray[np.int64],
    tables: _Tables,
    work: Floats,
    found: Floats,
    peaks: Doubles,
) -> int:
    """Fill in the first rows of `peaks`, and return how many."""
    for n in range(len(bands)):
        _correlate(work, spectrum, bands[n], tables)
        _note_matches(found, work, bands[n], tables.is_tried)
    power, count = found[_POWER], 0
    # More bands give noise more chances. They also give a level that a burst raises less.
    threshold = _OVER_ITS_BAND + np.log(len(bands) + 0.0)
    for point in range(2 * LEAD - 1, len(power) - 1):  # With overlap, so that no peak is missed.
        if power[point - 1] <= power[point] > power[point + 1]:
            ratio = power[point] / found[_LEVEL, point]
            if max(ratio, power[point] * len(bands) / found[_ALL_LEVELS, point]) > threshold:
                peaks[count, 0] = found[_POSITION, point]
                peaks[count, 1] = found[_BIN, point] / BLOCK
                count += 1
    return count


@inner(fastmath=True)
def _correlate(work: Floats, spectrum: Samples, band: int, tables: _Tables) -> None:
    """An inverse transform of radix 4, whose early rounds stay within the fastest cache."""
    lowest = (band * BAND_BINS - _POINTS // 2) % len(spectrum)
    for first in range(0, _POINTS, _CACHED_ROWS):
        for row in range(first, first + _CACHED_ROWS):
            source = lowest + tables.bins[row]
            source -= len(spectrum) if source >= len(spectrum) else 0
            lanes.store(work, (row, 0), lanes.load(tables.templates, (row, 0)) * spectrum[source])
        stop, span = first + _CACHED_ROWS, 1
        while stop % (4 * span) == 0:
            _butterflies(work, stop - max(_CACHED_ROWS, 4 * span), stop, span, tables.twiddles)
            span *= 4


@inner(fastmath=True)
def _butterflies(work: Floats, first: int, stop: int, span: int, twiddles: Samples) -> None:
    for offset in range(span):
        row, turn = first + offset, offset * (_POINTS // 4 // span)
        once, twice, thrice = twiddles[turn], twiddles[2 * turn], twiddles[3 * turn]
        while row < stop:
            a, b = lanes.load(work, (row, 0)), lanes.load(work, (row + span, 0)) * once
            c = lanes.load(work, (row + 2 * span, 0)) * twice
            d = lanes.load(work, (row + 3 * span, 0)) * thrice
            even, odd, cosine, sine = a + c, b + d, a - c, (b - d) * 1j
            lanes.store(work, (row, 0), even + odd)
            lanes.store(work, (row + span, 0), cosine + sine)
            lanes.store(work, (row + 2 * span, 0), even - odd)
            lanes.store(work, (row + 3 * span, 0), cosine - sine)
            row += 4 * span


@inner(fastmath=True)
def _note_matches(found: Floats, work: Floats, band: int, is_tried: Floats) -> None:
    """Enter the correlations that count, where no other band has a stronger one.

    A burst's skirt matches too, one symbol rate away, but there it has far less power.
    """
    energy = 1e-6  # In digital silence this keeps rounding errors from looking like a signal.
    for point in range(1, _WINDOW + 1):
        energy += _power_at(work, point, _TRIED)
    for point in range(1, found.shape[1]):
        energy += _power_at(work, point + _WINDOW, _TRIED)
        energy -= _power_at(work, point, _TRIED)
        level, power = energy / _WINDOW, _best_at(work, point, is_tried)
        found[_ALL_LEVELS, point] += level
        if power > _OVER_ITS_BAND * level > 0 and power > found[_POWER, point]:
            before = 1 - np.sqrt(min(_best_at(work, point - 1, is_tried) / power, 1))
            after = 1 - np.sqrt(min(_best_at(work, point + 1, is_tried) / power, 1))
            found[_POSITION, point] = point / 2 + (before - after) / (4 * (before + after) + 1e-9)
            found[_POWER, point], found[_LEVEL, point] = power, level
            for lane in range(_TRIED):
                if _power_at(work, point, lane) > 0.999 * power:
                    found[_BIN, point] = band * BAND_BINS + (lane - _TRIED // 2) * _BIN_STEP


@inner(fastmath=True)
def _best_at(work: Floats, point: int, is_tried: Floats) -> float:
    return lanes.largest(lanes.power(lanes.load(work, (point, 0))) * lanes.load(is_tried, (0,)))


@inner
def _power_at(work: Floats, point: int, lane: int) -> float:
    return work[0, point, lane] * work[0, point, lane] + work[1, point, lane] * work[1, point, lane]
