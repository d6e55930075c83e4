"""The base of every message block: ports, errors, counters, flow control and shutdown.

GNU Radio's message queues have no limit, so two rules keep them short:

- A block waits to publish while a gr-ris block that it feeds has WINDOW messages queued. That
  reaches back to the source hop by hop, and needs no word from beyond a transmitter.
- A PDU marked `live` never waits. Instead, a newer one of the same user supersedes it.

Blocks of other modules do not wait, so past MAX_BACKLOG any PDU can be superseded.
"""

import itertools
import logging
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pmt
from gnuradio import gr

from ris_feedback.errors import RisError

from .pdu import Pdu, Pmt

log = logging.getLogger("gnuradio.ris")

WINDOW = 64
MAX_BACKLOG = 8192
SYSTEM = pmt.intern("system")
DONE = pmt.cons(pmt.intern("done"), pmt.from_long(1))

Handler = Callable[[Pdu], None]

_blocks: "weakref.WeakSet[MessageBlock]" = weakref.WeakSet()
_blocks_lock = threading.Lock()


class MessageBlock(gr.basic_block):
    """Calls the handler of each port in `inputs` with each PDU that arrives there.

    A handler refuses a PDU by raising RisError. `counters` holds the messages `received`, and of
    those the ones `malformed`, `superseded`, or `abandoned` because the flowgraph was stopped.
    """

    supersedes = True
    """Whether PDUs may be skipped: live ones for newer ones, and all once the graph is stopped."""
    required_inputs = 1
    """How many upstream blocks must be done before this one is."""

    def __init__(
        self,
        inputs: Mapping[str, Handler],
        outputs: Iterable[str] = ("out",),
        in_sig: Any = None,
        out_sig: Any = None,
    ) -> None:
        super().__init__(name=type(self).__name__, in_sig=in_sig, out_sig=out_sig)
        self.counters: Counter[str] = Counter()
        self.last_error: str | None = None
        self.stopping = threading.Event()
        """Set once the flowgraph is stopped or this block is done. Long waits watch it."""
        self._inputs = dict(inputs)
        self._has_stream_input = in_sig is not None
        self._ports = {name: pmt.intern(name) for name in (*inputs, *outputs)}
        self._targets: dict[str, list[tuple[MessageBlock, str]]] = {name: [] for name in outputs}
        self._subscribed: set[str] = set()
        self._running_feeders: set[int] = set()
        self._dones = 0
        self._room = threading.Event()
        self._warnings: Counter[str] = Counter()
        for name in outputs:
            self.gateway.message_port_register_out(self._ports[name])
        for name in inputs:
            self._register_input(name)
        self.set_msg_handler(SYSTEM, self._on_system)
        with _blocks_lock:
            _blocks.add(self)

    # For subclasses.

    def publish(self, pdu: Pdu, port: str = "out") -> None:
        for target, target_port in self._targets[port]:
            if target.backlog(target_port) >= WINDOW and not (target.supersedes and pdu.live):
                self._wait_for_room(target, target_port)
        self.gateway.message_port_pub(self._ports[port], pdu.message())

    def is_connected(self, port: str) -> bool:
        """Whether anything listens to an output port of the running block."""
        return port in self._subscribed

    def backlog(self, port: str) -> int:
        """Messages that wait at an input port."""
        return self.gateway.nmsgs(self._ports[port])

    def parse(self, port: str, message: Pmt) -> Pdu:
        return Pdu.parse(message)

    def user_of(self, pdu: Pdu) -> int:
        return pdu.user

    def caught_up(self) -> None:
        """Called after each run of messages."""

    def finish(self) -> None:
        """Called when all input has been handled, before done is passed on."""

    def drain(self, port: str, first: Pmt = None) -> None:
        """Handle all that is queued at `port`. One visit for many saves hand-offs of the GIL."""
        take, symbol = self.gateway.delete_head_nowait, self._ports[port]
        messages = [] if first is None else [first]
        messages += [take(symbol) for _ in range(self.gateway.nmsgs(symbol))]
        if not self._room.is_set():
            self._room.set()
        self.counters["received"] += len(messages)
        self.handle(port, self._current(port, messages))

    def handle(self, port: str, pdus: list[Pdu]) -> None:
        handler = self._inputs[port]
        for pdu in pdus:
            if self.supersedes and self.stopping.is_set():
                self.counters["abandoned"] += 1
                continue
            try:
                handler(pdu)
            except Exception as error:  # One that escapes kills the thread and hangs the graph.
                self._refuse(error)

    def warn(self, text: str, topic: str | None = None) -> None:
        """Log the 1st, 10th, 100th… warning on a topic, so that a fault cannot flood the log."""
        if len(self._warnings) >= 100 and (topic or text) not in self._warnings:
            topic = "other"
        self._warnings[topic or text] += 1
        times = self._warnings[topic or text]
        if str(times).rstrip("0") == "1":
            log.warning("%s: %s%s", self.name(), text, f" ({times} times)" if times > 1 else "")

    # For GNU Radio. All blocks start before any handler runs.

    def start(self) -> bool:
        self.stopping.clear()
        self._dones = 0
        with _blocks_lock:
            by_alias = {block.alias(): block for block in _blocks}
        self._subscribed.clear()
        for port, targets in self._targets.items():
            targets.clear()
            subscribers = self.gateway.message_subscribers(self._ports[port])
            for index in range(pmt.length(subscribers)):
                self._subscribed.add(port)
                subscriber = pmt.nth(index, subscribers)
                target, target_port = (
                    by_alias.get(str(pmt.car(subscriber))),
                    str(pmt.cdr(subscriber)),
                )
                if target is not None and target_port in target._inputs:
                    targets.append((target, target_port))
                    target.stopping.clear()
        for target in self._followers():
            target._running_feeders.add(id(self))
        return True

    def stop(self) -> bool:
        self._interrupt()
        return True

    def _interrupt(self) -> None:
        """GNU Radio stops a block only between handlers, so pass the word to the busy ones."""
        if self.stopping.is_set():
            return
        self.stopping.set()
        self._room.set()
        for target in self._followers():
            target._running_feeders.discard(id(self))
            target._interrupt()

    def _on_system(self, message: Pmt) -> None:
        """GNU Radio would end the block at the first done, and drop what is still queued."""
        self._dones += 1
        if self._running_feeders or self._dones < self.required_inputs or self.stopping.is_set():
            return
        for port in self._inputs:
            self.drain(port)
        self._guarded(self.finish)
        self.stopping.set()
        for target in self._followers():
            target._running_feeders.discard(id(self))
        self.gateway.system_handler(message)

    def _followers(self) -> list["MessageBlock"]:
        """Blocks that stop with this one. A stream's end looks like a stop, so it has none."""
        if self._has_stream_input:
            return []
        return [target for targets in self._targets.values() for target, _ in targets]

    def _register_input(self, port: str) -> None:
        def on_message(message: Pmt) -> None:
            self.drain(port, message)
            self._guarded(self.caught_up)

        # GNU Radio looks a handler up on the block, by its name.
        on_message.__name__ = f"_on_message_{port}"
        setattr(self, on_message.__name__, on_message)
        self.gateway.message_port_register_in(self._ports[port])
        self.set_msg_handler(self._ports[port], on_message)

    def _current(self, port: str, messages: list[Pmt]) -> list[Pdu]:
        """The PDUs among `messages` that no newer one supersedes."""
        current: list[Pdu] = []
        users: set[int] = set()
        overflowing, crowded = len(messages) > MAX_BACKLOG, self.supersedes and len(messages) > 1
        for age, message in enumerate(reversed(messages)):
            try:
                pdu = self.parse(port, message)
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

    def _wait_for_room(self, target: "MessageBlock", port: str) -> None:
        while not (self.stopping.is_set() or target.stopping.is_set()):
            target._room.clear()
            if target.backlog(port) < WINDOW:
                return
            target._room.wait(0.05)

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            self.fail(error)

    def _refuse(self, error: Exception) -> None:
        self.counters["malformed"] += 1
        self.fail(error, "dropped a PDU: ")

    def fail(self, error: Exception, prefix: str = "") -> None:
        """Log an error and keep it in `last_error`."""
        self.last_error = str(error) if isinstance(error, RisError) else repr(error)
        self.warn(prefix + self.last_error)


def connect_chain(graph: gr.hier_block2, *blocks: Any) -> None:
    """Connect each block's message port `out` to the next one's `in`."""
    for upstream, downstream in itertools.pairwise(blocks):
        graph.msg_connect(upstream, "out", downstream, "in")
