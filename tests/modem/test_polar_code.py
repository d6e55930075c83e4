import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ris_feedback.core.errors import RisError
from ris_feedback.modem.bound import bound_error_rate
from ris_feedback.modem.list_decoder import decode
from ris_feedback.modem.polar import encode, polar_code
from ris_feedback.modem.waveform import (
    FIRST_WORDS,
    MAX_FRAME_BYTES,
    SECOND_WORDS,
    Modulator,
    burst_signs,
    mixed,
)

versions = pytest.mark.parametrize("version", [1, 2])


def signs_of(code, data):
    return 1 - 2.0 * encode(code, data)


@versions
def test_every_length_decodes(version):
    rng = np.random.default_rng(0)
    for length in range(1, MAX_FRAME_BYTES + 1):
        code, data = polar_code(length, version), rng.bytes(length)
        found = decode(code, np.exp(9 * signs_of(code, data)), 1)
        assert found.data.tobytes() == data
        assert found.rest < 0.01


@pytest.mark.parametrize(("version", "pinned"), [(1, "b463a92c12e9be73"), (2, "7d2a6f6399678099")])
def test_the_waveform_is_pinned(version, pinned):
    digest = hashlib.sha256()
    for length in range(1, MAX_FRAME_BYTES + 1):
        digest.update(np.packbits(burst_signs(hashlib.shake_128().digest(length), version) < 0))
    assert digest.hexdigest()[:16] == pinned
    assert Modulator().modulate(b"gr-ris")[20:29:2] == pytest.approx(
        [-0.654 + 0.058j, -0.273 - 0.352j, 0.106 - 0.654j, -0.275 - 0.273j, -0.686 + 0.115j],
        abs=1e-3,
    )


@versions
@given(seed=st.integers(0, 2**32), leaning=st.floats(-0.9, 0.9))
def test_a_list_of_all_frames_has_their_exact_probabilities(version, seed, leaning):
    code, log_odds = polar_code(1, version), np.random.default_rng(seed).standard_normal(16)
    signs = np.array([signs_of(code, bytes([n])) for n in range(256)])
    priors = np.repeat([1 + leaning, 1 - leaning], 128) / 256
    against_random_signs = priors * (2 / (1 + np.exp(-signs * log_odds))).prod(axis=1)
    found = decode(code, np.exp(log_odds), 256, np.array([leaning]))
    assert found.chances / found.rest == pytest.approx(
        against_random_signs[found.data[:, 0]], rel=1e-4
    )


@pytest.mark.parametrize(("length", "esn0_db"), [(7, -2.5), (37, -2.2)])
def test_the_decoder_knows_how_often_its_list_misses(length, esn0_db):
    code, rng, snr = polar_code(length, 2), np.random.default_rng(1), 10 ** (esn0_db / 10)
    foreseen = missed = 0
    for _ in range(1000):
        data = rng.bytes(length)
        log_odds = rng.normal(4 * snr * signs_of(code, data), np.sqrt(8 * snr))
        found = decode(code, np.exp(log_odds), 4)
        if found.rest < 0.3:
            foreseen += found.rest
            missed += data not in map(bytes, found.data)
    assert foreseen > 5
    assert missed < 2 * foreseen


@given(st.binary(min_size=3, max_size=40), st.data())
def test_an_error_behind_the_header_changes_the_header(frame, data):
    damaged = bytearray(mixed(frame, 2))
    assert mixed(bytes(damaged), 2) == frame
    damaged[data.draw(st.integers(2, len(frame) - 1))] ^= data.draw(st.integers(1, 255))
    assert mixed(bytes(damaged), 2)[:2] != frame[:2]


def test_decoding_gives_up_on_noise_and_not_on_a_codeword():
    rng, code = np.random.default_rng(0), polar_code(100, 2)
    frame = rng.bytes(100)
    noise = np.exp(rng.normal(0, 2.5, code.coded_bits), dtype=np.float32)
    given_up = decode(code, noise, 32, least_hope=1e-8)
    assert given_up.rest == 1 and not given_up.chances.any()
    found = decode(code, noise * np.exp(4 - 8.0 * encode(code, frame)), 32, least_hope=1e-8)
    assert found.data[found.chances.argmax()].tobytes() == frame


@pytest.mark.parametrize(("words", "distance"), [(FIRST_WORDS, 8), (SECOND_WORDS, 11)])
def test_length_words_are_far_apart(words, distance):
    agreement = (words @ words.T)[~np.eye(len(words), dtype=bool)]
    assert agreement.max() == words.shape[1] - 2 * distance


@given(st.binary(min_size=1, max_size=MAX_FRAME_BYTES), st.integers(2, 16), st.floats(0.01, 1))
def test_bursts_stay_under_their_amplitude(frame, samples_per_symbol, amplitude):
    burst = Modulator(samples_per_symbol, amplitude).modulate(frame)
    head = 64 if 6 <= len(frame) <= 36 else 95
    assert len(burst) == (head + 10 + 16 * len(frame)) * samples_per_symbol
    assert 0.8 * amplitude < np.abs(burst).max() <= amplitude * (1 + 1e-6)


@pytest.mark.parametrize("frame", [bytes(400), b"\xff" * 400])
def test_plain_frames_have_a_flat_and_narrow_spectrum(frame):
    power = np.abs(np.fft.fft(Modulator().modulate(frame))) ** 2
    outside = np.abs(np.fft.fftfreq(len(power), 1 / 4)) > 0.75
    assert power[outside].sum() < 1e-4 * power.sum()
    assert power.max() < 0.01 * power.sum()


@pytest.mark.parametrize("length", [0, MAX_FRAME_BYTES + 1])
def test_other_lengths_are_refused(length):
    with pytest.raises(RisError, match="1 to 512 bytes"):
        Modulator().modulate(bytes(length))


def test_a_long_code_meets_capacity():
    """Rate 1/2 over BPSK needs an Eb/N0 of 0.187 dB."""
    assert bound_error_rate(0.187 - 3.01 + 0.02, 10**7, 2 * 10**7) < 0.01
    assert bound_error_rate(0.187 - 3.01 - 0.02, 10**7, 2 * 10**7) > 0.99
