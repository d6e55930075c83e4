"""The encoder: grow a fit beam by beam, then quantise the stages that promise most."""

from typing import NamedTuple

import numpy as np

from ..beam_search import strongest_beams
from ..lanes import WIDTH, inner, kernel, load, planes, store
from . import message as m
from .curvature import estimate_curvature
from .fit import (
    CARRIER_KIND,
    FIT_FIELDS,
    MISMATCH,
    fields_for,
    is_sound,
    match,
    orders_of,
    with_block,
)
from .knowledge import Knowledge
from .lattice import level_of
from .newton import factorise, refine
from .payload import NO_FIT
from .proposals import curvature_gain, propose_beams, take_best
from .quantiser import forecast, quantise

_CURVATURE_LEAD = 1.5
"""Curvature must gain this many times what the best beam does."""
_FINE_ENOUGH = 0.01
"""No deeper lattice is tried once rounding adds this share to the loss."""
_LEAST_ROOM = 6
"""Spare bits below which no further beam is sought."""
_BATCH_BITS = 36
"""Spare bits for each beam that is added between two refinements."""
_BATCH_SHARE = 0.3
"""The most that such a batch adds to the number of beams."""
_TRY_CURVED_BELOW = 0.7
"""A flat carrier this efficient leaves only curvature that refining can find."""
_KEEP_FLAT = 2.5
"""A flat start is grown unless it loses this many times what a curved one does."""
_KEEP_CURVED = 0.7
"""A curved start is grown if it loses at most this share of what a flat one does."""
_HOPELESS = 1.2
"""A plan forecast to lose this many times the best message's loss is not tried."""
_DAMPING = 0.02
"""Keeps the quantiser's corrections small enough for its quadratic model to hold."""


class Effort(NamedTuple):
    """How widely to search."""

    peaks: int
    """Spectrum peaks weighed for each new beam, in each family."""
    tries: int
    """Of those, how many are refined before one is kept."""
    steps: int
    """Most Gauss-Newton steps after each addition."""
    plans: int
    """Pairs of a stage and a depth that are quantised."""
    paths: int
    """Lattice points kept while quantising."""
    radial: float
    """How much the magnitudes guide the choice of beams."""


@inner
def _start(fields: np.ndarray, known: Knowledge, curved: bool) -> tuple[np.ndarray, float]:
    """The best carrier alone, and its efficiency."""
    fit = with_block(np.zeros((0, FIT_FIELDS)), 0, CARRIER_KIND)
    if curved:
        fit = with_block(fit, 1, CARRIER_KIND)
        estimate_curvature(fields, known.cols, fit[1])
    match(fields, known.shapes, known.cols, fit)
    left = planes(2, known.rows, fields.shape[3])
    for row in range(known.rows):
        for col in range(0, known.cols, WIDTH):
            store(left, (row, col), load(fields, (MISMATCH, row, col)))
    peak = strongest_beams(left, known.cols, 1, 1.0)
    fit[0, 1], fit[0, 2] = peak[0, 1], peak[0, 2]
    return refine(fields, known.shapes, known.cols, fit, 3 if curved else 1)


@inner
def _extend(
    fields: np.ndarray, known: Knowledge, fit: np.ndarray, count: int, effort: Effort
) -> tuple[np.ndarray, float]:
    """The fit with `count` more beams, or with more curvature if that gains more."""
    shapes, cols, orders = known.shapes, known.cols, orders_of(fit)
    best, highest = fit, -1.0
    for added in range(count):
        efficiency = match(fields, shapes, cols, fit)
        proposals = propose_beams(fields, known, fit, efficiency, effort.radial, effort.peaks)
        longer, gain = take_best(fit, proposals)
        may_curve = added == 0 and orders < len(m.TERMS)
        if may_curve and curvature_gain(fields, shapes, orders) > _CURVATURE_LEAD * max(gain, 1e-6):
            return refine(fields, shapes, cols, with_block(fit, orders, CARRIER_KIND), 3)
        if added < count - 1:
            fit = longer
            continue
        for _ in range(min(effort.tries, len(proposals))):
            longer, efficiency = refine(fields, shapes, cols, longer, effort.steps)
            if efficiency > highest:
                best, highest = longer, efficiency
            longer = take_best(fit, proposals)[0]
    return best, highest


