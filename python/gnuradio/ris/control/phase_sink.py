"""Where patterns end."""

import numpy as np

from ris_feedback.errors import RisError
from ris_feedback.panel import Panel
from ris_feedback.panel_description import load_panel

from ..block import MessageBlock
from ..pdu import Pdu


class phase_sink(MessageBlock):
    """f32 (cells,) in. Holds the last good `pattern`, and repeats each on port `applied`."""

    def __init__(self, panel: Panel | str = "32x32") -> None:
        self.panel = load_panel(panel)
        self.pattern: np.ndarray | None = None
        super().__init__({"in": self._apply}, ("applied",))

    def _apply(self, pdu: Pdu) -> None:
        pattern = pdu.phases(self.panel.cells)
        if self.panel.states and not self.panel.can_apply(pattern):
            raise RisError("the pattern has phases that the panel's cells do not")
        self.pattern = pattern
        self.counters["applied"] += 1
        self.publish(pdu, "applied")
