"""One complex reading for each pattern, from the samples that were received meanwhile."""

import cmath
import math
from collections import deque
from collections.abc import Hashable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ..core.errors import RisError
from .clock import Clock
from .envelope import HOP, Envelope
from .waveform import DEFAULT_SHARE, FREQUENCY, MAX_OFFSET, checked_share, find_tone

MIN_SLOT_SAMPLES, DEFAULT_SLOT_SAMPLES, MAX_SLOT_SAMPLES = 512, 2048, 1 << 22
CLEAR = 10.0
"""The SNR from which a phase is followed, and a pattern can be the reference."""
BETTER = 2.0
"""A pattern becomes the reference if it has this many times the power."""
PHASE_TOLERANCE, PHASE_LIMIT = 0.04, 0.15
"""Radians of error, at which the reference is wanted again, and at which a reading is withheld."""
MOST_UNCHECKED = 8
"""Slots after which the reference is wanted anyway, to see that it still reads the same."""
REFERENCE_TOLERANCE = 0.25
"""Of its amplitude."""
LONGEST_PAUSE = 1 << 18
"""Samples before a slot, through which the phase is still followed."""
CHECKED_SAMPLES = 2048
"""Of each slot, in which a tone that has been found is looked for again."""
RECENT = 3 * MOST_UNCHECKED
"""Slots among which there is a strong one."""
LEAST_SETTLED = 1 / 8
"""Of a slot."""
FIRST_SWITCHES, FIRST_SETTLING = 2, 1 / 8
"""Until the oscillators are known, the end of a slow switch passes for their drift. So the first
switches are taken to last at least this share of a slot."""


class Reading(NamedTuple):
    """What was read in one slot."""

    gain: complex | np.ndarray | None = None
    """What multiplies the transmitted samples, up to one phase that all readings of a channel
    share. None if no pilot has been heard yet, or if that phase is in doubt.
    A receiver of several subcarriers or antennas gives a vector (links,)."""
    power: float = 0.0
    """The gain's power. Noise and a drifting phase do not bias it, but can make it negative."""
    noise: float = 0.0
    """The power of the noise in one sample."""
    gain_noise: float = 0.0
    """What that noise adds to the gain, as a variance."""
    is_reference: bool = False
    """This pattern is the one to show again when a later reading `wants_reference`."""
    wants_reference: bool = False
    is_unsteady: bool = False
    """The panel switched at the slot's very end, or the reference no longer reads the same."""


