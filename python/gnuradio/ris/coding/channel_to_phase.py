"""Cascaded channel to optimal phases."""

import numpy as np
import pmt

from ris_feedback.core.phase import check_channel, optimal_phases, wrap
from ris_feedback.joint import check_objective
from ris_feedback.panel import Panel, load_panel

from ..runtime import keys
from ..runtime.converter import Converter
from ..runtime.links import has_links, linked_channels, set_beamformers
from ..runtime.pdu import Pdu
from ..runtime.vectors import to_rows


class channel_to_phase(Converter):
    """c32 (cells,) in, f32 (cells,) out. The channel goes along under the key `channel`.

    A PDU with a `link_shape` holds several links, and gets the best pattern for them all, with its
    `precoder` and `combiner`. An `objective` of "sum" or "weakest" replaces the PDU's own.
    """

    def __init__(self, panel: Panel | str = "32x32", objective: str | None = None) -> None:
        self.panel = load_panel(panel)
        self.set_objective(objective)
        super().__init__()

    def set_objective(self, objective: str | None) -> None:
        self._objective = pmt.intern(check_objective(objective)) if objective else None

    def convert(self, pdus: list[Pdu]) -> None:
        if has_links(pdus):
            self._convert_links(pdus)
            return
        cascaded = to_rows([pdu.data for pdu in pdus], np.complex64, self.panel.cells)
        check_channel(cascaded)
        direct = (
            np.array([pdu.required_direct() for pdu in pdus]) if self.panel.direct_path else None
        )
        for pdu, phases in zip(pdus, optimal_phases(cascaded, direct), strict=True):
            self.publish(pdu.with_data(phases).set(keys.CHANNEL, pdu.data))

    def _convert_links(self, pdus: list[Pdu]) -> None:
        panel, objective = self.panel, self._objective
        results = [pdu.copy().set(keys.LINKS, pdu.data) for pdu in pdus]
        if objective is not None:
            results = [result.set(keys.OBJECTIVE, objective) for result in results]
        channels = linked_channels(results, panel.cells, panel.direct_path)
        assert channels.links is not None
        pattern = channels.links.optimum_for(panel).pattern
        set_beamformers(results, channels.links, panel.response(pattern))
        wanted, combined = wrap(pattern + panel.cell_offsets), channels.cascaded
        for draw, result in enumerate(results):
            if channels.direct is not None:
                result.set(keys.DIRECT, channels.direct.item(draw))
            self.publish(result.with_data(wanted[draw]).set(keys.CHANNEL, combined[draw]))
