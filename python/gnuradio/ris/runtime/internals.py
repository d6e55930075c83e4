"""All that leans on GNU Radio's private behaviour. Look here first when a new version breaks.

In GNU Radio 3.10, a Python block is a wrapper around a C++ block, its `gateway`. The C++ side
holds no reference to the wrapper, and calls a message handler by its name on the wrapper.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import pmt
from gnuradio import gr
from gnuradio.gr.gateway import gateway_block

if TYPE_CHECKING:
    from gnuradio.gr import Connectable
else:
    Connectable = object

Pmt: TypeAlias = pmt.pmt_base
LeafBlock: TypeAlias = gr.basic_block | gr.block
"""A block in Python or in C++ that is not made of others."""

SYSTEM = pmt.intern("system")
DONE = pmt.cons(pmt.intern("done"), pmt.from_long(1))
_WAKE = pmt.intern("wake")


def _native(block: LeafBlock) -> gr.block:
    return block if isinstance(block, gr.block) else block.gateway


def has_ended(block: LeafBlock) -> bool:
    """Whether a started block has ended by itself, rather than by a stop or a lock."""
    native = _native(block)
    detail = native.detail()  # Without one, as before the first start, `finished` crashes.
    return detail is not None and (detail.done() or native.finished())


class Mailbox:
    """The queue before one input port of any block."""

    def __init__(self, block: LeafBlock, port: str) -> None:
        native, symbol = _native(block), pmt.intern(port)
        self.count: Callable[[], int] = partial(native.nmsgs, symbol)
        self.is_closed: Callable[[], bool] = partial(has_ended, block)
        self.post: Callable[[Pmt], None] = partial(native._post, symbol)
        self._take = partial(native.delete_head_nowait, symbol)

    def take(self, count: int) -> list[Pmt]:
        """The oldest messages. Only the block's own thread may take them."""
        take = self._take
        return [take() for _ in range(count)]


def add_input(block: gr.basic_block, port: str, handler: Callable[[Pmt], None]) -> None:
    block.gateway.message_port_register_in(pmt.intern(port))
    _set_handler(block, port, handler)


def add_output(block: gr.basic_block, port: str) -> Callable[[Pmt], None]:
    """Returns the function that publishes a message."""
    block.gateway.message_port_register_out(pmt.intern(port))
    return partial(block.gateway.message_port_pub, pmt.intern(port))


def _set_handler(block: gr.basic_block, port: str, handler: Callable[[Pmt], None]) -> None:
    def named(message: Pmt) -> None:
        handler(message)

    named.__name__ = f"_on_message_{port}"
    setattr(block, named.__name__, handler)
    block.set_msg_handler(pmt.intern(port), named)


class SystemPort:
    """Takes over the port on which a block hears that another is done.

    GNU Radio would end the block at the first done, and drop what is still queued. Both callbacks
    run on the block's own thread.
    """

    def __init__(
        self, block: gr.basic_block, on_done: Callable[[], None], on_wake: Callable[[], None]
    ) -> None:
        self._native = block.gateway
        _set_handler(block, "system", lambda what: on_wake() if pmt.eq(what, _WAKE) else on_done())

    def post_done(self) -> None:
        self._native._post(SYSTEM, DONE)

    def post_wake(self) -> None:
        self._native._post(SYSTEM, _WAKE)

    def end_block(self) -> None:
        """End the block's thread, which then sends done along each of its connections."""
        self._native.system_handler(DONE)


def subscribers(block: LeafBlock, port: str) -> list[tuple[str, str]]:
    """The alias and the port of each block that listens to an output port of a started block."""
    pairs = _native(block).message_subscribers(pmt.intern(port))
    listed = (pmt.nth(index, pairs) for index in range(pmt.length(pairs)))
    return [(str(pmt.car(pair)), str(pmt.cdr(pair))) for pair in listed]


def output_ports(block: LeafBlock) -> list[str]:
    ports = _native(block).message_ports_out()
    return [str(pmt.vector_ref(ports, index)) for index in range(pmt.length(ports))]


def reads(block: LeafBlock, port: str) -> bool:
    """Whether the block takes the messages of a port. One in C++ is trusted to."""
    return isinstance(block, gr.block) or port in map(str, block.msg_handlers)


def as_leaf(candidate: object) -> LeafBlock | None:
    return candidate if isinstance(candidate, gr.block | gateway_block) else None


def to_basic_block(block: object) -> object:
    """What the method of that name gives for a Python block, or a hierarchical one."""
    wrapped = vars(block)["_impl" if isinstance(block, gr.hier_block2) else "gateway"]
    return wrapped.to_basic_block()


def connection_under_way() -> tuple[gr.hier_block2, list[Connectable]] | None:
    """The flowgraph whose `connect` or `msg_connect` is running, and a message connection's ends.

    Both ask each block for `to_basic_block`, and tell it nothing else, so the stack is read.
    """
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(__name__.rpartition(".")[0]):
        frame = frame.f_back
    while frame and frame.f_globals.get("__name__") == gr.hier_block2.__module__:
        names = frame.f_locals
        if isinstance(graph := names.get("self"), gr.hier_block2):
            ends = [names[end] for end in ("src", "dst") if end in names]
            return None if "disconnect" in str(names.get("func")) else (graph, ends)
        frame = frame.f_back
    return None
