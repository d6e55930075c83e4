"""Phases to knowledge base indexes."""

import time

import numpy as np

from ris_feedback.codecs import Codec
from ris_feedback.errors import RisError
from ris_feedback.evaluation import bad_service_advice, expected_efficiency, served_badly
from ris_feedback.phase import relative_magnitudes, wrap

from .. import keys
from ..block import MessageBlock
from ..pdu import Pdu

REVIEW_SECONDS = 0.02
"""Checking a message means decoding it, so a fast stream is only sampled."""


class kbae_encoder(MessageBlock):
    """f32 (cells,) in, s32 indexes out.

    Port `expected` gives the pattern that the surface will apply, with its `efficiency`.
    """

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self._review_due = 0.0
        super().__init__({"in": self._encode}, ("out", "expected"))

    def set_codec(self, codec: Codec) -> None:
        """Change the budget or the effort while the flowgraph runs."""
        if codec.fingerprint != self.codec.fingerprint:
            raise RisError("a running link can change only what its decoder does not depend on")
        self.codec = codec

    def _encode(self, pdu: Pdu) -> None:
        codec = self.codec
        phases, channel = pdu.phases(codec.panel.cells), pdu.channel(codec.panel.cells)
        if channel is None:  # Then the phases are the user's own, and may have any range.
            phases, magnitudes = wrap(phases), None
        else:
            magnitudes = relative_magnitudes(channel)
        indexes = codec.encode(phases, magnitudes)
        self.publish(Pdu.of(indexes, pdu.meta))
        if self.is_connected("expected") or time.monotonic() >= self._review_due:
            self._review(pdu, phases, magnitudes, codec.decode(indexes))

    def _review(
        self, pdu: Pdu, phases: np.ndarray, magnitudes: np.ndarray | None, pattern: np.ndarray
    ) -> None:
        self._review_due = time.monotonic() + REVIEW_SECONDS
        efficiency = expected_efficiency(self.codec.panel, phases, magnitudes, pattern)
        if served_badly(self.codec, phases, magnitudes, efficiency):
            self.warn(f"on this input, {bad_service_advice(self.codec)}")
        self.publish(Pdu.of(pattern, pdu.meta).set(keys.EFFICIENCY, float(efficiency)), "expected")
