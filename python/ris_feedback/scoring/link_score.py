"""Scores a simulated link by matching what was applied with what was sent."""

import itertools
import math
import time
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..channel import Channels
from ..channel.denoising.repeats import no_residuals
from ..channel.walks import Step
from ..codecs import Codec
from ..joint import SolvedLinks
from ..panel import PHASE_TOLERANCE
from .codec_score import Score
from .walk_score import DEFAULT_TRANSMIT_SNR_DB, WalkScore, describe_walk, rates

USEFUL_RATES = 0.25, 16
"""bit/s/Hz."""
MAX_IN_FLIGHT_VALUES = 1 << 24
"""Channel values kept for frames under way. Past that, the oldest frame is taken as lost."""
_LEAST_IN_FLIGHT = 512
"""More than the queues of a flowgraph hold."""


class Update(NamedTuple):
    """One frame as the base station sent it."""

    user: int
    cascaded: np.ndarray
    direct: complex | None
    payload: bytes
    deadline: float = math.inf
    """`time.monotonic` after which it is taken as lost, so that a live view shows outages."""
    step: Step | None = None
    """Of a user who moves on while the panel holds the pattern."""
    bits: int = 0
    """Of its frame, and of the repeats since the update before it."""
    links: SolvedLinks | None = None
    """One draw, if `cascaded` is the combined channel of several links."""
    noise_power: float | None = None
    """Of `cascaded`, where it is known. A noisy update gets the score to expect on the truth."""


def updates_for(codec: Codec, channels: Channels) -> list[Update]:
    """What user 0 is sent for each draw."""
    payloads = codec.payloads_for(channels)
    directs = [None] * len(channels) if channels.direct is None else channels.direct.tolist()
    links = channels.links
    return [
        Update(0, *fields, links=links and links[draw : draw + 1])
        for draw, fields in enumerate(zip(channels.cascaded, directs, payloads, strict=True))
    ]


class Outcome(NamedTuple):
    update: Update
    pattern: np.ndarray
    """What the panel holds afterwards."""
    lost: bool
    since: float | None = None
    """The simulated time from which the panel has that pattern for this user, if it is new."""


