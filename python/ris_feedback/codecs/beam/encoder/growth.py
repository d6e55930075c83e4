"""Grows a fit beam by beam, for as long as the next beam is worth its bits."""

from typing import NamedTuple

import numpy as np

from ....core.kernels import inner
from ..knowledge import Knowledge
from ..message import FOCUS, MAIN, MAX_BEAMS, MAX_POLYNOMIALS, MIN_BYTES, polynomials_in
from ..payload.raw_bits import is_short
from .effort import Effort
from .fields import Fields
from .fit import MatchedFit, main_beam_alone, match, with_part
from .newton import refine
from .proposals import curvature_improvement, propose_beams, with_beam
from .quantiser import rounding_loss
from .ranking import pop_best
from .starts import aimed, cubic_start, focused_start, quadratic_start, with_second_bend

_LEAST_LOSS = 2e-6
"""Smaller losses are lost in float32's own rounding."""
_CURVATURE_LEAD = 2.5
"""Curvature must gain this many times what the best beam does."""
_SETBACK = 1.03
"""Growth stops at a forecast this many times the best so far."""
_ROUNDING_LIMIT = 1.0
"""Rounding may add this many times the fit's own loss before growth stops."""
_LEAST_ROOM = 1
"""Spare bits below which no further beam is sought."""
_BATCH_BITS = 36
"""Spare bits for each beam that is added between two refinements."""
_BATCH_SHARE = 0.3
"""The most that such a batch adds to the number of beams."""
_LAST_BITS = 30
"""With fewer spare bits than this, several candidates for the next beam are refined."""
_TRY_CURVED_BELOW = 0.7
"""A flat main beam this efficient leaves only curvature that refining can find."""
_REFINE_CURVED = 0.7
"""A curved start is refined if it is this many times as efficient as a flat one."""
_KEEP_CURVED = 1.2
"""A curved start is grown if it is this many times as efficient as a flat one."""
_KEEP_FLAT = 1.6
"""A flat start is grown unless a curved one is this many times as efficient."""
_TRY_CUBIC_BELOW = 0.25
"""Cubic terms too large to be refined from zero come only with a widely spread flat main beam."""
_KEEP_CUBIC = 1.05
"""A cubic start is grown if it is this many times as efficient as the others."""
_SECOND_BEND_GAIN = 0.8
"""Quadratic terms join a focus if they leave less than this share of its loss."""


class Stage(NamedTuple):
    """A fit on the way."""

    score: float
    """Minus the loss that it is forecast to have once it is quantised."""
    matched: MatchedFit


class Addition(NamedTuple):
    """What to seek between two stages."""

    beams: int
    tries: int
    """How many candidates for the last of them are refined."""
    price: float
    """The efficiency that the first of them must promise for each of its bits."""


@inner
def grow_stages(
    views: list[Fields], known: Knowledge, bits: int, effort: Effort, radial: float
) -> list[Stage]:
    """All stages of the growth from each flat or curved main beam that shows promise."""
    flat = aimed(views, known, main_beam_alone(1), 1)
    stages, curved_efficiency = [Stage(0.0, flat)], 0.0
    stages.pop()  # numba needs an item to know a list's type.
    may_curve = bits > 8 * MIN_BYTES
    if may_curve and flat.efficiency < _TRY_CURVED_BELOW:
        curved = quadratic_start(views, known, _REFINE_CURVED * flat.efficiency)
        curved_efficiency = curved.efficiency
        is_curved = curved_efficiency > _KEEP_CURVED * flat.efficiency
        if known.format > 1 and (is_curved or flat.efficiency < _TRY_CUBIC_BELOW):
            focused = focused_start(views, known, curved)
            if (
                focused.fit.kind[-1] == FOCUS
                and focused.efficiency > _KEEP_CURVED * flat.efficiency
            ):
                _grow(stages, views, known, focused, bits, effort, radial)
                both = with_second_bend(views[0], focused.fit)
                if 1 - both.efficiency < _SECOND_BEND_GAIN * (1 - focused.efficiency) - _LEAST_LOSS:
                    _grow(stages, views, known, both, bits, effort, radial)
        if is_curved:
            _grow(stages, views, known, curved, bits, effort, radial)
    is_close = curved_efficiency < _KEEP_FLAT * flat.efficiency
    if is_close or not stages or -stages[0].score > 1 - flat.efficiency:
        _grow(stages, views, known, flat, bits, effort, radial)
    if may_curve and flat.efficiency < _TRY_CUBIC_BELOW:
        cubic = cubic_start(views, known)
        if cubic.efficiency > _KEEP_CUBIC * max(curved_efficiency, _KEEP_CURVED * flat.efficiency):
            _grow(stages, views, known, cubic, bits, effort, radial)
    return stages


