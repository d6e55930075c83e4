"""Scores a codec from its payload bytes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..channel import Channels
from ..channel.denoising import Denoised
from ..codecs import Codec
from ..core import metrics
from ..core.phase import optimal_phases
from ..core.words import counted
from ..panel import Panel
from .noise_tally import NoiseTally


@dataclass
class Score:
    """Running figures of any number of updates, in constant memory."""

    transmit_snr_db: float | None = None
    """With it, channels of several links are scored by their achievable rate too."""
    rate_sums: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Of the patterns, and of the optimum."""
    count: int = 0
    blocked: int = 0
    """Draws that `add_round_trip` left out, as no pattern serves their user."""
    bits: int = 0
    efficiency_sum: float = 0
    squared_error: float = 0
    squared_phase: float = 0
    histogram: np.ndarray = field(default_factory=lambda: np.zeros(10_001, int), repr=False)
    """Updates by η, in steps of 0.0001."""
    noise: NoiseTally = field(default_factory=NoiseTally, repr=False)

    def add(
        self,
        truth: Channels | Denoised,
        patterns: np.ndarray,
        panel: Panel,
        bits: int,
        responses: np.ndarray | None = None,
    ) -> np.ndarray:
        """Count `patterns` (count, cells) that took `bits` in all, and return their η (count,).

        A caller that has the panel's `responses` to them may save the work.
        """
        if isinstance(truth, Denoised):
            self.noise.add(truth)
        channels = truth.channels if isinstance(truth, Denoised) else truth
        direct = channels.direct_at(panel)
        responses = panel.response(patterns) if responses is None else responses
        efficiency = truth.efficiency(responses, panel)
        if channels.links is not None and self.transmit_snr_db is not None:
            self.rate_sums += channels.links.rates(responses, self.transmit_snr_db).sum(axis=1)
        optimal = optimal_phases(channels.cascaded * panel.cell_factors, direct)
        error, energy = metrics.nmse_terms(optimal, patterns)
        self.count += len(patterns)
        self.bits += bits
        self.efficiency_sum += float(efficiency.sum())
        self.squared_error += error
        self.squared_phase += energy
        np.add.at(self.histogram, np.rint(efficiency * 10_000).astype(int), 1)
        return efficiency

    @property
    def efficiency(self) -> float:
        return self.efficiency_sum / max(self.count, 1)

    def summary(self) -> dict[str, float]:
        fifth = np.searchsorted(np.cumsum(self.histogram), 0.05 * self.count) / 10_000
        rate, ideal_rate = (self.rate_sums / max(self.count, 1)).tolist()
        return {
            "bits": self.bits / max(self.count, 1),
            "efficiency": self.efficiency,
            "efficiency_db": metrics.decibels(self.efficiency),
            "efficiency_5th_percentile": float(fifth),
            "nmse": self.squared_error / max(self.squared_phase, 1e-30),
            **({"rate": rate, "ideal_rate": ideal_rate} if ideal_rate else {}),
        }


def add_round_trip(score: Score, codec: Codec, channels: Channels) -> None:
    served = channels.served()
    score.blocked += len(channels) - len(served)
    if len(served):
        payloads, denoised = codec.payloads_and_truth(served)
        bits = sum(map(codec.payload_bits, payloads))
        score.add(denoised, codec.patterns_for(payloads), codec.panel, bits)


def evaluate(codec: Codec, batches: Iterable[Channels]) -> Score:
    score = Score()
    for channels in batches:
        add_round_trip(score, codec, channels)
    return score


def blocked_users(count: int) -> str:
    return f"{counted(count, 'blocked user')} (zero in every cell)"
