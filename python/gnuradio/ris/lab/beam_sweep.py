"""Finds a beam from measured powers."""

import contextlib
import itertools
import queue
import time
from collections.abc import Generator, Iterator

import numpy as np
import pmt

from ris_feedback.core.errors import RisError
from ris_feedback.core.metrics import decibels
from ris_feedback.panel import Panel
from ris_feedback.sweep import DEFAULT_MEASUREMENTS, BeamSweep
from ris_feedback.sweep.search import Trial, check_power

from ..runtime import keys
from ..runtime.pdu import Pdu, Pmt
from ..runtime.source import MessageSource

ATTEMPTS = 3
"""Times that a pattern is proposed before the sweep goes on without its reading."""
MAX_SKIPPED = 3
"""Patterns in a row without a reading, after which the meter counts as gone."""
POLL_SECONDS = 0.05


class beam_sweep(MessageSource):
    """Proposes f32 (cells,) patterns on `out`, one for each reading on `power`, then the best.

    A reading is a PDU with `power_db`, a PDU of c32 samples, or a number of dB. One that carries
    a proposal's `draw` counts for that proposal only. One without counts if it arrives at least
    `settle` seconds after the proposal or, if `acknowledged`, after the phase sink has sent that
    to port `applied`. Readings are counted as `measured` or `ignored`, and waits of `timeout`
    seconds more as `timed_out`.

    The winner also goes to port `best`, with its `power_db`, and its `azimuth` and `elevation` in
    degrees for a transmitter at the angles of `source`. Then the flowgraph ends, or the
    next sweep begins `repeat_after` seconds later.
    """

    supersedes = False

    def __init__(
        self,
        panel: Panel | str = "32x32",
        measurements: int = DEFAULT_MEASUREMENTS,
        settle: float = 0.1,
        timeout: float = 1.0,
        repeat_after: float = 0.0,
        print_result: bool = False,
        acknowledged: bool = False,
        source: tuple[float, float] | None = None,
    ) -> None:
        if not (0 <= settle < np.inf and 0 <= repeat_after < np.inf):
            raise RisError("the times to settle and to repeat after are zero or more seconds")
        if not 0 < timeout < np.inf:
            raise RisError(f"a timeout is a positive number of seconds, not {timeout}")
        self.best: Trial | None = None
        """The winner of the last sweep."""
        self._sweep = BeamSweep(panel, measurements, source=source)
        self._source = source
        self._settle, self._timeout, self._repeat_after = settle, timeout, repeat_after
        self._print_result = print_result
        self._acknowledged = acknowledged
        self._draws = itertools.count()
        self._open: int | None = None
        """The number of the proposal whose reading is awaited."""
        self._shown: tuple[int | None, float] = None, 0.0
        """The number of the proposal on the panel, and since when."""
        self._readings: queue.SimpleQueue[tuple[int, float]] = queue.SimpleQueue()
        inputs = {"power": self._on_power, "applied": self._on_applied}
        super().__init__(self._proposals(), 0, inputs, ("out", "best"))

    def parse(self, port: str, message: Pmt) -> Pdu:
        return Pdu.of_control(message, keys.POWER_DB)

    def _on_power(self, pdu: Pdu) -> None:
        power_db, draw = check_power(_power_db(pdu)), pdu.get(keys.DRAW, int)
        shown, since = self._shown
        if draw is None and time.monotonic() >= since + self._settle:
            draw = shown
        if draw is not None and draw == self._open:
            self._readings.put((draw, power_db))
        else:
            self.counters["ignored"] += 1

    def _on_applied(self, pdu: Pdu) -> None:
        self._shown = pdu.get(keys.DRAW, int), time.monotonic()

    # These yield None while they wait, so that a stop leaves the sweep where it is.

    def _proposals(self) -> Iterator[Pdu | None]:
        for seed in itertools.count(1):
            yield from self._run_sweep()
            yield from self._announce()
            if not self._repeat_after:
                return
            due = time.monotonic() + self._repeat_after
            while self.stopping.wait(due - time.monotonic()):
                yield None
            last = self._sweep
            self._sweep = BeamSweep(last.panel, last.measurements, seed, source=self._source)

    def _run_sweep(self) -> Iterator[None]:
        skipped = 0
        for pattern in self._sweep:
            power_db = yield from self._measure(pattern)
            if power_db is not None:
                skipped = 0
                self.counters["measured"] += 1
                self._sweep.record(pattern, power_db)
            elif (skipped := skipped + 1) == MAX_SKIPPED:
                self.fail(RisError("no readings arrive at port `power`, so the sweep ends early"))
                return

    def _measure(self, pattern: np.ndarray) -> Generator[None, None, float | None]:
        self._open = draw = next(self._draws)
        if not self._acknowledged:
            self._shown = draw, time.monotonic()
        try:
            for _ in range(ATTEMPTS):
                self.publish(Pdu.of(pattern).set(keys.DRAW, draw))
                power_db = yield from self._await_reading(draw)
                if power_db is not None:
                    return power_db
                self.counters["timed_out"] += 1
                self.warn("a pattern's reading did not arrive in time")
            return None
        finally:
            self._open = None

    def _await_reading(self, draw: int) -> Generator[None, None, float | None]:
        patience = self._settle + self._timeout
        deadline = time.monotonic() + patience
        while (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                read_for, power_db = self._readings.get(timeout=min(left, POLL_SECONDS))
                if read_for == draw:
                    return power_db
            if self.stopping.is_set():
                yield None
                deadline = time.monotonic() + patience
        return None

    def _announce(self) -> Iterator[Pdu]:
        best, direction = self._sweep.best, self._sweep.direction
        if best is None or direction is None:
            return
        self.best = best
        if self._sweep.doubtful:
            self.warn("the best pattern hardly stands out, so noise may have chosen it")
        if self._print_result:
            print(self._sweep.describe(), flush=True)
        winner = Pdu.of(best.pattern).set(keys.DRAW, next(self._draws))
        yield winner
        winner.set(keys.AZIMUTH, direction.azimuth).set(keys.ELEVATION, direction.elevation)
        self.publish(winner.set(keys.POWER_DB, float(best.power_db)), "best")


def _power_db(pdu: Pdu) -> float:
    power_db = pdu.get(keys.POWER_DB, float)
    if power_db is not None:
        return power_db
    if not pmt.is_c32vector(pdu.vector) or not len(pdu.data):
        raise RisError("a reading needs `power_db` in its metadata, or complex samples")
    return decibels(np.square(np.abs(pdu.array(np.complex64)), dtype=float).mean())
