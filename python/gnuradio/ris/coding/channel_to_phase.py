"""Cascaded channel to optimal phases."""

import cmath

import numpy as np

from ris_feedback.errors import RisError
from ris_feedback.panel import Panel
from ris_feedback.panel_description import load_panel
from ris_feedback.phase import check_channel, optimal_phases

from .. import keys
from ..block import MessageBlock
from ..pdu import Pdu


class channel_to_phase(MessageBlock):
    """c32 (cells,) in, f32 (cells,) out. The channel goes along under the key `channel`."""

    def __init__(self, panel: Panel | str = "32x32") -> None:
        self.panel = load_panel(panel)
        super().__init__({"in": self._convert})

    def _convert(self, pdu: Pdu) -> None:
        cascaded, direct = pdu.array(np.complex64, self.panel.cells), None
        check_channel(cascaded)
        if self.panel.direct_path:
            direct = pdu.get(keys.DIRECT, complex)
            if direct is None or not cmath.isfinite(direct):
                raise RisError(
                    "the panel has a direct path, so the metadata needs a finite `direct`"
                )
        phases = optimal_phases(cascaded, direct)
        self.publish(Pdu.of(phases, pdu.meta).set(keys.CHANNEL, pdu.vector))
