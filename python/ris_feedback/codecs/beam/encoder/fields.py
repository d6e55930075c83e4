"""A channel's cells as the encoder works on them: all of them, or an even sample.

A large panel has far more cells than a message has values. So its fit is grown on every few rows
and columns, and only corrected on all cells. On such a sample, directions fold onto each other.
Two more samples, one cell down and one cell across, tell them apart. A list of *views* holds those
three, or else only the whole panel.
"""

from typing import NamedTuple

import numpy as np

from ....core.kernels import inner
from ....core.lanes import (
    WIDTH,
    inverse_root,
    load,
    padded,
    phasor,
    planes,
    power,
    spread,
    store,
    total,
)
from ....core.plane_waves import Factors, as_field, correlate, new_factors
from ..knowledge import Knowledge
from ..message import COL, FAMILIES, MAX_PARTS, MAX_POLYNOMIALS, ROW, TERMS

TINY = 1e-24
BOTH = FAMILIES
"""The pull that is the sum of the families' own."""
LEAST_SIDE = 8
"""Of a panel's middle, in the cells that are looked at."""

_Pair = tuple[int, int]


class Fields(NamedTuple):
    """Some cells of one channel, and what the fit that was last matched makes of them.

    The fields are float32 (..., rows, padded cols). Complex ones start with an axis of two planes.
    """

    target: np.ndarray
    """Complex: each cell's weight · exp(j · wanted phase)."""
    weight: np.ndarray
    """Real. The weights add up to 1."""
    sums: np.ndarray
    """Complex, for each family: 1 + its beams."""
    mismatch: np.ndarray
    """Complex: the target, turned back by the fit's pattern. A perfect fit leaves the weight."""
    pulls: np.ndarray
    """Complex, for each family and for BOTH: what its sum should gain, weighted by its effect."""
    factors: Factors
    """Of each of the fit's beams, with its gain. The first is free for any use between matches."""
    row_shapes: np.ndarray
    """The Knowledge's for these cells, padded and as float32. So are the next two."""
    col_shapes: np.ndarray
    aperture: tuple[float, float]
    period: tuple[float, float]
    """The panel's DFT bins after which directions repeat on these cells, along each axis."""
    strong_cells: float
    """How many cells of equal weight would tell as much."""


@inner(allocates=False)
def is_sound(phases: np.ndarray, weights: np.ndarray) -> bool:
    """Whether all values are finite, no weight is negative and some are positive."""
    faults, positive = 0, 0
    for cell in range(len(phases)):
        faults += not (abs(phases[cell]) < np.inf) & (weights[cell] >= 0) & (weights[cell] < np.inf)
        positive += weights[cell] > 0
    return faults == 0 and positive > 0


@inner
def fields_for(known: Knowledge, phases: np.ndarray, weights: np.ndarray) -> Fields:
    rows, cols = known.rows, known.cols
    shapes = _picked(known.row_shapes, 0, 1, rows), _picked(known.col_shapes, 0, 1, cols)
    target = as_field(phases, weights, rows, cols)
    return _fields_of(target, cols, shapes, known.aperture, (float(rows), float(cols)))