class PilotReader:
    """Reads *slots*: runs of samples, in each of which the panel switches to a pattern.

    The switch may come at any time in the slot, or just before it. The reader follows the phase
    between the radios across each switch. Its errors add up, so it now and then asks to read the
    strongest pattern again, which is the *reference*.

    `share` is the pilot's. `max_offset` is the largest frequency offset, in cycles a sample.
    """

    def __init__(self, share: float = DEFAULT_SHARE, max_offset: float = MAX_OFFSET) -> None:
        if not 0 < max_offset <= MAX_OFFSET:
            raise RisError(f"a frequency offset can be up to {MAX_OFFSET:.0%} of the sample rate")
        self._share, self._max_offset = checked_share(share), max_offset
        self._clock: Clock | None = None
        self._time = 0
        """Samples so far."""
        self._before: deque[np.ndarray] = deque()
        """The latest of them, in which the panel had settled."""
        self._followed_until = 0
        self._delays: deque[tuple[float, float]] = deque(maxlen=16)
        """When the latest switches began and had settled, from the starts of their slots."""
        self._levels: deque[tuple[float, float]] = deque(maxlen=64)
        self._held: Hashable = None
        self._held_power = 0.0
        self.forget_channel()

    @property
    def frequency_offset(self) -> float:
        """Radians a sample, and 0 until the pilot has been heard."""
        return self._clock.frequency - 2 * np.pi * FREQUENCY if self._clock else 0.0

    def forget_channel(self) -> None:
        """Another user's channel follows. What is known of the radios and the panel stays."""
        self._reference: Hashable = None
        self._reference_gain, self._reference_noise = 0j, 0.0
        self._allowed_variance, self._unchecked = 0.0, 0
        self._variety = 0.0
        """The most that a pattern's amplitude has differed from the reference's, as a share."""
        self._held, self._held_power = None, 0.0

    def pass_over(self, samples: np.ndarray) -> None:
        """Take samples that came between two slots."""
        self._time += len(samples)
        self._before.append(samples.copy())
        while len(self._before) > 1 and sum(map(len, self._before)) > LONGEST_PAUSE:
            self._before.popleft()

    def read(self, samples: np.ndarray, pattern: Hashable) -> Reading:
        """Take a slot's `samples`, complex64. Equal values of `pattern` mean the same pattern."""
        check_slot(len(samples))
        window = np.concatenate([*self._before, samples])
        window[~np.isfinite(window)] = 0
        start, origin = self._time, self._time + len(samples) - len(window)
        self._time += len(samples)
        self._before.clear()
        searched = min(len(samples), CHECKED_SAMPLES) if self._clock else len(samples)
        clock = self._tune(window[-searched:], origin)
        if clock is None:
            return Reading()
        envelope = Envelope(window, origin, clock.frequency)

        first = self._cross_switch(clock, envelope, start, len(samples))
        settled = HOP * (len(envelope) - first)
        self._followed_until = self._time
        self._before.append(window[len(window) - max(settled, 0) // 2 :])
        after_reference = self._held == self._reference
        if settled < LEAST_SETTLED * len(samples):
            self._held, self._held_power = None, 0.0
            return Reading(wants_reference=self._reference is not None, is_unsteady=True)

        if pattern != self._held:
            clock.switch(to_reference=pattern == self._reference)
        self._held, self._held_power = pattern, _power(envelope, first)
        self._follow(clock, envelope, first, len(envelope), always=True)
        self._levels.append((self._held_power, envelope.noise))
        return self._reading(clock, envelope.noise / settled, len(samples), after_reference)

    def _tune(self, samples: np.ndarray, time: int) -> Clock | None:
        """Start anew if the tone has moved. A line weaker than the pilot's best is a spur."""
        found, bin_width = find_tone(samples, self._max_offset), 2 * np.pi / len(samples)
        strongest = max((level[0] for level in list(self._levels)[-RECENT:]), default=0)
        if found is None or found.power < strongest / BETTER:
            return self._clock
        if not self._clock or abs(found.frequency - self._clock.frequency) > 4 * bin_width + 1e-3:
            self._clock, self._followed_until = Clock(time, found.frequency, bin_width / 2), time
            self._levels.clear()
            self._held, self._held_power = None, 0.0
            if self._reference is not None:
                self._clock.lose_phase()
        return self._clock

    def _cross_switch(self, clock: Clock, envelope: Envelope, start: int, samples: int) -> int:
        """Follow the last pattern up to the switch, and return where the new one has settled."""
        unfollowed = envelope.place(self._followed_until)
        if switch := envelope.switch(clock.drift):
            began, settled = (envelope.time(place) - start for place in switch)
            self._delays.append((began, settled))
            slow = np.array(FIRST_SETTLING * samples)
            if len(self._delays) <= FIRST_SWITCHES and clock.drift(slow) > PHASE_TOLERANCE**2:
                switch = switch[0], max(switch[1], switch[0] + int(slow / HOP))
        else:  # A switch too small to be seen came when others did.
            began = min((delay[0] for delay in self._delays), default=-math.inf)
            settled = min(max((delay[1] for delay in self._delays), default=math.inf), samples / 2)
            switch = envelope.place(start + max(began, -start)), envelope.place(start + settled)
        self._follow(clock, envelope, unfollowed, min(switch))
        return max(switch[1], unfollowed)

    def _follow(
        self, clock: Clock, envelope: Envelope, first: int, end: int, always: bool = False
    ) -> None:
        """Show the clock the phases of the held pattern. With `always`, also one that is weak."""
        snr = max(self._held_power, 0) * HOP / envelope.noise
        if end > first and (always or snr * (end - first) >= CLEAR):
            for low, high in pairwise(_pieces(first, end, snr)):
                variance = 1 / (2 * max(snr * (high - low), 0.1))
                clock.observe(*envelope.phase(low, high), variance)

    def _reading(self, clock: Clock, noise: float, samples: int, after_reference: bool) -> Reading:
        """Of the held pattern, whose mean has `noise`."""
        power, reference = self._held_power, self._reference_gain
        size = math.sqrt(max(power + noise, 0))
        gain = cmath.rect(size, clock.lead + cmath.phase(reference))
        is_unsteady = is_in_doubt = False
        if self._held == self._reference:
            allowed = 4 * math.sqrt(noise + self._reference_noise)
            is_unsteady = abs(size - abs(reference)) > allowed + REFERENCE_TOLERANCE * abs(
                reference
            )
        elif self._reference is not None and not after_reference:
            is_in_doubt = power * (clock.lead_variance - PHASE_LIMIT**2) > 2 * noise
        if power > max(BETTER * abs(reference) ** 2, CLEAR * noise) and not is_in_doubt:
            clock.adopt()
            self._reference, self._reference_gain, self._reference_noise = self._held, gain, noise

        variance, is_reference = clock.phase_variance(samples / 2), self._held == self._reference
        self._unchecked = 0 if is_reference else self._unchecked + 1
        if is_reference:
            self._allowed_variance = variance + clock.phase_variance(0)
        # Beside a strong direct path, a small error of phase hides all that the patterns change.
        self._variety = max(self._variety, abs(size / (abs(reference) or size or 1) - 1))
        tolerance = PHASE_TOLERANCE * min(self._variety, 1)
        has_drifted = variance > self._allowed_variance + tolerance**2
        is_due = is_in_doubt or has_drifted or self._unchecked >= MOST_UNCHECKED
        # The data leaks into the noise of strong patterns.
        quiet = sorted(self._levels)[: len(self._levels) // 4 + 1]
        return Reading(
            None if is_in_doubt else gain / math.sqrt(self._share),
            power / self._share,
            sum(level[1] for level in quiet) / len(quiet),
            noise / self._share,
            is_reference,
            is_due and self._reference is not None,
            is_unsteady,
        )


def check_slot(samples: int) -> int:
    if not MIN_SLOT_SAMPLES <= samples <= MAX_SLOT_SAMPLES or samples % 1:
        raise RisError(
            f"a slot has {MIN_SLOT_SAMPLES} to {MAX_SLOT_SAMPLES} samples, not {samples}"
        )
    return int(samples)


def _power(envelope: Envelope, first: int) -> float:
    """The tone's, from `first` on. Short means lose less to drift, and have more noise."""
    end, noise = len(envelope), envelope.noise / HOP
    rough = float(np.mean(np.abs(envelope.values[first:]) ** 2)) - 0.75 * noise
    whole = abs(envelope.mean(first, end)) ** 2 - noise / (end - first)
    is_clear = rough > 4 * noise / math.sqrt(end - first)
    pieces = pairwise(_pieces(first, end, (rough if is_clear else whole) / noise))
    energy = sum((high - low) * abs(envelope.mean(low, high)) ** 2 - noise for low, high in pieces)
    return energy / (end - first)


def _pieces(first: int, end: int, snr: float) -> list[int]:
    """Bounds of pieces that each have a clear phase, for values of `snr`.

    They are shortest at both ends, which is where the phase is carried across a switch.
    """
    count = end - first
    least = max(math.ceil(CLEAR / max(snr, 1e-9)), 2)
    if count < 2 * least:
        return [first, end]
    sizes = [least]
    while 2 * sum(sizes) + 3 * (size := min(3 * sizes[-1], max(least, count // 8))) <= count:
        sizes.append(size)
    inner = list(accumulate(sizes, initial=0))
    if count - 2 * inner[-1] < least:
        inner[-1] = count // 2
        return [first + size for size in inner] + [end - size for size in inner[-2::-1]]
    return [first + size for size in inner] + [end - size for size in inner[::-1]]
