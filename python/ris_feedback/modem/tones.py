"""Finds the DC offset and the tones in a piece of the stream, and subtracts them.

Each piece is treated by itself, so a tone may drift, hop, or be there from the first sample. Where
there is no tone, nothing but the mean is taken away.
"""

import cmath
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.kernels import kernel
from .filtering import Doubles, rotation
from .waveform import Floats, Samples

Amplitudes = NDArray[np.complex128]

MAX_TONES = 6
_SEGMENT = 16  # symbols over which a tone's amplitude is measured
_REACH = 5  # segments to each side, over which it is smoothed. That takes 1% of a burst's energy.
_PROMINENCE = 16.0  # of a tone over the bins around it. Noise reaches it in 1 block of 700.


class Tone(NamedTuple):
    frequency: float  # cycles a sample
    prominence: float  # its bin's power over that of the bins around it
    power: float


class Cleaned(NamedTuple):
    samples: Samples
    spectrum: Samples
    """Of the first samples, scaled so that their largest part was 1."""
    tones: list[Tone]


def find_and_remove(samples: Samples, samples_per_symbol: int, size: int, zeros: int) -> Cleaned:
    """Put `zeros` in front, and remove the tones that stand out in a transform of `size` points."""
    padded, tones = np.concatenate([np.zeros(zeros, np.complex64), samples]), list[Tone]()
    segment, clean = _SEGMENT * samples_per_symbol, padded[zeros:]
    _remove_dc(clean, segment)
    # The detector's floor is absolute, and must stay above the rounding errors of DC and tones.
    parts = np.abs(clean.view(np.float32)).max()
    scale = 1 / max(float(parts), 1e-3 * abs(samples.item(-1)), 1e-30)
    while True:
        # With a `norm`, NumPy keeps to single precision, which is quicker.
        scaled = padded * np.float32(scale * math.sqrt(size))
        spectrum = np.fft.fft(scaled, size, norm="ortho").astype(np.complex64, copy=False)
        power = spectrum.real**2 + spectrum.imag**2
        peak, prominence = _strongest_peak(power, size // min(len(clean), size) + 1)
        if not prominence or len(tones) == MAX_TONES:
            return Cleaned(padded, spectrum, tones)
        frequency, level = _remove(clean, (peak / size + 0.5) % 1 - 0.5, segment)
        tones.append(Tone(frequency, prominence, level))
        _remove_dc(clean, segment)


def remove(samples: Samples, samples_per_symbol: int, tones: Iterable[Tone]) -> Samples:
    """Return `samples` without tones that were found in or near them."""
    segment, clean = _SEGMENT * samples_per_symbol, samples.copy()
    _remove_dc(clean, segment)
    for tone in tones:
        _remove(clean, tone.frequency, segment)
    return clean


def _remove_dc(samples: Samples, segment: int) -> None:
    means, weights = _room(samples, segment)
    samples -= np.complex64(_measure(samples, 0.0, means, weights))


def _remove(samples: Samples, frequency: float, segment: int) -> tuple[float, float]:
    """Subtract the tone near a frequency. Return its true frequency and its power."""
    means, weights = _room(samples, segment)
    _measure(samples, frequency, means, weights)
    lag, weighted = min(4, len(means) - 1), means * np.sqrt(weights)
    turned = cmath.phase((weighted[lag:] * weighted[:-lag].conj()).sum()) / (2 * math.pi)
    frequency += turned / lag * len(means) / len(samples)
    _measure(samples, frequency, means, weights)
    return frequency, _subtract(samples, frequency, means, weights)


def _room(samples: Samples, segment: int) -> tuple[Amplitudes, Doubles]:
    count = max(len(samples) // segment, 2)
    return np.empty(count, np.complex128), np.empty(count)


@kernel(fastmath=True, standalone=True)
def _measure(samples: Samples, frequency: float, means: Amplitudes, weights: Doubles) -> complex:
    """Fill in a tone's amplitude in each segment and its weight, and return the weighted mean.

    Quiet segments weigh more, or a burst 40 dB above its neighbour would spoil that one's estimate.
    """
    turn, step, floor = 1 + 0j, rotation(-frequency), 1e-60
    for part in range(len(means)):
        piece = samples[part * len(samples) // len(means) : (part + 1) * len(samples) // len(means)]
        total, energy = 0j, 0.0
        for n in range(len(piece)):
            sample = piece[n] + 0j
            total += sample * turn
            energy += sample.real**2 + sample.imag**2
            turn *= step
        mean = means[part] = total * (1 / len(piece))
        weights[part] = abs(energy / len(piece) - mean.real**2 - mean.imag**2)
        floor += 1e-3 * weights[part] / len(means)
    total, weight = 0j, 0.0
    for part in range(len(means)):
        weights[part] = floor / (weights[part] + floor)
        total, weight = total + weights[part] * means[part], weight + weights[part]
    return total * (1 / weight)


@kernel(fastmath=True, standalone=True)
def _subtract(samples: Samples, frequency: float, means: Amplitudes, weights: Doubles) -> float:
    """In each segment, subtract the line that fits the amplitudes nearby. Return the mean power."""
    turn, step, power = 1 + 0j, rotation(frequency), 0.0
    for part in range(len(means)):
        weight = moment = spread = 0.0
        level = trend = 0j
        for distance in range(1 - _REACH, _REACH):
            if 0 <= part + distance < len(means):
                share = weights[part + distance] * (_REACH - abs(distance))
                weight, moment = weight + share, moment + share * distance
                spread += share * distance * distance
                level += share * means[part + distance]
                trend += share * distance * means[part + distance]
        scale = 1 / (weight * spread - moment * moment)
        level, trend = (
            (level * spread - trend * moment) * scale,
            (trend * weight - level * moment) * scale,
        )
        power += level.real**2 + level.imag**2
        piece = samples[part * len(samples) // len(means) : (part + 1) * len(samples) // len(means)]
        for n in range(len(piece)):
            piece[n] -= (level + trend * ((n + 0.5) / len(piece) - 0.5)) * turn
            turn *= step
    return power / len(means)


@kernel(fastmath=True, standalone=True)
def _strongest_peak(power: Floats, width: int) -> tuple[int, float]:
    """Return the strongest bin that stands out, and by how much, or (0, 0).

    `width` is how many bins to each side a tone fills. Indexes wrap about.
    """
    reach, size = 16 * width, len(power)
    around = strongest = prominence = 0.0
    for k in range(width + 1, reach + 1):
        around += power[k] + power[-k]
    peak = 0
    for k in range(size):
        level = around / (2 * (reach - width)) + 1e-6
        if power[k] > _PROMINENCE * level and power[k] > strongest:
            peak, strongest, prominence = k, power[k], power[k] / level
        around += np.float64(power[k + 1 + reach - size]) - power[k + 1 + width - size]
        around += np.float64(power[k - width]) - power[k - reach]
    return peak, prominence
