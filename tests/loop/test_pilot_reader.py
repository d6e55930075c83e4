import math

import numpy as np
import pytest
from gnuradio import blocks, gr, ris
from gnuradio.ris import keys
from gnuradio.ris.runtime.source import MessageSource
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import Collector

from ris_feedback import Panel, RisError, Sounder
from ris_feedback.channel.surface import Conditions, Surface
from ris_feedback.core.metrics import decibels
from ris_feedback.pilots import PilotReader, Reading, SoundingSchedule, pilot
from ris_feedback.pilots.envelope import turned

SLOT = 2048
PANEL = Panel(4, 4)
CHANNEL = np.exp(1j * np.add.outer(0.5 * np.arange(4), 2.0 * np.arange(4))).ravel()
BEST = -np.angle(CHANNEL)


class Air:
    """A pilot through a surface, and a reader behind it."""

    def __init__(self, conditions, seed=0):
        self.surface, self.reader = Surface(PANEL, conditions, seed), PilotReader()

    def received(self, count):
        self.surface.carry(pilot(count), out := np.empty(count, np.complex64))
        return out

    def read(self, pattern, pause=0, spoil=lambda samples: samples):
        """The reading, and the true gain."""
        _, path = self.surface.switch(CHANNEL, pattern)
        self.reader.pass_over(self.received(pause))
        return self.reader.read(spoil(self.received(SLOT)), pattern.tobytes()), path.gain

    def sound(self, count, scale=1, **options):
        """The readings' errors, with the reference shown whenever it is wanted."""
        rng = np.random.default_rng(1)
        pairs = [self.read(BEST, **options)]
        for _ in range(count):
            if pairs[-1][0].wants_reference:
                pairs.append(self.read(BEST, **options))
            pairs.append(self.read(rng.uniform(0, 2 * np.pi, PANEL.cells), **options))
        self.readings = [reading for reading, _ in pairs]
        read, true = np.array([(one.gain, gain) for one, gain in pairs if one.gain is not None]).T
        assert len(read) > count
        return read / scale - true * np.exp(1j * np.angle(np.vdot(true, read)))


def power_db(values):
    return decibels(np.mean(np.abs(values) ** 2))


@settings(max_examples=15, phases=[Phase.generate])
@given(
    offset=st.floats(-195e3, 195e3),
    delay=st.floats(0, 5e-4),
    jitter=st.floats(0, 4e-4),
    settling=st.floats(0, 2e-4),
    snr_db=st.floats(5, 40),
    gain_db=st.floats(-150, 50),
)
def test_readings_come_close_to_the_noise_of_a_slot(
    offset, delay, jitter, settling, snr_db, gain_db
):
    air = Air(Conditions(snr_db, None, 1e6, delay, jitter, settling, offset))
    scale = np.float32(10 ** (gain_db / 20))
    errors = air.sound(20, scale, spoil=lambda samples: scale * samples)
    assert power_db(errors) < -snr_db - decibels(0.1 * SLOT) + 7
    assert decibels(air.readings[-1].noise / scale**2) == pytest.approx(-snr_db, abs=1)
    assert air.reader.frequency_offset / math.tau * 1e6 == pytest.approx(offset, abs=3)
    assert not any(reading.is_unsteady for reading in air.readings)


@pytest.mark.parametrize("snr_db", [6, 8, 10])
def test_the_end_of_a_slow_first_switch_is_not_taken_for_drift(snr_db):
    conditions = Conditions(snr_db, None, 1e6, 3e-4, 3e-4, 1.5e-4)
    worst = max(np.abs(Air(conditions, seed).sound(1)).max() for seed in range(30))
    assert worst < 0.15


def test_the_reference_is_wanted_as_often_as_the_oscillators_need_it():
    slots = {}
    for linewidth_hz, most_db in ((0, -45), (5, -27)):
        air = Air(Conditions(25, delay=2e-4, frequency_offset_hz=7e3, linewidth_hz=linewidth_hz))
        assert power_db(air.sound(60)) < most_db
        slots[linewidth_hz] = len(air.readings)
    assert slots[0] < 70 < slots[5]


def test_the_phase_is_followed_through_pauses_in_which_the_panel_switches():
    air = Air(Conditions(25, delay=1e-3, jitter=3e-3, frequency_offset_hz=7e3, linewidth_hz=2))
    assert power_db(air.sound(30, pause=4000)) < -30


def test_a_spike_at_0_hz_and_broken_samples_do_no_harm():
    def spoil(samples):
        samples[700] = np.nan
        return samples + np.float32(0.5)

    assert power_db(Air(Conditions(25, frequency_offset_hz=-9e3)).sound(20, spoil=spoil)) < -35


