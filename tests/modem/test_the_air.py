"""Far-off senders, tones, and what the receiver says when nothing decodes."""

from itertools import islice

import numpy as np
import pytest
from gnuradio import blocks, gr, ris
from hypothesis import given
from hypothesis import strategies as st

from ris_feedback.codecs import load_codec
from ris_feedback.frames import FrameFormat
from ris_feedback.frames.forecast import Forecaster
from ris_feedback.modem.candidates import FrameChooser
from ris_feedback.modem.demodulator import Demodulator
from ris_feedback.modem.simulation import (
    Impairments,
    complex_noise,
    distort,
    through_channel,
    traffic,
)
from ris_feedback.modem.waveform import Modulator

FORMAT = FrameFormat(load_codec())
SIGNAL_AT_10_DB = (10 / 4) ** 0.5  # its RMS amplitude over the noise's, at 4 samples a symbol
seeds = st.integers(0, 2**32)


def on_the_air(count, esn0_db=10, channel=None, seed=0, sps=4, payload_bytes=8):
    rng, modulator = np.random.default_rng(seed), Modulator(sps)
    frames = list(islice(traffic(FORMAT, payload_bytes, rng), count))
    gain = np.float32(np.sqrt(10 ** (esn0_db / 10) / modulator.symbol_energy))
    bursts = (gain * modulator.modulate(frame) for frame in frames)
    return frames, through_channel(bursts, channel or Impairments(), rng)


def decoded(samples):
    return [burst.frame for burst in Demodulator(Forecaster(FORMAT)).feed(samples) if burst.valid]


def findings(samples):
    receiver = Demodulator(lambda _: False)
    receiver.feed(samples.astype(np.complex64))
    return receiver.hearing.findings()


def noise(level=1.0, count=50_000):
    return level * complex_noise(count, np.random.default_rng(1))


def in_8_bits(samples):
    return (samples * 127).round() / 127


@given(st.floats(-150e3, 150e3), seeds)
def test_the_first_burst_is_found_at_any_offset(offset, seed):
    frames, samples = on_the_air(2, 2, Impairments(0, offset), seed)
    assert decoded(samples) == frames


def test_a_sender_is_followed_as_it_drifts_out_of_the_search():
    rng, modulator = np.random.default_rng(0), Modulator()
    frames = list(islice(traffic(FORMAT, 8, rng), 50))
    offsets = np.linspace(0.14, 0.26, len(frames))
    bursts = [
        distort(modulator.modulate(frame), frequency=offset)
        for frame, offset in zip(frames, offsets, strict=True)
    ]
    samples = np.concatenate([np.pad(burst, (3000, 0)) for burst in bursts])
    assert decoded(samples + noise(0.1, len(samples))) == frames


@given(st.floats(-150e3, 150e3), st.floats(-170e3, 170e3), st.sampled_from([0, 10, 20]), seeds)
def test_frames_get_through_a_tone(offset, place, level_db, seed):
    amplitude = SIGNAL_AT_10_DB * 10 ** (level_db / 20)
    channel = Impairments(0, offset, dc_offset=5, tone=amplitude, tone_hz=offset + place)
    frames, samples = on_the_air(10, 10, channel, seed)
    assert decoded(samples) == frames


def test_frames_get_through_several_tones_of_which_one_drifts():
    frames, samples = on_the_air(100)
    seconds = np.arange(len(samples)) / 1e6
    turns = [-71e3 * seconds, 12e3 * seconds, (50e3 + 5e3 * seconds) * seconds]
    samples += 10 * SIGNAL_AT_10_DB * np.exp(2j * np.pi * np.array(turns)).sum(axis=0)
    assert decoded(samples) == frames


@pytest.mark.parametrize("payload_bytes", [100, 384])
def test_long_frames_get_through_clicks(payload_bytes):
    frames, samples = on_the_air(10, 8, payload_bytes=payload_bytes)
    is_click = np.arange(len(samples)) % 900 < 60
    assert decoded(samples + noise(5, len(samples)) * is_click) == frames


@pytest.fixture
def tries(monkeypatch):
    """The shapes of the bursts that reach the list decoder."""
    shapes, choose = [], FrameChooser.choose
    monkeypatch.setattr(
        FrameChooser,
        "choose",
        lambda self, odds, shape, snr: shapes.append(shape) or choose(self, odds, shape, snr),
    )
    return shapes