@inner
def views_of(whole: Fields, strides: _Pair) -> list[Fields]:
    """On every `strides`-th row and column."""
    if max(strides) == 1:
        return [whole]
    (down, across), rows, cols = strides, whole.factors.rows, whole.factors.cols
    top, left = (rows % down + down - 1) // 2, (cols % across + across - 1) // 2
    corners = (top, left), (top + (down > 1), left), (top, left + (across > 1))
    return [_part_of(whole, first, strides, (rows // down, cols // across)) for first in corners]


@inner
def middles_of(views: list[Fields], share: float) -> list[Fields]:
    """The views of a `share` of the panel's rows and columns, about its middle cell."""
    rows, cols = views[0].factors.rows, views[0].factors.cols
    tall = min(max(round(rows * share), LEAST_SIDE), rows)
    wide = min(max(round(cols * share), LEAST_SIDE), cols)
    first = rows // 2 - tall // 2, cols // 2 - wide // 2
    return [_part_of(view, first, (1, 1), (tall, wide)) for view in views]


@inner
def _part_of(fields: Fields, first: _Pair, strides: _Pair, counts: _Pair) -> Fields:
    (top, left), (down, across), (rows, cols) = first, strides, counts
    source, weight, target = fields.target, fields.weight, planes(2, rows, padded(cols))
    target.fill(0)
    overall = TINY
    for row in range(rows):
        own_row = np.uintp(top + down * row)
        for col in range(cols):
            own_col = np.uintp(left + across * col)
            target[0, row, col] = source[0, own_row, own_col]
            target[1, row, col] = source[1, own_row, own_col]
            overall += float(weight[own_row, own_col])
    for row in range(rows):
        for col in range(0, cols, WIDTH):
            store(target, (row, col), load(target, (row, col)) * (1 / overall))
    shapes = (
        _picked(fields.row_shapes, top, down, rows),
        _picked(fields.col_shapes, left, across, cols),
    )
    period = fields.period[0] / down, fields.period[1] / across
    return _fields_of(target, cols, shapes, fields.aperture, period)


@inner
def _picked(shapes: np.ndarray, first: int, stride: int, count: int) -> np.ndarray:
    picked = np.zeros((MAX_POLYNOMIALS, TERMS, padded(count)), np.float32)
    for order in range(MAX_POLYNOMIALS):
        for term in range(TERMS):
            for cell in range(count):
                picked[order, term, cell] = shapes[order, term, np.uintp(first + stride * cell)]
    return picked


@inner
def _fields_of(
    target: np.ndarray,
    cols: int,
    shapes: tuple[np.ndarray, np.ndarray],
    aperture: tuple[float, float],
    period: tuple[float, float],
) -> Fields:
    _, rows, width = target.shape
    weight, squares = planes(1, rows, width)[0], spread(0.0)
    for row in range(rows):
        for col in range(0, cols, WIDTH):
            squared = power(load(target, (row, col)))
            store(weight, (row, col), squared * inverse_root(squared + TINY))
            squares += squared
    sums = planes(2 * FAMILIES, rows, width).reshape((2, FAMILIES, rows, width))
    mismatch, factors = planes(2, rows, width), new_factors(MAX_PARTS + 1, rows, cols)
    strong_cells = min(1 / (total(squares) + TINY), rows * cols)
    return Fields(
        target,
        weight,
        sums,
        mismatch,
        planes(2 * (BOTH + 1), rows, width).reshape((BOTH + 1, 2, rows, width)),
        factors,
        shapes[0],
        shapes[1],
        aperture,
        period,
        strong_cells,
    )


@inner(allocates=False)
def steer(fields: Fields, beam: int, u: float, v: float, turns: float, gain: float) -> None:
    """Give one of the factors a direction in the panel's bins, a phase and a gain."""
    rows, cols, down, across = fields.factors
    for row in range(0, rows, WIDTH):
        store(down, (beam, row), phasor(load(fields.row_shapes, (0, ROW, row)) * u + turns) * gain)
    for col in range(0, cols, WIDTH):
        store(across, (beam, col), phasor(load(fields.col_shapes, (0, COL, col)) * v))


@inner(allocates=False)
def _wave_in(field: np.ndarray, fields: Fields, u: float, v: float) -> complex:
    """Σ field·conj(beam). The first of the factors is left as that beam."""
    steer(fields, 0, u, v, 0.0, 1.0)
    return correlate(field, fields.factors)


@inner(allocates=False)
def in_bins(fields: Fields, u: float, v: float) -> tuple[float, float]:
    """The panel's bins for a place in the spectrum of these cells, up to whole periods."""
    return u * fields.period[0] / fields.factors.rows, v * fields.period[1] / fields.factors.cols


@inner
def unfolded(
    views: list[Fields], each_field: list[np.ndarray], known: Knowledge, row: float, col: float
) -> tuple[float, float]:
    """Where a wave really lies that shows at these bins. Each of the views has a field of it."""
    if len(views) == 1:
        return row, col
    fields = views[0]
    back = _wave_in(each_field[0], fields, row, col).conjugate()
    down = _wave_in(each_field[1], views[1], row, col) * back
    across = _wave_in(each_field[2], views[2], row, col) * back
    tall, wide = fields.period
    return row + _folds(down, known.rows, tall), col + _folds(across, known.cols, wide)


@inner
def _folds(surprise: complex, cells: int, period: float) -> float:
    """The whole periods that turn a wave by the angle of `surprise` from one cell to the next."""
    return period * np.rint(np.arctan2(surprise.imag, surprise.real) / (2 * np.pi) * cells / period)
