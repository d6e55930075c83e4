"""The frames of a tracked link to patterns that move on between them."""

import math
import time

from ris_feedback.core.errors import RisError
from ris_feedback.frames import Frame, FrameFormat, Kind
from ris_feedback.tracking.follower import DEFAULT_PATTERN_RATE, Follower
from ris_feedback.tracking.schedule import LiveSchedule, Shown, SimulatedSchedule
from ris_feedback.tracking.sender import tracking_codec_of

from ..control.phase_sink import phase_sink
from ..link.bit_unpacker import bit_unpacker
from ..runtime import keys
from ..runtime.alarm import Alarm
from ..runtime.pdu import Pdu
from ..runtime.steps import is_tick

KEEP_ALIVE_SECONDS = 0.25
_FATES = ("applied", "superseded", "failed", "malformed")


class tracking_decoder(bit_unpacker):
    """u8 frames in, and up to `pattern_rate` f32 (cells,) patterns a second out, with `user`.

    It takes the place of the unpacker and the decoder. Several users take turns. If it feeds a
    phase sink whose panel is slower, it waits for that panel. A pattern that does not move goes
    out again every `keep_alive` seconds for as long as the base station is heard, which keeps the
    sink from its fallback.

    Frames that have a `time` are simulated. Each tick then gives all of its user's patterns up to
    that time, with their `time`, as if that user had the panel to itself.
    """

    def __init__(
        self,
        frame_format: FrameFormat,
        pattern_rate: float = DEFAULT_PATTERN_RATE,
        keep_alive: float = KEEP_ALIVE_SECONDS,
    ) -> None:
        if not keep_alive > 0:
            raise RisError(f"the time between repeated patterns must be positive, not {keep_alive}")
        self.follower = Follower(tracking_codec_of(frame_format))
        self._live = LiveSchedule(self.follower, pattern_rate, keep_alive)
        self._simulated = SimulatedSchedule(self.follower, pattern_rate)
        self._numbers: dict[int, int] = {}
        """Of each user's newest frame."""
        self._sinks: list[phase_sink] = []
        self._fates_before = 0
        super().__init__(frame_format)
        self._pattern_alarm = Alarm(self, self._show_live)

    def _unpack(self, pdu: Pdu) -> None:
        if not is_tick(pdu):
            super()._unpack(pdu)
            return
        self.counters["ticks"] += 1
        for shown in self._simulated.until(pdu.get(keys.TIME, float, 0.0), pdu.user):
            self._show_simulated(shown)

    def _publish(self, frame: Frame, pdu: Pdu) -> None:
        if frame.kind is Kind.SOUNDING:
            self._show_sounding(frame, pdu)
            return
        if (arrival := pdu.get(keys.TIME, float)) is not None:
            self._simulated.expect(arrival, frame.payload, frame.user, frame.number)
            return
        self.follower.receive(time.monotonic(), frame.payload, frame.user)
        self._numbers[frame.user] = frame.number
        self._live.note_news()
        self._show_live()

    def _show_sounding(self, frame: Frame, pdu: Pdu) -> None:
        """It holds until the next frame, so that the user can read it."""
        pattern = pdu.with_data(self.frame_format.codebook.pattern(frame.payload))
        self._pattern_alarm.cancel()
        self.counters["shown"] += 1
        self.publish(pattern.set(keys.USER, frame.user).set(keys.SOUNDING, True))

    def _show_live(self) -> None:
        is_busy = bool(self._sinks) and self._fates() - self._fates_before < self.counters["shown"]
        shown, wait = self._live.next(time.monotonic(), is_busy)
        if shown:
            self.counters["shown"] += 1
            pdu = Pdu.of(shown.pattern).set(keys.USER, shown.user).set(keys.LIVE, True)
            self.publish(pdu.set(keys.SEQUENCE, self._numbers[shown.user]))
        if wait < math.inf:
            self._pattern_alarm.set(wait)

    def _show_simulated(self, shown: Shown) -> None:
        pdu = Pdu.of(shown.pattern).set(keys.USER, shown.user).set(keys.TIME, shown.time)
        pdu.set(keys.INTERVAL, shown.hold).set(keys.FRAMES, self.counters["accepted"])
        if shown.number is not None:
            pdu.set(keys.SEQUENCE, shown.number).set(keys.AGE, shown.age)
        self.publish(pdu)

    def _fates(self) -> int:
        """How many patterns the slowest panel is done with."""
        return min(sum(sink.counters[fate] for fate in _FATES) for sink in self._sinks)

    def finish(self) -> None:
        super().finish()
        self._pattern_alarm.cancel()
        for shown in self._simulated.last_words():
            self._show_simulated(shown)

    def start(self) -> bool:
        super().start()
        self._sinks = [block for block in self._followers() if isinstance(block, phase_sink)]
        if self._sinks:
            self._fates_before = self._fates() - self.counters["shown"]
        if self._numbers:
            self._pattern_alarm.set(0)
        return True

    def stop(self) -> bool:
        super().stop()
        self._pattern_alarm.stop()
        return True
