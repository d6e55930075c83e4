"""A received stream to one reading for each pattern."""

import math
from collections import deque

import numpy as np
from gnuradio import gr

from ris_feedback.core.metrics import decibels
from ris_feedback.modem.waveform import check_sample_rate
from ris_feedback.pilots import DEFAULT_SHARE, PilotReader, Reading
from ris_feedback.pilots.envelope import turned
from ris_feedback.pilots.reader import DEFAULT_SLOT_SAMPLES, check_slot
from ris_feedback.pilots.waveform import MAX_OFFSET

from ..runtime import keys
from ..runtime.pdu import Pdu
from ..runtime.stream_block import StreamBlock


class pilot_reader(StreamBlock):
    """Received samples in, and out without their frequency offset. See `PilotReader`.

    Each f32 pattern on port `slot` says that the panel was just told to apply it. The next
    `samples_per_pattern` samples, or the `samples` in its metadata, are its slot, whose first
    sample gets the tag `slot`. The pattern then goes to port `reading`, with `gain` and its
    `noise_power`, `power_db`, `snr_db`, `frequency_offset_hz`, and what a sounder needs to know.
    A `fresh` slot begins a sounding.

    A `live` stream, as from a radio, goes on between slots. Any other waits for each slot, as a
    surface channel does. The stream ends after the last slot. `counters` has its `samples`,
    and the slots that were `read` or stayed `unread`.
    """

    def __init__(
        self,
        samples_per_pattern: int = DEFAULT_SLOT_SAMPLES,
        sample_rate: float = 1e6,
        live: bool = False,
        share: float = DEFAULT_SHARE,
        max_offset_hz: float | None = None,
    ) -> None:
        self._samples_per_pattern = check_slot(samples_per_pattern)
        self._sample_rate, self._live = check_sample_rate(sample_rate), live
        max_offset = MAX_OFFSET if max_offset_hz is None else max_offset_hz / sample_rate
        self._reader = PilotReader(share, max_offset)
        self._slots: deque[tuple[Pdu, int]] = deque()
        self._pieces: list[np.ndarray] = []
        self._gathered = 0
        self._turned, self._angle = 0, 0.0
        """Samples since the frequency offset last changed, and the phase taken out until then."""
        super().__init__({"slot": self._on_slot}, ("reading",))

    def backlog(self, port: str) -> int:
        return super().backlog(port) + len(self._slots)

    def _on_slot(self, pdu: Pdu) -> None:
        pdu.array(np.float32)  # Refused now, rather than in the stream.
        self._slots.append((pdu, check_slot(pdu.get(keys.SAMPLES, int, self._samples_per_pattern))))

    def process(self, samples: np.ndarray, out: np.ndarray) -> int:
        if not self._slots:
            is_fed = self.is_fed("slot")
            self.drain("slot")
            if not (self._slots or is_fed):
                return gr.WORK_DONE
        if not self._slots:
            if not self._live:
                return 0
            self._reader.pass_over(samples)
            return self._pass_on(samples, out)

        slot, length = self._slots[0]
        if not self._gathered:
            self.add_item_tag(0, self.nitems_written(0), keys.SLOT, slot.meta)
        self._pieces.append(samples[: length - self._gathered].copy())
        count = self._pass_on(self._pieces[-1], out)
        self._gathered += count
        if self._gathered == length:
            self._close_slot()
        return count

    def _pass_on(self, samples: np.ndarray, out: np.ndarray) -> int:
        offset = self._reader.frequency_offset
        out[: len(samples)] = turned(samples, offset, self._turned, self._angle)
        self._turned += len(samples)
        self.counters["samples"] += len(samples)
        return len(samples)

    def _close_slot(self) -> None:
        (slot, _), samples = self._slots.popleft(), np.concatenate(self._pieces)
        self._pieces, self._gathered = [], 0
        self._angle = (self._angle + self._turned * self._reader.frequency_offset) % math.tau
        self._turned = 0
        if slot.has(keys.FRESH):
            self._reader.forget_channel()
        reading = self._reader.read(samples, slot.array(np.float32).tobytes())
        self.counters["unread" if reading.gain is None else "read"] += 1
        self.publish(self._described(slot.copy(), reading), "reading")

    def _described(self, pdu: Pdu, reading: Reading) -> Pdu:
        if reading.gain is not None:
            pdu.set(keys.GAIN, complex(reading.gain)).set(keys.NOISE_POWER, reading.gain_noise)
        if reading.noise:
            hertz = self._reader.frequency_offset / math.tau * self._sample_rate
            pdu.set(keys.FREQUENCY_OFFSET_HZ, hertz).set(keys.POWER_DB, decibels(reading.power))
            pdu.set(keys.SNR_DB, decibels(reading.power / reading.noise))
        for key, holds in (
            (keys.REFERENCE, reading.is_reference),
            (keys.WANTS_REFERENCE, reading.wants_reference),
            (keys.UNSTEADY, reading.is_unsteady),
        ):
            if holds:
                pdu.set(key, True)
        return pdu
