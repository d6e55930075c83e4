"""Several links, and several panels, in flowgraphs."""

import re
import struct
from dataclasses import replace

import numpy as np
import pmt
import pytest
import zmq
from gnuradio import gr, ris
from gnuradio.ris import keys
from gnuradio.ris.runtime.block import MessageBlock
from gnuradio.ris.runtime.source import MessageSource
from link_support import gaussian, link_powers, waves
from support import PATIENCE, ROOT, Collector, compile_flowgraph, run_block, run_python

from ris_feedback import TrackingCodec, efficiency, joint_pattern, simulate
from ris_feedback.channel import draw_channels, preset
from ris_feedback.channel.estimates import pack_estimate, parse_estimate
from ris_feedback.channel.intake import as_channels
from ris_feedback.channel.walks import stored_walk
from ris_feedback.panel import uniform_states

PANEL = ris.Panel(8, 8)
RNG = np.random.default_rng(0)


def linked(gains, direct=None):
    shape = np.array((*gains.shape[:-2], 1, 1)[:3], np.int32)
    pdu = ris.Pdu.of(gains).set(keys.LINK_SHAPE, shape)
    return pdu if direct is None else pdu.set(keys.LINK_DIRECT, direct)


def weights_of(pdu, key, links):
    return pdu.get_vector(key).array(np.complex64).reshape(links, -1)


def assert_beamformers_suit(pdu, gains, direct, panel):
    received = gains.reshape(*direct.shape, -1) @ panel.response(pdu.phases(panel.cells)) + direct
    precoder, combiner = (
        weights_of(pdu, key, len(gains)) for key in (keys.PRECODER, keys.COMBINER)
    )
    delivered = np.einsum("ku,kub,kb->k", combiner.conj(), received, precoder)
    assert delivered == pytest.approx(np.linalg.norm(received, 2, (1, 2)), rel=1e-4)


@pytest.mark.parametrize("states", [(), uniform_states(1)])
def test_channel_to_phase_publishes_the_pattern_with_its_precoder_and_combiner(states):
    panel = replace(PANEL, states=states, direct_path=True)
    gains, direct = gaussian(RNG, 3, 2, 2, 4, 8, 8), gaussian(RNG, 3, 2, 2, 4)
    pdus = run_block(ris.channel_to_phase(panel), map(linked, gains, direct))
    for draw, expected in enumerate(joint_pattern(gains, panel, direct).phases):
        assert np.exp(1j * pdus[draw].phases(64)) == pytest.approx(np.exp(1j * expected.ravel()))
        assert_beamformers_suit(pdus[draw], gains[draw], direct[draw], panel)


def test_pdus_may_differ_and_bad_ones_are_dropped():
    two, block = gaussian(RNG, 2, 8, 8), ris.channel_to_phase(PANEL, "weakest")
    good = [
        linked(two),
        ris.Pdu.of(two[0]),
        ris.Pdu.of(two).set(keys.LINK_SHAPE, 2),
        linked(two[:1]),
    ]
    bad = [ris.Pdu.of(two), linked(two * np.nan), linked(two * 0)]
    bad += [
        ris.Pdu.of(two).set(keys.LINK_SHAPE, shape) for shape in (3, -2, 2.5, pmt.intern("two"))
    ]
    phases = [
        pdu.phases(64).reshape(1, 8, 8) for pdu in run_block(block, good[:2] + bad + good[2:])
    ]
    assert (len(phases), block.counters["malformed"]) == (len(good), len(bad))
    assert np.divide(*link_powers(two[None], phases[0])[0]) == pytest.approx(1, abs=0.02)
    assert np.array_equal(phases[0], phases[2])
    assert efficiency(two[0], phases[3][0]) == pytest.approx(1)


def test_the_encoder_sends_what_the_library_does_and_says_how_to_receive_it():
    panel = replace(PANEL, direct_path=True)
    gains, direct = waves(RNG, 5, 2, 1, 2, side=8), gaussian(RNG, 5, 2, 1, 2)
    codec = ris.load_codec("beam", panel)
    phases = run_block(ris.channel_to_phase(panel, "weakest"), map(linked, gains, direct))
    expected = run_block(ris.kbae_encoder(codec), phases, output="expected")
    patterns = codec.decompress(codec.compress(gains, direct=direct, objective="weakest"))
    for draw, pattern in enumerate(patterns):
        assert np.array_equal(expected[draw].phases(64), pattern.ravel())
        assert_beamformers_suit(expected[draw], gains[draw], direct[draw], panel)


def test_the_encoder_follows_phases_that_another_block_has_changed():
    phases = run_block(ris.channel_to_phase(PANEL), map(linked, waves(RNG, 3, 2, side=8)))
    phases[1] = ris.Pdu.of(np.zeros(64, np.float32), phases[1].meta)
    expected = run_block(
        ris.kbae_encoder(ris.load_codec("cells", PANEL)), phases, output="expected"
    )
    assert [np.ptp(pdu.phases(64)) == 0 for pdu in expected] == [False, True, False]


