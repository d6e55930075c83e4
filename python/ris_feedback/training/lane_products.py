"""The sums of products that a convolution and its gradients are made of.

Features are float32 (groups, cells, channels, lanes). Any stride, padding or transpose is just a
list of `Links`, so no work is spent on padding, and few channels are no handicap.

Matrices are float32 (blocks, taps, rows, WIDTH). Each block has WIDTH of the columns, and the rows
are filled up to a multiple of eight.

The inner loops index flat views, whose strides the compiler then knows. The more sums they make
together, the fewer loads they need, but only `wide` registers hold more than four.
"""

from typing import NamedTuple

import numpy as np

from ..core.kernels import inner
from ..core.lanes import WIDTH, Lanes, load, planes, spread, store, totals, transpose

_CACHED_LANES = 500
"""So many fit the first-level cache."""
_FEW_LINKS = 32
"""With fewer to a tap, adding up the lanes of each sum takes too large a share of the time."""

Four = tuple[Lanes, Lanes, Lanes, Lanes]


class Links(NamedTuple):
    """Triples of coarse cell, fine cell and tap, sorted by one of the three."""

    starts: np.ndarray
    """Where the triples of each value of that one begin, and where the last end."""
    others: np.ndarray
    """The other two of each triple, in the order above, (links, 2)."""


class Mix(NamedTuple):
    """A sparse matrix, by rows, that makes each piece of an array from pieces of another."""

    starts: np.ndarray
    sources: np.ndarray
    factors: np.ndarray
    columns: int


@inner
def new_lanes(first: int, second: int, third: int) -> np.ndarray:
    """Uninitialised features or matrices."""
    return planes(first, second * third, WIDTH).reshape((first, second, third, WIDTH))


@inner
def _zeros() -> Four:
    return spread(0.0), spread(0.0), spread(0.0), spread(0.0)


@inner
def _plus(sums: Four, factor: Lanes, terms: Four) -> Four:
    (a, b, c, d), (p, q, r, s) = sums, terms
    return a + factor * p, b + factor * q, c + factor * r, d + factor * s


@inner(allocates=False)
def _row(flat: np.ndarray, row: int) -> Lanes:
    return load(flat, (row * WIDTH,))


@inner(allocates=False)
def _rows(flat: np.ndarray, row: int) -> Four:
    return _row(flat, row), _row(flat, row + 1), _row(flat, row + 2), _row(flat, row + 3)


@inner(allocates=False)
def _put(flat: np.ndarray, row: int, count: int, lanes: Four, adding: bool) -> None:
    """Up to `count` of the four."""
    for number in range(4):
        if number < count:
            value = lanes[number] + _row(flat, row + number) if adding else lanes[number]
            store(flat, ((row + number) * WIDTH,), value)


@inner(allocates=False)
def _column(flat: np.ndarray, row: int, lane: int) -> Four:
    at = row * WIDTH + lane
    return (  # numba checks a signed index for being negative.
        spread(flat[np.uintp(at)]),
        spread(flat[np.uintp(at + WIDTH)]),
        spread(flat[np.uintp(at + 2 * WIDTH)]),
        spread(flat[np.uintp(at + 3 * WIDTH)]),
    )


@inner(allocates=False)
def _link(links: Links, number: int) -> tuple[int, int]:
    return links.others[np.uintp(number), 0], links.others[np.uintp(number), 1]


@inner
def multiply(
    matrices: np.ndarray, given: np.ndarray, links: Links, out: np.ndarray, adding: bool, wide: bool
) -> None:
    """Set `out`, or add to it, Σ matrices[tap] @ given[source] over each cell's `links`."""
    for group in range(0, len(out), 2 if wide else 1):
        values, sums = given[group:], out[group:]
        if not wide:
            _multiply(matrices, values, links, sums, adding, None, None)
        elif len(sums) == 1:
            _multiply(matrices, values, links, sums, adding, True, None)
        elif out.shape[2] <= 4:
            _multiply(matrices, values, links, sums, adding, None, True)
        else:
            _multiply(matrices, values, links, sums, adding, True, True)


@inner
def _multiply(
    matrices: np.ndarray,
    given: np.ndarray,
    links: Links,
    out: np.ndarray,
    adding: bool,
    tall: bool | None,
    twin: bool | None,
) -> None:
    """Four outputs at a time, or eight if `tall`, of the first group and perhaps its `twin`.

    None stands for False, so that numba compiles a copy without tests for each choice.
    """
    (_, cells, outputs, _), (_, sources, inputs, _) = out.shape, given.shape
    blocks, taps, height, _ = matrices.shape
    factors, terms, sums = matrices.reshape(-1), given.reshape(-1), out.reshape(-1)
    for cell in range(cells):
        for first in range(0, outputs, 4 if tall is None else 8):
            a = b = c = d = _zeros()
            for link in range(links.starts[cell], links.starts[cell + 1]):
                source, tap = _link(links, link)
                for block in range(blocks):
                    row = (block * taps + tap) * height + first
                    start = source * inputs + block * WIDTH
                    for lane in range(min(inputs - block * WIDTH, WIDTH)):
                        top, value = _column(factors, row, lane), _row(terms, start + lane)
                        bottom = top if tall is None else _column(factors, row + 4, lane)
                        a, b = _plus(a, value, top), _plus(b, value, bottom)
                        if twin is not None:
                            value = _row(terms, start + lane + sources * inputs)
                            c, d = _plus(c, value, top), _plus(d, value, bottom)
            at, left = cell * outputs + first, outputs - first
            _put(sums, at, left, a, adding)
            if tall is not None:
                _put(sums, at + 4, left - 4, b, adding)
            if twin is not None:
                _put(sums, at + cells * outputs, left, c, adding)
                if tall is not None:
                    _put(sums, at + cells * outputs + 4, left - 4, d, adding)


