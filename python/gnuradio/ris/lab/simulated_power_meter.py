"""Stands in for a user's receiver."""

import numpy as np

from ris_feedback.core.metrics import efficiency
from ris_feedback.core.phase import check_channel
from ris_feedback.panel import Panel, load_panel
from ris_feedback.sweep import SimulatedMeter

from ..runtime import keys
from ..runtime.block import MessageBlock
from ..runtime.links import as_one_link
from ..runtime.pdu import Pdu


class simulated_power_meter(MessageBlock):
    """Reads each f32 (cells,) pattern on `in` over user 0's newest c32 (cells,) `channel`.

    The pattern goes out again with `power_db`, `channel` and its true `efficiency`.
    """

    def __init__(
        self,
        panel: Panel | str = "32x32",
        snr_db: float = np.inf,
        jitter_db: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.panel = load_panel(panel)
        self._meter = SimulatedMeter(snr_db, jitter_db, seed)
        self._channel: tuple[np.ndarray, complex | None] | None = None
        self._unread: Pdu | None = None
        super().__init__({"in": self._on_pattern, "channel": self._on_channel})

    def _on_channel(self, pdu: Pdu) -> None:
        if pdu.user != 0:
            return
        pdu = as_one_link(pdu, self.panel)
        cascaded = pdu.array(np.complex64, self.panel.cells)
        check_channel(cascaded)
        self._channel = cascaded, pdu.get(keys.DIRECT, complex) if self.panel.direct_path else None
        if self._unread is not None:
            self._on_pattern(self._unread)

    def _on_pattern(self, pdu: Pdu) -> None:
        self._unread = None
        response = self.panel.response(pdu.phases(self.panel.cells))
        if self._channel is None:  # The two ports are not in order with each other.
            self._unread = pdu
            return
        cascaded, direct = self._channel
        pdu.set(keys.POWER_DB, self._meter.read(cascaded, response, direct or 0))
        pdu.set(keys.EFFICIENCY, float(efficiency(cascaded, response, direct)))
        self.publish(pdu.set(keys.CHANNEL, cascaded))
