"""Phases to knowledge base indexes."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ris_feedback.channel import Channels
from ris_feedback.channel.denoising.repeats import no_residuals
from ris_feedback.channel.gains import noise_powers
from ris_feedback.codecs import Codec
from ris_feedback.core.errors import RisError
from ris_feedback.core.phase import phasors, relative_magnitudes
from ris_feedback.scoring.review import Review

from ..runtime import keys
from ..runtime.converter import Converter
from ..runtime.links import has_links, linked_channels, set_beamformers
from ..runtime.pdu import Pdu
from ..runtime.vectors import to_phases, to_rows

REVIEW_SECONDS = 0.02
"""Checking a message means decoding it, so a fast stream is only sampled."""
_REVIEW_SHARE = 0.02
"""The most of a core that this takes."""
_SAME_PHASES = 0.9999
"""The share of the ideal amplitude from which phases count as a channel's own best ones."""


class _Targets(NamedTuple):
    """What the codec is given, and the certainty of it. The first axis counts PDUs."""

    phases: np.ndarray
    magnitudes: np.ndarray | None = None
    certainty: np.ndarray | float = 1.0


class kbae_encoder(Converter):
    """f32 (cells,) in, s32 indexes out.

    Where the phases are the best ones for the `channel` in their metadata, that channel's noise is
    taken out first. Its power is the metadata's `noise_power`, or else this block's, or else it is
    estimated. `counters["denoised"]` counts those PDUs. Other phases are sent as they are.

    Where they are the best ones for several `links`, the bits are spent on those links' objective.
    The `precoder` and the `combiner` then become those for the pattern that will be applied.

    Port `expected` gives the pattern that the surface will apply, with its true `efficiency`.
    """

    def __init__(self, codec: Codec, noise_power: float | None = None) -> None:
        self.codec, self._review = _warmed_up(codec), Review(codec)
        self._seen = no_residuals(*codec.panel.shape)
        self.set_noise_power(noise_power)
        self._review_due = 0.0
        super().__init__(("out", "expected"))

    def set_codec(self, codec: Codec) -> None:
        """Change the budget or the effort while the flowgraph runs."""
        if codec.fingerprint != self.codec.fingerprint:
            raise RisError("a running link can change only what its decoder does not depend on")
        self.codec, self._review = _warmed_up(codec), Review(codec)

    def set_noise_power(self, noise_power: float | None) -> None:
        """The variance on each cell, in the channels' own scale. 0 takes them as they are."""
        if noise_power is not None:
            noise_powers(np.array(noise_power), 1)
        self.noise_power = noise_power

    def convert(self, pdus: list[Pdu]) -> None:
        review = self._review
        if has_links(pdus) and self._convert_links(review, pdus):
            return
        targets = self._targets(review.codec, pdus, review.codec.can_fit_noise)
        messages = review.codec.encode_batch(targets.phases, targets.magnitudes)
        for pdu, indexes in zip(pdus, messages, strict=True):
            self.publish(pdu.with_data(indexes))

        if self.is_connected("expected") or time.monotonic() >= self._review_due:
            began = time.thread_time()
            self._guarded(lambda: self._look_back(review, pdus, targets, messages))
            pause = max(REVIEW_SECONDS, (time.thread_time() - began) / _REVIEW_SHARE)
            self._review_due = time.monotonic() + pause

    def _convert_links(self, review: Review, pdus: list[Pdu]) -> bool:
        """False, and nothing is sent, if another block has changed the links' own phases."""
        codec, panel = review.codec, review.codec.panel
        channels = linked_channels(pdus, panel.cells, panel.direct_path, self._noise(pdus))
        assert channels.links is not None
        phases = to_phases([pdu.data for pdu in pdus], panel.cells, panel.cols)
        agreement = np.cos(phases - channels.links.wanted_phases(panel)).mean(axis=1)
        if not (agreement > _SAME_PHASES).all():
            if len(pdus) > 1:
                raise RisError("some of these phases are not those of their links")
            return False
        poor_before = review.poor
        payloads, denoised = codec.payloads_and_truth(channels, self._seen)
        patterns, bits = codec.patterns_for(payloads), sum(map(codec.payload_bits, payloads))
        efficiency = review.add_denoised(denoised, patterns, bits / len(payloads))
        results = [pdu.copy() for pdu in pdus]
        set_beamformers(results, channels.links, panel.response(patterns))
        for result, payload in zip(results, payloads, strict=True):
            self.publish(result.with_data(codec.unpack(payload)))
        self._report(review, poor_before, results, patterns, efficiency)
        return True

    def _targets(self, codec: Codec, pdus: list[Pdu], denoise: bool) -> _Targets:
        phases = to_phases([pdu.data for pdu in pdus], codec.panel.cells, codec.panel.cols)
        channels = [pdu.get_vector(keys.CHANNEL) for pdu in pdus]
        if all(channel is None for channel in channels):
            return _Targets(phases)
        cascaded = to_rows(channels, np.complex64, codec.panel.cells)
        magnitudes = relative_magnitudes(cascaded)
        if not denoise:
            return _Targets(phases, magnitudes)
        estimates = Channels(cascaded, None, self._noise(pdus))
        cleaned, certainty, noise = codec.denoised(estimates, self._seen)
        if not noise.any():
            return _Targets(phases, magnitudes)
        # The sum's angle is that of the direct path, which the cleaned phases keep.
        received = (cascaded * phasors(phases)).sum(axis=1)
        is_noisy = (noise > 0) & (np.abs(received) > _SAME_PHASES * np.abs(cascaded).sum(axis=1))
        turn = received if codec.panel.direct_path else None
        best, weights = Channels(cleaned.cascaded, turn).targets(codec.panel)
        self.counters["denoised"] += int(is_noisy.sum()) * codec.can_fit_noise
        phases[is_noisy], magnitudes[is_noisy] = best[is_noisy], weights[is_noisy]
        return _Targets(phases, magnitudes, np.where(is_noisy, certainty, 1))

    def _noise(self, pdus: list[Pdu]) -> np.ndarray | None:
        stated = [pdu.get(keys.NOISE_POWER, float) for pdu in pdus]
        stated = [self.noise_power if each is None else each for each in stated]
        if all(each is None for each in stated):
            return None
        # If only some PDUs have one, this refuses them, and each then comes on its own.
        return noise_powers(np.array(stated, float), len(pdus))

    def _look_back(
        self, review: Review, pdus: list[Pdu], targets: _Targets, messages: Sequence[np.ndarray]
    ) -> None:
        codec, poor_before = review.codec, review.poor
        patterns, bits = codec.decode_batch(messages), float(codec.bits)
        if not codec.can_fit_noise:
            targets = self._targets(codec, pdus, denoise=True)
        if codec.budget.length_is_free:
            bits = sum(8 * len(codec.pack(message)) for message in messages) / len(messages)
        efficiency = review.add(*targets[:2], patterns, bits, targets.certainty)
        self._report(review, poor_before, pdus, patterns, efficiency)

    def _report(
        self,
        review: Review,
        poor_before: int,
        pdus: list[Pdu],
        patterns: np.ndarray,
        efficiency: np.ndarray,
    ) -> None:
        if review.misfits:
            self.warn(review.misfit_advice)
        if review.poor > poor_before:
            self.warn(f"on some input, {review.poor_advice}")
        if self.is_connected("expected"):
            for pdu, pattern, share in zip(pdus, patterns, efficiency.tolist(), strict=True):
                self.publish(pdu.with_data(pattern).set(keys.EFFICIENCY, share), "expected")


def _warmed_up(codec: Codec) -> Codec:
    """A codec loads its search on first use, so that a controller never has to."""
    flat = Channels(phasors(-codec.panel.cell_offsets)[None], np.ones(1, np.complex64))
    patterns = codec.patterns_for(codec.payloads_and_truth(flat)[0])
    Review(codec).add(*flat.targets(codec.panel), patterns, codec.bits)
    return codec