def test_the_monitor_scores_the_joint_result_and_its_rate():
    site = {"bs_array": 4, "user_array": 2, "subcarriers": 3}
    codec = ris.load_codec("beam", PANEL)
    exact = replace(
        draw_channels(replace(preset(panel=PANEL), **site), 20), noise_power=np.zeros(20)
    )
    graph = ris.loopback(ris.channel_source([exact]), ris.FrameFormat(codec))
    graph.msg_connect(graph.sink, "applied", applied := Collector(), "in")
    graph.run()
    channels, summary = simulate(20, panel=PANEL, **site), graph.summary()
    phases = np.array([pdu.phases(64).reshape(8, 8) for pdu in applied.pdus])
    received = np.einsum("nkubrc,nrc->nkub", channels, np.exp(1j * phases.astype(float)))
    rate = np.log2(1 + 1e13 * np.linalg.norm(received, 2, (2, 3)) ** 2).mean()
    assert (summary["applied"], summary["wrong"]) == (20, 0)
    assert summary["efficiency"] == pytest.approx(efficiency(channels, phases).mean(), abs=1e-4)
    assert summary["efficiency"] > 0.95
    assert summary["rate"] == pytest.approx(rate, rel=1e-3)


def test_a_source_refuses_more_than_a_pdu_holds():
    with pytest.raises(ris.RisError, match="a PDU holds 1,048,576 gains"):
        ris.simris_source(panel="128x128", count=1, bs_array=65)


def test_an_estimate_of_version_2_as_the_manual_gives_it():
    gains, direct = gaussian(RNG, 3, 1, 2, 8, 8), gaussian(RNG, 3, 1, 2)
    message = (
        struct.pack("<4s7H", b"RISC", 2, 5, 8, 8, 3, 1, 2) + gains.tobytes() + direct.tobytes()
    )
    assert pack_estimate(gains, 5, direct) == message
    estimate = parse_estimate(message, PANEL)
    assert np.array_equal(estimate.cascaded, gains.reshape(3, 1, 2, 64))
    assert np.array_equal(estimate.direct, direct)
    for damaged, cause in (
        (message[:15], "three more numbers"),
        (message[:-8], "48 more for a direct path"),
        (message[:12] + bytes(6), "1 to 16,384 links"),
    ):
        with pytest.raises(ris.RisError, match=cause):
            parse_estimate(damaged, PANEL)


def test_live_estimates_of_two_users_serve_both():
    users, source = (
        waves(RNG, 2, side=8),
        ris.estimates_source(PANEL, "127.0.0.1:0", objective="weakest"),
    )
    graph = ris.loopback(source, ris.FrameFormat(ris.load_codec("beam", PANEL)))
    graph.msg_connect(graph.sink, "applied", applied := Collector(), "in")
    graph.start()
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.connect(source.address)
        assert socket.poll(1000 * PATIENCE)
        socket.send(pack_estimate(users))
        applied.wait_until(len)
    graph.stop()
    graph.wait()
    assert (
        link_powers(users[None], applied.pdus[0].phases(64).reshape(1, 8, 8)).min() > 0.35 * 64**2
    )


@pytest.mark.parametrize("has_direct", [False, True])
@pytest.mark.parametrize("antennas", [1, 4])
def test_two_panels_on_one_link_add_in_phase(has_direct, antennas):
    panels = [ris.Panel(8, 8, direct_path=True), ris.Panel(4, 4, direct_path=True)]
    steering = np.exp(1j * RNG.uniform(0, 7, (12, antennas, 1))).astype(np.complex64)
    cells = np.hstack(
        [waves(RNG, 12, side=8).reshape(12, -1), 4 * waves(RNG, 12, side=4).reshape(12, -1)]
    )
    direct = 100 * gaussian(RNG, 12) * has_direct
    pdus = [
        linked((lead * gains)[:, None], lead * path)
        if antennas > 1
        else ris.Pdu.of(gains).set(keys.DIRECT, path)
        for lead, gains, path in zip(steering, cells, direct, strict=True)
    ]
    graph, link, applied = gr.top_block(), ris.noisy_bit_channel(0), []
    ris.connect_chain(
        graph, MessageSource(pdus), splitter := ris.panel_splitter(panels, has_direct)
    )
    for address, panel in enumerate(panels):
        codec = ris.load_codec("beam", panel, bits=32)
        frames = ris.FrameFormat(codec, panel_address=address)
        graph.msg_connect(splitter, f"out{address}", to_phase := ris.channel_to_phase(panel), "in")
        ris.connect_chain(graph, to_phase, ris.kbae_encoder(codec), ris.index_packer(frames), link)
        applied.append(Collector())
        ris.connect_chain(graph, link, ris.bit_unpacker(frames), ris.kb_decoder(codec), applied[-1])
    graph.run()
    phases = np.hstack([[pdu.array(np.float32) for pdu in each.pdus] for each in applied])
    added = np.abs(direct + (cells * np.exp(1j * phases)).sum(axis=1)) - np.abs(direct)
    assert added.min() > 0.97 * 128


