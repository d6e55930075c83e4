"""The encoder's unquantised model of a channel, and how well it matches."""

from typing import NamedTuple

import numpy as np

from ....core.kernels import inner
from ....core.lanes import (
    WIDTH,
    Lanes,
    complex_total,
    conj,
    inverse_root,
    load,
    phasor,
    power,
    spread,
    store,
)
from ....core.plane_waves import row_factor
from ..decoder.focus import focus_of
from ..message import COL, FAMILIES, GAIN, MAIN, PHASE, ROW, TERMS, orders_in, polynomials_in
from .fields import TINY, Fields, steer
from .sphere import focus_terms

_LEAST_GAIN = 1e-7
_ALIGNED = 0.02
"""A common phase that adds less than this share to a fit's loss is left to the next step."""


class Fit(NamedTuple):
    """The same parts as a message has, but with exact values and with the beams in any order.

    Where all terms stand in one row, as in a Newton step, a term's *index* is 4 · part + term.
    """

    kind: np.ndarray
    """(parts,)."""
    values: np.ndarray
    """Phases and curvature in turns, directions in bins, and gains: float64 (parts, terms)."""
    stiffness: np.ndarray
    """The loss that each value's squared error brings, as `newton` last found it."""


class MatchedFit(NamedTuple):
    fit: Fit
    efficiency: float


@inner
def _zeros(parts: int) -> Fit:
    return Fit(np.zeros(parts, np.int32), np.zeros((parts, TERMS)), np.zeros((parts, TERMS)))


@inner
def main_beam_alone(orders: int) -> Fit:
    """A fit of zeros that has no beams."""
    fit = _zeros(orders)
    for order in range(orders):
        fit.kind[order] = MAIN + order
    return fit


@inner
def with_part(fit: Fit, place: int, kind: int) -> Fit:
    """A copy with a part of zeros put in."""
    longer = _zeros(len(fit.kind) + 1)
    longer.kind[place] = kind
    for part in range(len(fit.kind)):
        moved = part + (part >= place)
        longer.kind[moved] = fit.kind[part]
        for term in range(TERMS):
            longer.values[moved, term] = fit.values[part, term]
            longer.stiffness[moved, term] = fit.stiffness[part, term]
    return longer


@inner
def changed(fit: Fit, changes: np.ndarray, share: float) -> Fit:
    """A copy whose values have moved by a `share` of `changes`, which has one for each index."""
    moved = Fit(fit.kind, np.empty_like(fit.values), fit.stiffness.copy())
    move_from(moved, fit, changes, share)
    return moved


@inner(allocates=False)
def move_from(moved: Fit, fit: Fit, changes: np.ndarray, share: float) -> None:
    """As `changed`, but into the values of a fit of the same size."""
    for part in range(len(fit.kind)):
        for term in range(TERMS):
            moved.values[part, term] = fit.values[part, term] + share * changes[TERMS * part + term]


@inner(allocates=False)
def family_power(fit: Fit, family: int) -> float:
    overall = 1.0
    for part in range(len(fit.kind)):
        if fit.kind[part] == family:
            overall += fit.values[part, GAIN] * fit.values[part, GAIN]
    return overall


@inner(allocates=False)
def gain_of(fit: Fit, beam: int) -> float:
    """Never quite zero, so that a beam's factors still tell what more gain would do."""
    return fit.values[beam, GAIN] if abs(fit.values[beam, GAIN]) > _LEAST_GAIN else _LEAST_GAIN


@inner(allocates=False)
def shape_at(fields: Fields, order: int, term: int, row: int, col: int) -> Lanes:
    """Turns that a polynomial's term adds to some cells."""
    row_shape = fields.row_shapes[np.uintp(order), np.uintp(term), np.uintp(row)]
    return load(fields.col_shapes, (order, term, col)) * row_shape


@inner(allocates=False)
def match(fields: Fields, fit: Fit) -> float:
    """The fit's efficiency. Brings the fields up to date, at nearly the best common phase."""
    received, mismatch = sweep(fields, fit), fields.mismatch
    efficiency = received.real * received.real + received.imag * received.imag
    is_aligned = received.imag * received.imag < _ALIGNED * (1 - efficiency) * efficiency
    if is_aligned and received.real > 0:
        return efficiency
    _align(fit, received)
    back = spread(received.conjugate() * (1 / np.sqrt(efficiency)) if efficiency else 1 + 0j)
    for col in range(0, mismatch.shape[2], WIDTH):
        for row in range(mismatch.shape[1]):
            store(mismatch, (row, col), load(mismatch, (row, col)) * back)
    return efficiency


