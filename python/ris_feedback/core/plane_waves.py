"""Finds the plane waves in a field. Every codec that sends beams searches with this.

A field is float32 (2, rows, padded cols): real and imaginary parts, zero in the padding. A beam
in the direction (u, v), in DFT bins along the rows and the columns, is
exp(2πj·(u·x + v·y)), where x and y are `cell_positions`.
"""

from typing import NamedTuple

import numpy as np

from .kernels import inner, kernel
from .lanes import (
    WIDTH,
    Lanes,
    complex_total,
    conj,
    larger,
    largest,
    load,
    padded,
    pair,
    phasor,
    planes,
    power,
    spread,
    store,
    transpose,
)

_LEAST_SHARE = 1e-9
"""Cells that weigh less count for nothing, and their powers would underflow."""
_LONGEST = 512
_TWIDDLES = np.exp(-2j * np.pi * np.arange(_LONGEST) / _LONGEST).astype(np.complex64)
_REVERSED = np.array([int(f"{index:09b}"[::-1], 2) for index in range(_LONGEST)])
_RAMP = np.arange(WIDTH, dtype=np.float32)

_Two = tuple[Lanes, Lanes]


class Factors(NamedTuple):
    """Beams, each as the product of a factor for its row and one for its column."""

    rows: int
    cols: int
    down: np.ndarray
    """float32 (2, beams, padded rows)."""
    across: np.ndarray
    """float32 (2, beams, padded cols)."""


class Peaks(NamedTuple):
    """Of a spectrum, the highest first."""

    power: np.ndarray
    u: np.ndarray
    v: np.ndarray


