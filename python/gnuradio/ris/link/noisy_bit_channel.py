"""A link that flips bits and loses frames."""

import numpy as np

from ris_feedback.link.bit_errors import check_probability, flip_bits

from ..runtime.block import MessageBlock
from ..runtime.pdu import Pdu


class noisy_bit_channel(MessageBlock):
    """u8 frames in and out. Counts the frames that it has `dropped` and `corrupted`."""

    runs_on_any_thread = True
    supersedes = False

    def __init__(self, ber: float = 0.0, frame_loss: float = 0.0, seed: int = 0) -> None:
        self.set_ber(ber)
        self.set_frame_loss(frame_loss)
        self._rng = np.random.default_rng(seed)
        super().__init__({"in": self._carry})

    def set_ber(self, ber: float) -> None:
        self._ber = check_probability("bit error rate", ber)

    def set_frame_loss(self, frame_loss: float) -> None:
        self._frame_loss = check_probability("frame loss", frame_loss)

    def _carry(self, pdu: Pdu) -> None:
        frame = pdu.octets()
        if self._rng.random() < self._frame_loss:
            self.counters["dropped"] += 1
            return
        received = flip_bits(frame, self._ber, self._rng)
        if received != frame:
            self.counters["corrupted"] += 1
            pdu = pdu.with_data(received)
        self.publish(pdu)
