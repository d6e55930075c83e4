import numpy as np
import pytest
import zmq
from gnuradio import gr, ris
from gnuradio.ris import keys
from hypothesis import given
from hypothesis import strategies as st
from support import PATIENCE, Collector

from ris_feedback.channel.estimates import pack_estimate, parse_estimate
from ris_feedback.link.key_files import make_keys, read_curve_keys
from ris_feedback.link.sockets import SendingSocket

PANEL = ris.Panel(2, 3)
CHANNEL = np.array([[1, 2j, -1], [0.5, 1 + 1j, -2j]])
GOLDEN = bytes.fromhex(
    "52495343 0100 0500 0200 0300"
    "0000803f00000000 0000000000000040 000080bf00000000"
    "0000003f00000000 0000803f0000803f 00000080000000c0"
    "0000404000008040"
)


def test_the_golden_message():
    assert pack_estimate(CHANNEL, 5, 3 + 4j) == GOLDEN
    user, cascaded, direct = parse_estimate(GOLDEN, PANEL)
    assert (user, direct) == (5, 3 + 4j)
    assert np.array_equal(cascaded, CHANNEL.ravel())


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"", "starts with RISC"),
        (GOLDEN[12:], "starts with RISC"),
        (GOLDEN[:4] + b"\0\1" + GOLDEN[6:], "little-endian"),
        (GOLDEN[:6] + b"\xff\xff" + GOLDEN[8:], "users are numbered"),
        (pack_estimate(CHANNEL.T), "for 3x2 cells, but the panel is 2x3"),
        (GOLDEN[:-3], "48 bytes"),
        (GOLDEN[:12] + CHANNEL.tobytes(), "single-precision"),
        (pack_estimate(CHANNEL * np.nan), "NaN"),
        (pack_estimate(CHANNEL, 0, np.inf), "direct path is NaN or infinity"),
        (pack_estimate(CHANNEL * 0), "zero in every cell"),
    ],
)
def test_a_bad_message_names_its_cause(message, cause):
    with pytest.raises(ris.RisError, match=cause):
        parse_estimate(message, PANEL)


def test_a_panel_with_a_direct_path_needs_one():
    with pytest.raises(ris.RisError, match="does not include one"):
        parse_estimate(pack_estimate(CHANNEL), ris.Panel(2, 3, direct_path=True))


@given(st.integers(0, len(GOLDEN)), st.integers(0, 8), st.binary(max_size=8))
def test_damage_gives_a_finite_channel_or_a_clear_error(start, removed, inserted):
    try:
        estimate = parse_estimate(GOLDEN[:start] + inserted + GOLDEN[start + removed :], PANEL)
    except ris.RisError:
        return
    assert estimate.cascaded.shape == (6,)
    assert np.isfinite(estimate.cascaded).all()


def first_channel(source, send):
    graph, collector = gr.top_block(), Collector()
    graph.msg_connect(source, "out", collector, "in")
    graph.start()
    try:
        send()
        collector.wait_until(len)
    finally:
        graph.stop()
        graph.wait()
    return collector.pdus[0]


def test_plain_pyzmq_feeds_the_block_and_a_bad_message_is_dropped():
    source = ris.estimates_source(PANEL, "127.0.0.1:0")
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.connect(source.address)

        def send():
            assert socket.poll(1000 * PATIENCE)
            socket.send(b"hello")
            socket.send(GOLDEN)

        pdu = first_channel(source, send)
    assert np.array_equal(pdu.array(np.complex64), CHANNEL.ravel())
    assert (pdu.user, pdu.get(keys.DIRECT, complex), pdu.live) == (5, 3 + 4j, True)
    assert source.counters["malformed"] == 1


def test_estimates_arrive_with_curve_keys(tmp_path):
    sender_keys, block_keys, _ = make_keys(tmp_path)
    source = ris.estimates_source(PANEL, "127.0.0.1:0", block_keys)
    with SendingSocket(source.address, read_curve_keys(sender_keys, "base-station")) as socket:
        pdu = first_channel(source, lambda: socket.has_peer(PATIENCE) and socket.send(GOLDEN))
    assert pdu.user == 5


def test_an_open_address_needs_keys(monkeypatch):
    monkeypatch.setattr(zmq, "Context", lambda: pytest.fail("a socket was about to open"))
    with pytest.raises(ris.RisError, match="needs CURVE keys"):
        ris.estimates_source(PANEL, "*:0")
