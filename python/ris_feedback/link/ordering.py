"""Which frames are new: the rule that tells a restarted sender from a late frame."""

import time
from collections.abc import Callable

from .frames import SEQUENCE_NUMBERS, Frame

MAX_AHEAD = SEQUENCE_NUMBERS // 4
MAX_DELAY = 0.25
"""Seconds by which a link may hold one frame back behind a later one."""
AWAITED_GAPS = 8


class FrameOrder:
    """Orders frames by a 10-bit number that all users share and that starts at random.

    A frame up to MAX_AHEAD ahead of the newest is new. Any other is old, unless it can be
    neither a duplicate nor late: it is no copy of a frame seen before, it fills no gap just
    behind an accepted frame, and nothing has been accepted for MAX_DELAY. Then the sender has
    restarted, or the link was down for long.

    Authenticated frames carry a stamp, which decides alone.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.missed = 0
        """Numbers skipped: the frames lost, as far as a receiver can tell."""
        self._clock = clock
        self._newest: Frame | None = None
        self._accepted_at = 0.0
        self._seen: dict[int, Frame | None] = {}
        """By sequence number. None marks a gap."""

    def admit(self, frame: Frame) -> bool:
        """Whether `frame` is newer than all before it. If so, it becomes the newest."""
        now, gaps = self._clock(), AWAITED_GAPS
        if self._newest is not None:
            ahead = (frame.sequence - self._newest.sequence) % SEQUENCE_NUMBERS
            follows = 0 < ahead <= MAX_AHEAD
            if frame.stamp:
                if frame.stamp <= self._newest.stamp:
                    return False
            elif not (follows or self._shows_restart(frame, now)):
                return False
            if follows:
                self.missed += ahead - 1
                gaps = min(ahead - 1, gaps)
        for back in range(1, gaps + 1):
            self._seen[(frame.sequence - back) % SEQUENCE_NUMBERS] = None
        self._seen[frame.sequence] = frame
        self._newest, self._accepted_at = frame, now
        return True

    def _shows_restart(self, frame: Frame, now: float) -> bool:
        known = frame.sequence in self._seen and self._seen[frame.sequence] in (frame, None)
        return not known and now - self._accepted_at >= MAX_DELAY
