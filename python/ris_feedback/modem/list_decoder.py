"""Successive-cancellation list decoding of the polar code, with a probability for each result.

Beliefs are odds, P(0) / P(1), so the updates are exact and need no logarithms. A path that is
dropped keeps the probability that it had then, which is the average over all that it could have
become. After Yuan, Duffy and Médard, "Near-optimal generalized decoding of polar-like codes", 2024.

Arrays hold one column a path. Paths are never copied when they fork: each subtree reports which
column every survivor came from, and its parent reads through that map.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.kernels import inner, kernel, kernel_input
from .polar import Bits, PolarCode, Words

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

_CERTAIN, _IMPOSSIBLE = np.float32(1e18), np.float32(1e-18)  # their products fit a float32
_ONE = np.float32(1)
_OTHER_SIGNAL = 1.0  # prior odds that the symbols are no codeword at all
_DEPTHS = 16
NO_LEANINGS = np.zeros(0)


class Candidates(NamedTuple):
    """What a burst may have been. The chances and `rest` add up to one."""

    data: Bits
    """(paths, bytes), in no order."""
    chances: Doubles
    """(paths,): each one's probability."""
    rest: float
    """The probability of all that was dropped, and of a signal that is no codeword."""
    risks: Doubles
    """(paths,): all that was dropped, in multiples of this path's chance at each moment."""


def decode(
    code: PolarCode,
    odds: Floats,
    paths: int,
    leanings: Doubles = NO_LEANINGS,
    least_hope: float = 0.0,
) -> Candidates:
    """Follow up to 256 `paths`. `odds` has P(0) / P(1) for each coded bit.

    `leanings` has P(0) - P(1) for the first data bits, as far as that is known beforehand. If
    the paths' chances together fall below `least_hope`, decoding stops and they all become zero.
    """
    size = len(code.carries_data)
    beliefs = np.empty((2 * size, paths), np.float32)  # a node of width w owns rows w to 2w
    beliefs[size : size + len(odds)] = odds[:, None]
    beliefs[size + len(odds) :] = _CERTAIN  # Shortened bits are zeros.
    bits, maps = np.empty((size, paths), np.uint8), np.empty((_DEPTHS, paths), np.uint8)
    tallies, registers = np.zeros((3, paths)), np.zeros(paths, np.int64)
    room = beliefs, bits, beliefs.ravel(), bits.ravel(), maps, tallies, registers
    rest = _decode(code, kernel_input(leanings, np.float64), least_hope, *room)
    data = np.packbits(bits[code.carries_data].T, axis=1)
    return Candidates(data, tallies[0], rest, tallies[2])


@kernel(nogil=True, fastmath=True, standalone=True)
def _decode(
    code: PolarCode,
    leanings: Doubles,
    least_hope: float,
    beliefs: Floats,
    bits: Bits,
    flat_beliefs: Floats,
    flat_bits: Bits,
    maps: Bits,
    tallies: Doubles,
    registers: Words,
) -> float:
    """Leave each path's inputs in `bits`, and its chance and risk in `tallies`. Return the rest."""
    size, paths = bits.shape
    chances, origin, spare = tallies[0], maps[_DEPTHS - 1], maps[_DEPTHS - 2]
    chances[0], rest = 1.0, _OTHER_SIGNAL
    start, width, depth = 0, size, 0
    while True:
        known = code.data_before[start]
        while width > 1 and code.data_before[start + width] > known:
            width //= 2
            depth += 1
            _descend_left(flat_beliefs, width * paths)
        for path in range(paths):
            origin[path] = path
        if code.data_before[start + width] > known:
            leaning = leanings[known] if known < len(leanings) else 0.0
            rest += _fork(beliefs[1], leaning, tallies, bits[start], origin)
            for path in range(paths):
                registers[path] = registers[origin[path]]
            for path in range(paths):
                registers[path] = (
                    registers[path] << code.shift ^ code.keys[known] * bits[start, path]
                )
        else:
            for row in range(start, start + width):
                _parities(registers, code.taps[row], bits[row])
            _transform(flat_bits, start * paths, (start + width) * paths, paths)
            for row in range(min(width, code.coded_bits - start)):
                _weigh(beliefs[width + row], bits[start + row], chances)
            rest = _normalise(chances, rest)
            if 1 - rest < least_hope:
                for path in range(paths):
                    chances[path] = 0
                return 1.0
        while start & width:
            start -= width
            _merge(bits, start, width, origin, maps[depth], spare)
            width *= 2
            depth -= 1
        if width == size:
            _transform(flat_bits, start, size * paths, paths)
            return _normalise(chances, rest)
        for path in range(paths):
            maps[depth, path] = origin[path]
        _descend_right(beliefs, bits, start, width, origin)
        start += width


