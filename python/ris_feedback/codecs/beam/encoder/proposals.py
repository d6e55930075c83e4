"""What to add to a fit next: a beam for either family, or more curvature."""

from typing import NamedTuple

import numpy as np

from ....core.kernels import inner
from ....core.lanes import (
    WIDTH,
    conj,
    inverse_root,
    load,
    pair,
    power,
    spread,
    store,
    total,
)
from ....core.plane_waves import correlate, row_factor, strongest_beams
from ..knowledge import Knowledge
from ..message import COL, FAMILIES, GAIN, PHASE, ROW, TERMS, orders_in
from ..model import WEAK_LEVEL
from ..payload.offsets import mass_before, prior_after, slot_of
from .draft import drafted
from .effort import Effort
from .fields import BOTH, TINY, Fields, in_bins, steer, unfolded
from .fit import Fit, MatchedFit, family_power, shape_at, sweep, with_part

_ONLY_WEAK_BEAMS_LEFT = 0.85
_NULL_FLOOR = 0.04
"""Share of a family's power that keeps the pull finite where its sum has a null."""
_PEAK_SHARE = 0.33
"""Peaks below this share of the highest are not weighed."""
_GAIN_SCALE = 1.1
"""A new beam's first gain, over what the linear model says."""
_PROMISE = 0.8
"""Weight of what a beam may gain once refined, beside what it gains at once."""
_OTHER_BITS = 6
"""About what a weak beam costs besides its slot."""
_RETREAT = 0.3
"""Scales a gain that does harm, as it may near a null, where the linear model fails."""
_CONTENDER = 0.6
"""A beam is weighed if the linear model gives it this share of the best one's worth."""


class Proposal(NamedTuple):
    """A beam that a fit might gain."""

    score: float
    """The efficiency that it promises for each of its bits."""
    improvement: float
    """The efficiency that it adds at once."""
    family: int
    row: float
    col: float
    gain: complex


@inner
def propose_beams(
    views: list[Fields],
    known: Knowledge,
    trial: MatchedFit,
    radial: float,
    effort: Effort,
    short: bool,
) -> list[Proposal]:
    """At least one proposal, for a fit that the first view is matched to.

    They are priced for a payload that is `short`, or not.
    """
    (fit, efficiency), fields = trial, views[0]
    rows, cols, orders, parts = known.rows, known.cols, orders_in(fit.kind), len(fit.kind)
    draft = drafted(known.gain_edges, fit)
    for beam in range(orders, parts):
        draft.coarse[beam, ROW] %= rows
        draft.coarse[beam, COL] %= cols
    level = 0 if efficiency < _ONLY_WEAK_BEAMS_LEFT else WEAK_LEVEL
    prior = prior_after(known, draft, orders, parts, level, short)
    whole = mass_before(prior, FAMILIES * rows * cols)
    for view in range(1, len(views)):
        sweep(views[view], fit)
        _fill_pulls(views[view], fit, radial)
    stiffnesses, families = _fill_pulls(fields, fit, radial), FAMILIES if parts > orders else 1
    proposals, highest = [], 0.0
    for source in range(BOTH, BOTH + 1) if effort.joins_spectra else range(families):
        pulls = _pulls_of(views, source)
        peaks = strongest_beams(pulls[0], fields.factors.cols, effort.peaks, _PEAK_SHARE)
        for peak in range(len(peaks.power)):
            u, v = in_bins(fields, peaks.u[peak], peaks.v[peak])
            u, v = unfolded(views, pulls, known, u, v)
            steer(fields, 0, u, v, 0.0, 1.0)
            for family in range(families) if source == BOTH else range(source, source + 1):
                gain = correlate(fields.pulls[family], fields.factors)
                gain *= _GAIN_SCALE / (stiffnesses[family] * (1 + radial) + TINY)
                linear = (gain.real * gain.real + gain.imag * gain.imag) * stiffnesses[family]
                slot = slot_of(family, round(u) % rows, round(v) % cols, rows, cols)
                mass = mass_before(prior, slot + 1) - mass_before(prior, slot)
                cost = np.log2(whole / mass) + _OTHER_BITS
                if linear / cost < _CONTENDER * highest:
                    continue
                highest = max(highest, linear / cost)
                improvement = _efficiency_with(fields, family, gain) - efficiency
                if improvement < 0:
                    gain, linear = gain * _RETREAT, linear * _RETREAT
                    improvement = _efficiency_with(fields, family, gain) - efficiency
                score = (improvement + _PROMISE * linear) / cost
                proposals.append(Proposal(score, improvement, family, u, v, gain))
    return proposals


