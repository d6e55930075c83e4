"""The streaming receiver: samples in, in pieces of any size, and bursts out."""

import math
from collections.abc import Collection
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..core.errors import RisError
from ..frames.forecast import Forecaster
from . import tones
from .candidates import Check, FrameChooser, likeliest
from .filtering import MatchedFilter
from .heads import Head
from .hearing import Hearing
from .search import HeadSearch
from .synchronizer import Reading, read_burst
from .waveform import (
    MAX_FRAME_BYTES,
    PULSE_REACH,
    ROLL_OFF,
    Modulator,
    Samples,
    check_sample_rate,
)

DEFAULT_MAX_OFFSET_HZ = 150e3

_LEAST_SNR = 0.45  # Es/N0, -3.5 dB: data that are surely weaker than this are not decoded
_FAILED_SHARE = 1 / 3  # of the stream, that may be decoded in vain without falling into arrears
_ARREARS = 100_000  # symbols


class Burst(NamedTuple):
    """A decoded burst. Unless `valid`, its frame failed the check, or is empty if in doubt."""

    frame: bytes
    valid: bool
    snr_db: float  # Es/N0
    frequency_offset_hz: float
    position: int  # index in the stream of the burst's first sample


def default_max_offset(sample_rate: float, samples_per_symbol: int) -> float:
    """150 kHz, or as much as the sample rate has room for. Never under 16% of the symbol rate."""
    symbol_rate = sample_rate / samples_per_symbol
    room = (sample_rate - (1 + ROLL_OFF) * symbol_rate) / 2
    return max(min(DEFAULT_MAX_OFFSET_HZ, room), 0.16 * symbol_rate)


