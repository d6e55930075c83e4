"""The payload's syntax, in integers only. docs/codecs.md describes it."""

import numpy as np

from ..lanes import inner, kernel
from . import message as m
from .knowledge import (
    COUNT_CROWDS,
    COUNT_TABLES,
    CURVATURE_TABLES,
    DEPTH_TABLES,
    HEIGHTS,
    NUMBER_EDGES,
    ORDER_TABLE,
    SPARE_EDGES,
    SPARES,
    Knowledge,
)
from .offsets import class_of, code_slot
from .range_coder import (
    BYTES,
    READING,
    bits_left,
    code_uniform,
    finish_writing,
    narrow,
    peek,
    points_left,
    start_reading,
    start_writing,
)

_MAX_COARSE_STEPS = 1 << 16
_MAX_PHASE_STEPS = 255
NO_FIT = -(1 << 20)


@inner
def _code_number(
    coder: np.ndarray, cumulative: np.ndarray, tally: np.ndarray, table: int, number: int
) -> int:
    total = cumulative[table, -1]
    if coder[READING]:
        span = class_of(peek(coder, total), cumulative[table]) - 1
    else:
        span = class_of(number, NUMBER_EDGES) - 1
    if len(tally):
        tally[table, span] += 1
    narrow(coder, cumulative[table, span], cumulative[table, span + 1], total)
    least = NUMBER_EDGES[span]
    return least + code_uniform(coder, number - least, NUMBER_EDGES[span + 1] - least)


