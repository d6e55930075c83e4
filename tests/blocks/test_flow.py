"""Flow control and shutdown, under the real scheduler."""

import threading

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, ris
from gnuradio.ris import keys
from gnuradio.ris.runtime.block import MAX_BACKLOG
from gnuradio.ris.runtime.internals import DONE, SYSTEM
from gnuradio.ris.runtime.output_port import WINDOW
from gnuradio.ris.runtime.source import MessageSource
from support import PATIENCE, Collector, Own, run_block

from ris_feedback.channel import draw_channels, preset
from ris_feedback.scoring.codec_score import evaluate

CODEC = ris.load_codec("cells", "4x4")
FORMAT = ris.FrameFormat(CODEC)
USERS = ["60,70,1", "70,70,1", "80,70,1"]


def source(count=0, **options):
    return ris.simris_source(panel="4x4", count=count, **options)


class Gate(Collector):
    """Takes nothing until it is opened."""

    supersedes = True

    def __init__(self):
        super().__init__()
        self.opened = threading.Event()

    def _keep(self, pdu):
        assert self.opened.wait(PATIENCE)
        super()._keep(pdu)


def test_a_finite_run_applies_everything_and_scores_as_the_library_does():
    graph = ris.loopback(source(1500, seed=5), FORMAT)
    graph.run()
    summary = graph.summary()
    assert [summary[key] for key in ("sent", "applied", "lost", "wrong")] == [1500, 1500, 0, 0]
    expected = evaluate(CODEC, [draw_channels(preset(panel=CODEC.panel), 1500, seed=5)])
    assert summary["efficiency"] == pytest.approx(expected.efficiency)
    assert 0 < summary["rate"] < summary["ideal_rate"]


@pytest.mark.parametrize(("ber", "frame_loss"), [(0.003, 0.1), (0.5, 0), (0, 1)])
def test_every_frame_on_a_noisy_link_is_applied_or_lost(ber, frame_loss):
    link = ris.noisy_bit_channel(ber, frame_loss)
    graph = ris.loopback(source(2500), FORMAT, link)
    graph.run()
    summary = graph.summary()
    assert (summary["sent"], summary["wrong"]) == (2500, 0)
    assert summary["lost"] == link.counters["dropped"] + link.counters["corrupted"]
    assert summary["applied"] == graph.sink.counters["applied"]
    assert summary["applied"] / 2500 == pytest.approx((1 - ber) ** 88 * (1 - frame_loss), abs=0.04)


def test_bare_frames_let_bit_errors_through_and_the_monitor_sees_each():
    link = ris.noisy_bit_channel(0.01, 0.1)
    graph = ris.loopback(source(500), ris.FrameFormat(CODEC, bare=True), link)
    graph.run()
    summary = graph.summary()
    assert summary["wrong"] == link.counters["corrupted"] > 0
    assert (summary["lost"], summary["overhead_bits"]) == (link.counters["dropped"], 0)


def test_a_lost_update_scores_the_pattern_still_held():
    monitor, ones = ris.link_monitor(CODEC), np.ones(16, np.complex64)
    pattern = np.tile(np.float32([0, np.pi]), 8)
    payload = CODEC.pack(CODEC.encode(pattern))
    for sequence, channel in enumerate([ones * np.float32([1, -1] * 8), ones]):
        update = ris.Pdu.of(payload).set(keys.CHANNEL, ris.Pdu.of(channel).vector)
        monitor._post(pmt.intern("sent"), update.set(keys.SEQUENCE, sequence).message())
    monitor._post(SYSTEM, DONE)
    reports = run_block(monitor, [ris.Pdu.of(pattern).set(keys.SEQUENCE, 0)], "applied", "report")
    assert [report.get(keys.EFFICIENCY, float) for report in reports] == pytest.approx([1, 0])
    assert [report.get(keys.LOST, int) for report in reports] == [0, 1]


def test_a_fast_source_is_never_far_ahead_of_a_slow_end():
    channels, to_phase, leads = source(3000), ris.channel_to_phase("4x4"), []

    class Slow(Collector):
        def _keep(self, pdu):
            leads.append(channels.counters["published"] - pdu.get(keys.DRAW, int))
            np.linalg.eigvals(np.eye(40))

    graph, end = gr.top_block(), Slow()
    ris.connect_chain(graph, channels, to_phase, end)
    graph.run()
    assert len(leads) == 3000
    assert max(leads) <= 4 * (WINDOW + 2)


