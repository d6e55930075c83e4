"""One user's channel to a channel for each of its panels."""

from collections.abc import Sequence

import numpy as np

from ris_feedback.channel import Channels
from ris_feedback.channel.several_panels import check_panels, shares_of
from ris_feedback.core.phase import check_channel
from ris_feedback.panel import Panel

from ..runtime import keys
from ..runtime.block import MessageBlock
from ..runtime.links import has_links, linked_channels, without_links
from ..runtime.pdu import Pdu


class panel_splitter(MessageBlock):
    """c32 in, with the cells of one panel after another. Ports `out0`, `out1`, … give each its own.

    Each gets a `direct` that makes all panels' signals add in phase. With `direct_path`, they also
    add in phase with the input's own. A panel whose cells are all zero gets no update.
    """

    runs_on_any_thread = True

    def __init__(self, panels: Sequence[Panel], direct_path: bool = False) -> None:
        check_panels(panels)
        self.panels, self._direct_path = [*panels], direct_path
        self._cells = sum(panel.cells for panel in panels)
        super().__init__({"in": self._split}, tuple(f"out{n}" for n in range(len(panels))))

    def _split(self, pdu: Pdu) -> None:
        single = without_links(pdu)
        for number, share in enumerate(shares_of(self._channels(pdu), self.panels)):
            if share.direct is not None and not share.blocked[0]:
                own = single.with_data(share.cascaded).set(keys.DIRECT, share.direct.item(0))
                self.publish(own, f"out{number}")

    def _channels(self, pdu: Pdu) -> Channels:
        if has_links([pdu]):
            return linked_channels([pdu], self._cells, self._direct_path)
        check_channel(cascaded := pdu.array(np.complex64, self._cells))
        if not self._direct_path:
            return Channels(cascaded[None])
        return Channels(cascaded[None], np.array([pdu.required_direct()]))