@inner
def _grow(
    stages: list[Stage],
    views: list[Fields],
    known: Knowledge,
    start: MatchedFit,
    bits: int,
    effort: Effort,
    radial: float,
) -> None:
    """Add to a fit while that is worth its bits, and note each stage."""
    most_parts, least = min(MAX_BEAMS, known.rows * known.cols // 3 + 2), np.inf
    trials, chosen, is_start = [start], 0, True
    while True:
        loss = rounding = np.inf
        for place in range(len(trials)):
            trial = trials[place]
            own_rounding = rounding_loss(known, trial.fit, bits)
            forecast = 1 - trial.efficiency + own_rounding
            if own_rounding < np.inf:
                stages.append(Stage(-forecast, trial))
            if forecast < loss + rounding:
                chosen, loss, rounding = place, 1 - trial.efficiency, own_rounding
        parts, least = len(trials[0].fit.kind), min(least, loss + rounding)
        is_past_best = not loss + rounding <= _SETBACK * least < np.inf
        if is_past_best or parts >= most_parts or loss < _LEAST_LOSS:
            return
        # Each bit taken from the fine indexes adds about the same share to their rounding loss.
        room = (2 * parts - 1) * np.log2(_ROUNDING_LIMIT * loss / rounding)
        if not room > _LEAST_ROOM:
            return
        if is_start or chosen + 1 < len(trials):
            match(views[0], trials[chosen].fit)
        count = min(int(min(room / _BATCH_BITS, parts * _BATCH_SHARE + 1)), most_parts - parts)
        tries = effort.tries if room < _LAST_BITS else 1
        addition = Addition(max(count, 1), tries, effort.thrift * rounding / (2 * parts - 1))
        trials = _extensions(views, known, trials[chosen], addition, bits, effort, radial)
        if not trials:
            return
        is_start = False


@inner
def _extensions(
    views: list[Fields],
    known: Knowledge,
    matched: MatchedFit,
    addition: Addition,
    bits: int,
    effort: Effort,
    radial: float,
) -> list[MatchedFit]:
    """Refined fits with more beams, one with more curvature, or none if neither is worthwhile.

    The first view is `matched` to the fit that they extend, and afterwards to the last of them.
    """
    fields, (fit, efficiency) = views[0], matched
    order, short = polynomials_in(fit.kind), is_short(known, (bits + 7) // 8)
    for added in range(addition.beams):
        if added:
            efficiency = match(fields, fit)
        proposals = propose_beams(views, known, MatchedFit(fit, efficiency), radial, effort, short)
        best = pop_best(proposals)
        to_beat = _CURVATURE_LEAD * max(best.improvement, 1e-6)
        if (
            added == 0
            and order < MAX_POLYNOMIALS
            and curvature_improvement(fields, order) > to_beat
        ):
            return [refine(fields, with_part(fit, order, MAIN + order), 3)]
        if added == 0 and best.score < addition.price:
            return [matched][:0]  # numba needs an item to know a list's type.
        shorter, fit = fit, with_beam(fit, best)
    trials = [refine(fields, fit, effort.steps)]
    while proposals and len(trials) < addition.tries:
        trials.append(refine(fields, with_beam(shorter, pop_best(proposals)), effort.steps))
    return trials
