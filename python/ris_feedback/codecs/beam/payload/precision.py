"""Shares the bits that the coarse bins leave among the fine indexes, so that all err alike.

The payload never says how fine anything is: both ends work it out from the room that is left.
A term's *claim* is its log₂ of steps, less an amount that is common to all terms.
"""

import numpy as np

from ....core.kernels import inner
from ..knowledge import MAIN_POWER, NO_CLAIM, Knowledge
from ..message import COL, FOCUS, GAIN, MAIN, PHASE, ROW, TERMS, Parts, orders_in
from ..model import BIT, CLOSENESS
from .logarithms import exp2, log2, room
from .main_grid import MAX_CODED_STEPS
from .range_coder import Coder, bits_in, code_raw, code_uniform, points_left
from .raw_bits import beam_places, is_short

_MAX_COMMON_STEPS = 255
_HELPED_FOCUS = 2 * BIT
"""What a focus claims less where polynomials can make up for its errors."""


@inner
def _squared_distance(first: int, second: int, period: int) -> int:
    apart = abs(first - second)
    apart = min(apart, period - apart)
    return apart * apart


@inner
def _fill_claims(claims: np.ndarray, known: Knowledge, parts: Parts, count: int) -> None:
    """A beam claims less if it is weak in its family, or near an earlier wave."""
    coarse, kind, level_powers = parts.coarse, parts.kind, known.level_powers
    orders, main_bits = orders_in(kind), log2(MAIN_POWER)
    for part in range(orders):
        relief = _HELPED_FOCUS if kind[part] == FOCUS and part > 1 else 0
        for term in range(TERMS):
            claims[part, term] = known.main_claims[kind[part] - MAIN, term] - relief
    for part in range(orders, count):
        row, col = int(coarse[part, ROW]), int(coarse[part, COL])
        closest = _squared_distance(row, 0, known.rows) + _squared_distance(col, 0, known.cols)
        family_power = MAIN_POWER
        for other in range(orders, count):
            if kind[other] != kind[part]:
                continue
            family_power += level_powers[coarse[other, GAIN]]
            if other < part:
                down = _squared_distance(row, coarse[other, ROW], known.rows)
                across = _squared_distance(col, coarse[other, COL], known.cols)
                closest = min(closest, down + across)
        strength = log2(level_powers[coarse[part, GAIN]]) - main_bits
        crowding = (log2(family_power) - main_bits) * known.family_slope // BIT
        for term in range(TERMS):
            claim = known.beam_claims[min(closest, CLOSENESS - 1), term]
            claims[part, term] = claim + (strength - crowding) // 2


@inner
def _is_on_grid(part: int, term: int) -> bool:
    return part == 0 and ROW <= term <= COL


@inner
def _drop_weak_claims(claims: np.ndarray, count: int, bits: int) -> tuple[int, int]:
    """Drop claims whose share of `bits` is less than nothing. Returns the rest's count and sum."""
    common, claimants, claimed = -NO_CLAIM // 2, 0, 0
    for _ in range(3):
        claimants = claimed = 0
        for part in range(count):
            for term in range(TERMS):
                claim = claims[part, term]
                if claim + common > 0 or (_is_on_grid(part, term) and claim != NO_CLAIM):
                    claimants, claimed = claimants + 1, claimed + claim
                else:
                    claims[part, term] = NO_CLAIM
        common = (bits - claimed) // max(claimants, 1)
    return claimants, claimed


@inner
def code_fine(
    coder: Coder,
    known: Knowledge,
    parts: Parts,
    count: int,
    claims: np.ndarray,
    raw_places: np.ndarray,
) -> None:
    """Set the steps of `count` parts, and write or read all fine indexes but the main direction.

    Terms take their share in turn, the weakest first, so that later ones absorb the rounding.
    `claims` is room to work in, int64 (count or more, terms). `raw_places` gets those of each term.
    """
    _fill_claims(claims, known, parts, count)
    claimants, claimed = _drop_weak_claims(claims, count, room(coder))
    sharer = orders_in(parts.kind) if is_short(known, coder.length) else count
    for index in range(TERMS * count - 1, -1, -1):
        part, term = divmod(index, TERMS)
        if _is_on_grid(part, term):
            continue
        claim, steps, places = claims[part, term], 1, 0
        if claim != NO_CLAIM:
            bits = claim + (room(coder) - claimed) // claimants
            places = beam_places(known, term, bits, coder.free_places) if part == sharer else 0
            steps = exp2(bits - BIT * bits_in(places))
            steps = min(steps, min(MAX_CODED_STEPS, points_left(coder)))
            claimants, claimed = claimants - 1, claimed - claim
        if part == 0 and term == PHASE:
            # An odd number of steps meets evenly spaced cell states at that many angles.
            steps = min(steps, _MAX_COMMON_STEPS) - 1 | 1
        fine, raw = int(parts.fine[part, term]), bits_in(places)
        parts.steps[part, term], raw_places[part, term] = steps << raw, places
        coded = code_uniform(coder, fine >> raw, steps)
        parts.fine[part, term] = (coded << raw) + code_raw(coder, fine, places)
