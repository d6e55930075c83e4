"""The matched filter, which turns samples into symbols at any position and frequency."""

import numpy as np
from numpy.typing import NDArray

from ..core import lanes
from ..core.kernels import inner, kernel
from .waveform import PULSE_REACH, Floats, Samples, root_raised_cosine

Doubles = NDArray[np.float64]

_DELAYS = 32  # filters for each sample of delay
RAMP = np.arange(lanes.WIDTH, dtype=np.float32)
"""Each lane's number."""


class MatchedFilter:
    def __init__(self, samples_per_symbol: int) -> None:
        self.samples_per_symbol = samples_per_symbol
        reach = PULSE_REACH * samples_per_symbol
        delays = (np.arange(_DELAYS)[:, None] + 0.5) / _DELAYS
        time = (np.arange(lanes.padded(2 * reach)) + 1 - reach - delays) / samples_per_symbol
        self._filters = root_raised_cosine(time).astype(np.float32)

    def symbols(self, samples: Samples, starts: Doubles, count: int, drift: float = 0.0) -> Samples:
        """Return (starts, count) symbols without DC or quarter turns, from samples of unit power.

        A row of `starts` has the sample at which the first symbol peaks, and the frequency in
        cycles a symbol. Phases are as at `samples[0]`. `drift` is the clock's relative error.
        """
        symbols = np.empty((len(starts), count), np.complex64)
        step = (1 + drift) * self.samples_per_symbol
        room = np.empty(
            (2, lanes.padded(int(count * step) + self._filters.shape[1] + 2)), np.float32
        )
        _filter(samples, starts, self.samples_per_symbol, step, self._filters, room, symbols)
        return symbols


@kernel(fastmath=True, standalone=True)
def _filter(
    samples: Samples,
    starts: Doubles,
    sps: int,
    step: float,
    filters: Floats,
    room: Floats,
    symbols: Samples,
) -> None:
    for row in range(len(starts)):
        whole = int(starts[row, 0])
        _to_baseband(samples, whole + 1 - PULSE_REACH * sps, starts[row, 1] / sps, room)
        turn = 1 + 0j
        for k in range(symbols.shape[1]):
            fine = int((starts[row, 0] - whole + k * step) * _DELAYS)
            products, tap = lanes.spread(0j), 0
            while tap < filters.shape[1]:
                pulse = lanes.load(filters, (fine % _DELAYS, tap))
                products += pulse * lanes.load(room, (fine // _DELAYS + tap,))
                tap += lanes.WIDTH
            symbols[row, k] = lanes.complex_total(products) * turn
            turn = complex(turn.imag, -turn.real)


@inner(fastmath=True)
def _to_baseband(samples: Samples, first: int, frequency: float, room: Floats) -> None:
    """Fill `room` with I and Q from `first` on, shifted down by cycles a sample."""
    present = samples[first : first + room.shape[1]]
    mean, power = 0j, 1e-70
    for n in range(len(present)):
        mean += present[n]
    mean *= 1 / len(present)
    for n in range(len(present)):
        sample = present[n] - mean
        room[0, n], room[1, n] = sample.real, sample.imag
        power += sample.real**2 + sample.imag**2
    for n in range(len(present), room.shape[1]):
        room[0, n] = room[1, n] = 0
    turn = np.sqrt(len(present) / power) * rotation(-frequency * first)
    ramp = lanes.phasor(lanes.load(RAMP, (0,)) * -frequency)
    step = rotation(-frequency * lanes.WIDTH)
    for n in range(0, room.shape[1], lanes.WIDTH):
        lanes.store(room, (n,), lanes.load(room, (n,)) * (ramp * turn))
        turn *= step


@inner(fastmath=True)
def rotation(turns: float) -> complex:
    return complex(np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns))