def test_panels_that_are_not_sent_their_common_phase_are_refused():
    with pytest.raises(ris.RisError, match="common phase"):
        ris.panel_splitter([PANEL, PANEL])


def test_the_example_of_two_panels_keeps_both_in_phase(tmp_path):
    output = run_python(compile_flowgraph(ROOT / "examples" / "two_panels.grc", tmp_path)).stdout
    assert output.count("100 sent, 100 applied, 0 lost, 0 wrong") == 2
    assert [float(each) > 0.9 for each in re.findall(r"efficiency +([\d.]+)", output)] == [True] * 2


@pytest.mark.parametrize("site", [{}, {"bs_array": 2}])
def test_simulated_channels_are_stated_to_be_exact(site):
    graph, drawn = gr.top_block(), Collector()
    graph.msg_connect(ris.simris_source(panel=PANEL, count=3, **site), "out", drawn, "in")
    graph.run()
    assert [pdu.get(keys.NOISE_POWER, float) for pdu in drawn.pdus] == [0, 0, 0]


def test_the_tracking_encoder_refuses_the_weakest_link():
    pdu = linked(waves(RNG, 2, side=8)).set(keys.OBJECTIVE, pmt.intern("weakest"))
    encoder = ris.tracking_encoder(ris.FrameFormat(TrackingCodec(panel=PANEL)), 2000)
    assert not run_block(encoder, [pdu])
    assert "at a fixed rate" in str(encoder.last_error)


@pytest.mark.parametrize("has_direct", [False, True])
def test_the_monitor_scores_a_walk_on_its_weakest_user(has_direct):
    users, panel = waves(RNG, 1, 2).repeat(20, axis=0), ris.Panel(16, 16, direct_path=has_direct)
    direct = np.full((20, 2), 50j) if has_direct else None
    channels, _ = as_channels(users, panel, direct, objective="weakest")
    source = ris.channel_source(stored_walk(lambda: [channels], 0.01, 20))
    graph = ris.loopback(source, ris.FrameFormat(ris.load_codec(panel=panel)))
    graph.msg_connect(graph.sink, "applied", applied := Collector(), "in")
    graph.run()
    phases = np.array([pdu.phases(256).reshape(16, 16) for pdu in applied.pdus])
    expected = efficiency(users, phases, direct=direct, objective="weakest").mean()
    assert graph.summary()["efficiency"] == pytest.approx(expected, abs=2e-3)
    codec = ris.load_codec(panel=panel)
    assert phases == pytest.approx(
        codec.decompress(codec.compress(users, direct=direct, objective="weakest"))
    )


class ArrayReceiver(MessageBlock):
    """Answers each slot with what every link reads."""

    def __init__(self, links, direct):
        self._links, self._direct = links, direct
        super().__init__({"in": self._read})

    def _read(self, slot):
        gains = self._links @ np.exp(1j * slot.phases(256)) + self._direct
        noisy = (gains + 5 * gaussian(RNG, len(gains))).astype(np.complex64)
        self.publish(slot.set(keys.GAIN, noisy))


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("has_direct", [False, True])
def test_the_sounder_takes_the_readings_of_all_links(follow, has_direct):
    rng, panel = np.random.default_rng(5), ris.Panel(16, 16, direct_path=has_direct)
    links = np.einsum("kp,prc->krc", gaussian(rng, 8, 2), waves(rng, 2))
    direct, codec = 50 * gaussian(rng, 8) * has_direct, ris.load_codec(panel=panel)
    graph, frames, applied = gr.top_block(), ris.FrameFormat(codec), Collector()
    sounder = ris.sounder(codec, 40, follow=follow, timeout=PATIENCE)
    packer, sink = ris.index_packer(frames), ris.phase_sink(panel)
    ris.connect_chain(graph, sounder, ris.channel_to_phase(panel), ris.kbae_encoder(codec), packer)
    ris.connect_chain(graph, packer, ris.bit_unpacker(frames), ris.kb_decoder(codec), sink)
    graph.msg_connect(sounder, "sounding", packer, "sounding")
    graph.msg_connect(sink, "applied", sounder, "applied")
    graph.msg_connect(sink, "applied", applied, "in")
    graph.msg_connect(sounder, "slot", reader := ArrayReceiver(links.reshape(8, -1), direct), "in")
    graph.msg_connect(reader, "out", sounder, "reading")
    graph.run()
    phases = applied.pdus[-1].phases(256).reshape(1, 16, 16)
    assert sounder.last_error is None
    assert efficiency(links[None], phases, direct=direct[None] if has_direct else None) > 0.95
