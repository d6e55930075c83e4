"""The normal equations of a fit, from each index's *slope*: its weighted effect on a cell's phase.

Each loop does one thing to a strip of cells, row by row, so that what it needs stays in registers.
"""

from typing import NamedTuple

import numpy as np

from ....core.kernels import inner
from ....core.lanes import (
    WIDTH,
    Lanes,
    conj,
    inverse_root,
    load,
    padded,
    pair,
    planes,
    power,
    spread,
    store,
    total,
    totals,
)
from ....core.plane_waves import row_factor
from ..decoder.focus import focus_of
from ..message import COL, FAMILIES, FOCUS, ROW, TERMS, orders_in
from .fields import TINY, Fields
from .fit import Fit, family_power, shape_at
from .sphere import focus_terms

_BAND_CELLS = 1024
_GOLDEN = 40503
"""2¹⁶ over the golden ratio, whose multiples keep to no pattern that a beam could share."""
_NULL_FLOOR = 0.01
"""Share of a family's power that keeps slopes finite where its sum has a null."""
_MISMATCH_DISCOUNT = 0.2
"""How far a cell whose phase is badly off counts as less stiff."""
_ROOT, _ERROR, _SHARES = range(3)
_FACTS = (_SHARES + 2 * FAMILIES) * WIDTH

_Four = tuple[Lanes, Lanes, Lanes, Lanes]


class Band(NamedTuple):
    """Some rows of a panel. Their *groups* of lanes are counted down one strip after another."""

    top: int
    bottom: int
    facts: np.ndarray
    """What all slopes of a group need, float32 (groups · _FACTS,). See `_prepare`."""
    places: np.ndarray
    """Where each group's slopes go. That is 0 for those that are left out of the products."""
    slopes: np.ndarray
    """float32 (indexes, lanes)."""


