"""A window on a running link."""

import math
import time

import numpy as np

from ris_feedback.channel import preset
from ris_feedback.core.errors import RisError
from ris_feedback.core.phase import check_channel
from ris_feedback.panel import Panel, load_panel
from ris_feedback.patterns.beam_map import BeamMap
from ris_feedback.patterns.steering import Place
from ris_feedback.scoring.site_view import site_beam_map

from ..runtime import keys
from ..runtime.block import MessageBlock
from ..runtime.pdu import Pdu, Pmt
from .history import History, Report

SAMPLE_SECONDS = 0.05
REPORTS_PER_SAMPLE = 8
MOST_SYMBOLS = 600


class live_view(MessageBlock):
    """Shows the reports of a link monitor, or of a simulated power meter, in `widget`.

    Nothing ever waits for this block. It looks at its queue 20 times a second and reads only the
    newest few reports, and the widget draws in the time that the link leaves over.

    `base_station` is its (azimuth, elevation) in degrees as the panel sees it, or the name of a
    simulated scenario. With it, the beam is drawn at the user's true direction.

    With `constellation`, it also draws the newest c32 PDU of port `symbols`, as from a data meter.
    """

    supersedes = False

    def __init__(
        self,
        panel: Panel | str = "32x32",
        span: float = 20.0,
        base_station: tuple[float, float] | str | None = None,
        constellation: bool = False,
    ) -> None:
        if not 1 <= span <= 600:
            raise RisError(f"the view shows 1 to 600 seconds, not {span}")
        from .dashboard import Dashboard  # Qt is slow to import, and a controller may lack it.

        self.panel = load_panel(panel)
        self.history = History(span)
        beams = _beam_map(self.panel, base_station)
        self.widget = Dashboard(self.panel, self.history, beams, constellation)
        self._reports: list[Report] = []
        super().__init__({"in": self._read, "symbols": self._read_symbols}, ())

    def backlog(self, port: str) -> int:
        return 0

    def drain(self, port: str, first: Pmt | None = None) -> None:
        """Both ports at each visit, since GNU Radio stays with one for as long as it is fed."""
        self._drain_reports(first if port == "in" else None)
        if taken := self.inboxes["symbols"].take(first if port == "symbols" else None):
            self._guarded(lambda: self._read_symbols(_as_pdu(taken[-1])))

    def _drain_reports(self, first: Pmt | None) -> None:
        taken = self.inboxes["in"].take(first)
        surplus = max(len(taken) - REPORTS_PER_SAMPLE, 0)
        self.counters.update(received=surplus, superseded=surplus)
        self.receive("in", taken[surplus:])
        reports, self._reports = self._reports, []
        if reports:
            updates = self.counters["received"] - self.counters["malformed"]
            self.history.add(time.monotonic(), updates, reports)

    def caught_up(self) -> None:
        self.stopping.wait(SAMPLE_SECONDS)

    def _read_symbols(self, pdu: Pdu) -> None:
        symbols = pdu.array(np.complex64)[-MOST_SYMBOLS:]
        self.history.symbols = symbols[np.isfinite(symbols)]

    def _read(self, pdu: Pdu) -> None:
        cascaded, efficiency = pdu.channel(self.panel.cells), pdu.get(keys.EFFICIENCY, float)
        if cascaded is None or efficiency is None or not math.isfinite(efficiency):
            raise RisError("a report needs `channel` and `efficiency`; connect a link monitor")
        check_channel(cascaded)
        pattern, lost = pdu.phases(self.panel.cells), pdu.get(keys.LOST, int, 0)
        traffic = pdu.get(keys.FRAMES, int), pdu.get(keys.BITRATE, float)
        self._reports.append(Report(pdu.user, pattern, cascaded, efficiency, lost, *traffic))


def _as_pdu(message: Pmt | Pdu) -> Pdu:
    return message if isinstance(message, Pdu) else Pdu.parse(message)


def _beam_map(panel: Panel, base_station: tuple[float, float] | str | None) -> BeamMap:
    if not base_station:
        return BeamMap(panel)
    if isinstance(base_station, str):
        return site_beam_map(panel, preset(base_station))
    if len(base_station) != 2 or not all(abs(angle) <= 90 for angle in base_station):
        raise RisError(f"a direction is two angles of -90 to 90 degrees, not {base_station}")
    return BeamMap(panel, Place(*base_station))
