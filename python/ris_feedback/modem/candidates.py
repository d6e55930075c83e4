"""Which of the list decoder's frames to believe.

A wrong frame passes a 24-bit check once in 2²⁴ tries, so it must hardly ever get a try. A frame
that passes counts only if it also explains the samples far better than all else, or if its header
is one that the receiver expected. docs/waveform.md gives the rule in full.
"""

import math
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

from ..frames.forecast import HEADERS, Forecaster, Leanings
from .list_decoder import NO_LEANINGS, Floats, decode
from .polar import polar_code
from .waveform import Shape, mixed

PATHS = {1: 128, 2: 32}
"""By the waveform's version."""
# Odds on a frame, before its check is counted. At odds n, one in n of the frames tried is wrong.
_BELIEVED = 400
_BEYOND_DOUBT = 1e4  # for a frame that has passed no check yet
_NO_RIVAL_POSSIBLE = 3e4
_NO_LIST_NEEDED = 1e6
_WORTH_A_GLANCE = 0.8  # Es/N0. Below it, one path hardly ever settles a burst.
_LEAST_HOPE = 1e-8  # that the frame is still on the list. At 1e-4, one good frame in 1000 is lost.
_TAG = 2.0**64
_STRANGER = 0.1  # the weight of a listed frame that fails the check, but may be another sender's
# In version 1 a path can go wrong and recover, so the paths that were dropped count for more.
_VERSION_1_RISK = 0.002
_FORESEEN = HEADERS / 64

Check = Callable[[bytes], bool]


class Choice(NamedTuple):
    """A frame that is not `valid` is beyond doubt what was sent, or else it is empty."""

    frame: bytes
    valid: bool = False


class _Decoding:
    """One run of the list decoder."""

    def __init__(
        self,
        odds: Floats,
        shape: Shape,
        paths: int,
        leanings: Leanings = NO_LEANINGS,
        least_hope: float = 0.0,
    ) -> None:
        self._version = shape.version
        self._data, chances, self._rest, risks = decode(
            polar_code(*shape), odds, paths, leanings, least_hope
        )
        self.chances: list[float] = chances.tolist()
        self._risks: list[float] = risks.tolist()
        ranking = sorted(range(paths), key=self.chances.__getitem__, reverse=True)
        self.ranking = ranking[: paths - self.chances.count(0) or 1]
        """The paths that are possible at all, likeliest first. There is at least one."""

    def frame(self, path: int) -> bytes:
        return mixed(self._data[path].tobytes(), self._version)

    def unseen(self, path: int) -> float:
        """The odds against a path, from all that is not on the list."""
        risk = _VERSION_1_RISK * self._risks[path] if self._version == 1 else 0
        return self._rest / (self.chances[path] + 1e-100) + risk

    def listed(self, path: int, other_headers_only: bool = False) -> float:
        """The odds against a path, from the other paths."""
        own = self.chances[path]
        if other_headers_only:
            own = sum(compress(self.chances, (self._data[:, :2] == self._data[path, :2]).all(1)))
        return (sum(self.chances) - own) / (self.chances[path] + 1e-100)


class FrameChooser:
    """Decodes bursts. A plain `check` foresees no header, so its frames need a cleaner signal."""

    def __init__(self, check: Forecaster | Check) -> None:
        self._forecaster = check if isinstance(check, Forecaster) else None
        self._passes = check.reader.origin if isinstance(check, Forecaster) else check
        self._foresight = check.foresight if isinstance(check, Forecaster) else check

    def choose(self, odds: Floats, shape: Shape, snr: float = math.inf) -> Choice:
        """Decode the odds P(0) / P(1) of unscrambled bits, and learn from a valid frame.

        `snr` is Es/N0 as a ratio. It only saves time.
        """
        if snr > _WORTH_A_GLANCE:
            # Clicks make the odds of a strong burst too sure, so its list can recover from no hope.
            choice = self._at_a_glance(odds, shape) or self._from_lists(odds, shape, 0.0)
        else:
            choice = self._from_lists(odds, shape, _LEAST_HOPE)
        if choice.valid and self._forecaster:
            self._forecaster.note(choice.frame)
        return choice

    def _at_a_glance(self, odds: Floats, shape: Shape) -> Choice | None:
        """One path settles a clean burst."""
        decoding = _Decoding(odds, shape, 1)
        frame = decoding.frame(0)
        foresight = self._foresight(frame)
        support = self._support(foresight, shape) if foresight else 1
        is_settled = support >= _NO_LIST_NEEDED * decoding.unseen(0)
        return Choice(frame, bool(foresight)) if is_settled else None

    def _from_lists(self, odds: Floats, shape: Shape, least_hope: float) -> Choice:
        paths = PATHS[shape.version]
        leanings = self._forecaster.leanings(*shape) if self._forecaster else None
        if leanings is not None:
            decoding = _Decoding(odds, shape, paths, leanings, least_hope)
            # Wrong leanings make the decoder sure of wrong frames, so the header must agree.
            if frame := self._believed(decoding, shape, least_foresight=_FORESEEN):
                return Choice(frame, True)
        decoding = _Decoding(odds, shape, paths, least_hope=least_hope)
        if frame := self._believed(decoding, shape, least_foresight=0):
            return Choice(frame, True)
        # Whoever gets a rejected frame may check it again, so it must be as safe as a valid one.
        best = decoding.ranking[0]
        is_clear = _BEYOND_DOUBT * (decoding.unseen(best) + decoding.listed(best)) <= 1
        frame = decoding.frame(best)
        return Choice(frame if is_clear and not self._passes(frame) else b"")

    def _believed(self, decoding: _Decoding, shape: Shape, least_foresight: float) -> bytes | None:
        """The likeliest frame that passes its check, if the odds on it are good enough."""
        most_support = self._support(HEADERS, shape)
        for path in decoding.ranking:
            if _BELIEVED * decoding.unseen(path) > most_support:
                continue
            frame = decoding.frame(path)
            if (foresight := self._foresight(frame)) <= least_foresight:
                continue
            if shape.version == 1:  # A burst with the header foreseen is no stranger's.
                listed = decoding.listed(path, other_headers_only=foresight > _FORESEEN)
            else:
                listed = _STRANGER * decoding.listed(path)
            support, doubt = self._support(foresight, shape), decoding.unseen(path) + listed
            if support >= _BELIEVED * doubt:
                return None if self._has_rival(decoding, path, support) else frame
        return None

    def _has_rival(self, decoding: _Decoding, path: int, support: float) -> bool:
        """Whether another frame passes too. Those that are too unlikely to matter are left out."""
        unchecked = decoding.listed(path)
        for other in decoding.ranking:
            if support >= _NO_RIVAL_POSSIBLE * unchecked:
                break
            if other != path:
                if self._passes(decoding.frame(other)):
                    return True
                unchecked -= decoding.chances[other] / decoding.chances[path]
        return False

    def _support(self, foresight: float, shape: Shape) -> float:
        """The factor by which a frame's header or tag raises the odds on it.

        In version 1 a wrong frame mostly has the right header, so the header says nothing.
        """
        if self._forecaster and self._forecaster.is_authenticated:
            return _TAG
        return foresight if shape.version > 1 else 1


def likeliest(odds: Floats, shape: Shape) -> bytes:
    """Return the best guess, for frames that have no check."""
    decoding = _Decoding(odds, shape, PATHS[shape.version])
    return decoding.frame(decoding.ranking[0])