def test_a_live_link_keeps_each_users_newest_update_and_never_waits():
    channels, gate, passed = source(1000, rate=1e6, users=USERS), Gate(), Collector()
    graph = gr.top_block()
    graph.msg_connect(channels, "out", gate, "in")
    graph.msg_connect(channels, "out", passed, "in")
    graph.start()
    passed.wait_until(lambda pdus: len(pdus) == 1000)
    gate.opened.set()
    graph.wait()
    assert [pdu.get(keys.DRAW, int) for pdu in gate.pdus[-3:]] == [997, 998, 999]
    assert len(gate.pdus) <= 9
    assert gate.counters["superseded"] == 1000 - len(gate.pdus)


def test_a_flood_from_another_module_is_cut_and_counted_but_no_user_is_forgotten(caplog):
    block, channel = ris.channel_to_phase("1x1"), np.ones(1, np.complex64)
    flood = [ris.Pdu.of(channel).set(keys.USER, 1)] + [ris.Pdu.of(channel)] * (MAX_BACKLOG + 50)
    outputs = run_block(block, flood)
    assert (outputs[0].user, len(outputs)) == (1, MAX_BACKLOG + 1)
    assert block.counters["superseded"] == 50
    assert "too fast" in caplog.text


def test_stock_blocks_get_every_pdu_and_end_with_ours():
    graph, channels, debug = gr.top_block(), source(10), blocks.message_debug()
    graph.msg_connect(channels, "out", debug, "store")
    graph.run()
    assert debug.num_messages() == 10


def test_a_block_with_two_sources_ends_only_after_both():
    graph, short, long, end = gr.top_block(), source(1), source(2000), Collector()
    graph.msg_connect(short, "out", end, "in")
    graph.msg_connect(long, "out", end, "in")
    graph.run()
    assert len(end.pdus) == 2001


def test_starts_and_stops_under_load_neither_hang_nor_go_wrong():
    graph, reports = ris.loopback(source(), FORMAT), Collector()
    graph.msg_connect(graph.monitor, "report", reports, "in")
    for _ in range(20):
        reports.pdus.clear()
        graph.start()
        reports.wait_until(len)
        graph.stop()
        graph.wait()
    assert graph.summary()["wrong"] == 0
    assert graph.summary()["applied"] >= 20


def test_a_file_that_turns_bad_ends_the_run_with_its_cause(tmp_path):
    channels = np.ones((1500, 4, 4), complex)
    channels[1200, 0, 0] = np.nan
    np.save(tmp_path / "c.npy", channels)
    graph = ris.loopback(ris.channel_file_source(tmp_path / "c.npy"), FORMAT)
    graph.run()
    assert "channel 1201 of 1500 holds NaN" in graph.source.last_error
    assert graph.summary()["applied"] == graph.source.counters["published"]


def test_a_switch_message_applies_the_users_stored_pattern():
    packer, frames, graph = ris.index_packer(FORMAT, repeat=0), Collector(), gr.top_block()
    graph.msg_connect(packer, "out", frames, "in")
    graph.start()
    for user in (0, 1, 1):
        update = ris.Pdu.of(np.full(16, user + 2, np.int32)).set(keys.USER, user)
        packer._post(pmt.intern("in"), update.message())
    frames.wait_until(lambda pdus: len(pdus) == 3)
    packer._post(pmt.intern("switch"), pmt.cons(keys.USER, pmt.from_long(0)))
    packer._post(SYSTEM, DONE)
    graph.wait()
    assert [len(frame.octets()) for frame in frames.pdus] == [27, 27, 27, 8]
    indexes = run_block(ris.bit_unpacker(FORMAT), frames.pdus)
    assert [(pdu.user, pdu.array(np.int32)[0]) for pdu in indexes[-2:]] == [(1, 3), (0, 2)]


def test_the_encoder_tells_what_to_expect_and_warns_of_patterns_without_beams(caplog):
    codec = ris.load_codec("dft")
    beam = (0.3 * np.arange(1024)).astype(np.float32)
    speckle = np.random.default_rng(0).uniform(0, 6.28, 1024).astype(np.float32)
    (good,) = run_block(ris.kbae_encoder(codec), [ris.Pdu.of(beam)], output="expected")
    assert good.get(keys.EFFICIENCY, float) > 0.95
    assert not caplog.text
    run_block(ris.kbae_encoder(codec), [ris.Pdu.of(speckle)])
    assert "use the model 'cells'" in caplog.text


def test_a_running_encoder_refuses_a_codec_that_its_decoder_does_not_have():
    with pytest.raises(ris.RisError, match="running link"):
        ris.kbae_encoder(CODEC).set_codec(ris.load_codec("cells", "4x4", bits=16))


