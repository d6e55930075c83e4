"""From a burst's head to the odds on its bits: timing, clock, frequency, phase and noise.

Nothing here is a feedback loop. Each estimate uses the whole burst at once, so no symbols are
spent on settling. Squaring a BPSK symbol removes its data, which lets every symbol act as a pilot.

BLAS is avoided: on arrays this small its threads only spin, on cores that the flowgraph needs.
"""

import math
from statistics import linear_regression
from typing import NamedTuple

import numpy as np

from ..core import lanes
from ..core.kernels import inner, kernel
from .filtering import RAMP, MatchedFilter, rotation
from .waveform import SCRAMBLER, Floats, Samples, Shape, burst_symbols, head_signs

_FINE_RANGE = 0.003  # cycles a symbol, around the head's frequency
_GROUP = 8  # squared symbols that are summed before the fine frequency search
_PHASE_WINDOW = 48  # groups over which a long burst's wandering phase is averaged
_WINDOW = np.hanning(2 * _PHASE_WINDOW + 1)
_TIMING_GROUP = 512  # symbols behind each point of a long burst's timing line
SUREST = 9.0  # nats. A click or a gap can turn any one symbol, however good the others are.


class Reading(NamedTuple):
    """What a burst's samples say."""

    odds: Floats  # P(0) / P(1) of each coded bit, unscrambled
    frequency: float  # cycles a symbol
    snr: float  # Es/N0 as a ratio. Echoes count as noise.
    data_snr: float  # the same without the head, and without bias: about 0 for noise alone


