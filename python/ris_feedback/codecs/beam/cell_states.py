"""Tunes a message to what cells with a few states really apply."""

import numpy as np

from ..lanes import inner, kernel
from ..whole_phases import ARCS, TURN, Cells
from . import message as m
from .knowledge import Knowledge
from .pattern import beam_phases, with_carrier

_SECTORS = 256
_MOST_ROTATIONS = 32
_MOVES = np.array([(0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])


@inner
def _best_rotation(cells: Cells, wanted: np.ndarray, channel: np.ndarray, steps: int) -> int:
    """Which of `steps` common phases gives most power, judged on cells gathered by their phase."""
    offsets, _, responses = cells
    sectors = np.zeros(_SECTORS, np.complex64)
    for cell in range(len(wanted)):
        sectors[(wanted[cell] - offsets[cell]) % TURN // (TURN // _SECTORS)] += channel[cell]
    best, loudest = 0, -1.0
    for rotation in range(0, steps, 1 + steps // _MOST_ROTATIONS):
        first, received = rotation * ARCS // steps + ARCS // _SECTORS // 2, np.complex64(0)
        for sector in range(_SECTORS):
            received += sectors[sector] * responses[(first + sector * (ARCS // _SECTORS)) % ARCS]
        if abs(received) > loudest:
            best, loudest = rotation, abs(received)
    return best


@kernel
def tune_for_states(
    known: Knowledge, cells: Cells, message: np.ndarray, channel: np.ndarray, filling: int
) -> float:
    """Move a message's carrier to the neighbour where the states serve `channel` best.

    `channel` (cells,) includes the cells' offsets. Returns the amplitude that the panel then adds.
    """
    offsets, _, responses = cells
    phases, strides = beam_phases(known, message), m.raw_steps(filling, known.rows, known.cols)
    start, trial, loudest = message.copy(), message.copy(), -np.inf
    for move in _MOVES if known.direct_path else _MOVES[:-2]:
        for axis, stride in enumerate((strides[0], strides[1], np.int64(1))):
            index = start[m.CARRIER + axis] + move[axis] * stride
            trial[m.CARRIER + axis] = index % start[m.GRID + axis]
        wanted, steps = with_carrier(known, trial, phases), np.int64(trial[m.GRID + 2])
        if not known.direct_path:
            rotation = _best_rotation(cells, wanted, channel, steps)
            trial[m.CARRIER + 2] = (trial[m.CARRIER + 2] + rotation) % steps
            wanted = with_carrier(known, trial, phases)
        received = np.complex64(0)
        for cell in range(len(wanted)):
            arc = (wanted[cell] - offsets[cell]) % TURN // (TURN // ARCS)
            received += channel[cell] * responses[arc]
        amplitude = received.real if known.direct_path else abs(received)
        if amplitude > loudest:
            loudest = amplitude
            for axis in range(3):
                message[m.CARRIER + axis] = trial[m.CARRIER + axis]
    return loudest