@pytest.mark.parametrize("slow_part", ["own", "end"])
def test_the_source_also_waits_for_a_users_own_block_and_for_what_follows_it(slow_part):
    channels, leads, graph = source(2000), [], gr.top_block()

    def dawdle(message):
        leads.append(channels.counters["published"] - len(leads))
        np.linalg.eigvals(np.eye(40))

    class End(Collector):
        def _keep(self, pdu):
            if slow_part == "end":
                dawdle(pdu)

    chain = [channels, Own(dawdle) if slow_part == "own" else Own(), End()]
    ris.connect_chain(graph, *chain)
    graph.run()
    assert len(leads) == 2000
    assert max(leads) <= 4 * (WINDOW + 2)


def test_branches_through_users_own_blocks_all_arrive_before_the_end():
    graph, end, gate = gr.top_block(), Collector(), threading.Event()
    short, long = [source(10), Own()], [source(50), Own(lambda _: gate.wait(PATIENCE))]
    for branch in (short, long):
        ris.connect_chain(graph, *branch, end)
    graph.start()
    end.wait_until(len)
    gate.set()
    graph.wait()
    assert len(end.pdus) > 55


def test_locking_and_unlocking_loses_nothing():
    graph, reports = ris.loopback(source(4000), FORMAT), Collector()
    graph.msg_connect(graph.monitor, "report", reports, "in")
    graph.start()
    reports.wait_until(len)
    graph.lock()
    graph.unlock()
    graph.wait()
    assert (graph.summary()["applied"], graph.summary()["abandoned"]) == (4000, 0)


def test_a_lone_pdu_crosses_idle_blocks_on_one_thread():
    threads = []

    class Traced(ris.kb_decoder):
        def convert(self, pdus):
            threads.append(threading.get_ident())
            super().convert(pdus)

    class Head(ris.kbae_encoder):
        def convert(self, pdus):
            threads.append(threading.get_ident())
            super().convert(pdus)

    graph, chain = gr.top_block(), [Head(CODEC), Traced(CODEC), Collector()]
    ris.connect_chain(graph, *chain)
    graph.start()
    chain[0]._post(pmt.intern("in"), ris.Pdu.of(np.zeros(16, np.float32)).message())
    chain[-1].wait_until(len)
    chain[0]._post(SYSTEM, DONE)
    graph.wait()
    assert threads == [threads[0]] * 2


def test_lone_pdus_and_bursts_in_any_mix_arrive_in_order():
    rng, end = np.random.default_rng(0), Collector()

    def pdus():
        for draw in range(4000):
            yield ris.Pdu.of(np.ones(16, np.complex64)).set(keys.DRAW, draw)
            if rng.random() < 0.3:  # Let the chain catch up, fully or nearly.
                arrived = draw + 1 - rng.integers(4)
                end.wait_until(lambda pdus, arrived=arrived: len(pdus) >= arrived)

    graph = gr.top_block()
    chain = [MessageSource(pdus()), ris.channel_to_phase("4x4"), ris.kbae_encoder(CODEC)]
    chain += [ris.kb_decoder(CODEC), end]
    ris.connect_chain(graph, *chain)
    graph.run()
    assert [pdu.get(keys.DRAW, int) for pdu in end.pdus] == list(range(4000))


def test_each_listener_gets_a_pdu_of_its_own():
    class Marker(Collector):
        def _keep(self, pdu):
            assert not pdu.has(keys.LOST)
            super()._keep(pdu.set(keys.LOST, id(self)))

    reused = ris.Pdu.of(b"")
    counting = MessageSource(reused.set(keys.DRAW, draw) for draw in range(300))
    graph, ends = gr.top_block(), [Marker(), Marker()]
    for end in ends:
        graph.msg_connect(counting, "out", end, "in")
    graph.run()
    for end in ends:
        marks = [(pdu.get(keys.DRAW, int), pdu.get(keys.LOST, int)) for pdu in end.pdus]
        assert marks == [(draw, id(end)) for draw in range(300)]


def test_the_order_holds_while_a_stock_listener_comes_and_goes():
    graph, channels, end, debug = gr.top_block(), source(), Collector(), blocks.message_debug()
    graph.msg_connect(channels, "out", end, "in")
    graph.start()
    for change in [graph.msg_connect, graph.msg_disconnect] * 2:
        wanted = len(end.pdus) + 5 * WINDOW
        end.wait_until(lambda pdus, wanted=wanted: len(pdus) > wanted)
        graph.lock()
        change(channels, "out", debug, "store")
        graph.unlock()
    ris.end_flowgraph(graph)
    assert [pdu.get(keys.DRAW, int) for pdu in end.pdus] == list(range(len(end.pdus)))
    assert debug.num_messages() > WINDOW
