"""Which blocks a message port feeds. GNU Radio names subscribers only by their aliases."""

import threading
import weakref
from abc import abstractmethod
from typing import NamedTuple

from gnuradio import gr

from . import internals
from .inbox import Inbox
from .internals import LeafBlock, Mailbox
from .membership import Member, blocks_beside, blocks_by_alias
from .pdu import Pdu

_listeners: weakref.WeakSet["Listener"] = weakref.WeakSet()
_lock = threading.Lock()


class Listener(Member, gr.basic_block):
    """What the block before it needs of one of our message blocks."""

    supersedes = True
    """Whether PDUs may be skipped: live ones for newer ones, and all once the graph is stopped."""

    def __init__(self, in_sig: "gr._Signature", out_sig: "gr._Signature") -> None:
        super().__init__(type(self).__name__, in_sig, out_sig)
        self.inboxes: dict[str, Inbox] = {}
        self.stopping = threading.Event()
        """Set once the flowgraph is stopped or this block is done. Long waits watch it."""
        self.room = threading.Event()
        """Set whenever an input has been emptied."""
        with _lock:
            _listeners.add(self)

    @abstractmethod
    def backlog(self, port: str) -> int:
        """Messages that wait at an input port."""

    @abstractmethod
    def hears_of_stops(self) -> bool:
        """Whether a stop would set `stopping` even while this block waits in a handler."""

    @abstractmethod
    def take_over(self, port: str, pdu: Pdu) -> bool:
        """Handle `pdu` on the caller's thread, if this block is idle."""


class Edge(NamedTuple):
    """A message connection that ends at one of our blocks."""

    source: LeafBlock
    source_port: str
    target: Listener
    port: str


class Routes(NamedTuple):
    """Where the messages of an output port go, up to the first of our blocks on each way."""

    subscribers: int = 0
    edges: tuple[Edge, ...] = ()
    foreign: tuple[Mailbox, ...] = ()
    """The inputs of other modules' blocks on the way."""


def routes_from(block: Listener, port: str) -> Routes:
    edges, foreign = [], []
    passed: set[LeafBlock] = {block}
    pending: list[tuple[LeafBlock, str]] = [(block, port)]
    while pending:
        source, source_port = pending.pop()
        for alias, target_port in internals.subscribers(source, source_port):
            target = _find(alias)
            if target is None or target is block or not internals.reads(target, target_port):
                continue
            if isinstance(target, Listener):
                edges.append(Edge(source, source_port, target, target_port))
                continue
            foreign.append(Mailbox(target, target_port))
            if target not in passed:
                passed.add(target)
                pending += [(target, output) for output in internals.output_ports(target)]
    return Routes(len(internals.subscribers(block, port)), tuple(edges), tuple(foreign))


def feeders_of(block: Listener, port: str) -> list[LeafBlock]:
    """The blocks of any module that send to an input port of a started block."""
    return [
        feeder
        for feeder in blocks_beside(block)
        for output in internals.output_ports(feeder)
        if (block.alias(), port) in internals.subscribers(feeder, output)
    ]


def _find(alias: str) -> LeafBlock | None:
    with _lock:
        ours = list(_listeners)
    found = next((listener for listener in ours if listener.alias() == alias), None)
    return found or blocks_by_alias().get(alias)
