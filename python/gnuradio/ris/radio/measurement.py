"""The two ends of a link test, which needs no back channel."""

import threading

from ris_feedback.frames.format import FrameFormat
from ris_feedback.scoring.link_score import describe
from ris_feedback.scoring.link_test import LinkTest, seeded_frames

from ..runtime import keys
from ..runtime.block import MessageBlock
from ..runtime.pdu import Pdu
from ..runtime.source import MessageSource


class link_test_source(MessageSource):
    """u8 frames out: `count` of the sequence that `seed` gives, or endless ones for 0."""

    def __init__(
        self, frame_format: FrameFormat, seed: int = 0, count: int = 0, rate: float = 100
    ) -> None:
        super().__init__(map(Pdu.of, seeded_frames(frame_format, seed, count)), rate)

    def publish(self, pdu: Pdu, port: str = "out") -> None:
        # Never live: a frame that gave way to a newer one would count against the link.
        super().publish(Pdu.of(pdu.octets()), port)


class link_tester(MessageBlock):
    """u8 test frames in, f32 (cells,) patterns out. It stands in for unpacker and decoder.

    Given the `count` that was sent, frames lost before the first and after the last count too.
    """

    supersedes = False

    def __init__(
        self, frame_format: FrameFormat, seed: int = 0, count: int = 0, print_summary: bool = False
    ) -> None:
        self._test = LinkTest(frame_format, seed, count)
        self.receiver = self._test.receiver
        self._print_summary = print_summary
        self._lock = threading.Lock()
        super().__init__({"in": self._score})

    @property
    def complete(self) -> bool:
        """The last frame of `count` has arrived."""
        return self._test.complete

    def summary(self) -> dict[str, float]:
        """The figures of `LinkTest.summary`, at any time."""
        with self._lock:
            return self._test.summary()

    def _score(self, pdu: Pdu) -> None:
        with self._lock:
            patterns = self._test.accept(pdu.octets(), pdu.has(keys.RECORDED))
            suspect = self._test.suspect
        if suspect:
            self.warn(
                "most frames are not the ones expected, so the efficiency means nothing: "
                "give both ends the same test seed and codec settings"
            )
        for pattern in patterns:
            self.counters["accepted"] += 1
            self.publish(pdu.with_data(pattern))

    def stop(self) -> bool:
        with self._lock:
            self._test.close()
        if self._print_summary:
            print(describe(self.summary()), flush=True)
        return super().stop()