def patterns_differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For patterns (..., cells)."""
    differ: np.ndarray = (first != second).any(axis=-1)
    if differ.any():
        differ = np.abs(np.sin((first - second) / 2)).max(axis=-1) > PHASE_TOLERANCE
    return differ


class LinkScore:
    """Every update sent ends as applied or lost. A lost one scores the pattern still held.

    Call `sent` and `applied` as frames go by, and `settle` to score what they have decided.
    Updates that have a `step` are scored over time, in `walk`.
    """

    def __init__(
        self,
        codec: Codec,
        transmit_snr_db: float = DEFAULT_TRANSMIT_SNR_DB,
        keep_trace: bool = False,
    ) -> None:
        self.score = Score()
        self.walk = WalkScore(codec.panel, transmit_snr_db, keep_trace)
        self.lost = 0
        self.wrong = 0
        self.decided: list[Outcome] = []
        self._codec = codec
        self._transmit_snr_db = transmit_snr_db
        self._in_flight: deque[tuple[int, Update]] = deque()
        self._most_in_flight = min(MAX_IN_FLIGHT_VALUES // codec.panel.cells, 1 << 14)
        self._overdue: dict[int, Update] = {}
        self._held = codec.panel.realise(np.zeros(codec.panel.cells, np.float32))
        self._held_for: int | None = None
        self._rate_sums = np.zeros(2)
        self._seen = no_residuals(*codec.panel.shape)

    @property
    def frames(self) -> int:
        return self.score.count

    def sent(self, sequence: int, update: Update) -> None:
        self._overdue.pop(sequence, None)
        if update.links is not None:
            room = max(MAX_IN_FLIGHT_VALUES // update.links.gains.size, _LEAST_IN_FLIGHT)
            self._most_in_flight = min(self._most_in_flight, room)
        while self._in_flight and self._in_flight[0][1].deadline <= time.monotonic():
            number, oldest = self._in_flight[0]
            self._overdue[number] = oldest
            self._lose(1)
            if len(self._overdue) > self._most_in_flight:
                del self._overdue[next(iter(self._overdue))]
        self._lose(len(self._in_flight) + 1 - self._most_in_flight)
        self._in_flight.append((sequence, update))

    def applied(self, sequence: int, pattern: np.ndarray, since: float | None = None) -> None:
        """`since` is the simulated time of its arrival, if that is later than its sending."""
        position = next(
            (at for at, sent in enumerate(self._in_flight) if sent[0] == sequence), None
        )
        if position is not None:
            self._lose(position)
            update = self._in_flight.popleft()[1]
            if since is None and update.step:
                since = update.step.time
            self.decided.append(Outcome(update, pattern, False, since))
            self._held_for = update.user
        elif sequence in self._overdue:
            self.lost -= 1
            self.wrong += int(self._differ(pattern[None], [self._overdue.pop(sequence).payload])[0])
        else:
            self.wrong += 1
        self._held = pattern

    def close(self) -> None:
        """No more frames will arrive."""
        self._lose(len(self._in_flight))

    def _lose(self, count: int) -> None:
        for _ in range(count):
            update = self._in_flight.popleft()[1]
            since = update.step.time if update.step and update.user != self._held_for else None
            self.decided.append(Outcome(update, self._held, True, since))

    def _differ(self, patterns: np.ndarray, payloads: list[bytes]) -> np.ndarray:
        """Which of `patterns` (count, cells) are not what their payloads decode to."""
        return patterns_differ(patterns, self._codec.patterns_for(payloads))

    def settle(self) -> list[tuple[Outcome, float]]:
        """Score the decided updates in batches, and return each with its η."""
        outcomes, self.decided = self.decided, []
        runs = itertools.groupby(
            outcomes,
            lambda outcome: (_kind_of(outcome.update.links), outcome.update.noise_power is None),
        )
        return [scored for _, run in runs for scored in self._settle([*run])]

    def _settle(self, outcomes: list[Outcome]) -> list[tuple[Outcome, float]]:
        panel, updates = self._codec.panel, [outcome.update for outcome in outcomes]
        direct = np.array([update.direct for update in updates]) if panel.direct_path else None
        sets = [update.links for update in updates if update.links is not None]
        cascaded = np.array([update.cascaded for update in updates])
        stated = [update.noise_power for update in updates if update.noise_power is not None]
        noise, links = (
            np.array(stated) if stated else None,
            SolvedLinks.joined(sets) if sets else None,
        )
        truth = self._codec.denoised(Channels(cascaded, direct, noise, links), self._seen)
        patterns = np.array([outcome.pattern for outcome in outcomes])
        lost = np.array([outcome.lost for outcome in outcomes])
        payloads = [update.payload for update in updates]

        self.lost += int(lost.sum())
        self.wrong += int((self._differ(patterns, payloads) & ~lost).sum())
        bits = sum(map(self._codec.payload_bits, payloads))
        responses = panel.response(patterns)
        efficiency = self.score.add(truth, patterns, panel, bits, responses)
        achieved = rates(truth.channels, responses, panel, self._transmit_snr_db)
        self._rate_sums += achieved.sum(axis=1)
        return [
            (outcome, self._over_time(outcome, at_once))
            for outcome, at_once in zip(outcomes, efficiency.tolist(), strict=True)
        ]

    def _over_time(self, outcome: Outcome, at_once: float) -> float:
        update = outcome.update
        if update.step is None:
            return at_once
        if outcome.since is not None:
            self.walk.show(update.user, outcome.since, outcome.pattern)
        efficiency = self.walk.add(update.step, update.bits)[1]
        return at_once if efficiency is None else efficiency

    def summary(self) -> dict[str, float]:
        """Figures of the updates settled so far."""
        sent = self.score.count
        rate, ideal_rate = (self._rate_sums / max(sent, 1)).tolist()
        return {
            "sent": sent,
            "applied": sent - self.lost,
            "lost": self.lost,
            "wrong": self.wrong,
            **self.score.summary(),
            "rate": rate,
            "ideal_rate": ideal_rate,
            **(self.walk.summary() if self.walk.seconds else {}),
        }


def _kind_of(links: SolvedLinks | None) -> object:
    return links and (links.shape, links.objective)


def describe(summary: Mapping[str, float], with_nmse: bool = False) -> str:
    """A link's summary as lines for a person.

    The NMSE means something only for a codec that keeps the common phase. The achievable rate is
    left out where the channel's scale and the transmit SNR give one at which no link is run.
    """
    lines = [
        "efficiency       {efficiency:.3f} ({efficiency_db:.2f} dB), "
        "5th percentile {efficiency_5th_percentile:.3f}",
        "bits per update  {bits:.4g}",
    ]
    if "seconds" in summary:
        lines += describe_walk(summary)
    if with_nmse and "nmse" in summary:
        lines.append("NMSE             {nmse:.3f}")
    if USEFUL_RATES[0] <= summary["ideal_rate"] <= USEFUL_RATES[1]:
        lines.append(
            "achievable rate  {rate:.2f} bit/s/Hz, against {ideal_rate:.2f} with ideal phases"
        )
    lines.append("frames           {sent} sent, {applied} applied, {lost} lost, {wrong} wrong")
    return "\n".join(lines).format(**summary)
