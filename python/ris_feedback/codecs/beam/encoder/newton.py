"""Gauss-Newton steps on the efficiency itself.

Only a sum's angle reaches the panel, so only errors at right angles to it count. The quadratic
model of the loss that this yields also guides the quantiser.

That model is a *system*: the augmented matrix [U | b] of the normal equations after elimination,
float32 with a row for each of a fit's indexes. U is upper triangular, b follows its last column,
and the rest of a row is padding.
"""

import numpy as np

from ....core.kernels import inner
from ....core.lanes import WIDTH, load, spread, store, total
from ..message import GAIN, TERMS, orders_in
from .fields import Fields
from .fit import Fit, MatchedFit, changed, gain_of, match, normalise
from .slopes import normal_equations

_CELLS_AN_INDEX = 10
"""The fewest that a stiffness is measured on."""
_DAMPING = 0.09
"""Keeps near-alike beams from growing into a large pair that cancels."""
_CONVERGED_A_PART, _CONVERGED = 0.01, 0.05
"""A step that removes less than this share of the loss, for each part and at most, is the last."""
_ENOUGH_CELLS = 320
"""A step whose stiffness is a little off only takes longer to converge."""


@inner
def refine(fields: Fields, fit: Fit, steps: int) -> MatchedFit:
    """A fit that is at least as good, after up to `steps` steps. The fields are matched to it."""
    efficiency, converged = match(fields, fit), min(_CONVERGED_A_PART * len(fit.kind), _CONVERGED)
    for _ in range(steps):
        changes, reached = newton_step(factorise(fields, fit, _DAMPING, _ENOUGH_CELLS)), efficiency
        for share in (1.0, 0.4, 0.0):
            moved = changed(fit, changes, share)
            normalise(moved)
            reached = match(fields, moved)
            if reached >= efficiency:
                fit = moved
                break
        gained, efficiency = reached - efficiency, max(reached, efficiency)
        if gained < converged * (1 - efficiency):
            break
    return MatchedFit(fit, efficiency)


@inner
def newton_step(system: np.ndarray) -> np.ndarray:
    """The change of each index that leaves the least loss, followed by padding."""
    changes = np.zeros((1, system.shape[1]), np.float32)
    for index in range(len(system) - 1, -1, -1):
        changes[0, index] = best_change(system, changes, 0, index)
    return changes[0]


@inner(allocates=False)
def best_change(system: np.ndarray, changes: np.ndarray, path: int, index: int) -> float:
    """The best change of a value, given changes[path] of the later ones and zeros for the rest."""
    count, later = len(system), spread(0.0)
    for at in range(index - index % WIDTH, count, WIDTH):
        later += load(system, (index, at)) * load(changes, (path, at))
    return (system[index, count] - total(later)) / system[index, index]


@inner
def factorise(fields: Fields, fit: Fit, damping: float, enough: int) -> np.ndarray:
    """The system of a fit that has just been matched.

    Changes d add Σᵢ Uᵢᵢ·(dᵢ − best_change(system, d, i))² to the least loss. Uᵢᵢ is the stiffness
    of value i when all before it may make up for it, and is noted in the fit. The slopes of the
    loss are exact, but on a large panel its stiffness is measured on only about `enough` cells.
    """
    count, thinning = TERMS * len(fit.kind), 1
    while fields.strong_cells >= 2 * thinning * max(enough, _CELLS_AN_INDEX * count):
        thinning *= 2
    system, first_beam = normal_equations(fields, fit, thinning), TERMS * orders_in(fit.kind)
    # So far a gain's slopes were those of its logarithm.
    for index in range(first_beam + GAIN, count, TERMS):
        inverse = 1 / gain_of(fit, index // TERMS)
        for other in range(count + 1):
            system[index, other] *= inverse
        for other in range(count):
            system[other, index] *= inverse
    for i in range(count):
        system[i, i] += system[i, i] * (damping if i >= first_beam else 1e-4) + 1e-9
    eliminate(system)
    for i in range(count):
        fit.stiffness[i // TERMS, i % TERMS] = system[i, i]
    return system


@inner(allocates=False)
def eliminate(system: np.ndarray) -> None:
    """Turn the upper triangle of symmetric normal equations [A | b] into a system, in place."""
    count = len(system)
    for i in range(count):
        system[i, i] = max(system[i, i], 1e-9)
        inverse = 1 / system[i, i]
        for j in range(i + 1, count):
            factor = system[i, j] * inverse
            for at in range(j - j % WIDTH, count + 1, WIDTH):
                store(system, (j, at), load(system, (j, at)) - load(system, (i, at)) * factor)
    for i in range(count):
        for j in range(i - i % WIDTH, i):
            system[i, j] = 0