def test_a_spur_that_outshines_weak_patterns_is_not_taken_for_the_pilot():
    spur = 0.1 * np.exp(2.1j * np.arange(SLOT)).astype(np.complex64)
    air = Air(Conditions(25, frequency_offset_hz=-9e3))
    air.read(BEST + np.pi * (np.arange(16) % 2), spoil=spur.__add__)  # It is heard first.
    air.reader.forget_channel()
    assert power_db(air.sound(40, spoil=spur.__add__)) < -35


def test_a_retuned_radio_is_found_again():
    air = Air(Conditions(25, frequency_offset_hz=5e3))
    air.sound(5)
    air.surface.set_conditions(Conditions(25, frequency_offset_hz=-40e3))
    air.received(1 << 14)
    assert power_db(air.sound(20)) < -40


def test_a_switch_at_the_end_of_a_slot_gives_no_reading():
    air = Air(Conditions(25, delay=1.95e-3))
    air.read(BEST)
    reading, _ = air.read(0 * BEST)
    assert reading.is_unsteady and reading.gain is None


def test_noise_alone_gives_no_reading():
    air = Air(Conditions(-60))
    assert {air.read(BEST)[0] for _ in range(50)} == {Reading()}


@pytest.mark.parametrize(("variety", "cause"), [(0, "read the same"), (1, "fit no channel")])
def test_readings_that_no_channel_explains_give_no_estimate(variety, cause):
    schedule, rng = SoundingSchedule(Sounder("16x16", 64)), np.random.default_rng(0)
    for _ in schedule:
        schedule.record(Reading(1 - variety + variety * complex(*rng.standard_normal(2))))
    with pytest.raises(RisError, match=cause):
        schedule.estimate()


@pytest.mark.parametrize("noise", [0, 1e-4, 1e-2])
def test_a_direct_path_with_phase_noise_does_not_pass_for_a_panel(noise):
    schedule, rng = SoundingSchedule(Sounder("16x16", 64)), np.random.default_rng(0)
    for _ in schedule:
        schedule.record(Reading((1 + noise * rng.normal()) * np.exp(0.1j * rng.normal())))
    with pytest.raises(RisError):
        schedule.estimate()


@given(st.lists(st.integers(0, 1000), max_size=5))
def test_the_offset_is_taken_out_the_same_however_the_stream_is_cut(cuts):
    samples, bounds = np.exp(0.37j * np.arange(1000)).astype(np.complex64), sorted(cuts)
    parts = zip(np.split(samples, bounds), [0, *bounds], strict=True)
    whole = np.concatenate([turned(part, 0.37, first) for part, first in parts])
    np.testing.assert_array_equal(whole, turned(samples, 0.37))
    np.testing.assert_allclose(whole, 1, atol=1e-5)


def test_the_blocks_read_patterns_from_any_source():
    patterns = [BEST, BEST + 1, np.where(np.arange(16) < 4, BEST + np.pi, BEST)]
    source = MessageSource(ris.Pdu.of(np.float32(pattern) % math.tau) for pattern in patterns)
    channel = MessageSource([ris.Pdu.of(CHANNEL.astype(np.complex64))])
    surface = ris.surface_channel(PANEL, 30, SLOT, delay=3e-4, frequency_offset_hz=2e4)
    graph, reader, readings = gr.top_block(), ris.pilot_reader(SLOT, share=1), Collector()
    silence, end = blocks.null_source(gr.sizeof_gr_complex), blocks.null_sink(gr.sizeof_gr_complex)
    graph.connect(silence, ris.pilot_adder(1), surface, reader, end)
    graph.msg_connect(channel, "out", surface, "channel")
    graph.msg_connect(source, "out", surface, "pattern")
    graph.msg_connect(source, "out", reader, "slot")
    graph.msg_connect(reader, "reading", readings, "in")
    graph.run()
    gains = np.array([pdu.get(keys.GAIN, complex) for pdu in readings.pdus])
    np.testing.assert_allclose(gains / gains[0] * abs(gains[0]), [1, np.exp(1j), 0.5], atol=0.03)
    assert readings.pdus[2].get(keys.POWER_DB, float) == pytest.approx(-6, abs=0.1)
    assert readings.pdus[2].get(keys.SNR_DB, float) == pytest.approx(24, abs=1)
    assert readings.pdus[2].get(keys.FREQUENCY_OFFSET_HZ, float) == pytest.approx(2e4, abs=5)


@pytest.mark.parametrize(
    "options", [{"samples_per_pattern": 100}, {"share": 0}, {"max_offset_hz": 3e5}], ids=str
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(RisError):
        ris.pilot_reader(**options)
