"""Finds how short a message may be for a given loss of received power."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from ...panel import Panel
from ...phase import phasors
from .message import MIN_BYTES

_BRACKETS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96)
_ROTATIONS = np.linspace(0, 2 * np.pi, 15, endpoint=False, dtype=np.float32)[:, None]


class Quality:
    """Tells which patterns are within `loss_db` of the best that a panel can apply."""

    def __init__(
        self, panel: Panel, phases: np.ndarray, magnitudes: np.ndarray | None, loss_db: float
    ) -> None:
        self._panel = panel
        self._channel = phasors(-phases) * (1 if magnitudes is None else magnitudes)
        best = panel.realise(phases + _ROTATIONS if panel.states else phases)
        self._needed = self._amplitude(best) * 10 ** (-loss_db / 20)

    def is_met_by(self, pattern: np.ndarray) -> bool:
        return self._amplitude(pattern) >= self._needed

    def _amplitude(self, patterns: np.ndarray) -> float:
        """The most that any of `patterns` is sure to add, however strong a direct path is."""
        received = (self._panel.response(patterns) * self._channel).sum(axis=-1)
        return float(np.max(received.real if self._panel.direct_path else np.abs(received)))


def shortest_length(is_enough: Callable[[int], bool], longest: int) -> int:
    """Bytes that are enough while one fewer is not, or else `longest`. Tries short ones first."""
    too_short = MIN_BYTES - 1
    for length in (*(length for length in _BRACKETS if length < longest), longest):
        if is_enough(length):
            between = range(too_short + 1, length)
            return between.start + bisect_left(between, True, key=is_enough)
        too_short = length
    return longest