class Demodulator:
    """Finds and decodes the bursts in a stream, in bounded memory.

    Args:
        check: Says whether a frame is intact, and if it is a Forecaster, how likely it is. Without
            one, the likeliest frame of every clearly detected burst counts as valid.
        sample_rate: Samples a second.
        samples_per_symbol: As at the transmitter.
        max_offset_hz: The largest frequency offset to search. See `default_max_offset`.
        lengths: The lengths in bytes that frames are expected to have.
    """

    def __init__(
        self,
        check: Forecaster | Check | None,
        sample_rate: float = 1e6,
        samples_per_symbol: int = 4,
        max_offset_hz: float | None = None,
        lengths: Collection[int] = range(5, MAX_FRAME_BYTES + 1),
    ) -> None:
        modulator = Modulator(samples_per_symbol)
        self._sps = samples_per_symbol
        self._symbol_rate = check_sample_rate(sample_rate) / samples_per_symbol
        if max_offset_hz is None:
            max_offset_hz = default_max_offset(sample_rate, samples_per_symbol)
        if not 0 <= max_offset_hz <= sample_rate / 2:
            raise RisError(
                f"at this sample rate the receiver can search offsets of 0 to "
                f"{sample_rate / 2:g} Hz, not {max_offset_hz} Hz"
            )
        self._filter, self._lengths = MatchedFilter(samples_per_symbol), frozenset(lengths)
        self.hearing = Hearing(sample_rate, samples_per_symbol, max_offset_hz)
        offset = max_offset_hz / self._symbol_rate
        self._search = HeadSearch(self._filter, offset, self._lengths, self.hearing)
        # A short search costs as much as a long one, so samples gather until a burst could end.
        self._min_span = self._search.shortest_burst - self._search.trail - 3 * self._sps
        # A burst and a tone compile the kernels. Nothing is learned from a frame that fails.
        self._chooser: FrameChooser | None = FrameChooser(lambda _: False)
        burst = modulator.modulate(bytes(8))
        self.reset()
        self.feed(burst + np.exp(1j * np.arange(len(burst))))
        self.reset()
        self.hearing.forget()
        self._chooser = None if check is None else FrameChooser(check)

    def feed(self, samples: Samples) -> list[Burst]:
        """Take the next samples and return the bursts that they complete."""
        bursts, stride = [], 8 * self._search.max_span
        for first in range(0, len(samples), stride):
            self._append(samples[first : first + stride])
            while self._search_next_block():
                bursts += self._decode_complete()
            bursts += self._decode_complete()
        return bursts

    def reset(self) -> None:
        """Forget the stream so far, but not what is known of its senders."""
        self._samples = np.zeros(self._search.lead, np.complex64)
        self._origin = -len(self._samples)  # index in the stream of the first sample kept
        self._search.reset()
        self._paid_up_at = 0.0  # index by which the stream has made up for the failed bursts

    @property
    def _received(self) -> int:
        return self._origin + len(self._samples)

    @property
    def _unsearched(self) -> int:
        return self._received - self._search.trail - self._search.searched

    def _append(self, samples: Samples) -> None:
        oldest = min([self._search.searched, *(int(head.position) for head in self._search.heads)])
        keep = max(self._origin, oldest - self._search.lead)
        kept = self._samples[keep - self._origin :]
        usable = np.abs(samples) < 1e15  # NaN, or what would overflow, is lost alone
        if not usable.all():  # Beside a DC offset, a zero in its place would be a spike.
            level = (samples[usable] if usable.any() else kept).mean()
            samples = np.where(usable, samples, level)
        self._samples = np.concatenate([kept, samples], dtype=np.complex64)
        self._origin = keep

    def _search_next_block(self) -> bool:
        """Search, unless too few samples have arrived."""
        search = self._search
        span = min(self._unsearched, search.max_span) // self._sps * self._sps
        if span < self._min_span:
            return False
        first, stop = max(search.searched - search.lead, 0), search.searched + span + search.trail
        search.search(self._samples[first - self._origin : stop - self._origin], span)
        return True

    def _decode_complete(self) -> list[Burst]:
        """Decode the bursts that have arrived, by their ends: a false head holds up no true one."""
        bursts, search = [], self._search
        while search.heads:
            head = min(search.heads, key=attrgetter("end"))
            if head.end > min(self._received, search.searched + search.trail + self._min_span):
                break
            search.heads.remove(head)
            if burst := self._decode(head):
                bursts.append(burst)
                search.pass_over(head)
        return bursts

    def _decode(self, head: Head) -> Burst | None:
        first = int(head.position) - (PULSE_REACH + 1) * self._sps
        stop = head.end + PULSE_REACH * self._sps
        samples = self._samples[first - self._origin : stop - self._origin]
        if head.tones:
            samples = tones.remove(samples, self._sps, head.tones)
        reading = read_burst(
            self._filter, samples, head.position - first, head.frequency, head.shape
        )
        if not self._is_worth_decoding(head, reading):
            frame, valid = b"", False
        elif self._chooser:
            frame, valid = self._chooser.choose(reading.odds, head.shape, reading.snr)
            self._charge(head, valid)
        else:
            valid = head.clear and head.shape.frame_bytes in self._lengths
            frame = likeliest(reading.odds, head.shape)
        frequency, snr_db = reading.frequency, 10 * math.log10(reading.snr + 1e-12)
        if valid:
            self._search.follow(head, frequency)
            self.hearing.forget()
        elif head.clear:
            self.hearing.note_failed_burst(frequency, snr_db, bool(frame))
        else:
            return None
        start = round(head.position) - PULSE_REACH * self._sps
        return Burst(frame, valid, snr_db, float(frequency * self._symbol_rate), start)

    def _is_worth_decoding(self, head: Head, reading: Reading) -> bool:
        """A weak burst gets the benefit of the doubt, unless the link is full of ones that fail."""
        if self._paid_up_at > head.end + _ARREARS * self._sps:
            return reading.data_snr >= _LEAST_SNR
        return head.clear or reading.data_snr + 3.2 / math.sqrt(len(reading.odds)) >= _LEAST_SNR

    def _charge(self, head: Head, valid: bool) -> None:
        due = max(self._paid_up_at, head.end) + (head.end - head.position) / _FAILED_SHARE
        self._paid_up_at = 0.0 if valid else min(due, head.end + 2 * _ARREARS * self._sps)