@inner
def _natural_depth(known: Knowledge, fit: np.ndarray) -> int:
    """The depth at which a fit's weak beams are worth about what they cost."""
    orders, gain_edges = orders_of(fit), known.gain_edges
    if len(fit) == orders:
        return min(orders - 1, 1)
    levels = np.zeros(len(gain_edges), np.int64)
    for block in range(orders, len(fit)):
        levels[level_of(gain_edges, fit[block, m.SIZE])] += 1
    depth, outliers = len(levels), (len(fit) - orders) // 6
    while outliers >= 0:
        depth -= 1
        outliers -= levels[depth]
    return depth + 1


@inner
def _grow(
    fields: np.ndarray,
    known: Knowledge,
    fit: np.ndarray,
    efficiency: float,
    bits: int,
    effort: Effort,
    plans: list[tuple[float, int, np.ndarray]],
) -> None:
    """Add a forecast loss, a depth and a fit to `plans` for each way to spend the bits."""
    most_beams = min(m.MAX_BEAMS, known.rows * known.cols // 3 + 1)
    while True:
        beams, natural = len(fit) - orders_of(fit), _natural_depth(known, fit)
        room, least = NO_FIT, np.inf
        for depth in range(max(natural - 1, min(natural, 1)), len(known.lattices) + 1):
            noise, spare = forecast(known, fit, depth, bits)
            room = max(room, spare) if depth <= natural else room
            if not noise < least:
                break
            least = noise
            plans.append((1 - efficiency + noise, depth, fit))
            if len(fit) == 1 or noise < _FINE_ENOUGH * (1 - efficiency):
                break
        if room < _LEAST_ROOM or beams >= most_beams or efficiency > 1 - 2e-6:
            return
        count = max(
            min(int(room / _BATCH_BITS), int(beams * _BATCH_SHARE) + 1, most_beams - beams), 1
        )
        fit, efficiency = _extend(fields, known, fit, count, effort)


@kernel
def search(
    known: Knowledge, phases: np.ndarray, weights: np.ndarray, bits: int, effort: Effort
) -> tuple[np.ndarray, np.ndarray]:
    """Efficiencies and messages of at most `bits`, padded with zeros to one length.

    `phases` are wanted and `weights` say how much each cell matters, both float32 (cells,).
    The best message comes first. Unsound input gives none.
    """
    if not is_sound(phases, weights):
        return np.empty(0), np.empty((0, 0), np.int32)
    fields = fields_for(phases, weights, known.rows, known.cols)
    flat, efficiency = _start(fields, known, False)
    plans = [(1 - efficiency + forecast(known, flat, 0, bits)[0], 0, flat)]
    curved, curved_efficiency = flat, 0.0
    if efficiency < _TRY_CURVED_BELOW and bits > 16:
        curved, curved_efficiency = _start(fields, known, True)
    for fit, own, rival in (
        (flat, efficiency, curved_efficiency),
        (curved, curved_efficiency, efficiency),
    ):
        if (
            1 - own < (_KEEP_FLAT if len(fit) == 1 else _KEEP_CURVED) * (1 - rival) + 1e-6
            and own > 0
        ):
            _grow(fields, known, fit, own, bits, effort, plans)

    scored = [(0.0, np.empty(0, np.int32))][:0]
    factorised, system, tried = flat[:0], np.empty((0, 0), np.float32), 0
    while plans and (tried < effort.plans or not scored):
        best = 0
        for index in range(len(plans)):
            best = index if plans[index][0] < plans[best][0] else best
        loss, depth, fit = plans.pop(best)
        if scored and loss > _HOPELESS * (1 - scored[0][0]):
            break
        if fit is not factorised:
            match(fields, known.shapes, known.cols, fit)
            system = factorise(fields, known.shapes, known.cols, fit, _DAMPING)
        factorised, tried = fit, tried + 1
        for found in quantise(fields, known, fit, system, depth, bits, effort.paths):
            scored.append(found)
            if found[0] > scored[0][0]:
                scored[0], scored[-1] = found, scored[0]

    efficiencies = np.empty(len(scored))
    longest = 0
    for _, message in scored:
        longest = max(longest, len(message))
    messages = np.zeros((len(scored), longest), np.int32)
    for index, (efficiency, message) in enumerate(scored):
        efficiencies[index] = efficiency
        for place in range(len(message)):
            messages[index, place] = message[place]
    return efficiencies, messages