@inner(fastmath=True)
def _descend_left(beliefs: Floats, count: int) -> None:
    child, upper, lower = beliefs[count:], beliefs[2 * count :], beliefs[3 * count :]
    for i in range(count):
        child[i] = (_ONE + upper[i] * lower[i]) / (upper[i] + lower[i])


@inner(fastmath=True)
def _descend_right(beliefs: Floats, bits: Bits, start: int, width: int, origin: Bits) -> None:
    for row in range(width):
        # Gathered apart, so that the arithmetic needs no branch. Row 0 belongs to no node.
        for path in range(len(origin)):
            beliefs[0, path] = beliefs[2 * width + row, origin[path]]
            beliefs[width + row, path] = beliefs[3 * width + row, origin[path]]
        upper, child, left = beliefs[0], beliefs[width + row], bits[start + row]
        for path in range(len(origin)):
            odds = child[path] * (_ONE / upper[path] if left[path] else upper[path])
            child[path] = min(max(odds, _IMPOSSIBLE), _CERTAIN)


@inner
def _merge(
    bits: Bits, start: int, width: int, origin: Bits, left_origin: Bits, spare: Bits
) -> None:
    """Join the codewords of two sibling nodes, and chain their maps into `origin`."""
    for row in range(start, start + width):
        left, right = bits[row], bits[row + width]
        for path in range(len(origin)):
            spare[path] = left[origin[path]]
        for path in range(len(origin)):
            left[path] = spare[path] ^ right[path]
    for path in range(len(origin)):
        origin[path] = left_origin[origin[path]]


@inner
def _parities(registers: Words, taps: int, bit: Bits) -> None:
    for path in range(len(bit)):
        word = registers[path] & taps
        for step in range(6):
            word ^= word >> (32 >> step)
        bit[path] = word & 1


@inner(fastmath=True)
def _weigh(belief: Floats, bit: Bits, chances: Doubles) -> None:
    """Reward or punish each path for a bit that it had no choice in."""
    for path in range(len(bit)):
        chances[path] *= 2 * (_ONE if bit[path] else belief[path]) / (_ONE + belief[path])


@inner(fastmath=True)
def _normalise(chances: Doubles, rest: float) -> float:
    total = rest + 1e-300
    for path in range(len(chances)):
        total += chances[path]
    for path in range(len(chances)):
        chances[path] /= total
    return rest / total


@inner(fastmath=True)
def _fork(belief: Floats, leaning: float, tallies: Doubles, bit: Bits, origin: Bits) -> float:
    """Decide one bit, then swap the worst paths for the best contrary decisions while that pays.

    Return the chance of all that is dropped.
    """
    chances, contrary, risks = tallies[0], tallies[1], tallies[2]
    for path in range(len(bit)):
        share = chances[path] / (_ONE + belief[path])
        zero, one = share * belief[path] * (1 + leaning), share * (1 - leaning)
        bit[path], chances[path], contrary[path] = one > zero, max(zero, one), min(zero, one)
    dropped = 0.0
    for _ in range(len(bit)):
        # Values first and places then, since neither loop branches.
        lowest, highest, worst, fork = chances[0], contrary[0], 0, 0
        for path in range(len(bit)):
            lowest, highest = min(lowest, chances[path]), max(highest, contrary[path])
        if not highest > lowest:
            break
        for path in range(len(bit)):
            worst = max(worst, path * (chances[path] == lowest))
            fork = max(fork, path * (contrary[path] == highest))
        dropped += lowest
        chances[worst], contrary[fork], risks[worst] = highest, 0.0, risks[fork]
        bit[worst], origin[worst] = bit[fork] ^ 1, fork
    for path in range(len(bit)):
        dropped += contrary[path]
    for path in range(len(bit)):
        risks[path] += dropped / (chances[path] + 1e-100)
    return dropped


@inner
def _transform(bits: Bits, first: int, stop: int, paths: int) -> None:
    """Apply the polar transform to a range of rows, each of `paths` values."""
    half = paths
    while half < stop - first:
        for low in range(first, stop, 2 * half):
            upper, lower = bits[low:], bits[low + half :]
            for i in range(half):
                upper[i] ^= lower[i]
        half *= 2
