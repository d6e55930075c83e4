"""The base of every message block: ports, errors, counters, flow control and shutdown.

GNU Radio's message queues have no limit, so two rules keep them short:

- A block waits to publish while a Python block that it feeds has WINDOW messages queued. That
  reaches back to the source hop by hop, and needs no word from beyond a transmitter.
- A PDU marked `live` never waits. Instead, a newer one of the same user supersedes it.

Sources of other modules do not wait, so past MAX_BACKLOG any PDU can be superseded.
"""

import itertools
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pmt
from gnuradio import gr

from ris_feedback.errors import RisError

from . import topology
from .pdu import Pdu, Pmt

log = logging.getLogger("gnuradio.ris")

WINDOW = 64
MAX_BACKLOG = 8192
SYSTEM = pmt.intern("system")
DONE = pmt.cons(pmt.intern("done"), pmt.from_long(1))

Handler = Callable[[Pdu], None]


class MessageBlock(gr.basic_block):
    """Calls the handler of each port in `inputs` with each PDU that arrives there.

    A handler refuses a PDU by raising RisError. `counters` holds the messages `received`, and of
    those the ones `malformed`, `superseded`, or `abandoned` because the flowgraph was stopped.
    """

    supersedes = True
    """Whether PDUs may be skipped: live ones for newer ones, and all once the graph is stopped."""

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
        self._targets: dict[str, list[topology.Edge]] = {name: [] for name in outputs}
        self._subscribed: set[str] = set()
        self._incoming: set[topology.Edge] = set()
        self._running_feeders: set[MessageBlock] = set()
        self._unhandled: dict[str, list[Pdu]] = {name: [] for name in inputs}
        self._dones = 0
        self._room = threading.Event()
        self._warnings: Counter[str] = Counter()
        for name in outputs:
            self.gateway.message_port_register_out(self._ports[name])
        for name in inputs:
            self._register_input(name)
        self.set_msg_handler(SYSTEM, self._on_system)
        topology.register(self)

    # For subclasses.

    def publish(self, pdu: Pdu, port: str = "out") -> None:
        for _, _, target, target_port in self._targets[port]:
            if not isinstance(target, MessageBlock):
                self._wait_for_foreign(target, target_port, pdu)
            elif target.backlog(target_port) >= WINDOW and not (target.supersedes and pdu.live):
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
        if resumed := self._unhandled[port]:
            self._unhandled[port] = []
            self.counters["abandoned"] -= len(resumed)
        self.handle(port, self._current(port, resumed + messages))

    def handle(self, port: str, pdus: list[Pdu]) -> None:
        handler = self._inputs[port]
        for pdu in pdus:
            if self.supersedes and self.stopping.is_set():
                self._unhandled[port].append(pdu)  # For a restart, such as after lock().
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
        self._subscribed = {
            port for port in self._targets if topology.subscribers(self, self._ports[port])
        }
        for port in self._targets:
            edges = topology.edges_from(self, port)
            self._targets[port] = [edge for edge in edges if edge.target is not self]
            for edge in self._targets[port]:
                if isinstance(edge.target, MessageBlock):
                    edge.target.stopping.clear()
                    edge.target._incoming.add(edge)
        for target in self._followers():
            target._running_feeders.add(self)
        return True

    def stop(self) -> bool:
        self._interrupt()
        self._incoming.clear()
        return True

    def _interrupt(self) -> None:
        """GNU Radio stops a block only between handlers, so pass the word to the busy ones."""
        if not self.stopping.is_set():
            self._end()
            for neighbour in (*self._followers(), *self._running_feeders):
                neighbour._interrupt()

    def _end(self) -> None:
        self.stopping.set()
        self._room.set()
        for target in self._followers():
            target._running_feeders.discard(self)

    def _on_system(self, message: Pmt) -> None:
        """GNU Radio would end the block at the first done, and drop what is still queued."""
        self._dones += 1
        if self.is_done() and not self.stopping.is_set():
            for port in self._inputs:
                self.drain(port)
            self._guarded(self.finish)
            self._end()
            self.gateway.system_handler(message)

    def is_done(self) -> bool:
        """Whether the done just received is the last. Each connection brings one."""
        return self._dones >= len(self._incoming) and not self._running_feeders

    def _followers(self) -> list["MessageBlock"]:
        """Blocks that stop with this one. A stream's end looks like a stop, so it has none."""
        if self._has_stream_input:
            return []
        targets = (edge.target for edges in self._targets.values() for edge in edges)
        return [target for target in targets if isinstance(target, MessageBlock)]

    def _register_input(self, port: str) -> None:
        def on_message(message: Pmt) -> None:
            self.drain(port, message)
            self._guarded(self.caught_up)

        # GNU Radio looks a handler up on the block, by its name.
        on_message.__name__ = f"_on_message_{port}"
        setattr(self, on_message.__name__, on_message)
        self.gateway.message_port_register_in(self._ports[port])
        self.set_msg_handler(self._ports[port], on_message)

    def _current(self, port: str, messages: list[Pmt | Pdu]) -> list[Pdu]:
        """The PDUs among `messages` that no newer one supersedes."""
        current: list[Pdu] = []
        users: set[int] = set()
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

    def _wait_for_room(self, target: "MessageBlock", port: str) -> None:
        while not (self.stopping.is_set() or target.stopping.is_set()):
            target._room.clear()
            if target.backlog(port) < WINDOW:
                return
            target._room.wait(0.05)

    def _wait_for_foreign(self, target: gr.basic_block, port: str, pdu: Pdu) -> None:
        while target.gateway.nmsgs(pmt.intern(port)) >= WINDOW and not pdu.live:
            if target.gateway.finished() or self.stopping.wait(0.001):
                return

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