@inner
def _pulls_of(views: list[Fields], source: int) -> list[np.ndarray]:
    return [view.pulls[source] for view in views]


@inner
def with_beam(fit: Fit, proposal: Proposal) -> Fit:
    longer = with_part(fit, len(fit.kind), proposal.family)
    beam, gain = longer.values[-1], proposal.gain
    beam[ROW], beam[COL] = proposal.row, proposal.col
    beam[PHASE], beam[GAIN] = np.arctan2(gain.imag, gain.real) / (2 * np.pi), abs(gain)
    return longer


@inner(allocates=False)
def curvature_improvement(fields: Fields, order: int) -> float:
    """About how much efficiency the main beam's terms of a further `order` would add."""
    (rows, width), improvement = fields.weight.shape, 0.0
    for term in range(TERMS):
        slope, stiffness = spread(0.0), spread(0.0)
        for col in range(0, width, WIDTH):
            for row in range(rows):
                shape = shape_at(fields, order, term, row, col)
                slope += shape * load(fields.mismatch, (1, row, col))
                stiffness += shape * shape * load(fields.weight, (row, col))
        improvement += total(slope) * total(slope) / (total(stiffness) + TINY)
    return improvement


@inner(allocates=False)
def _fill_pulls(fields: Fields, fit: Fit, radial: float) -> tuple[float, float]:
    """Fill the fields' pulls, and return the sum of the weights in each family's.

    The angle alone cannot tell a weak beam from its mirror image or from its twin in the other
    family. With some `radial` weight the magnitudes decide, which keeps the fit sparse.
    """
    weights, sums, (rows, width) = fields.weight, fields.sums, fields.weight.shape
    pulls = fields.pulls[0], fields.pulls[1], fields.pulls[BOTH]
    floors = _NULL_FLOOR * family_power(fit, 0), _NULL_FLOOR * family_power(fit, 1)
    overlap = energy = first_stiffness = second_stiffness = spread(0.0)
    for col in range(0, width, WIDTH):
        for row in range(rows):
            squared = power(load(sums, (0, row, col))) * power(load(sums, (1, row, col)))
            size, weight = squared * inverse_root(squared + TINY), load(weights, (row, col))
            store(pulls[0], (0, row, col), size)
            overlap, energy = overlap + weight * size, energy + weight * weight
    scale = total(energy) / (total(overlap) + TINY)
    for col in range(0, width, WIDTH):
        for row in range(rows):
            weight, size = load(weights, (row, col)), load(pulls[0], (0, row, col)) * scale
            mean = inverse_root(weight + size + TINY)
            shortfall = (weight - size) * weight * mean * mean * (2 * radial)
            error = pair(shortfall, load(fields.mismatch, (1, row, col)))
            first, second = load(sums, (0, row, col)), load(sums, (1, row, col))
            powers = power(first) + floors[0], power(second) + floors[1]
            inverse = inverse_root(powers[0] * powers[1])
            shares = inverse * inverse * powers[1], inverse * inverse * powers[0]
            first, second = error * (first * shares[0]), error * (second * shares[1])
            store(pulls[0], (row, col), first)
            store(pulls[1], (row, col), second)
            store(pulls[BOTH], (row, col), first + second)
            first_stiffness += weight * shares[0]
            second_stiffness += weight * shares[1]
    return total(first_stiffness) / 2, total(second_stiffness) / 2


@inner(allocates=False)
def _efficiency_with(fields: Fields, family: int, gain: complex) -> float:
    """The efficiency once a family has gained the first beam of the factors."""
    (rows, cols, down, across), overall = fields.factors, spread(0j)
    for col in range(0, cols, WIDTH):
        wave = load(across, (0, col)) * gain
        for row in range(rows):
            own = load(fields.sums, (family, row, col))
            turn = own * conj(own + wave * row_factor(down, 0, row))
            overall += load(fields.mismatch, (row, col)) * (turn * inverse_root(power(turn) + TINY))
    real, imag = total(overall.real), total(overall.imag)
    return real * real + imag * imag
