from dataclasses import replace

import numpy as np
import pmt
import pytest
from gnuradio import gr, ris
from gnuradio.ris import keys
from gnuradio.ris.runtime.internals import DONE, SYSTEM
from gnuradio.ris.views.history import History, Report
from PyQt5 import QtGui, QtWidgets
from support import run_python

from ris_feedback.channel import draw_channels, preset
from ris_feedback.core.phase import wrap

PANEL = ris.Panel(8, 16)


@pytest.fixture(scope="module", autouse=True)
def application():
    return QtWidgets.QApplication.instance() or QtWidgets.QApplication([])


def show(view, *pdus):
    graph, idle = gr.top_block(), ris.noisy_bit_channel()
    graph.msg_connect(idle, "out", view, "in")
    for pdu in pdus:
        view._post(pmt.intern("in"), pdu.message())
    idle._post(SYSTEM, DONE)
    graph.run()
    view.widget.refresh()


def report(down, across, common=0.0):
    angles = np.indices(PANEL.shape).reshape(2, -1).T @ [down, across]
    pdu = ris.Pdu.of(wrap(common - angles)).set(keys.EFFICIENCY, 0.5).set(keys.LOST, 1)
    return pdu.set(keys.CHANNEL, 1e-10 * np.exp(1j * angles).astype(np.complex64))


def test_the_view_draws_the_newest_report():
    view = ris.live_view(PANEL)
    show(view, report(0, 0), report(np.pi / 2, -np.pi / 4, common=2))
    widget = view.widget
    assert widget.applied.image.shape == PANEL.shape
    assert np.abs(np.sin(np.radians(widget.applied.image - widget.optimal.image) / 2)).max() < 1e-3
    row, col = np.unravel_index(widget.beam.image.argmax(), widget.beam.image.shape)
    peak = widget.beam.mapToParent(col + 0.5, row + 0.5)
    assert (peak.x(), peak.y()) == pytest.approx((-16.8, -30), abs=1)
    assert np.ravel(widget.strongest_path.getData()) == pytest.approx([-16.8, -30], abs=1)
    assert "50%" in widget.headline.text
    assert "<b>1</b> of 2 frames lost" in widget.headline.text
    assert not widget.grab().isNull()


def test_a_bad_report_is_dropped():
    view = ris.live_view(PANEL)
    show(view, ris.Pdu.of(np.zeros(PANEL.cells, np.float32)))
    assert "connect a link monitor" in view.last_error
    assert view.history.newest is None


def test_a_link_runs_to_its_end_while_the_view_is_stuck():
    frame_format = ris.FrameFormat(ris.load_codec("cells", PANEL))
    source, link = ris.simris_source(panel=PANEL, count=600), ris.noisy_bit_channel(0, 0.2)
    graph, view = ris.loopback(source, frame_format, link), ris.live_view(PANEL)
    graph.msg_connect(graph.monitor, "report", view, "in")
    with view.history._lock:
        graph.start()
        assert graph.monitor.stopping.wait(120)
    graph.wait()
    assert view.history.updates == 600
    assert view.history.newest.lost == graph.summary()["lost"] > 0


def test_history_is_bounded_and_gives_the_recent_share_lost():
    history = History(span=5)
    for tick in range(1000):
        history.add(tick / 10, 4 * tick, [Report(0, None, None, 0.5, max(tick - 970, 0))])
    seconds, efficiency, lost = history.curves()
    assert seconds[-1] == 0
    assert -6.1 < seconds[0] <= -5
    assert set(efficiency) == {0.5}
    assert (lost[15], lost[-1]) == (0, 0.25)


def test_qt_loads_only_with_a_view_which_needs_an_application():
    code = "import sys; from gnuradio import ris; print('PyQt5' in sys.modules); ris.live_view()"
    result = run_python("-c", code, check=False)
    assert result.stdout == "False\n"
    assert "set Generate Options to QT GUI" in result.stderr


def test_a_walk_is_smooth_and_gets_somewhere():
    def likeness(walk, apart):
        channels = draw_channels(replace(preset(), walk=walk), 600).cascaded
        units = channels / np.linalg.norm(channels, axis=1, keepdims=True)
        return np.abs((units[apart:] * units[:-apart].conj()).sum(axis=1))

    assert likeness(walk=0.0002, apart=1).min() > 0.99
    assert np.median(likeness(walk=0.05, apart=200)) < 0.2


def test_every_tick_has_its_label_also_with_a_large_desktop_font(application):
    usual = application.font()
    application.setFont(QtGui.QFont(usual.family(), 14))
    try:
        widget = ris.live_view(PANEL).widget
        widget.resize(1100, 600)
        picture = widget.grab()
        from pyqtgraph import AxisItem  # After the view, which chooses the Qt binding.

        axes = [item for item in widget.scene().items() if isinstance(item, AxisItem)]
        with QtGui.QPainter(picture) as painter:
            drawn = [axis.generateDrawSpecs(painter) for axis in axes if axis.isVisible()]
    finally:
        application.setFont(usual)
    labels = {text for specs in drawn if specs for *_, text in specs[2]}
    assert labels >= {"100", "−40 dB", "360°", "−45°"}
