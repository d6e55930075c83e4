"""Runs the search for a budget or for a quality, on what a panel can really apply."""

from bisect import bisect_left
from functools import cache
from typing import NamedTuple

import numpy as np

from ...errors import RisError
from ...panel import Panel
from ...phase import phasors
from ..whole_phases import Cells
from . import message as m
from .cell_states import tune_for_states
from .knowledge import Knowledge
from .pattern import render
from .search import Effort, search

_RADIAL_WEIGHTS = (0.5, 1.0, 0.2, 0.0, 2.0)
_LENGTH_BRACKETS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96)
_ROTATIONS = np.arange(15, dtype=np.float32)[:, None] * np.float32(2 * np.pi / 15)


class Wish(NamedTuple):
    """What the encoder is asked for, as float32 (cells,)."""

    phases: np.ndarray
    weights: np.ndarray
    has_magnitudes: bool

    def channel(self) -> np.ndarray:
        return self.weights * phasors(-self.phases)


def _searches(effort: int, has_magnitudes: bool) -> list[Effort]:
    """Each step of effort widens the search, and every second one adds a different start."""
    radials = _RADIAL_WEIGHTS[: (effort + 1) // 2] if has_magnitudes else (0.0,)
    peaks, steps, plans, paths = 2 + effort, 1 + effort, 1 + effort, 4 * effort
    return [Effort(peaks, effort, steps, plans, paths, radial) for radial in radials]


class Encoder:
    """Keeps no state between calls."""

    def __init__(self, known: Knowledge, cells: Cells, panel: Panel, effort: int) -> None:
        self._known, self._cells, self._panel = known, cells, panel
        self._searches = {given: _searches(effort, given) for given in (False, True)}
        self._tuned = 3 * effort
        self._alive = (panel.cell_factors != 0).astype(np.float32)

    def wish_for(self, phases: np.ndarray, magnitudes: np.ndarray | None) -> Wish:
        shape = self._alive.shape
        if phases.shape != shape or (magnitudes is not None and magnitudes.shape != shape):
            raise RisError(f"a {self._panel} panel needs {shape[0]} phases and magnitudes in a row")
        weights = self._alive if magnitudes is None else self._alive * magnitudes
        return Wish(
            np.array(phases, np.float32), np.asarray(weights, np.float32), magnitudes is not None
        )

    def best_within(self, wish: Wish, bits: int) -> np.ndarray:
        """The message of `bits` that gives most power."""
        found = [
            search(self._known, wish.phases, wish.weights, bits, effort)
            for effort in self._searches[wish.has_magnitudes]
        ]
        if not len(found[0][0]):
            raise RisError(_why_nothing_was_found(wish, bits))
        if not self._panel.states:
            return _trimmed(max(found, key=lambda result: result[0][0])[1][0])
        scored = [pair for result in found for pair in zip(*result, strict=True)]
        scored.sort(key=lambda pair: -pair[0])
        channel = wish.channel() * self._panel.cell_factors
        return max(
            (_trimmed(message) for _, message in scored[: self._tuned]),
            key=lambda message: tune_for_states(
                self._known, self._cells, message, channel, -bits % 8
            ),
        )

    def shortest_within(self, wish: Wish, loss_db: float, most_bits: int) -> np.ndarray:
        """A shortest message that loses at most `loss_db`, or else the best of `most_bits`.

        The loss is measured from the best that the panel can apply.
        """
        channel, longest = wish.channel(), -(-most_bits // 8)
        needed = self._best_amplitude(wish, channel) * 10 ** (-loss_db / 20)

        @cache
        def message_of(length: int) -> np.ndarray:
            return self.best_within(wish, min(8 * length, most_bits))

        def is_enough(length: int) -> bool:
            pattern = render(self._known, self._cells, message_of(length))
            return self._amplitude(channel, pattern) >= needed

        too_short = m.MIN_BYTES - 1
        for length in (*(length for length in _LENGTH_BRACKETS if length < longest), longest):
            if is_enough(length):
                between = range(too_short + 1, length)
                return message_of(between.start + bisect_left(between, True, key=is_enough))
            too_short = length
        return message_of(longest)

    def _amplitude(self, channel: np.ndarray, patterns: np.ndarray) -> float:
        """The most that any of `patterns` is sure to add, however strong a direct path is."""
        received = (self._panel.response(patterns) * channel).sum(axis=-1)
        return float(np.max(received.real if self._panel.direct_path else np.abs(received)))

    def _best_amplitude(self, wish: Wish, channel: np.ndarray) -> float:
        if not self._panel.states:
            return float(wish.weights.sum())
        return self._amplitude(channel, self._panel.realise(wish.phases + _ROTATIONS))


def _trimmed(message: np.ndarray) -> np.ndarray:
    return message[: m.HEADER + m.BEAM_FIELDS * int(message[m.BEAMS])]


def _why_nothing_was_found(wish: Wish, bits: int) -> str:
    if not (np.isfinite(wish.phases).all() and np.isfinite(wish.weights).all()):
        return "the phases or magnitudes hold NaN or infinity"
    if wish.weights.min() < 0:
        return "a cell's magnitude is negative"
    if not wish.weights.any():
        return "the channel is zero in every live cell, so it has no best phases"
    return f"this beam model cannot fit a message into {bits} bits"
