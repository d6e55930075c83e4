"""Channel estimates to the frames of a tracked link."""

import math
import time

import numpy as np

from ris_feedback.core.clock import SimulatedClock
from ris_feedback.core.errors import RisError
from ris_feedback.frames import FrameFormat
from ris_feedback.tracking.follower import DEFAULT_PATTERN_RATE
from ris_feedback.tracking.sender import TrackedFrame, TrackingSender
from ris_feedback.tracking.tracker import check_tracked_objective, warm_up

from ..runtime import keys
from ..runtime.alarm import Alarm
from ..runtime.block import MessageBlock
from ..runtime.links import as_one_link, objective_of
from ..runtime.pdu import Pdu, Pmt
from ..runtime.steps import tick

_REFRESH_POLL = 0.1
"""Seconds between two looks at whether a message is due, while no estimate comes."""
_MOST_LAG = 0.1
"""Seconds by which an estimate's own `time` may stray from this host's clock."""
_LEAST_STEP = 1e-6


class tracking_encoder(MessageBlock):
    """c32 (cells,) estimates in, u8 frames out whenever one is worth its bits.

    It takes the place of Channel to Phase, the encoder and the packer. The arguments are those of
    `Tracker`, but the `bitrate` counts every byte of every frame. A user's number on port `switch`
    gives the panel to that user alone, and −1 gives it to all in turn again.

    An estimate is taken as measured when it arrives, or at its `time` if it has one. If
    `simulated`, that `time` is the only clock: frames carry it, and a tick follows each estimate.
    Port `sent` then gives each estimate, with what was sent for it, for a link monitor.
    """

    def __init__(
        self,
        frame_format: FrameFormat,
        bitrate: float | None = None,
        loss_db: float | None = None,
        pattern_rate: float = DEFAULT_PATTERN_RATE,
        delay: float = 0.0,
        simulated: bool = False,
        duration: float = math.inf,
    ) -> None:
        if simulated and frame_format.key:
            raise RisError("a frame with a key must bear the true time, so it cannot be simulated")
        self.frame_format = frame_format
        self._clock = SimulatedClock() if simulated else None
        self.sender = TrackingSender(
            frame_format, bitrate, loss_db, pattern_rate, delay, duration, self._clock
        )
        warm_up(self.sender.tracker.codec)
        self._offset: float | None = None
        """From the estimates' own times to this host's clock."""
        self._times: dict[int, float] = {}
        super().__init__({"in": self._track, "switch": self._switch}, ("out", "sent"))
        self._alarm = Alarm(self, self._refresh)

    @property
    def bits_per_second(self) -> float:
        """Of all frames, since the first estimate."""
        return self.counters["bits"] / (self.sender.tracker.allowance.seconds or math.inf)

    def set_bitrate(self, bitrate: float | None) -> None:
        self.sender.set_bitrate(bitrate)

    def parse(self, port: str, message: Pmt) -> Pdu:
        return Pdu.of_control(message, keys.USER) if port == "switch" else Pdu.parse(message)

    def _track(self, pdu: Pdu) -> None:
        check_tracked_objective(objective_of(pdu))
        pdu = as_one_link(pdu, self.frame_format.codec.panel)
        channel = pdu.array(np.complex64, self.frame_format.codec.panel.cells)
        user, direct = pdu.user, pdu.get(keys.DIRECT, complex)
        if self._clock:
            self._track_simulated(self._clock, pdu, channel, direct)
            return
        moment = max(self._moment_of(pdu), self._times.get(user, -math.inf) + _LEAST_STEP)
        frame = self.sender.update(moment, channel, direct, user)
        self._times[user] = moment
        self._send_live(frame)
        self._alarm.set(_REFRESH_POLL)

    def _track_simulated(
        self, clock: SimulatedClock, pdu: Pdu, channel: np.ndarray, direct: complex | None
    ) -> None:
        moment, user = pdu.get(keys.TIME, float), pdu.user
        if moment is None or not math.isfinite(moment):
            raise RisError("in simulated time each estimate needs its `time`, as a walk's has")
        clock.elapsed = max(moment, clock.elapsed) if self._times else moment
        frame = self.sender.update(moment, channel, direct, user)
        self._times[user] = moment
        if not self.sender.tracker.is_served(user):
            return
        # The monitor hears of a step first, so that it never meets a pattern that it cannot place.
        if self.is_connected("sent"):
            sent = pdu.with_data(frame.payload if frame else b"").set(keys.CHANNEL, pdu.data)
            if frame:
                sent.set(keys.SEQUENCE, frame.number).set(keys.BITS, 8 * len(frame.data))
            self.publish(sent, "sent")
        if frame:
            self._send(Pdu.of(frame.data).set(keys.TIME, moment), frame)
        self.publish(tick(user, moment + pdu.get(keys.INTERVAL, float, _LEAST_STEP)))

    def _moment_of(self, pdu: Pdu) -> float:
        """When the estimate was measured, on this host's clock."""
        now, own = time.monotonic(), pdu.get(keys.TIME, float)
        if own is None:
            return now
        if not math.isfinite(own):
            raise RisError(f"an estimate's `time` is a number of seconds, not {own}")
        if self._offset is not None and own + self._offset > now + _MOST_LAG:
            self.warn("estimates come faster than their `time` runs; pace them, or simulate time")
        if self._offset is None or abs(own + self._offset - now) > _MOST_LAG:
            self._offset = now - own
        return own + self._offset

    def _switch(self, pdu: Pdu) -> None:
        self.sender.serve(None if pdu.user == -1 else pdu.user)
        if not self._clock:
            self._refresh()

    def _refresh(self) -> None:
        self._alarm.set(_REFRESH_POLL)
        self._send_live(self.sender.refresh(time.monotonic()))

    def _send_live(self, frame: TrackedFrame | None) -> None:
        if frame:
            self._send(Pdu.of(frame.data).set(keys.LIVE, True), frame)

    def _send(self, pdu: Pdu, frame: TrackedFrame) -> None:
        self.counters.update(frames=1, bits=8 * len(frame.data))
        self.publish(pdu)

    def finish(self) -> None:
        self._alarm.cancel()

    def start(self) -> bool:
        super().start()
        if self._times and not self._clock:
            self._alarm.set(_REFRESH_POLL)
        return True

    def stop(self) -> bool:
        super().stop()
        self._alarm.stop()
        return True