def cell_positions(count: int) -> np.ndarray:
    """Each cell's distance from the middle one, as a share of the `count` cells on its axis."""
    return (np.arange(count) - count // 2) / count


@inner(fastmath=True, allocates=False)
def _sum_of(values: np.ndarray) -> float:
    overall = 0.0
    for index in range(len(values)):
        overall += float(values[index])
    return overall


@inner
def as_field(phases: np.ndarray, weights: np.ndarray, rows: int, cols: int) -> np.ndarray:
    """The field weights·exp(j·phases), from (cells,), scaled so that the weights add up to 1."""
    field = planes(2, rows, padded(cols))
    scale = 1 / _sum_of(weights)
    for row in range(rows):
        store(field, (row, padded(cols) - WIDTH), spread(0j))
        own_weights, own_phases = weights[row * cols :], phases[row * cols :]
        for col in range(cols):
            share = own_weights[col] * scale
            field[0, row, col] = share if share > _LEAST_SHARE else 0
            field[1, row, col] = own_phases[col]
    for row in range(rows):
        for col in range(0, cols, WIDTH):
            polar = load(field, (row, col))
            store(field, (row, col), phasor(polar.imag * (0.5 / np.pi)) * polar.real)
    return field


@inner
def new_factors(beams: int, rows: int, cols: int) -> Factors:
    return Factors(rows, cols, planes(2, beams, padded(rows)), planes(2, beams, padded(cols)))


@inner(allocates=False)
def aim(factors: Factors, beam: int, u: float, v: float, turns: float) -> None:
    """Give one beam a direction, and a phase of `turns` at the middle cell."""
    _steer(factors.down, beam, factors.rows, u, turns)
    _steer(factors.across, beam, factors.cols, v, 0.0)


@inner
def _steer(factor: np.ndarray, beam: int, cells: int, bins: float, turns: float) -> None:
    for start in range(0, cells, WIDTH):
        distance = load(_RAMP, (0,)) + (start - cells // 2)
        store(factor, (beam, start), phasor(distance * (bins / cells) + turns))


@inner(allocates=False)
def row_factor(down: np.ndarray, beam: int, row: int) -> complex:
    which, where = np.uintp(beam), np.uintp(row)  # Unsigned, which spares a test for negatives.
    return complex(down[0, which, where], down[1, which, where])


@inner(allocates=False)
def correlate(field: np.ndarray, factors: Factors) -> complex:
    """Σ field·conj(beam), for the first beam of `factors`."""
    overall = spread(0j)
    for col in range(0, field.shape[2], WIDTH):
        by_real = by_imag = spread(0j)  # Kept apart, so that no product waits for another.
        for row in range(field.shape[1]):
            cells, down = load(field, (row, col)), row_factor(factors.down, 0, row)
            by_real, by_imag = by_real + cells * down.real, by_imag + cells * down.imag
        line = pair(by_real.real + by_imag.imag, by_real.imag - by_imag.real)
        overall += line * conj(load(factors.across, (0, col)))
    return complex_total(overall)


@inner(allocates=False)
def _butterfly(strip: np.ndarray, row: int, span: int, even: _Two, odd: _Two) -> None:
    """The last step of a four-point DFT, from the sum and the difference of each half."""
    quarter = pair(odd[1].imag, 0 - odd[1].real)
    store(strip, (row, 0), even[0] + odd[0])
    store(strip, (row + span, 0), even[1] + quarter)
    store(strip, (row + 2 * span, 0), even[0] - odd[0])
    store(strip, (row + 3 * span, 0), even[1] - quarter)


@inner(allocates=False)
def _transform(strip: np.ndarray, source: np.ndarray, count: int, col: int) -> None:
    """Fill `strip` (2, size, lanes) with the FFT down lanes of `source`, which fill half of it.

    Those are its first `count` rows from `col` on. A strip stays in the fastest cache.
    """
    size, span = strip.shape[1], 4
    spacing, quarter = _LONGEST // size, size // 4
    for row in range(quarter):
        a = load(source, (row, col)) if row < count else spread(0j)
        b = load(source, (row + quarter, col)) if row + quarter < count else spread(0j)
        _butterfly(strip, _REVERSED[np.uintp(row * spacing)], 1, (a, a), (b, b))
    stride = _LONGEST // 16
    while 4 * span <= size:
        for offset in range(span):
            turn, row = offset * stride, offset
            once, twice = spread(_TWIDDLES[np.uintp(turn)]), spread(_TWIDDLES[np.uintp(2 * turn)])
            thrice = spread(_TWIDDLES[np.uintp(3 * turn)])
            while row < size:
                a, b = load(strip, (row, 0)), load(strip, (row + span, 0)) * twice
                c = load(strip, (row + 2 * span, 0)) * once
                d = load(strip, (row + 3 * span, 0)) * thrice
                _butterfly(strip, row, span, (a + b, a - b), (c + d, c - d))
                row += 4 * span
        span, stride = 4 * span, stride // 4
    for row in range(size - span):
        a = load(strip, (row, 0))
        b = load(strip, (row + span, 0)) * _TWIDDLES[np.uintp(row * spacing)]
        store(strip, (row, 0), a + b)
        store(strip, (row + span, 0), a - b)


@inner
def _grid_size(cells: int) -> int:
    size = WIDTH
    while size < 2 * cells:
        size *= 2
    return size


@inner
def _spectrum(field: np.ndarray, cols: int) -> np.ndarray:
    """Power (1, v, u) on a grid that is oversampled at least twice."""
    rows = field.shape[1]
    tall, wide = _grid_size(rows), _grid_size(cols)
    # Rows a power of two apart would compete for the same few cache lines.
    turned, powers = planes(2, padded(cols), tall + WIDTH), planes(1, wide, tall)
    down, across = planes(2, tall, WIDTH), planes(2, wide, WIDTH)
    for col in range(0, cols, WIDTH):
        _transform(down, field, rows, col)
        for plane in range(2):
            for u in range(0, tall, WIDTH):
                transpose(turned, (plane, col, u), down, (plane, u, 0))
    for u in range(0, tall, WIDTH):
        _transform(across, turned, cols, u)
        for v in range(wide):
            store(powers, (0, v, u), power(load(across, (v, 0))))
    return powers


@inner
def _summit(before: float, peak: float, after: float) -> float:
    """Where the parabola through three magnitudes is highest, in steps from the middle one."""
    before, peak, after = np.sqrt(before), np.sqrt(peak), np.sqrt(after)
    return 0.5 * (after - before) / (2 * peak - before - after + 1e-6 * peak + 1e-30)


@inner
def strongest_beams(field: np.ndarray, cols: int, count: int, share: float) -> Peaks:
    """From one to `count` of the highest peaks, down to `share` of the top power."""
    rows, powers = field.shape[1], _spectrum(field, cols)
    _, wide, tall = powers.shape
    # Along an axis of one cell the spectrum is flat, so one line of it says all.
    lines, length = wide if cols > 1 else 1, tall if rows > 1 else 1
    tops, highest = np.empty(lines, np.float32), np.float32(0)
    for v in range(lines):
        top = spread(0.0)
        for u in range(0, tall, WIDTH):
            top = larger(top, load(powers, (0, v, u)))
        tops[v] = largest(top)
        highest = max(highest, tops[v])
    table = np.zeros((3, count + 1))
    heights, us, vs = table[0], table[1], table[2]
    found, least = 0, share * highest
    for v in range(lines):
        for block in range(0 if tops[v] < least else tall // WIDTH):
            if largest(load(powers, (0, v, block * WIDTH))) < least:
                continue
            for u in range(block * WIDTH, min((block + 1) * WIDTH, length)):
                peak = powers[0, v, u]
                if peak < least:
                    continue
                above, below = powers[0, v, u - 1], powers[0, v, (u + 1) & (tall - 1)]
                left, right = powers[0, v - 1, u], powers[0, (v + 1) & (wide - 1), u]
                if (rows > 1 and peak < max(above, below)) or (
                    cols > 1 and peak < max(left, right)
                ):
                    continue
                place = found
                while place > 0 and heights[place - 1] < peak:
                    heights[place] = heights[place - 1]
                    us[place], vs[place] = us[place - 1], vs[place - 1]
                    place -= 1
                heights[place] = peak
                us[place] = (u + _summit(above, peak, below)) * rows / tall if rows > 1 else 0
                vs[place] = (v + _summit(left, peak, right)) * cols / wide if cols > 1 else 0
                found = min(found + 1, count)
                least = max(least, heights[count - 1])
    found = max(found, 1)
    return Peaks(heights[:found], us[:found], vs[:found])


@inner
def best_beam(field: np.ndarray, cols: int) -> tuple[float, float]:
    """u and v of the plane wave that best matches a field. Its peak may lie between grid points."""
    rows, peaks = field.shape[1], strongest_beams(field, cols, 3, 0.6)
    factors, best, highest = new_factors(1, rows, cols), 0, -1.0
    for peak in range(len(peaks.power)):
        aim(factors, 0, peaks.u[peak], peaks.v[peak], 0.0)
        height = abs(correlate(field, factors))
        if height > highest:
            best, highest = peak, height
    return peaks.u[best], peaks.v[best]


@kernel
def strongest_beam(values: np.ndarray) -> tuple[float, float]:
    """`best_beam` for complex128 (rows, cols)."""
    rows, cols = values.shape
    field = planes(2, rows, padded(cols))
    field.fill(0)
    for row in range(rows):
        for col in range(cols):
            field[0, row, col], field[1, row, col] = values[row, col].real, values[row, col].imag
    return best_beam(field, cols)