@inner
def normal_equations(fields: Fields, fit: Fit, thinning: int) -> np.ndarray:
    """The upper triangle of [A | b] for a matched fit, with each gain taken by its logarithm.

    b is exact, but A is measured on one in `thinning` groups, which is a power of two.
    """
    (rows, width), count = fields.weight.shape, TERMS * len(fit.kind)
    tall = min(_BAND_CELLS * thinning // width, rows)
    groups, equations = tall * width // WIDTH, planes(1, count, padded(count + 1))[0]
    equations.fill(0)
    # Beside the kept groups come lanes for the others, for a last partial set, and to spare.
    slopes = planes(1, count, (groups // thinning + 3) * WIDTH)[0]
    facts, places = planes(1, 1, groups * _FACTS)[0, 0], np.empty(groups, np.int64)
    for top in range(0, rows, tall):
        band = Band(top, min(top + tall, rows), facts, places, slopes)
        stop = _prepare(band, fields, fit, thinning)
        for part in range(len(fit.kind)):
            if part == 0:
                pulls = _main_slopes(band, fields)
            elif part < orders_in(fit.kind):
                pulls = _order_slopes(band, fields, fit, part)
            else:
                pulls = _beam_slopes(band, fields, part, fit.kind[part])
            for term in range(TERMS):
                equations[TERMS * part + term, count] += total(pulls[term])
        _add_products(equations, slopes, stop, thinning)
    return equations


@inner(allocates=False)
def _prepare(band: Band, fields: Fields, fit: Fit, thinning: int) -> int:
    """Fill a band's facts and places. Returns where its slopes will end.

    The facts are the root of a cell's weight, its weighted error, and for each family the complex
    share of a beam that turns the phase.
    """
    sums, facts, has_beams = fields.sums, band.facts, orders_in(fit.kind) < len(fit.kind)
    floors = _NULL_FLOOR * family_power(fit, 0), _NULL_FLOOR * family_power(fit, 1)
    group = 0
    for col in range(0, fields.weight.shape[1], WIDTH):
        for row in range(band.top, band.bottom):
            mismatch, at = load(fields.mismatch, (row, col)), group * _FACTS
            weight = load(fields.weight, (row, col)) * (1 - _MISMATCH_DISCOUNT)
            weight += mismatch.real * _MISMATCH_DISCOUNT
            inverse = inverse_root(weight + TINY)
            root, group = weight * inverse, group + 1
            store(facts, (at + _ROOT * WIDTH,), root)
            store(facts, (at + _ERROR * WIDTH,), mismatch.imag * inverse)
            if has_beams:
                first, second = load(sums, (0, row, col)), load(sums, (1, row, col))
                powers = power(first) + floors[0], power(second) + floors[1]
                inverse = inverse_root(powers[0] * powers[1])
                root = root * inverse * inverse
                _store_share(facts, at, 0, conj(first) * (root * powers[1]))
                _store_share(facts, at, 1, conj(second) * (root * powers[0]))
    stop = WIDTH
    band.places[:] = 0
    for start in range(0, group, thinning):
        kept = start + (((band.top + stop // WIDTH) * _GOLDEN & 0xFFFF) * thinning >> 16)
        if kept < group:
            band.places[np.uintp(kept)], stop = stop, stop + WIDTH
    return stop


@inner(allocates=False)
def _store_share(facts: np.ndarray, at: int, family: int, share: Lanes) -> None:
    store(facts, (at + (_SHARES + 2 * family) * WIDTH,), share.real)
    store(facts, (at + (_SHARES + 2 * family + 1) * WIDTH,), share.imag)


@inner(allocates=False)
def _noted(pulls: _Four, band: Band, part: int, group: int, slopes: _Four) -> _Four:
    """Keep a part's `slopes` for a group, and add their products with its errors to `pulls`."""
    place = band.places[np.uintp(group)]
    for term in range(TERMS):
        store(band.slopes, (TERMS * part + term, place), slopes[term])
    return _plus_products(pulls, load(band.facts, (group * _FACTS + _ERROR * WIDTH,)), slopes)


@inner(allocates=False)
def _main_slopes(band: Band, fields: Fields) -> _Four:
    zero, group = spread(0.0), 0
    pulls, positions = (zero, zero, zero, zero), fields.row_shapes[0, ROW]
    for col in range(0, fields.weight.shape[1], WIDTH):
        y = load(fields.col_shapes, (0, COL, col))
        for row in range(band.top, band.bottom):
            turning = load(band.facts, (group * _FACTS + _ROOT * WIDTH,)) * (2 * np.pi)
            slopes = turning, turning * positions[np.uintp(row)], turning * y, zero
            pulls, group = _noted(pulls, band, 0, group, slopes), group + 1
    return pulls


@inner(allocates=False)
def _order_slopes(band: Band, fields: Fields, fit: Fit, order: int) -> _Four:
    zero, is_focus, group = spread(0.0), fit.kind[order] == FOCUS, 0
    pulls, focus = (zero, zero, zero, zero), focus_of(fit.values[order], fields.aperture)
    for col in range(0, fields.weight.shape[1], WIDTH):
        for row in range(band.top, band.bottom):
            radians = load(band.facts, (group * _FACTS + _ROOT * WIDTH,)) * (2 * np.pi)
            if is_focus:
                x, y = shape_at(fields, 0, ROW, row, col), shape_at(fields, 0, COL, row, col)
                _, bend, tilt_down, tilt_across = focus_terms(focus, fields.aperture, x, y)
                turns = bend, tilt_down, tilt_across, zero
            else:
                turns = (
                    shape_at(fields, order, 0, row, col),
                    shape_at(fields, order, 1, row, col),
                    shape_at(fields, order, 2, row, col),
                    shape_at(fields, order, 3, row, col),
                )
            slopes = _plus_products((zero, zero, zero, zero), radians, turns)
            pulls, group = _noted(pulls, band, order, group, slopes), group + 1
    return pulls


@inner(allocates=False)
def _beam_slopes(band: Band, fields: Fields, beam: int, family: int) -> _Four:
    zero, group, own = spread(0.0), 0, (_SHARES + 2 * family) * WIDTH
    pulls, positions = (zero, zero, zero, zero), fields.row_shapes[0, ROW]
    for col in range(0, fields.weight.shape[1], WIDTH):
        across, y = load(fields.factors.across, (beam, col)), load(fields.col_shapes, (0, COL, col))
        for row in range(band.top, band.bottom):
            at = group * _FACTS + own
            share = pair(load(band.facts, (at,)), load(band.facts, (at + WIDTH,)))
            share = share * (across * row_factor(fields.factors.down, beam, row))
            turning = share.real * (2 * np.pi)
            slopes = turning, turning * positions[np.uintp(row)], turning * y, share.imag
            pulls, group = _noted(pulls, band, beam, group, slopes), group + 1
    return pulls


@inner
def _plus_products(sums: _Four, a: Lanes, b: _Four) -> _Four:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]


@inner(allocates=False)
def _add_products(equations: np.ndarray, slopes: np.ndarray, stop: int, weight: int) -> None:
    """Add the slopes' inner products to the upper triangle, four by four to reuse each load."""
    count, zero, spare = len(equations), spread(0.0), slopes[0, stop:]
    for i in range(0, count, 4):
        for j in range(i, count, 4):
            s0 = s1 = s2 = s3 = zero, zero, zero, zero
            for at in range(WIDTH, stop, WIDTH):
                b = (
                    load(slopes, (j, at)),
                    load(slopes, (j + 1, at)),
                    load(slopes, (j + 2, at)),
                    load(slopes, (j + 3, at)),
                )
                s0 = _plus_products(s0, load(slopes, (i, at)), b)
                s1 = _plus_products(s1, load(slopes, (i + 1, at)), b)
                s2 = _plus_products(s2, load(slopes, (i + 2, at)), b)
                s3 = _plus_products(s3, load(slopes, (i + 3, at)), b)
            store(spare, (0,), totals(s0 + s1 + s2 + s3) * weight)
            for lane in range(WIDTH):
                equations[np.uintp(i + lane // 4), np.uintp(j + lane % 4)] += spare[lane]
