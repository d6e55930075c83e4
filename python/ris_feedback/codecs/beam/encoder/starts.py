"""Main beams to grow a fit from: flat, with polynomial terms, or with a focus."""

import numpy as np

from ....core.kernels import inner
from ....core.plane_waves import best_beam
from ..knowledge import Knowledge
from ..message import BEND, COL, FOCUS, QUADRATIC, ROW
from .curvature import estimate_curvature
from .fields import LEAST_SIDE, TINY, Fields, in_bins, middles_of, unfolded
from .fit import Fit, MatchedFit, main_beam_alone, match, sweep, with_part
from .newton import refine

_QUADRATIC_DIVISIONS, _CUBIC_DIVISIONS = np.array([24, 8, 3]), np.array([16, 7])
"""Into how many steps a side is cut to measure curvature."""
_QUADRATIC_HOLDS = 0.6
"""Below this efficiency, quadratic terms are sought again in a smaller middle of the panel."""
_FEWEST_CELLS = 12
"""Along the longer side of that middle."""
_LEAST_TURNS = 1.0
"""Quadratic terms that are smaller across that middle tell of no focus."""
_WIDENING = 1.45
_NARROW = 0.3
"""A side that is shorter than this share of the other shows too little curvature to measure."""
_SIDES = np.array([1.0, -1.0])
"""Points on opposite sides of the normal have the same quadratic terms."""
_COSINES = np.array([0.15, -0.15, 0.4, -0.4, 0.6, -0.6, 0.75, -0.75])
"""On a narrow panel, so do points in any direction along it. These are tried."""
_FOUND = 0.98
"""Once a focus is this efficient, no other is tried."""


@inner
def aimed(views: list[Fields], known: Knowledge, fit: Fit, steps: int) -> MatchedFit:
    """A main beam turned towards the strongest wave, and refined."""
    mismatches, fields = [], views[0]
    for view in views:
        sweep(view, fit)
        mismatches.append(view.mismatch)
    u, v = best_beam(fields.mismatch, fields.factors.cols)
    u, v = in_bins(fields, u, v)
    fit.values[0, ROW], fit.values[0, COL] = unfolded(views, mismatches, known, u, v)
    return refine(fields, fit, steps)


@inner
def quadratic_start(views: list[Fields], known: Knowledge, least: float) -> MatchedFit:
    """The better of two main beams: measured by steps of all lengths, or by the longest alone.

    One that is less efficient than `least` is not worth refining.
    """
    best, fields = MatchedFit(main_beam_alone(2), 0.0), views[0]
    for divisions in (_QUADRATIC_DIVISIONS[0:], _QUADRATIC_DIVISIONS[-1:]):
        fit = main_beam_alone(2)
        estimate_curvature(fit.values[1], 2, fields.target, fields, divisions)
        trial = aimed(views, known, fit, 0)
        if trial.efficiency > least:
            trial = refine(fields, trial.fit, 3)
        if trial.efficiency > best.efficiency:
            best = trial
    return best


@inner
def cubic_start(views: list[Fields], known: Knowledge) -> MatchedFit:
    """Large cubic terms blur the quadratic ones, so they are measured and taken off first."""
    fit, fields = main_beam_alone(3), views[0]
    estimate_curvature(fit.values[2], 3, fields.target, fields, _CUBIC_DIVISIONS)
    match(fields, fit)
    estimate_curvature(fit.values[1], 2, fields.mismatch, fields, _QUADRATIC_DIVISIONS[:-1])
    return aimed(views, known, fit, 8)


@inner
def focused_start(views: list[Fields], known: Knowledge, quadratic: MatchedFit) -> MatchedFit:
    """A main beam with a focus, or else the `quadratic` one, if the field shows none.

    Quadratic terms describe a sphere only near the panel's middle. So they are measured there, and
    the focus that they suggest is refined on ever more of the panel.
    """
    share, seed, fields = 1.0, quadratic, views[0]
    side = max(fields.factors.rows, fields.factors.cols)
    least = max(_FEWEST_CELLS / max(known.rows, known.cols), LEAST_SIDE / side)
    while seed.efficiency < _QUADRATIC_HOLDS and share >= 2 * least:
        share /= 2
        seed = quadratic_start(middles_of(views, share), known, 0.0)
    terms, best = seed.fit.values[1], quadratic
    if max(abs(terms[0]), abs(terms[2])) * share * share < _LEAST_TURNS:
        return best
    widening = []
    while share < 1:
        widening.append(middles_of([fields], share)[0])
        share *= _WIDENING
    widening.append(fields)
    is_narrow = min(fields.aperture) < _NARROW * max(fields.aperture)
    for guess in _COSINES[0:] if is_narrow else _SIDES[0:]:
        trial = MatchedFit(_as_focus(seed.fit, fields.aperture, guess, is_narrow), 0.0)
        for step in range(len(widening)):
            trial = refine(widening[step], trial.fit, 3 if step + 1 < len(widening) else 5)
        if trial.efficiency > best.efficiency:
            best = trial
            if best.efficiency > _FOUND:
                break
    return best


@inner
def with_second_bend(fields: Fields, focused: Fit) -> MatchedFit:
    """Quadratic terms beside a focus take up the base station's own curvature."""
    return refine(fields, with_part(focused, 1, QUADRATIC), 8)


@inner
def _as_focus(quadratic: Fit, aperture: tuple[float, float], guess: float, is_narrow: bool) -> Fit:
    """A fit whose focus has these quadratic terms. The `guess` is one of the cosines or the sides.

    As a matrix the terms are bend · (1 − c·cᵀ), where c holds the direction cosines.
    """
    longer, terms = max(aperture), quadratic.values[1]
    tall, wide = aperture[0] / longer, aperture[1] / longer
    xx, xy, yy = terms[0] / (tall * tall), terms[1] / (2 * tall * wide), terms[2] / (wide * wide)
    if is_narrow:
        rest = 1 - guess * guess
        bend = (xx if tall > wide else yy) / rest
        other = min(max(-xy / (bend * guess + TINY), -rest), rest)
        down, across = (guess, other) if tall > wide else (other, guess)
    else:
        bend = (xx + yy) / 2 + np.copysign(np.hypot((xx - yy) / 2, xy), xx + yy)
        down = guess * np.sqrt(min(max(1 - xx / bend, 0.0), 1.0))
        across = guess * np.copysign(np.sqrt(min(max(1 - yy / bend, 0.0), 1.0)), -xy / bend)
    fit = with_part(main_beam_alone(1), 1, FOCUS)
    for term, cosine in ((ROW, down), (COL, across)):
        fit.values[0, term], fit.values[1, term] = quadratic.values[0, term], cosine * bend
    fit.values[1, BEND] = bend
    return fit
