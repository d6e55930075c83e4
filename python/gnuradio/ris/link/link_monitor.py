"""Scores a simulated link."""

import math
import threading
import time

from ris_feedback.codecs import Codec
from ris_feedback.core.errors import RisError
from ris_feedback.scoring.link_score import (
    DEFAULT_TRANSMIT_SNR_DB,
    LinkScore,
    Outcome,
    Update,
    describe,
)
from ris_feedback.scoring.tracked_score import TrackedScore
from ris_feedback.tracking.codec import TrackingCodec

from ..runtime import keys
from ..runtime.block import MessageBlock
from ..runtime.links import has_links, linked_channels
from ..runtime.pdu import Pdu
from ..runtime.steps import step_of

LIVE_PATIENCE = 0.5
"""Seconds after which a live update that has not arrived is reported as lost."""


class link_monitor(MessageBlock):
    """Matches the sink's `applied` port with the packer's `sent` port.

    Port `report` gives, for each update sent, the pattern that the panel then holds, with its
    `user`, `channel`, `efficiency` and the `frames` sent and `lost` so far.

    A walk's updates are scored over time, against the channel as it moves on. With `keep_trace`,
    `trace` then has that score. With a `TrackingCodec`, `sent` comes from a Tracking Encoder.
    """

    supersedes = False

    def __init__(
        self,
        codec: Codec,
        transmit_snr_db: float = DEFAULT_TRANSMIT_SNR_DB,
        print_summary: bool = False,
        keep_trace: bool = False,
    ) -> None:
        self.codec = codec
        self.last_applied: Outcome | None = None
        self.settled_at = 0.0
        """`time.perf_counter` when the figures last changed."""
        self._score = (
            TrackedScore(codec, transmit_snr_db, keep_trace)
            if isinstance(codec, TrackingCodec)
            else LinkScore(codec, transmit_snr_db, keep_trace)
        )
        self.trace = self._score.walk.trace
        self._print_summary = print_summary
        self._lock = threading.Lock()
        super().__init__({"sent": self._on_sent, "applied": self._on_applied}, ("report",))

    def summary(self) -> dict[str, float]:
        """The figures of `LinkScore.summary`, at any time."""
        with self._lock:
            return self._score.summary()

    def _on_sent(self, pdu: Pdu) -> None:
        channel, direct = pdu.channel(self.codec.panel.cells), pdu.get(keys.DIRECT, complex)
        if channel is None or (direct is None and self.codec.panel.direct_path):
            raise RisError("an update can be scored only if its metadata holds its channel")
        deadline = time.monotonic() + LIVE_PATIENCE if pdu.live else math.inf
        step, bits = step_of(pdu, channel, direct), pdu.get(keys.BITS, int, 0)
        if step:
            step.truth.direct_at(self.codec.panel)
        panel, links, noise = self.codec.panel, None, pdu.get(keys.NOISE_POWER, float)
        if has_links([pdu]):
            links = linked_channels([pdu], panel.cells, panel.direct_path).links
        update = Update(pdu.user, channel, direct, pdu.octets(), deadline, step, bits, links, noise)
        if isinstance(self._score, TrackedScore):
            self._score.sent(pdu.get(keys.SEQUENCE, int), update)
        else:
            self._score.sent(_sequence(pdu), update)

    def _on_applied(self, pdu: Pdu) -> None:
        if pdu.has(keys.SOUNDING):  # It is no update, and serves no user.
            return
        if self.backlog("sent"):  # The two ports are not in order with each other.
            self.drain("sent")
        pattern, since = pdu.phases(self.codec.panel.cells), pdu.get(keys.TIME, float)
        if not isinstance(self._score, TrackedScore):
            self._score.applied(_sequence(pdu), pattern, since)
            return
        hold, sequence = pdu.get(keys.INTERVAL, float), pdu.get(keys.SEQUENCE, int)
        if since is None or hold is None:
            raise RisError("a tracked link is scored in simulated time; set that in its encoder")
        self._score.applied(pdu.user, since, hold, pattern, pdu.get(keys.FRAMES, int, 0))
        if sequence is not None:
            self._score.check(pdu.user, sequence, pdu.get(keys.AGE, float, 0.0), hold, pattern)

    def caught_up(self) -> None:
        score = self._score
        with self._lock:
            lost, frames, settled = score.lost, score.frames, score.settle()
        if settled:
            self.settled_at = time.perf_counter()
        for outcome, efficiency in settled:
            lost, frames = lost + outcome.lost, min(frames + 1, score.frames)
            if not outcome.lost:
                self.last_applied = outcome
            if self.is_connected("report"):
                report = Pdu.of(outcome.pattern).set(keys.USER, outcome.update.user)
                report.set(keys.CHANNEL, outcome.update.cascaded)
                report.set(keys.EFFICIENCY, efficiency).set(keys.LOST, lost)
                if outcome.update.step:
                    report.set(keys.BITRATE, score.walk.recent_bitrate)
                self.publish(report.set(keys.FRAMES, frames), "report")

    def finish(self) -> None:
        self._score.close()
        self.caught_up()

    def stop(self) -> bool:
        if self._print_summary:
            print(describe(self.summary(), self.codec.keeps_common_phase), flush=True)
        return super().stop()


def _sequence(pdu: Pdu) -> int:
    sequence = pdu.get(keys.SEQUENCE, int)
    if sequence is None:
        raise RisError("the metadata has no `sequence`; connect the packer and the phase sink")
    return sequence
