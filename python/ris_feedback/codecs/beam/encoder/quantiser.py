"""Turns a fit into messages, and says beforehand what that will cost."""

from typing import NamedTuple

import numpy as np

from ....core.kernels import inner
from ..decoder.values import bin_span
from ..knowledge import Knowledge
from ..message import COL, PHASE, ROW, TERMS, Parts, parts_of
from .draft import Placement, drafted, flipped, nearest_edge, nearest_on_grid, placed
from .effort import Effort
from .fields import Fields
from .fit import Fit, changed, match, move_from, rate
from .newton import factorise
from .tree_search import new_paths, round_direction, search_tree

_ROUNDING_SHARE = 0.75
"""What the tree search leaves of a plain rounding's squared error."""
_DAMPING = 0.04
"""Keeps the quantiser's corrections small enough for its quadratic model to hold."""
_ENOUGH_CELLS = 1536
"""To measure the stiffness on. Here it must be nearly exact."""
_FLIP_HOPE = 0.4
"""The most of its rounding loss that other bins are expected to save a fit."""


class ScoredMessage(NamedTuple):
    score: float
    """The message's true efficiency, on cells that take any phase."""
    message: np.ndarray


@inner
def rounding_loss(known: Knowledge, fit: Fit, bits: int) -> float:
    """The loss that quantising a fit to `bits` is expected to add."""
    draft = drafted(known.gain_edges, fit)
    placement = placed(known, draft, bits)
    return _expected_loss(known, fit, draft, placement.strides) if placement.fits else np.inf


@inner(allocates=False)
def _expected_loss(known: Knowledge, fit: Fit, draft: Parts, strides: np.ndarray) -> float:
    loss = 0.0
    for part in range(1, len(fit.kind)):
        for term in range(TERMS):
            width = bin_span(known.gain_edges, draft.kind[part], term, draft.coarse[part, term])[1]
            step = width * strides[part, term] / draft.steps[part, term]
            loss += fit.stiffness[part, term] * (step * step)
    for term in (ROW, COL):
        step = nearest_on_grid(known, draft, term, fit.values[0, term], 0.0, strides[0, term]).step
        loss += fit.stiffness[0, term] * (step * step)
    if known.direct_path:
        loss += fit.stiffness[0, PHASE] / (draft.steps[0, PHASE] * draft.steps[0, PHASE])
    return _ROUNDING_SHARE * loss / 12


@inner
def quantise(
    candidates: list[ScoredMessage],
    to_beat: float,
    fields: Fields,
    known: Knowledge,
    fit: Fit,
    bits: int,
    effort: Effort,
) -> float:
    """Add messages near a fit to `candidates`. Values near a bin's edge also try the next bin.

    `to_beat` is the best score of the candidates. Returns what it is afterwards.
    """
    match(fields, fit)
    system = factorise(fields, fit, _DAMPING, _ENOUGH_CELLS)
    best = draft = drafted(known.gain_edges, fit)
    tried, highest, least = np.zeros(len(system), np.int32), -1.0, np.inf
    strides = np.ones((len(fit.kind), TERMS), np.int64)
    room, rounded = new_paths(effort.paths, system), changed(fit, system[0], 0.0)
    for _ in range(1 + effort.flips):
        placement = placed(known, draft, bits)
        if placement.fits:
            paths = search_tree(room, known.gain_edges, system, fit, draft, placement.strides)
            round_direction(paths, known, system, fit, draft, placement.strides)
            for loss in paths.losses:
                least = min(least, loss)
            for path in range(len(paths.losses)):
                if paths.losses[path] > effort.margin * least:
                    continue
                move_from(rounded, fit, paths.changes[path], 1.0)
                candidate = _scored(fields, known.direct_path, rounded, placement, paths.fine[path])
                candidates.append(candidate)
                if candidate.score > highest:
                    best, strides, highest = draft, placement.strides, candidate.score
        if highest >= 0 and highest + _FLIP_HOPE * least < to_beat:
            break
        index, move = nearest_edge(known.gain_edges, fit, best, strides, tried)
        if not move:
            break
        tried[index], draft = True, flipped(best, index, move)
    return max(highest, to_beat)


@inner
def _scored(
    fields: Fields, direct_path: bool, rounded: Fit, placement: Placement, fine: np.ndarray
) -> ScoredMessage:
    """The message with these `fine` indexes, which give the `rounded` fit, at its best phase."""
    message = placement.message.copy()
    parts = parts_of(message)
    for index in range(TERMS * len(parts.kind)):
        parts.fine[placement.places[index // TERMS], index % TERMS] = fine[index]
    efficiency, steps = rate(fields, rounded), int(parts.steps[0, PHASE])
    phase = round(rounded.values[0, PHASE] * steps)
    parts.fine[0, PHASE] = phase % steps
    if direct_path:
        efficiency *= max(np.cos(2 * np.pi * (rounded.values[0, PHASE] - phase / steps)), 0.0) ** 2
    return ScoredMessage(efficiency, message)
