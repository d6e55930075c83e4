"""The indexes of one message: a header, then a row of six for each beam.

The pattern is the angle of carrier · (1 + family 0's beams) · (1 + family 1's beams). The carrier
is the strongest wave. There are two families because a cascaded channel is a product of two
sparse ones, so that m + n beams describe m·n waves.
"""

import numpy as np

from ..lanes import inner

MIN_BYTES, MAX_BYTES = 2, 128
MAX_BEAMS = 120
MAX_NUMBER = 65535
"""The most that a symbol of the payload can hold."""

LENGTH = 0
"""Bytes of the payload."""
DEPTH = 1
"""How many gain levels the message uses. The deeper it goes, the finer all its lattices are."""
ORDER = 2
"""0 for a flat carrier, 1 with quadratic terms, 2 with cubic terms too."""
BEAMS = 3
GRID = 4
"""Three sizes: the carrier's grid along rows, along columns and in its common phase."""
CARRIER = 7
"""Three indexes into that grid."""
CURVATURE = 10
"""Seven signed multiples of the curvature steps."""
HEADER = 17
TERMS = (0, 3, 7)
"""Curvature terms of each order."""

ROW, COL, PHASE, SIZE, LEVEL, FAMILY = range(6)
"""A beam's offset from the carrier, its gain within its level, that level and its family."""
BEAM_FIELDS = 6

RAW_BITS = 7
"""The payload ends in the carrier's finest bits, so zeros there only make its grid coarser."""


@inner
def beams_of(message: np.ndarray) -> np.ndarray:
    """A view (beams, 6)."""
    count = np.intp(message[BEAMS])
    return message[HEADER : HEADER + BEAM_FIELDS * count].reshape((count, BEAM_FIELDS))


@inner
def raw_axis(bit: int, rows: int, cols: int) -> int:
    """Whether the payload's `bit`-th last bit belongs to the carrier's row (0) or column (1)."""
    return 1 if rows == 1 else 0 if cols == 1 else 1 - bit % 2


@inner
def raw_steps(bits: int, rows: int, cols: int) -> tuple[int, int]:
    """How many carrier rows and columns the last `bits` bits of a payload tell apart."""
    for_cols = 0
    for bit in range(bits):
        for_cols += raw_axis(bit, rows, cols)
    return 1 << (bits - for_cols), 1 << for_cols


@inner
def is_well_formed(message: np.ndarray, lattices: np.ndarray, rows: int, cols: int) -> bool:
    """Whether every index lies in its range, so that kernels may look things up with it."""
    if len(message) < HEADER or len(message) != HEADER + BEAM_FIELDS * message[BEAMS]:
        return False
    depth = message[DEPTH]
    sound = MIN_BYTES <= message[LENGTH] <= MAX_BYTES and message[BEAMS] <= MAX_BEAMS
    sound &= 0 <= depth <= len(lattices) and 0 <= message[ORDER] < len(TERMS)
    for axis in range(3):
        sound &= 0 <= message[CARRIER + axis] < message[GRID + axis] <= 1 << 24
    for term in range(CURVATURE, HEADER):
        sound &= abs(np.int64(message[term])) <= MAX_NUMBER // 2
    beams = beams_of(message)
    for k in range(len(beams)):
        if not (sound and 0 <= beams[k, LEVEL] < depth and 0 <= beams[k, FAMILY] <= 1):
            return False
        for field, repeats in enumerate((rows, cols, np.int64(1), np.int64(1))):
            sound &= 0 <= beams[k, field] < repeats * lattices[depth - 1 - beams[k, LEVEL], field]
    return sound
