"""Times the six blocks, ours and the baseline's, from channel to applied phases."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np
import pmt
from baseline import usual_blocks
from gnuradio import gr, ris
from gnuradio.ris import keys
from gnuradio.ris.runtime.source import MessageSource

from ris_feedback.channel import Channels

FEW = 10
BASELINE = "baseline"
IDLE_SECONDS = 0.002
START_SECONDS = 0.05
"""For all threads to settle. Caches go cold meanwhile, as in any pause of that length."""


class unpaced_source(MessageSource):
    """Spares the baseline the cost of our flow control."""

    def publish(self, pdu: ris.Pdu, port: str = "out") -> None:
        self.message_port_pub(pmt.intern(port), pdu.message())


def our_blocks(model: str, panel: ris.Panel, on_applied: Callable[[], None]) -> list:
    class timed_sink(ris.phase_sink):
        def publish(self, pdu: ris.Pdu, port: str = "out") -> None:
            on_applied()

    codec = ris.load_codec(model, panel)
    frame_format = ris.FrameFormat(codec)
    return [
        ris.channel_to_phase(panel),
        ris.kbae_encoder(codec),
        ris.index_packer(frame_format),
        ris.bit_unpacker(frame_format),
        ris.kb_decoder(codec),
        timed_sink(panel),
    ]


def time_chain(
    model: str, panel: ris.Panel, channels: Channels, pause: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """When each channel was published and when its phases were applied, in seconds.

    With a `pause`, each channel goes that long after the last one was applied.
    """
    pdus = [  # Both sides start from PMTs, as behind another module's source.
        ris.Pdu.parse(ris.Pdu.of(cascaded).set(keys.USER, 0).set(keys.DRAW, draw).message())
        for draw, cascaded in enumerate(channels.cascaded)
    ]
    published: list[float] = []
    applied: list[float] = []
    caught_up, started, finished = threading.Semaphore(0), threading.Event(), threading.Event()

    def on_applied() -> None:
        applied.append(time.perf_counter())
        if len(applied) == len(pdus):
            finished.set()
        if pause:
            caught_up.release()

    def supply() -> Iterator[ris.Pdu]:
        started.wait()
        time.sleep(START_SECONDS)
        for pdu in pdus:
            published.append(time.perf_counter())
            yield pdu
            if pause:
                caught_up.acquire()
                time.sleep(pause)
        finished.wait()

    chain = [(unpaced_source if model == BASELINE else MessageSource)(supply())]
    chain += (
        usual_blocks(panel, on_applied)
        if model == BASELINE
        else our_blocks(model, panel, on_applied)
    )
    graph = gr.top_block()
    ris.connect_chain(graph, *chain)
    graph.start()
    started.set()
    graph.wait()
    return np.array(published), np.array(applied)


def throughput(model: str, panel: ris.Panel, channels: Channels) -> float:
    """Messages a second."""
    published, applied = time_chain(model, panel, channels, None)
    return len(applied) / (applied[-1] - published[0])


def latency(model: str, panel: ris.Panel, channels: Channels) -> dict[str, float]:
    """Microseconds through an idle flowgraph."""
    published, applied = time_chain(model, panel, channels, IDLE_SECONDS)
    delays = 1e6 * (applied - published)
    published, applied = time_chain(model, panel, channels[:FEW], START_SECONDS)
    rested = 1e6 * (applied - published)
    return {
        "median": statistics.median(delays),
        "99th percentile": float(np.percentile(delays, 99)),
        "first message": rested[0],
        "later ones after as long a pause": statistics.median(rested[1:]),
    }
