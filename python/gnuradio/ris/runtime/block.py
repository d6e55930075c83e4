"""The base of every message block: ports, errors, counters, flow control and shutdown.

GNU Radio's message queues have no limit. An `OutputPort` keeps them short by waiting. A PDU marked
`live` never waits; a newer one of the same user supersedes it instead. Sources of other modules do
not wait either, so past MAX_BACKLOG any PDU can be superseded.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from ris_feedback.core.errors import RisError

from . import internals
from .inbox import Inbox
from .internals import Pmt
from .output_port import OutputPort
from .pdu import Pdu
from .topology import Edge, Listener

log = logging.getLogger("gnuradio.ris")

MAX_BACKLOG = 8192

Handler = Callable[[Pdu], None]


class MessageBlock(Listener):
    """Calls the handler of each port in `inputs` with each PDU that arrives there.

    A handler refuses a PDU by raising RisError. `counters` holds the messages `received`, and of
    those the ones `malformed`, `superseded`, or `abandoned` until the next start. Any other
    exception is logged with its traceback, and counted under `bugs`.
    """

    runs_on_any_thread = False
    """Whether the block before this one may run its handler, when both are otherwise idle.

    Waking a thread takes longer than most handlers do, so this halves a quiet link's latency.
    """

    def __init__(
        self,
        inputs: Mapping[str, Handler],
        outputs: Iterable[str] = ("out",),
        in_sig: Sequence[type[np.generic]] | None = None,
        out_sig: Sequence[type[np.generic]] | None = None,
    ) -> None:
        super().__init__(in_sig, out_sig)
        self.counters: Counter[str] = Counter()
        self.last_error: str | None = None
        self.broke_off = False
        """An error, here or in a block that was done before this one, has cut the output short."""
        self._inputs = dict(inputs)
        self._has_stream_input = in_sig is not None
        for port in inputs:
            internals.add_input(self, port, partial(self._on_message, port))
            self.inboxes[port] = Inbox(self, port)
        self._outputs = {port: OutputPort(self, port) for port in outputs}
        self._system = internals.SystemPort(self, self._on_done, self._on_wake)
        self._handling = threading.Lock()
        self._thread_with_lone_pdu: int | None = None
        self._incoming: set[Edge] = set()
        self._running_feeders: set[MessageBlock] = set()
        self._unhandled: dict[str, list[Pdu]] = {port: [] for port in inputs}
        self._dones = 0
        self._warnings: Counter[str] = Counter()

    # For subclasses.

    def publish(self, pdu: Pdu, port: str = "out") -> None:
        self._outputs[port].send(pdu, self._thread_with_lone_pdu == threading.get_ident())

    def is_connected(self, port: str) -> bool:
        """Whether anything listens to an output port of the running block."""
        return self._outputs[port].routes.subscribers > 0

    def backlog(self, port: str) -> int:
        return self.inboxes[port].count()

    def parse(self, port: str, message: Pmt) -> Pdu:
        return Pdu.parse(message)

    def user_of(self, pdu: Pdu) -> Hashable:
        """A live PDU supersedes the older ones for which this is the same."""
        return pdu.user

    def caught_up(self) -> None:
        """Called after each run of messages."""

    def finish(self) -> None:
        """Called when all input has been handled, before done is passed on."""

    def drain(self, port: str, first: Pmt | None = None) -> None:
        """Handle all that is queued at `port`. One visit for many saves hand-offs of the GIL."""
        self.receive(port, self.inboxes[port].take(first))

    def receive(self, port: str, messages: list[Pmt | Pdu]) -> None:
        if not self.room.is_set():
            self.room.set()
        self.counters["received"] += len(messages)
        if resumed := self._unhandled[port]:
            self._unhandled[port] = []
            self.counters["abandoned"] -= len(resumed)
        self._handle_run(port, self._current(port, [*resumed, *messages]), len(messages) == 1)

    def take_over(self, port: str, pdu: Pdu) -> bool:
        if not (self.runs_on_any_thread and self._handling.acquire(blocking=False)):
            return False
        try:
            if self.inboxes[port].count() or self._unhandled[port] or self.stopping.is_set():
                return False
            self.counters["received"] += 1
            self._handle_run(port, [pdu], lone=True)
            self._guarded(self.caught_up)
            return True
        finally:
            self._handling.release()

    def hears_of_stops(self) -> bool:
        feeders, passed = self._running_feeders.copy(), {self}
        while feeders:
            if (feeder := feeders.pop()).is_publishing():
                return True
            passed.add(feeder)
            feeders |= feeder._running_feeders - passed
        return self.is_publishing()

    def is_publishing(self) -> bool:
        """Whether a thread of the block's own does its work, which leaves GNU Radio's idle."""
        return False

    def run_as_handler(self, step: Callable[[], None]) -> None:
        """Run `step` from another thread, between two handlers, unless the block has ended."""
        with self._handling:
            if not self.stopping.is_set():
                self._guarded(step)

    def _handle_run(self, port: str, pdus: list[Pdu], lone: bool) -> None:
        self._thread_with_lone_pdu = threading.get_ident() if lone else None
        self.handle(port, pdus)
        self._thread_with_lone_pdu = None

    def handle(self, port: str, pdus: list[Pdu]) -> None:
        handler = self._inputs[port]
        for pdu in pdus:
            if self._unhandled[port] or (self.supersedes and self.stopping.is_set()):
                self.postpone(port, pdu)
                continue
            try:
                handler(pdu)
            except Exception as error:  # One that escapes kills the thread and hangs the graph.
                self._refuse(error)

    def postpone(self, port: str, pdu: Pdu) -> None:
        """Keep a PDU of a block that is stopping for its next start, and with it all later ones."""
        self._unhandled[port].append(pdu)
        self.counters["abandoned"] += 1

    def warn(self, text: str, topic: str | None = None) -> None:
        """Log the 1st, 10th, 100th… warning on a topic, so that a fault cannot flood the log."""
        self._log_sparingly(text, topic or text)

    def fail(self, error: Exception, prefix: str = "") -> None:
        """Log an error and keep it in `last_error`."""
        if isinstance(error, RisError):
            self.last_error = str(error)
            self.warn(prefix + self.last_error)
            return
        self.last_error, self.broke_off = repr(error), True
        self.counters["bugs"] += 1
        self._log_sparingly(prefix + self.last_error, f"bug {type(error)}", error)

    # For GNU Radio. All blocks start before any handler runs.

    def start(self) -> bool:
        self.stopping.clear()
        self._dones = 0
        for output in self._outputs.values():
            output.find_targets()
        for target, edge in self._edges():
            target.stopping.clear()
            target._incoming.add(edge)
        for target in self._followers():
            target._running_feeders.add(self)
        if any(self._unhandled.values()):
            self._system.post_wake()
        return True

    def stop(self) -> bool:
        self._interrupt(for_good=internals.has_ended(self))
        with self._handling:  # Another block's thread may still be in a handler.
            self._incoming.clear()
        return True

    def hurry(self) -> None:
        self._interrupt(for_good=False)

    def is_done(self) -> bool:
        """Whether the done just received is the last. Each connection brings one."""
        return self._dones >= len(self._incoming) and not self._running_feeders

    def _on_message(self, port: str, message: Pmt) -> None:
        with self._handling:
            for output in self._outputs.values():
                output.stalled = False
            self.drain(port, message)
            self._guarded(self.caught_up)

    def _on_wake(self) -> None:
        with self._handling:
            for port in self._inputs:
                self.drain(port)
            self._guarded(self.caught_up)

    def _on_done(self) -> None:
        self._dones += 1
        if not self.is_done():
            return
        with self._handling:
            for port in self._inputs:
                self.drain(port)
            if self.stopping.is_set():  # The done comes again after the next start.
                return
            self._guarded(self.finish)
            for output in self._outputs.values():
                output.wait_until_taken()
            for target in self._followers():
                target.broke_off |= self.broke_off
            self._end()
        self._system.end_block()

    def _interrupt(self, for_good: bool) -> None:
        """GNU Radio stops a block only between handlers, so pass the word to the busy ones.

        When the reader of a stream ends it, as a Head block does, it tells no message block at all.
        """
        if not self.stopping.is_set():
            self.stopping.set()
            for neighbour in (*self._followers(), *self._running_feeders):
                neighbour._interrupt(for_good)
                if for_good:
                    neighbour._system.end_block()
                    neighbour._system.post_wake()
            self._end()

    def _end(self) -> None:
        self.stopping.set()
        self.room.set()
        for target in self._followers():
            target._running_feeders.discard(self)

    def _followers(self) -> list["MessageBlock"]:
        """Blocks that stop with this one. A stream's end looks like a stop, so it has none."""
        return [] if self._has_stream_input else [target for target, _ in self._edges()]

    def _edges(self) -> list[tuple["MessageBlock", Edge]]:
        edges = (edge for output in self._outputs.values() for edge in output.routes.edges)
        return [(edge.target, edge) for edge in edges if isinstance(edge.target, MessageBlock)]

    def _current(self, port: str, messages: list[Pmt | Pdu]) -> list[Pdu]:
        """The PDUs among `messages` that no newer one supersedes."""
        current: list[Pdu] = []
        users: set[Hashable] = set()
        overflowing, crowded = len(messages) > MAX_BACKLOG, self.supersedes and len(messages) > 1
        for age, message in enumerate(reversed(messages)):
            try:
                pdu = message if isinstance(message, Pdu) else self.parse(port, message)
                live = crowded and pdu.live
                if live or overflowing:
                    user = self.user_of(pdu)
                    if user in users and (live or age >= MAX_BACKLOG):
                        self.counters["superseded"] += 1
                        if not live:
                            self.warn("input comes too fast, so the oldest PDUs are superseded")
                        continue
                    users.add(user)
                current.append(pdu)
            except Exception as error:
                self._refuse(error)
        return current[::-1]

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            self.fail(error)

    def _refuse(self, error: Exception) -> None:
        if isinstance(error, RisError):
            self.counters["malformed"] += 1
        self.fail(error, "dropped a PDU: ")

    def _log_sparingly(self, text: str, topic: str, bug: Exception | None = None) -> None:
        if len(self._warnings) >= 100 and topic not in self._warnings and not bug:
            topic = "other"
        self._warnings[topic] += 1
        times = self._warnings[topic]
        if str(times).rstrip("0") == "1":
            level, count = logging.ERROR if bug else logging.WARNING, f" ({times} times)"
            log.log(level, "%s: %s%s", self.name(), text, count * (times > 1), exc_info=bug)
