"""Frames to indexes."""

import math

from ris_feedback.frames import Frame, FrameFormat, Kind, Receiver
from ris_feedback.frames.format import TICK_SECONDS

from ..runtime import keys
from ..runtime.alarm import Alarm
from ..runtime.block import MessageBlock
from ..runtime.pdu import Pdu

LATE_SECONDS = TICK_SECONDS + 0.15
"""A frame's time is known only to a tick."""
CATCH_UP_SECONDS = 0.25
"""A late frame is applied after all, once the link has not gained on its delay for this long."""


class bit_unpacker(MessageBlock):
    """u8 frames in, s32 indexes out, with the header's `user` and `sequence`.

    A sounding frame gives its u8 payload instead, with the key `sounding`.

    `Receiver` lists the counters of the frames for which nothing comes out. A live frame that was
    held up on its way, as by a pause of this program, is `superseded` by the ones behind it.
    """

    runs_on_any_thread = True
    supersedes = False  # A frame's user is not known until it has passed its check.

    def __init__(self, frame_format: FrameFormat) -> None:
        self.frame_format = frame_format
        super().__init__({"in": self._unpack})
        self.receiver = Receiver(frame_format, self.counters)
        self._late: tuple[Frame, Pdu] | None = None
        self._least_delay = math.inf
        self._alarm = Alarm(self, self._release)

    def _unpack(self, pdu: Pdu) -> None:
        recorded = pdu.has(keys.RECORDED)
        frames = self.receiver.accept(pdu.octets(), recorded)
        if frames and pdu.live and not (recorded or self.frame_format.bare):
            self._take_live(frames, pdu)
        else:
            for frame in frames:
                self._publish(frame, pdu)

    def _take_live(self, frames: list[Frame], pdu: Pdu) -> None:
        if passed_over := len(frames) - 1 + bool(self._late):
            self.counters["superseded"] += passed_over
        delay = self.receiver.order.delay(frames[-1])
        if delay < LATE_SECONDS:
            self._late, self._least_delay = None, math.inf
            self._publish(frames[-1], pdu)
            return
        self._late = frames[-1], pdu
        if delay < self._least_delay - TICK_SECONDS / 2:
            self._least_delay = delay
            self._alarm.set(CATCH_UP_SECONDS)

    def _release(self) -> None:
        if late := self._late:
            self.receiver.order.get_used_to(self._least_delay)
            self._late, self._least_delay = None, math.inf
            self._publish(*late)

    def _publish(self, frame: Frame, pdu: Pdu) -> None:
        if frame.kind is Kind.SOUNDING:
            indexes = pdu.with_data(frame.payload).set(keys.SOUNDING, True)
        else:
            indexes = pdu.with_data(self.frame_format.indexes_in(frame))
        if not self.frame_format.bare:
            indexes.set(keys.USER, frame.user).set(keys.SEQUENCE, frame.number)
        self.publish(indexes)

    def finish(self) -> None:
        self._release()

    def start(self) -> bool:
        super().start()
        if self._late:
            self._alarm.set(CATCH_UP_SECONDS)
        return True

    def stop(self) -> bool:
        super().stop()
        self._alarm.stop()
        self.receiver.close()
        return True
