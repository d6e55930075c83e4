"""Learns a channel from pilots, across the control link."""

import contextlib
import itertools
import math
import queue
import time
from collections.abc import Callable, Generator, Iterator
from functools import partial

import numpy as np
import pmt

from ris_feedback.channel.walks import check_interval
from ris_feedback.codecs import Codec
from ris_feedback.core.errors import RisError
from ris_feedback.pilots import Reading, SoundingSchedule
from ris_feedback.pilots.reader import DEFAULT_SLOT_SAMPLES, MAX_SLOT_SAMPLES, check_slot
from ris_feedback.pilots.schedule import SlotsTooShort
from ris_feedback.sounding import DEFAULT_PILOTS, Estimate, Sounder
from ris_feedback.sounding.following import TrackingSounder

from ..runtime import keys
from ..runtime.pdu import Pdu, Pmt
from ..runtime.source import MessageSource
from ..runtime.vectors import Vector

ATTEMPTS = 8
"""Times that a frame is sent before the link or the panel counts as gone."""
LENGTHENING, MOST_LENGTHENING = 4, 64
"""A sounding that fails is made again with slots that are longer by the first, up to the second."""
READING_SECONDS = 60.0
POLL_SECONDS = 0.05
_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples spread evenly, so the data of a walk meets every part of the steps alike."""


class _Silence(RisError):
    """No further sounding would get an answer either."""


class sounder(MessageSource):
    """Sounds `count` channels one after another, or endless ones for 0. See `Sounder`.

    Port `sounding` names each pattern for an index packer. Once the phase sink has sent it to port
    `applied`, port `slot` gives it to a pilot reader and a surface channel, with `samples` and the
    sounding's number as `draw`. The reader answers on port `reading`, with a complex `gain`. A
    frame that is not applied within `timeout` seconds is sent again. A `gain` that is a c32 vector,
    of the subcarriers or antennas of one pilot, gives an estimate of as many links.

    Each c32 (cells,) estimate goes to `out`, with its `noise_power` and `direct` path. Its pattern
    must come back on `applied`, too. With `data_samples`, that pattern gets a slot of this length,
    and so does a random one before the sounding. Their `stage` is "after" and "before".
    A sounding whose readings bear out no estimate is logged, and leaves a random pattern.

    With `follow`, all soundings are of one user who may move, and only a search takes all the
    `pilots`. See `TrackingSounder`. They are timed by this host's clock, or in a simulation by
    the `interval` in seconds between the steps of a walk. The slot "after" then has a `time`
    within its step.

    `counters` has the `soundings`, those that `failed`, those that had `lost` the user, their
    `pilots`, the `references`, and the frames `sent_again`.
    """

    supersedes = False

    def __init__(
        self,
        codec: Codec,
        pilots: int = DEFAULT_PILOTS,
        count: int = 1,
        samples_per_pattern: int = DEFAULT_SLOT_SAMPLES,
        data_samples: int = 0,
        *,
        follow: bool = False,
        interval: float | None = None,
        full: bool = False,
        min_gain_db: float = 0.0,
        timeout: float = 5.0,
        seed: int = 0,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise RisError(f"a timeout is a positive number of seconds, not {timeout}")
        if count < 0 or seed < 0:
            raise RisError(f"the count and the seed are 0 or more, not {min(count, seed)}")
        if follow and (full or min_gain_db):
            raise RisError("a sounder that follows its user takes neither `full` nor `min_gain_db`")
        self.estimate: Estimate | None = None
        """The newest."""
        self.samples_per_pattern = self._first_samples = check_slot(samples_per_pattern)
        """It grows if the panel switches too late, or if the pilot is too weak to be heard."""
        self._data_samples = data_samples and check_slot(data_samples)
        self._new_sounder = partial(
            Sounder,
            codec.panel,
            pilots,
            site_factor=codec.site_factor,
            full=full,
            min_gain_db=min_gain_db,
        )
        self._codebook = self._new_sounder().codebook
        self._new_follower = partial(
            TrackingSounder, codec.panel, search=pilots, site_factor=codec.site_factor
        )
        self._follower: TrackingSounder | None = None
        self._follow, self._timeout = follow, timeout
        self._interval = None if interval is None else check_interval(interval)
        self._rng = np.random.default_rng(seed)
        self._draw, self._slots = 0, itertools.count()
        self._arrived: dict[str, queue.SimpleQueue[Pdu]] = {
            port: queue.SimpleQueue() for port in ("applied", "reading")
        }
        inputs = {"applied": self._on_applied, "reading": self._on_reading}
        draws = range(count) if count else itertools.count()
        super().__init__(self._soundings(iter(draws)), 0, inputs, ("out", "sounding", "slot"))

    def _on_applied(self, pdu: Pdu) -> None:
        pdu.phases(self._codebook.panel.cells)
        self._arrived["applied"].put(pdu)

    def _on_reading(self, pdu: Pdu) -> None:
        if (gain := _gain_of(pdu)) is not None and not np.isfinite(gain).all():
            raise RisError("a reading's `gain` is NaN or infinity")
        if pdu.get(keys.SLOT, int) is None:
            raise RisError("a reading needs the metadata of its slot")
        self._arrived["reading"].put(pdu)

    # These yield None while they wait, so that a stop leaves the sounding where it is.

    def _soundings(self, draws: Iterator[int]) -> Iterator[None]:
        for self._draw in draws:
            number = int(self._rng.integers(1, self._codebook.orthogonal_count))
            random = self._codebook.orthogonal_payload(number)
            if self._data_samples:
                yield from self._carry_data((yield from self._apply(random)), keys.BEFORE)
            self.counters["soundings"] += 1
            try:
                self.estimate = yield from self._sound()
            except _Silence:
                raise
            except RisError as error:
                self.counters["failed"] += 1
                self.fail(error, "a sounding gave no estimate: ")
                pattern = yield from self._apply(random)  # Rather than a beam at no one.
            else:
                pattern = yield from self._update(self.estimate)
            if self._interval:
                pattern.set(
                    keys.TIME, (self._draw + (self._draw + 1) * _GOLDEN % 1) * self._interval
                )
            if self._data_samples:
                yield from self._carry_data(pattern, keys.AFTER)

    def _sound(self) -> Generator[None, None, Estimate]:
        """Longer slots are kept only if they help."""
        samples = self.samples_per_pattern
        longest = min(MOST_LENGTHENING * self._first_samples, MAX_SLOT_SAMPLES)
        while True:
            try:
                estimate = yield from self._sound_with(samples)
            except SlotsTooShort as error:
                if (samples := samples * LENGTHENING) > longest:
                    raise
                self.warn(f"{error}; trying slots of {samples} samples", "longer slots")
            else:
                self.samples_per_pattern = samples
                return estimate

    def _sound_with(self, samples: int) -> Generator[None, None, Estimate]:
        sounder, self._follower = self._next_sounder(), None  # A failure makes it search anew.
        schedule = SoundingSchedule(sounder)
        try:
            for number, payload in enumerate(schedule):
                pattern = yield from self._apply(payload)
                if not number:
                    pattern.set(keys.FRESH, True)
                schedule.record((yield from self._read(pattern, samples)))
            estimate = schedule.estimate()
        finally:
            self.counters.update(
                pilots=schedule.pilots, references=schedule.references, lost=int(sounder.lost)
            )
        self._follower = sounder if isinstance(sounder, TrackingSounder) else None
        return estimate

    def _next_sounder(self) -> Sounder:
        seed = int(self._rng.integers(1 << 32))
        if not self._follow:
            return self._new_sounder(seed=seed)
        now = self._draw * self._interval if self._interval else time.monotonic()
        return (self._follower or self._new_follower(seed=seed)).begin(now)

    def _apply(self, payload: bytes) -> Generator[None, None, Pdu]:
        wanted = self._codebook.pattern(payload)

        def is_wanted(pdu: Pdu) -> bool:
            return pdu.has(keys.SOUNDING) and np.array_equal(pdu.array(np.float32), wanted)

        return (yield from self._send(Pdu.of(payload), "sounding", is_wanted))

    def _update(self, estimate: Estimate) -> Generator[None, None, Pdu]:
        pdu = Pdu.of(estimate.channel.astype(np.complex64)).set(keys.DRAW, self._draw)
        pdu.set(keys.NOISE_POWER, float(estimate.noise_power))
        if estimate.channel.ndim == 1:
            pdu.set(keys.DIRECT, complex(estimate.direct))
        else:
            direct = np.full(links := len(estimate.channel), estimate.direct, np.complex64)
            pdu.set(keys.LINK_SHAPE, links).set(keys.LINK_DIRECT, direct)
        return (yield from self._send(pdu, "out", lambda applied: not applied.has(keys.SOUNDING)))

    def _send(
        self, pdu: Pdu, port: str, is_answer: Callable[[Pdu], bool]
    ) -> Generator[None, None, Pdu]:
        for attempt in range(ATTEMPTS):
            self.counters["sent_again"] += attempt > 0
            self.publish(pdu, port)
            if applied := (yield from self._await("applied", is_answer, self._timeout)):
                return applied
        raise _Silence("no pattern comes back on port `applied`; check the link and the panel")

    def _carry_data(self, pattern: Pdu, stage: Pmt) -> Iterator[None]:
        """The first slot lets the panel switch, and the reader find the frequency."""
        yield from self._read(pattern, self.samples_per_pattern)
        yield from self._read(pattern.set(keys.STAGE, stage), self._data_samples)

    def _read(self, pattern: Pdu, samples: int) -> Generator[None, None, Reading]:
        number = next(self._slots)
        slot = pattern.without(keys.LIVE)
        slot.set(keys.SLOT, number).set(keys.DRAW, self._draw).set(keys.SAMPLES, samples)
        self.publish(slot, "slot")
        reading = yield from self._await(
            "reading", lambda pdu: pdu.get(keys.SLOT, int) == number, READING_SECONDS
        )
        if reading is None:
            raise _Silence("no reading comes back on port `reading`; check the receiver's stream")
        return Reading(
            _gain_of(reading),
            gain_noise=reading.get(keys.NOISE_POWER, float, 0.0),
            is_reference=reading.has(keys.REFERENCE),
            wants_reference=reading.has(keys.WANTS_REFERENCE),
            is_unsteady=reading.has(keys.UNSTEADY),
        )

    def _await(
        self, port: str, is_answer: Callable[[Pdu], bool], seconds: float
    ) -> Generator[None, None, Pdu | None]:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                if is_answer(pdu := self._arrived[port].get(timeout=min(left, POLL_SECONDS))):
                    return pdu
            if self.stopping.is_set():
                yield None
                deadline = time.monotonic() + seconds
        return None


def _gain_of(reading: Pdu) -> complex | np.ndarray | None:
    gain = reading.get_pmt(keys.GAIN)
    if gain is None or not pmt.is_c32vector(gain):
        return reading.get(keys.GAIN, complex)
    if not pmt.length(gain):
        raise RisError("a reading's `gain` is an empty vector")
    return Vector(gain).array(np.complex64)
