"""A control link in simulated time."""

from ris_feedback.frames import FrameFormat
from ris_feedback.link.bit_errors import check_probability
from ris_feedback.link.simulated import LinkModel
from ris_feedback.modem.waveform import check_esn0_db

from ..runtime import keys
from ..runtime.block import MessageBlock
from ..runtime.pdu import Pdu
from ..runtime.steps import is_tick


class simulated_link(MessageBlock):
    """u8 frames in and out, each with its `time` later by `delay` seconds.

    With an `esn0_db`, each frame goes through the burst modem, and takes as long as its burst.
    A Tracking Encoder's ticks pass in order with the frames, so a run gives the same result on any
    machine. The block counts the frames that it has `dropped` and `corrupted`.
    """

    runs_on_any_thread = True
    supersedes = False

    def __init__(
        self,
        frame_format: FrameFormat,
        delay: float = 0.0,
        ber: float = 0.0,
        frame_loss: float = 0.0,
        esn0_db: float | None = None,
        seed: int = 0,
    ) -> None:
        self.model = LinkModel(frame_format, delay, ber, frame_loss, esn0_db, seed)
        self._last_arrival = -float("inf")
        super().__init__({"in": self._carry})

    def set_ber(self, ber: float) -> None:
        self.model.ber = check_probability("bit error rate", ber)

    def set_frame_loss(self, frame_loss: float) -> None:
        self.model.frame_loss = check_probability("frame loss", frame_loss)

    def set_esn0_db(self, esn0_db: float | None) -> None:
        self.model.esn0_db = None if esn0_db is None else check_esn0_db(esn0_db)

    def _carry(self, pdu: Pdu) -> None:
        if is_tick(pdu):
            self.publish(pdu)
            return
        frame, sent_at = pdu.octets(), pdu.get(keys.TIME, float)
        received = self.model.carry(frame)
        if received is None:
            self.counters["dropped"] += 1
            return
        self.counters["corrupted"] += received != frame
        pdu = pdu.with_data(received)
        if sent_at is not None:  # A short frame does not overtake a long one.
            self._last_arrival = max(sent_at + self.model.delay(len(frame)), self._last_arrival)
            pdu.set(keys.TIME, self._last_arrival)
        self.publish(pdu)