@pytest.mark.parametrize("offset", [-230e3, 175e3])
def test_the_skirt_of_bursts_beyond_the_search_is_not_decoded(tries, offset):
    assert decoded(on_the_air(100, 25, Impairments(0, offset, gap=(0, 1)))[1]) == []
    assert len(tries) < 5


def test_a_weak_sender_is_heard_beside_a_strong_one_beyond_the_search():
    frames, samples = on_the_air(30, 2, Impairments(0, -60e3))
    _, neighbour = on_the_air(40, 22, Impairments(0, 290e3, gap=(0, 1)), seed=1)
    assert decoded(samples + 0.3 * neighbour[: len(samples)]) == frames


@pytest.mark.parametrize(("esn0_db", "neighbour_db", "least"), [(8, 12, 58), (2, 6, 50)])
def test_a_sender_is_heard_in_the_skirt_of_a_stronger_one(esn0_db, neighbour_db, least):
    frames, samples = on_the_air(60, esn0_db, Impairments(0, 60e3, gap=(2000, 6000)))
    _, neighbour = on_the_air(400, neighbour_db + 40, Impairments(0, 200e3, gap=(0, 800)), seed=1)
    heard = decoded(samples + 0.01 * neighbour[: len(samples)])
    assert set(heard) <= set(frames) and len(heard) >= least


def test_a_link_full_of_failures_is_decoded_less_and_recovers_at_once(tries):
    _, hopeless = on_the_air(600, -4, Impairments(gap=(0, 1)))
    frames, faint = on_the_air(20, 1, seed=1)
    receiver = Demodulator(set(frames).__contains__)
    receiver.feed(hopeless[:100_000])
    at_first = len(tries)
    receiver.feed(hopeless[100_000:-100_000])
    tries.clear()
    receiver.feed(hopeless[-100_000:])
    assert len(tries) < 0.7 * at_first
    assert [burst.frame for burst in receiver.feed(faint) if burst.valid] == frames


@pytest.mark.parametrize(
    ("samples", "kind", "words"),
    [
        (np.zeros(0), "silence", "no samples"),
        (np.zeros(9000), "silence", "not even noise"),
        (noise(0.01), "silence", "noise at -40 dBFS"),
        (noise(2).view(np.float32).clip(-1, 1).view(np.complex64), "clipping", "lower the gain"),
        (noise(0.01) + 0.1 * np.exp(0.06j * np.pi * np.arange(50_000)), "tone", "+30 kHz, of -20"),
        (in_8_bits(noise(0.0018, 300_000)), "silence", "noise at"),
        (in_8_bits(noise(0.002) + 0.16 * np.exp(0.2j * np.arange(50_000))), "tone", "of -16"),
        (on_the_air(20, 15, Impairments(0, -300e3))[1], "distant_bursts", "outside the ±150"),
        (on_the_air(20, -2.5)[1], "weak_bursts", "too weak"),
        (on_the_air(20)[1], "foreign_bursts", "fail their check"),
        (on_the_air(20, 20, sps=8)[1], "other_signal", "samples per symbol"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_was_heard_is_named(samples, kind, words):
    found = findings(samples)
    assert next(iter(found)) == kind
    assert words in found[kind]


def test_the_block_logs_once_what_it_hears(caplog):
    hum = noise(0.01) + 0.1 * np.exp(0.06j * np.pi * np.arange(50_000))
    graph, receiver = gr.top_block(), ris.burst_receiver(FORMAT, sample_rate=1e4)
    graph.connect(blocks.vector_source_c(hum), receiver)
    graph.run()
    (said,) = caplog.messages
    assert "no frame for" in said and "Heard: a tone at +0.3 kHz, of -20 dBFS" in said


@pytest.mark.parametrize(("outages", "logs"), [([70], 1), ([70, 9], 2), ([9, 9, 9], 1)])
def test_each_outage_is_logged_but_not_twice_in_a_minute(caplog, outages, logs):
    burst = on_the_air(1)[1]
    samples = [part for seconds in outages for part in (burst, noise(1, seconds * 2000))]
    graph, receiver = gr.top_block(), ris.burst_receiver(FORMAT, sample_rate=2000)
    graph.connect(blocks.vector_source_c(np.concatenate(samples)), receiver)
    graph.run(1000)
    assert receiver.counters["decoded"] == len(outages)
    assert len(caplog.messages) == logs
