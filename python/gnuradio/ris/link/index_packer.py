"""Indexes to frames."""

import math
import time

import numpy as np

from ris_feedback.core.clock import SimulatedClock
from ris_feedback.core.errors import RisError
from ris_feedback.frames import FrameFormat, Sender
from ris_feedback.frames.sender import REPEAT_SECONDS

from ..runtime import keys
from ..runtime.alarm import Alarm
from ..runtime.block import MessageBlock
from ..runtime.pdu import Pdu, Pmt

_GRACE = 1.05
"""A repeat waits a little longer than it is due, in case an update comes at the same rate."""
_LONGEST_SILENCE = 600
"""Simulated seconds that are filled with repeats."""


class index_packer(MessageBlock):
    """s32 indexes in, u8 frames out. No metadata of the base station goes with a frame.

    A user's number on port `switch` sends a short frame that applies that user's last pattern
    again. Port `sent` gives each payload with its metadata and `sequence`, for a link monitor.
    Port `sounding` takes the u8 payloads of a sounder. `counters` has the `bits` of all frames, and
    the `payload_bits` among them.

    While no update comes, the newest frame goes again every `repeat` seconds, or never for 0. That
    heals a lost frame or a restarted controller. It also goes again at the end, if it was live or
    if `repeats_at_end` is set. With `reproducible`, frames do not depend on the time of day.

    A walk's frames carry its simulated `time`. If they are reproducible, so do their repeats.
    """

    runs_on_any_thread = True

    def __init__(
        self, frame_format: FrameFormat, repeat: float = REPEAT_SECONDS, reproducible: bool = False
    ) -> None:
        self.frame_format = frame_format
        self.repeats_at_end = False
        # A keyed controller takes only frames that bear the true time.
        self._clock = SimulatedClock() if reproducible and not frame_format.key else None
        self._made_at = time.monotonic()
        self._sender = Sender(frame_format, self._clock, repeat or math.inf)
        self._repeat_seconds = 0 if frame_format.bare else repeat
        self._last_sent: dict[int, Pdu] = {}
        self._live = False
        self._time: float | None = None
        """The simulated time, if updates have one."""
        self._long_at = math.inf
        self._bits = 0
        """Of the frames since port `sent` last spoke."""
        inputs = {"in": self._pack, "switch": self._switch, "sounding": self._sound}
        super().__init__(inputs, ("out", "sent"))
        self._alarm = Alarm(self, self._repeat)

    def parse(self, port: str, message: Pmt) -> Pdu:
        return Pdu.of_control(message, keys.USER) if port == "switch" else Pdu.parse(message)

    def _pack(self, pdu: Pdu) -> None:
        user, payload = pdu.user, self.frame_format.codec.pack(pdu.array(np.int32))
        self._live, moment = pdu.live, pdu.get(keys.TIME, float)
        if moment is not None:
            self._repeat_until(moment)
        self._time = moment
        self._keep_time()
        sequence, frame = self._sender.update(user, payload)
        self._last_sent[user] = pdu.with_data(payload)
        self._send(self._last_sent[user], sequence, frame)

    def _switch(self, pdu: Pdu) -> None:
        self._keep_time()
        sequence, frame = self._sender.switch(pdu.user)
        self._send(self._last_sent[pdu.user], sequence, frame)

    def _sound(self, pdu: Pdu) -> None:
        self._live = pdu.live
        self._keep_time()
        self._publish_frame(Pdu.of(self._sender.sounding(pdu.user, pdu.octets())[1]))

    def _send(self, update: Pdu, sequence: int, frame: bytes) -> None:
        # The monitor hears of a frame first, so that it never meets one that it does not know.
        bits, self._bits = self._bits + 8 * len(frame), 0
        if self.is_connected("sent"):
            self.publish(update.set(keys.SEQUENCE, sequence).set(keys.BITS, bits), "sent")
        pdu = Pdu.of(frame)
        if self.frame_format.bare:  # No header says which update this is, and a monitor must know.
            pdu.set(keys.SEQUENCE, sequence)
        self._publish_frame(pdu)

    def _repeat(self) -> None:
        self._keep_time()
        frame = self._sender.repeat()
        self._bits += 8 * len(frame)
        self._publish_frame(Pdu.of(frame).set(keys.REPEAT, True))

    def _repeat_until(self, moment: float) -> None:
        """Send the repeats that have become due in simulated time."""
        if not math.isfinite(moment):
            raise RisError(f"an update's `time` is a number of seconds, not {moment}")
        self._long_at = max(self._long_at, moment - _LONGEST_SILENCE)
        pause = _GRACE * self._repeat_seconds
        while self._clock and pause and self._long_at + pause < moment:
            self._time = self._long_at + pause
            self._repeat()

    def _publish_frame(self, pdu: Pdu) -> None:
        assert self._sender.last
        self.counters["bits"] += 8 * len(pdu.data)
        self.counters["payload_bits"] += 8 * len(self._sender.last.payload)
        if self._time is not None and (self._clock or not pdu.has(keys.REPEAT)):
            pdu.set(keys.TIME, self._time)
        self.publish(pdu.set(keys.LIVE, True) if self._live else pdu)
        if self._sender.last.long:
            self._plan_repeat()

    def _plan_repeat(self) -> None:
        if self._clock and self._time is not None:
            self._long_at = self._time
        elif self._repeat_seconds and (self._live or not self._clock):
            self._alarm.set(_GRACE * self._repeat_seconds)

    def _keep_time(self) -> None:
        if self._clock and self._time is not None:
            self._clock.elapsed = max(self._time, self._clock.elapsed)
        elif self._clock and self._live:
            self._clock.elapsed = time.monotonic() - self._made_at

    def finish(self) -> None:
        self._alarm.cancel()
        if self._repeat_seconds and self._sender.last and (self._live or self.repeats_at_end):
            self._repeat()
            self._alarm.cancel()

    def start(self) -> bool:
        super().start()
        if self._sender.last:
            self._plan_repeat()
        return True

    def stop(self) -> bool:
        super().stop()
        self._alarm.stop()
        return True