@inner(allocates=False)
def rate(fields: Fields, fit: Fit) -> float:
    """The fit's efficiency. Gives it the best common phase, which leaves the fields out of date."""
    received = sweep(fields, fit)
    _align(fit, received)
    return received.real * received.real + received.imag * received.imag


@inner(allocates=False)
def _align(fit: Fit, received: complex) -> None:
    fit.values[0, PHASE] += np.arctan2(received.imag, received.real) / (2 * np.pi)


@inner(allocates=False)
def sweep(fields: Fields, fit: Fit) -> complex:
    """What the fit receives at its own phase. This fills the sums and the mismatch."""
    sums, mismatch, values = fields.sums, fields.mismatch, fit.values
    (rows, cols, down, across), orders = fields.factors, orders_in(fit.kind)
    steer(fields, 0, values[0, ROW], values[0, COL], values[0, PHASE], 1.0)
    for beam in range(orders, len(values)):
        u, v, turns = values[beam, ROW], values[beam, COL], values[beam, PHASE]
        steer(fields, beam, u, v, turns, gain_of(fit, beam))
    steer(fields, len(values), 0.0, 0.0, 0.0, 0.0)  # It makes up a pair.
    for family in range(FAMILIES):
        _add_up(fields, fit, family)
    if orders > 1:
        _unbend(fields, fit)
    target, overall = mismatch if orders > 1 else fields.target, spread(0j)
    for col in range(0, cols, WIDTH):
        main = load(across, (0, col))
        for row in range(rows):
            left = load(target, (row, col)) * conj(main * row_factor(down, 0, row))
            if orders < len(values):
                both = load(sums, (0, row, col)) * load(sums, (1, row, col))
                left = left * conj(both) * inverse_root(power(both) + TINY)
            store(mismatch, (row, col), left)
            overall += left
    return complex_total(overall)


@inner(allocates=False)
def _add_up(fields: Fields, fit: Fit, family: int) -> None:
    """Fill a family's sum. Its beams are taken in pairs, which halves the stores."""
    sums, (rows, cols, down, across), parts = fields.sums, fields.factors, len(fit.kind)
    first, is_empty = _next_beam(fit, family, 0), True
    while is_empty or first < parts:
        second = _next_beam(fit, family, first)
        for col in range(0, cols, WIDTH):
            waves = load(across, (first, col)), load(across, (second, col))
            for row in range(rows):
                so_far = spread(1 + 0j) if is_empty else load(sums, (family, row, col))
                so_far += waves[0] * row_factor(down, first, row)
                store(sums, (family, row, col), so_far + waves[1] * row_factor(down, second, row))
        first, is_empty = _next_beam(fit, family, second), False


@inner(allocates=False)
def _next_beam(fit: Fit, family: int, after: int) -> int:
    """The family's next part, or else the number of parts."""
    for part in range(after + 1, len(fit.kind)):
        if fit.kind[part] == family:
            return part
    return len(fit.kind)


@inner(allocates=False)
def _unbend(fields: Fields, fit: Fit) -> None:
    """Fill the mismatch with the target, less the fit's curvature."""
    orders, polynomials = orders_in(fit.kind), polynomials_in(fit.kind)
    focus = focus_of(fit.values[orders - 1], fields.aperture)
    for col in range(0, fields.factors.cols, WIDTH):
        for row in range(fields.factors.rows):
            turns = spread(0.0)
            if orders > polynomials:
                x, y = shape_at(fields, 0, ROW, row, col), shape_at(fields, 0, COL, row, col)
                turns = focus_terms(focus, fields.aperture, x, y)[0]
            for order in range(1, polynomials):
                for term in range(TERMS):
                    turns += shape_at(fields, order, term, row, col) * fit.values[order, term]
            flat = load(fields.target, (row, col)) * conj(phasor(turns))
            store(fields.mismatch, (row, col), flat)


@inner(allocates=False)
def normalise(fit: Fit) -> None:
    """Without changing the pattern, put the main beam on the strongest wave of each family."""
    kind, values, orders = fit.kind, fit.values, orders_in(fit.kind)
    for beam in range(orders, len(kind)):
        if values[beam, GAIN] < 0:
            values[beam, GAIN], values[beam, PHASE] = -values[beam, GAIN], values[beam, PHASE] + 0.5
    for beam in range(orders, len(kind)):
        gain = values[beam, GAIN]
        if gain <= 1:
            continue
        for other in range(orders, len(kind)):
            if other != beam and kind[other] == kind[beam]:
                values[other, GAIN] /= gain
                for term in (PHASE, ROW, COL):
                    values[other, term] -= values[beam, term]
        values[beam, GAIN] = 1 / gain
        for term in (PHASE, ROW, COL):
            values[0, term] += values[beam, term]
            values[beam, term] = -values[beam, term]
