import numpy as np
import pmt
import pytest
from gnuradio import ris
from gnuradio.ris import keys
from gnuradio.ris.runtime.block import MessageBlock
from gnuradio.ris.runtime.vectors import Vector, to_phases
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import run_block

from ris_feedback.core.phase import optimal_phases

CODEC = ris.load_codec("cells", "2x2")
FORMAT = ris.FrameFormat(CODEC)
CHANNEL = np.array([1, 1j, -1, -1j], np.complex64)
PHASES = optimal_phases(CHANNEL)
INDEXES = CODEC.encode(PHASES)
(FRAME,) = run_block(ris.index_packer(FORMAT), [ris.Pdu.of(INDEXES)])

BLOCKS = {
    "channel_to_phase": (lambda: ris.channel_to_phase("2x2"), CHANNEL, "out"),
    "kbae_encoder": (lambda: ris.kbae_encoder(CODEC), PHASES, "out"),
    "index_packer": (lambda: ris.index_packer(FORMAT), INDEXES, "out"),
    "noisy_bit_channel": (ris.noisy_bit_channel, FRAME.octets(), "out"),
    "bit_unpacker": (lambda: ris.bit_unpacker(FORMAT), FRAME.octets(), "out"),
    "kb_decoder": (lambda: ris.kb_decoder(CODEC), INDEXES, "out"),
    "phase_sink": (lambda: ris.phase_sink("2x2"), PHASES, "applied"),
}

scalars = st.one_of(
    st.just(pmt.PMT_NIL),
    st.booleans().map(pmt.from_bool),
    st.integers(-5, 2000).map(pmt.from_long),
    st.floats().map(pmt.from_double),
    st.sampled_from([keys.USER, keys.LIVE, keys.CHANNEL]),
)
vectors = st.sampled_from([np.uint8, np.int32, np.float32, np.complex64]).flatmap(
    lambda dtype: arrays(dtype, st.integers(0, 6))
)
messages = st.recursive(
    scalars | vectors.map(lambda array: Vector(array).as_pmt()),
    lambda parts: st.tuples(parts, parts).map(lambda pair: pmt.cons(*pair)),
    max_leaves=6,
) | st.builds(
    lambda data, key, value: ris.Pdu.of(data).set(key, value).message(),
    vectors,
    st.sampled_from([keys.USER, keys.CHANNEL, keys.LIVE]),
    scalars,
)


@given(vectors)
def test_vectors_are_what_pmt_itself_makes_and_reads(array):
    assert pmt.to_python(Vector(array).as_pmt()).tobytes() == array.tobytes()
    if np.isfinite(array).all():
        assert np.array_equal(Vector(pmt.to_pmt(array)).array(array.dtype.type), array)


@pytest.mark.parametrize("name", BLOCKS)
@given(st.lists(messages, max_size=20))
def test_a_block_outlives_any_messages_and_names_each_fault(name, junk):
    make, good, output = BLOCKS[name]
    block, mark = make(), pmt.intern("mark")
    faults = []
    block.fail = lambda error, prefix="": faults.append(error)
    outputs = run_block(block, [*junk, ris.Pdu.of(good).set(mark, 7)], output=output)
    assert all(isinstance(fault, ris.RisError) for fault in faults), faults
    assert block.counters["received"] == len(junk) + 1
    # Unknown keys pass through, except across the link.
    assert outputs[-1].get(mark, int) == (None if name == "index_packer" else 7)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("channel_to_phase", CHANNEL[:3], "expected 4 values, but got 3"),
        ("channel_to_phase", CHANNEL * 0, "zero in every cell"),
        ("channel_to_phase", CHANNEL + np.float32("nan"), "NaN"),
        ("kbae_encoder", CHANNEL, "expected a vector of float32"),
        ("kbae_encoder", PHASES + np.float32("inf"), "infinity"),
        ("index_packer", INDEXES + 8, "from 0 to 7"),
        ("kb_decoder", INDEXES[:2], "expected 4 indexes"),
        ("phase_sink", np.float32([0, 180, 180, 0]), "not degrees"),
        ("phase_sink", np.float32([0.5, 1e30, 1, 0]), "more than 2π"),
        ("kbae_encoder", np.float32([0, 90, 180, 0]), "not degrees"),
        ("kbae_encoder", np.float32([22.5, 45, 337.5, 180]), "not degrees"),
        ("kbae_encoder", np.float32([0.5, 1e30, 1, 0]), "more than 2π"),
        ("phase_sink", PHASES + np.float32("nan"), "NaN"),
    ],
)
def test_a_repeated_fault_is_one_clear_line(name, data, cause, caplog):
    make, _, output = BLOCKS[name]
    block = make()
    assert run_block(block, [ris.Pdu.of(data)] * 5, output=output) == []
    assert block.counters["malformed"] == 5
    assert caplog.text.count(cause) == 1


def test_a_steep_ramp_passes_as_unwrapped_radians():
    ramp = np.tile(np.arange(64, dtype=np.float32) * 1.57, 2)
    (phases,) = to_phases([Vector(ramp)], 128, cols=64)
    assert np.exp(1j * phases) == pytest.approx(np.exp(1j * ramp), abs=1e-5)


def test_a_frame_carries_no_metadata():
    update = ris.Pdu.of(INDEXES).set(keys.USER, 3).set(keys.CHANNEL, CHANNEL)
    (frame,) = run_block(ris.index_packer(FORMAT), [update])
    assert pmt.is_null(frame.meta)
    (indexes,) = run_block(ris.bit_unpacker(FORMAT), [frame])
    assert indexes.user == 3
    assert np.array_equal(indexes.array(np.int32), INDEXES)


