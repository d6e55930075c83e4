"""The values that a message of a given depth can give a fit, and the message that holds them.

A *lattice* is float64 (values, 4). For each value of a fit it holds an origin, a step, and the
least and greatest multiple of that step.
"""

import numpy as np

from ..lanes import inner
from . import message as m
from .fit import KIND, orders_of
from .knowledge import Knowledge
from .pattern import carrier_frequency, curvature_step, size_lattice

ORIGIN, STEP, LEAST, GREATEST = range(4)
_LEVEL_BIAS = 1.0
"""Gains near an edge take the lower level, which is cheaper."""


@inner
def level_of(gain_edges: np.ndarray, gain: float) -> int:
    level = 0
    while level < len(gain_edges) - 2 and gain * _LEVEL_BIAS < gain_edges[level + 1]:
        level += 1
    return level


@inner
def lattice_for(known: Knowledge, fit: np.ndarray, depth: int) -> np.ndarray:
    """The carrier's own block is left out, because its grid is whatever the rest leaves over."""
    lattice, orders = np.zeros((4 * len(fit), 4)), orders_of(fit)
    gain_edges, lattices = known.gain_edges, known.lattices
    for index in range(4, len(lattice)):
        block, field = divmod(index, 4)
        lattice[index, LEAST], lattice[index, GREATEST] = -(m.MAX_NUMBER // 2), m.MAX_NUMBER // 2
        if block < orders:
            lattice[index, STEP] = curvature_step(gain_edges, depth, block)
            continue
        level = min(level_of(gain_edges, fit[block, m.SIZE]), depth - 1)
        steps = lattices[depth - 1 - level, field]
        if field == m.SIZE:
            lattice[index, ORIGIN], lattice[index, STEP] = size_lattice(gain_edges, level, steps)
            lattice[index, LEAST], lattice[index, GREATEST] = 0, steps - 1
        else:
            lattice[index, ORIGIN] = 0 if field == m.PHASE else (1 - steps) / (2 * steps)
            lattice[index, STEP] = 1 / steps
            lattice[index, LEAST], lattice[index, GREATEST] = -(1 << 23), 1 << 23
    return lattice


@inner
def nearest(lattice: np.ndarray, index: int, value: float) -> float:
    multiple = np.rint((value - lattice[index, ORIGIN]) / lattice[index, STEP])
    return min(max(multiple, lattice[index, LEAST]), lattice[index, GREATEST])


@inner
def message_for(
    known: Knowledge, fit: np.ndarray, depth: int, multiples: np.ndarray, length: int
) -> np.ndarray:
    """The message, still without a carrier, for `multiples` (values,) of the fit's lattice."""
    rows, cols, gain_edges, lattices = known.rows, known.cols, known.gain_edges, known.lattices
    orders = orders_of(fit)
    count = len(fit) - orders
    message = np.zeros(m.HEADER + m.BEAM_FIELDS * count, np.int32)
    message[m.LENGTH], message[m.DEPTH] = length, depth
    message[m.ORDER], message[m.BEAMS] = orders - 1, count
    for term in range(m.TERMS[orders - 1]):
        message[m.CURVATURE + term] = multiples[4 + term + (term >= 3)]
    # The families can swap, so the prior may count on the first holding the strongest beam.
    strongest = len(fit) - 1
    for block in range(orders, len(fit)):
        strongest = block if fit[block, m.SIZE] > fit[strongest, m.SIZE] else strongest
    beams, keys = m.beams_of(message), np.empty(count, np.int64)
    for k in range(count):
        block = orders + k
        level = min(level_of(gain_edges, fit[block, m.SIZE]), depth - 1)
        height, family = depth - 1 - level, int(fit[block, KIND] != fit[strongest, KIND])
        down, across = lattices[height, m.ROW], lattices[height, m.COL]
        row = int(multiples[4 * block + m.ROW]) % (rows * down)
        col = int(multiples[4 * block + m.COL]) % (cols * across)
        phase = int(multiples[4 * block + m.PHASE]) % lattices[height, m.PHASE]
        key, place = ((2 * level + family) * rows + row // down) * cols + col // across, k
        while place > 0 and keys[place - 1] > key:
            keys[place] = keys[place - 1]
            for field in range(m.BEAM_FIELDS):
                beams[place, field] = beams[place - 1, field]
            place -= 1
        keys[place] = key
        size = int(multiples[4 * block + m.SIZE])
        for field, index in enumerate((row, col, phase, size, level, family)):
            beams[place, field] = index
    return message


@inner
def nearest_carrier(
    known: Knowledge, message: np.ndarray, axis: int, bins: float, filling: int
) -> tuple[int, float, float]:
    """The carrier's index along an axis, its distance from `bins`, and the grid's step there.

    Only indexes that leave the last `filling` bits of the payload zero are taken.
    """
    warp, grid = known.warp, np.int64(message[m.GRID + axis])
    cells = known.cols if axis else known.rows
    stride = m.raw_steps(filling, known.rows, known.cols)[axis]
    frequency = int(bins / cells % 1 * 2**32) % 2**32
    knot, knots = 0, warp.shape[1] - 1
    while warp[axis, knot + 1] <= frequency:
        knot += 1
    span = warp[axis, knot + 1] - warp[axis, knot]
    place = (knot + (frequency - warp[axis, knot]) / span) / knots
    index = round(place * grid / stride) * stride % grid
    apart = (carrier_frequency(warp, axis, index, grid) - frequency) / 2**32
    return index, (apart - round(apart)) * cells, span * knots * stride * cells / (grid * 2**32)