def read_burst(
    matched_filter: MatchedFilter, samples: Samples, position: float, frequency: float, shape: Shape
) -> Reading:
    """Read the burst whose first symbol peaks near sample `position`."""
    count, sps = burst_symbols(shape), matched_filter.samples_per_symbol
    starts = np.array([[position, frequency], [position + sps / 2, frequency]])
    pair = matched_filter.symbols(samples, starts, count)
    groups = np.empty(-(-count // _GROUP), np.complex64)
    _remove_carrier(pair, groups)
    delay, drift = _timing((pair * pair).real)
    starts[0, 0] += delay * sps
    symbols = matched_filter.symbols(samples, starts[:1], count, drift)
    known, frequency = head_signs(shape), frequency + _remove_carrier(symbols, groups)
    odds = np.empty(count - len(known), np.float32)
    return Reading(odds, frequency, *_weigh(symbols[0], known, SCRAMBLER, frequency, odds))


def _timing(squares: Floats) -> tuple[float, float]:
    """Return the first symbol's delay and the drift per symbol, both in symbols.

    For π/2-BPSK the mean square of symbols taken τ early is proportional to cos(πτ), so symbols
    taken half a symbol later, in the second row, give sin(πτ).
    """
    count = squares.shape[1]
    if (parts := count // _TIMING_GROUP) < 3:
        on_time, late = squares.sum(axis=1).tolist()
        return math.atan2(late, on_time) / math.pi, 0.0
    edges = np.arange(parts) * count // parts
    on_time, late = np.add.reduceat(squares, edges, axis=1)
    drift, delay = linear_regression(
        (edges + count / parts / 2).tolist(), (np.arctan2(late, on_time) / np.pi).tolist()
    )
    return delay, drift


@kernel(fastmath=True, standalone=True)
def _remove_carrier(symbols: Samples, groups: Samples) -> float:
    """Turn all rows alike, so that the first lies on the real axis. Return the cycles a symbol."""
    count = symbols.shape[1]
    for group in range(len(groups)):
        total = 0j
        for k in range(_GROUP * group, min(_GROUP * (group + 1), count)):
            total += symbols[0, k] * symbols[0, k]
        groups[group] = total
    frequency = _strongest_line(groups, 2 * _GROUP * _FINE_RANGE)
    total, turn, step = 0j, 1 + 0j, rotation(-frequency)
    for group in range(len(groups)):
        groups[group] *= turn
        total += groups[group]
        turn *= step
    step, phase = rotation(-frequency / (2 * _GROUP)), 0.0
    turn, wander = rotation(frequency * (_GROUP - 1) / (4 * _GROUP)), 1 + 0j
    for group in range(len(groups)):
        if len(groups) > 2 * _PHASE_WINDOW:
            total, first = 0j, max(group - _PHASE_WINDOW, 0)
            for near in range(first, min(group + _PHASE_WINDOW, len(groups))):
                total += groups[near] * _WINDOW[near - group + _PHASE_WINDOW]
        if len(groups) > 2 * _PHASE_WINDOW or not group:
            # Squares tell the phase only to half a turn, so it goes on from the group before.
            phase += (math.atan2(total.imag, total.real) / (4 * np.pi) - phase + 0.25) % 0.5 - 0.25
            wander = rotation(-phase)
        for k in range(_GROUP * group, min(_GROUP * (group + 1), count)):
            for row in range(len(symbols)):
                symbols[row, k] *= turn * wander
            turn *= step
    return frequency / (2 * _GROUP)


@inner(fastmath=True)
def _strongest_line(values: Samples, reach: float) -> float:
    """Return the frequency within ±`reach` cycles at which `values` add up best."""
    best, highest, step = 0.0, 0.0, 0.25 / len(values)
    trials, ramp = int(reach / step) + 1, lanes.load(RAMP, (0,))
    for _ in range(3):  # Each pass looks closer about the best of the one before.
        centre = best
        for first in range(-trials, trials + 1, lanes.WIDTH):
            turn, sums = lanes.phasor((ramp + first) * step + centre), lanes.spread(0j)
            for n in range(len(values)):
                sums = sums * turn + values[n]
            powers = lanes.where_positive((trials + 1 - first) - ramp, lanes.power(sums))
            top = lanes.largest(powers)
            if top > highest:
                lane = lanes.largest(lanes.where_positive(powers - top * 0.9999998, ramp))
                best, highest = centre + (first + lane) * step, top
        step, trials = step / 8, 7
    return best


@kernel(fastmath=True, standalone=True)
def _weigh(
    symbols: Samples, known: Floats, scrambler: Floats, frequency: float, odds: Floats
) -> tuple[float, float]:
    """Fill in `odds` from symbols on the real axis, and return both estimates of Es/N0."""
    count, first = len(symbols), len(known)
    agreement = head_power = along = across = 1e-30
    for k in range(first):
        agreement += symbols[k].real * known[k]
        head_power += symbols[k].real ** 2 + symbols[k].imag ** 2
    for k in range(first, count):
        along += symbols[k].real ** 2
        across += symbols[k].imag ** 2
    # A first estimate from the head gives soft decisions, and those make every symbol a pilot.
    gain = agreement / first
    noise = head_power / first - gain**2 + 1e-9
    fit, signal, tone, step = agreement, 0j, 0j, rotation(-0.25 - frequency)
    for k in range(count):
        sign = known[k] if k < first else 1 - 2 / (1 + _odds(4 * gain / noise * symbols[k].real))
        fit += sign * symbols[k].real * (k >= first)
        signal, tone = signal * step + sign, tone * step + symbols[k]
    gain = fit / count
    # Taking the mean off a burst leaves a small tone where DC was. It is not the channel's.
    tone -= gain * signal
    noise = (head_power + along + across - (tone.real**2 + tone.imag**2) / count) / count - gain**2
    noise = (noise if noise > 1e-6 * gain**2 else 1e-6 * gain**2) * count / (count - 2)
    for k in range(first, count):
        odds[k - first] = _odds(4 * gain / noise * symbols[k].real * scrambler[k - first], SUREST)
    return gain**2 / noise, (along / across - 1) / 2


@inner(fastmath=True)
def _odds(log_odds: float, surest: float = 40.0) -> float:
    return np.exp(np.float32(min(max(log_odds, -surest), surest)))