@pytest.mark.parametrize("make", [pmt.from_long, pmt.from_uint64, pmt.from_double, np.uint16])
def test_a_whole_number_of_any_type_is_a_user_and_any_other_kind_of_number(make):
    update = ris.Pdu.of(INDEXES).set(keys.USER, make(3))
    assert [update.get(keys.USER, kind) for kind in (int, float, complex)] == [3, 3, 3]
    assert type(update.user) is int
    frames = run_block(ris.index_packer(FORMAT), [update])
    assert [pdu.user for pdu in run_block(ris.bit_unpacker(FORMAT), frames)] == [3]


@pytest.mark.parametrize("value", [2.5, np.nan, np.inf, 1j, True, keys.USER])
def test_what_is_no_whole_number_is_no_user(value):
    with pytest.raises(ris.RisError, match="user must be of type int"):
        ris.Pdu.of(b"").set(keys.USER, value).get(keys.USER, int)


@given(arrays(np.float32, 4, elements=st.floats(width=32) | st.floats(-7, 7, width=32)))
def test_phases_come_out_within_one_turn_or_are_refused(values):
    if np.abs(values).max() <= 2 * np.pi:
        phases = ris.Pdu.of(values).phases(4)
        assert phases.min() >= 0 and phases.max() < 2 * np.pi
        np.testing.assert_allclose(np.exp(1j * phases), np.exp(1j * values), atol=1e-5)
    elif not np.abs(values).max() < 6.4:
        with pytest.raises(ris.RisError, match=r"NaN|more than 2π"):
            ris.Pdu.of(values).phases(4)


def test_a_bug_is_logged_with_its_traceback_and_is_not_called_malformed(caplog):
    block = MessageBlock({"in": lambda pdu: {}["slip"]})
    run_block(block, [ris.Pdu.of(b"")])
    assert (block.counters["bugs"], block.counters["malformed"]) == (1, 0)
    assert "Traceback" in caplog.text and '{}["slip"]' in caplog.text


def test_a_bug_in_a_batch_is_logged_and_each_pdu_still_has_one_result(caplog):
    class Buggy(ris.channel_to_phase):
        def convert(self, pdus):
            super().convert(pdus[:2])
            assert len(pdus) < 3, "too many"

    block = Buggy("2x2")
    results = run_block(block, [ris.Pdu.of(CHANNEL).set(keys.DRAW, draw) for draw in range(5)])
    assert [pdu.get(keys.DRAW, int) for pdu in results] == list(range(5))
    assert block.counters["bugs"] == 1 and "Traceback" in caplog.text


some_keys = st.sampled_from([keys.USER, keys.CHANNEL, keys.LIVE, pmt.intern("own")])
numbers = st.booleans() | st.integers(-5, 5) | st.floats(-5, 5) | st.just(2j)


@given(st.lists(st.tuples(some_keys, st.none() | numbers | st.just(CHANNEL), st.booleans())))
def test_metadata_is_what_a_pmt_dictionary_would_hold(steps):
    pdu, expected, earlier = ris.Pdu.of(INDEXES), pmt.make_dict(), []
    for key, value, as_message in steps:
        earlier.append((pdu, expected))
        if value is None:
            pdu, expected = pdu.without(key), pmt.dict_delete(expected, key)
        else:
            pdu = pdu.copy().set(key, value)
            expected = pmt.dict_add(expected, key, pmt.to_pmt(value))
        pdu = ris.Pdu.parse(pdu.message()) if as_message else pdu
    for own, meta in [*earlier, (pdu, expected)]:
        np.testing.assert_equal(pmt.to_python(own.meta), pmt.to_python(meta))
        for key, *_ in steps:
            assert own.has(key) == pmt.dict_has_key(meta, key)
            value = own.get_pmt(key)
            assert value is None or pmt.equal(value, pmt.dict_ref(meta, key, pmt.PMT_NIL))


def test_a_pdu_keeps_its_values_whatever_becomes_of_the_arrays():
    values = CHANNEL.copy()
    pdu = ris.Pdu.of(values).set(keys.CHANNEL, values)
    values[:] = pdu.array(np.complex64)[:] = pdu.channel(4)[:] = 0
    assert np.array_equal([pdu.array(np.complex64), pdu.channel(4)], [CHANNEL, CHANNEL])


@given(vectors)
def test_an_array_may_have_either_byte_order(array):
    pdu = ris.Pdu.of(array.byteswap().view(array.dtype.newbyteorder()))
    assert ris.Pdu.parse(pdu.message()).array(array.dtype.type).tobytes() == array.tobytes()


def test_text_for_a_key_is_refused_and_not_taken_for_an_absent_key():
    pdu = ris.Pdu.of(b"").set(keys.USER, 3)
    for use in (pdu.has, pdu.get_pmt, lambda key: pdu.get(key, int), lambda key: pdu.set(key, 1)):
        with pytest.raises(TypeError, match="PMT symbol"):
            use("user")


@pytest.mark.parametrize("data", [np.zeros(4), [1.0], "text"])
def test_what_no_vector_can_hold_is_refused_at_once(data):
    with pytest.raises(TypeError, match="a PDU"):
        ris.Pdu.of(data)
    with pytest.raises(TypeError, match=r"a PDU|metadata"):
        ris.Pdu.of(b"").set(keys.CHANNEL, data)