@inner
def correlate(
    fine: np.ndarray, coarse: np.ndarray, by_tap: Links, out: np.ndarray, wide: bool
) -> None:
    """Add Σ fine[source] @ coarse[cell].T to each tap of the matrices `out`."""
    groups, cells, channels, _ = coarse.shape
    if channels <= WIDTH // 2 or len(by_tap.others) >= _FEW_LINKS * out.shape[1]:
        _correlate_in_squares(_filled(fine, 4), _filled(coarse, 4), by_tap, out)
        return
    # With the coarse channels in the lanes, the fine features are matrices with a column a draw.
    filled, turned = _filled(coarse, WIDTH), new_lanes(len(out), cells, groups * WIDTH)
    for group in range(groups):
        for cell in range(cells):
            for block in range(len(out)):
                to, start = (block, cell, group * WIDTH, 0), (group, cell, block * WIDTH, 0)
                transpose(turned, to, filled, start)
    multiply(_filled(fine, 8), turned, by_tap, out, True, wide)


@inner
def _filled(features: np.ndarray, multiple: int) -> np.ndarray:
    """With channels of zeros, up to a `multiple`."""
    groups, cells, channels, _ = features.shape
    if channels % multiple == 0:
        return features
    out = new_lanes(groups, cells, channels + -channels % multiple)
    for group in range(groups):
        for cell in range(cells):
            for channel in range(out.shape[2]):
                at = group, cell, channel, 0
                store(out, at, load(features, at) if channel < channels else spread(0.0))
    return out


@inner
def _correlate_in_squares(
    fine: np.ndarray, coarse: np.ndarray, by_tap: Links, out: np.ndarray
) -> None:
    """Four channels by four, over a band of cells that stays in the cache for all of them."""
    (groups, sources, rows, _), (_, cells, cols, _), taps = fine.shape, coarse.shape, out.shape[1]
    left, right = fine.reshape(-1), coarse.reshape(-1)
    squares = new_lanes(taps, rows // 4, cols // 4)
    squares.fill(0)
    bands = min(-(-(sources * rows + cells * cols) // _CACHED_LANES), -(-cells // WIDTH))
    for part in range(groups * bands):
        group, band = divmod(part, bands)
        for tap in range(taps):
            first, count = by_tap.starts[tap], by_tap.starts[tap + 1] - by_tap.starts[tap]
            start, end = first + count * band // bands, first + count * (band + 1) // bands
            for row in range(0, rows, 4):
                for col in range(0, cols, 4):
                    a = b = c = d = _zeros()
                    for link in range(start, end):
                        cell, source = _link(by_tap, link)
                        p, q, r, s = _rows(left, (group * sources + source) * rows + row)
                        values = _rows(right, (group * cells + cell) * cols + col)
                        a, b = _plus(a, p, values), _plus(b, q, values)
                        c, d = _plus(c, r, values), _plus(d, s, values)
                    at = tap, row // 4, col // 4, 0
                    store(squares, at, load(squares, at) + totals(a + b + c + d))
    for tap in range(taps):
        for row in range(rows):
            for col in range(cols):
                total = squares[tap, row // 4, col // 4, row % 4 * 4 + col % 4]
                out[col // WIDTH, tap, row, col % WIDTH] += total


@inner(allocates=False)
def _term(mix: Mix, number: int) -> tuple[int, Lanes]:
    return mix.sources[np.uintp(number)], spread(mix.factors[np.uintp(number)])


@inner(allocates=False)
def combine(mix: Mix, first: int, given: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the pieces of mix @ given from the `first` on. Both arrays are flat."""
    size = len(given) // (mix.columns * WIDTH)
    for piece in range(len(out) // (size * WIDTH)):
        start, end = mix.starts[first + piece], mix.starts[first + piece + 1]
        for row in range(0, size - 7, 8):
            a = b = _zeros()
            for term in range(start, end):
                source, factor = _term(mix, term)
                a = _plus(a, factor, _rows(given, source * size + row))
                b = _plus(b, factor, _rows(given, source * size + row + 4))
            _put(out, piece * size + row, 4, a, False)
            _put(out, piece * size + row + 4, 4, b, False)
        for row in range(size - size % 8, size):
            one = spread(0.0)
            for term in range(start, end):
                source, factor = _term(mix, term)
                one += factor * _row(given, source * size + row)
            store(out, ((piece * size + row) * WIDTH,), one)