@inner
def _root(value: int, degree: int) -> int:
    """The square or cube root, rounded down, and at least 1."""
    root = 0
    for bit in range(60 // degree - 1, -1, -1):
        trial = root | 1 << bit
        if trial * trial * (trial if degree == 3 else 1) <= value:
            root = trial
    return max(root, 1)


@inner
def _carrier_reserve(cells: int, depth: int, direct_path: bool) -> int:
    """About how many range-coded bits the carrier deserves in a message of this depth."""
    reserve = depth * 4 // 3 - m.RAW_BITS + (2 + depth * 2 // 3 if direct_path else 0)
    while cells > 1:
        reserve, cells = reserve + 1, cells >> 1
    return reserve


@inner
def _carrier_grid(points: int, rows: int, cols: int, phase_share: int) -> tuple[int, int, int]:
    """Share `points` out among the carrier's row, column and phase, so that all err alike."""
    row_steps, col_steps = m.raw_steps(m.RAW_BITS, rows, cols)
    phases = _root((points << m.RAW_BITS) * phase_share**2 // (16 * rows * cols), 3)
    # An odd number of steps meets evenly spaced cell states at that many different angles.
    phases = (min(phases, points, _MAX_PHASE_STEPS) - 1) | 1
    points //= phases
    down = _root(points * rows * col_steps // (cols * row_steps), 2)
    down = 1 if rows == 1 else points if cols == 1 else min(down, points)
    across = min(points // down, _MAX_COARSE_STEPS)
    return min(points // across, _MAX_COARSE_STEPS) if rows > 1 else 1, across, phases


@inner
def code_body(coder: np.ndarray, known: Knowledge, message: np.ndarray, tally: np.ndarray) -> int:
    """Write or read all but the carrier, and set the message's grid to the room that is left.

    Returns the bits left beyond the carrier's due, or NO_FIT. A `tally` that isn't empty counts
    each table's symbols.
    """
    rows, cols, cumulative, lattices = known.rows, known.cols, known.cumulative, known.lattices
    base, near = known.base_mass, known.near_mass
    spare = bits_left(coder) - _carrier_reserve(rows * cols, 0, known.direct_path)
    table = DEPTH_TABLES + class_of(spare, SPARE_EDGES)
    message[m.DEPTH] = depth = _code_number(coder, cumulative, tally, table, message[m.DEPTH])
    order = _code_number(coder, cumulative, tally, ORDER_TABLE, message[m.ORDER]) if depth else 0
    if depth > len(lattices) or order >= len(m.TERMS):
        return NO_FIT
    message[m.ORDER] = order
    for term in range(m.TERMS[order]):
        value, table = message[m.CURVATURE + term], CURVATURE_TABLES + 2 * depth + (term >= 3)
        folded = _code_number(coder, cumulative, tally, table, 2 * abs(value) - (value < 0))
        message[m.CURVATURE + term] = -(folded + 1) // 2 if folded & 1 else folded // 2

    reserve = _carrier_reserve(rows * cols, depth, known.direct_path)
    beams, sent = m.beams_of(message), np.int64(0)
    bins = np.empty((len(beams), 3), np.int64)
    for level in range(depth):
        height, count, slot = depth - 1 - level, 0, np.int64(0)
        while not coder[READING] and sent + count < len(beams):
            if beams[sent + count, m.LEVEL] != level:
                break
            count += 1
        context = min(height, HEIGHTS - 1) * COUNT_CROWDS + (sent > 0) + (sent > 2)
        table = COUNT_TABLES + context * SPARES + class_of(bits_left(coder) - reserve, SPARE_EDGES)
        count = _code_number(coder, cumulative, tally, table, count)
        if sent + count > len(beams):
            return NO_FIT
        down, across = lattices[height, m.ROW], lattices[height, m.COL]
        for draws in range(count, 0, -1):
            row, col = beams[sent, m.ROW], beams[sent, m.COL]
            own = (beams[sent, m.FAMILY] * rows + row // down) * cols + col // across
            if own < slot and not coder[READING]:
                return NO_FIT
            slot = code_slot(coder, base, near, bins, sent, own, slot, draws)
            line, bins[sent, 2] = divmod(slot, cols)
            bins[sent, 0], bins[sent, 1] = divmod(line, rows)
            beams[sent, m.LEVEL], beams[sent, m.FAMILY] = level, bins[sent, 0]
            for field in range(4):
                steps = lattices[height, field]
                fine = code_uniform(coder, beams[sent, field] % steps, steps)
                beams[sent, field] = fine + (bins[sent, 1 + field] * steps if field < 2 else 0)
            sent += 1
    message[m.BEAMS] = sent
    if points_left(coder) == 0:
        return NO_FIT
    grid = _carrier_grid(points_left(coder), rows, cols, known.phase_share)
    row_steps, col_steps = m.raw_steps(m.RAW_BITS, rows, cols)
    message[m.GRID], message[m.GRID + 1] = grid[0] * row_steps, grid[1] * col_steps
    message[m.GRID + 2] = grid[2]
    return bits_left(coder) - reserve


@inner
def _code_carrier(coder: np.ndarray, message: np.ndarray, raw: int, rows: int, cols: int) -> int:
    """Write the carrier and return the raw bits, or read it with the help of the `raw` bits."""
    row_steps, col_steps = m.raw_steps(m.RAW_BITS, rows, cols)
    down, across = message[m.GRID] // row_steps, message[m.GRID + 1] // col_steps
    row, col, phase = message[m.CARRIER], message[m.CARRIER + 1], message[m.CARRIER + 2]
    point = (phase * down + row // row_steps) * across + col // col_steps
    point = code_uniform(coder, point, message[m.GRID + 2] * down * across)
    message[m.CARRIER + 2] = point // (down * across)
    message[m.CARRIER] = point // across % down * row_steps
    message[m.CARRIER + 1] = point % across * col_steps
    for bit in range(m.RAW_BITS):
        axis = m.raw_axis(bit, rows, cols)
        place = m.raw_steps(bit, rows, cols)[axis]
        if (col if axis else row) & place:
            raw |= 1 << bit
        message[m.CARRIER + axis] += place * (raw >> bit & 1)
    return raw


@kernel
def transcode(
    known: Knowledge, message: np.ndarray, payload: np.ndarray, tally: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A message and its payload, given one of them while the other is empty.

    Both come back empty if what was given is no message or no payload.
    """
    rows, cols, reading = known.rows, known.cols, len(payload) > 0
    refusal = message[:0], payload[:0]
    if reading:
        coder = start_reading(payload)
        coded = np.zeros(m.HEADER + m.BEAM_FIELDS * m.MAX_BEAMS, np.int32)
        coded[m.LENGTH], coded[m.BEAMS] = len(payload), m.MAX_BEAMS
    elif m.is_well_formed(message, known.lattices, rows, cols):
        coder, coded = start_writing(np.int64(message[m.LENGTH])), message.copy()
    else:
        return refusal
    if code_body(coder, known, coded, tally) == NO_FIT:
        return refusal
    if reading:
        _code_carrier(coder, coded, np.int64(payload[-1]), rows, cols)
        return coded[: m.HEADER + m.BEAM_FIELDS * coded[m.BEAMS]], payload
    for index in range(len(message)):
        if coded[index] != message[index]:
            return refusal
    raw = _code_carrier(coder, coded, np.int64(0), rows, cols)
    finish_writing(coder)
    written = np.empty(message[m.LENGTH], np.uint8)
    for index in range(len(written)):
        written[index] = coder[BYTES + index]
    written[-1] |= raw
    return message, written
