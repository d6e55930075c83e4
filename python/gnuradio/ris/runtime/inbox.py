"""What waits at an input port of one of our blocks."""

from collections import deque

import pmt
from gnuradio import gr

from .internals import Mailbox, Pmt
from .pdu import Pdu

_NOTICE = pmt.intern("gr-ris has PDUs waiting")


class Inbox:
    """GNU Radio's queue, and the PDUs that our own blocks `put` beside it without making PMTs.

    One notice in the queue stands for all of those. It wakes the block and keeps their place.
    """

    def __init__(self, block: gr.basic_block, port: str) -> None:
        self._mailbox = Mailbox(block, port)
        self._pdus: deque[Pdu] = deque()
        self._has_notice = False

    def put(self, pdu: Pdu) -> None:
        self._pdus.append(pdu)
        if not self._has_notice:
            self._has_notice = True
            self._mailbox.post(_NOTICE)

    def count(self) -> int:
        return self._mailbox.count() + len(self._pdus)

    def take(self, first: Pmt | None) -> list[Pmt | Pdu]:
        """All that waits, after the message that GNU Radio took `first`."""
        taken: list[Pmt | Pdu] = []
        for message in (first, *self._mailbox.take(self._mailbox.count())):
            if message is _NOTICE:
                self._has_notice = False  # First, so that a PDU that is missed posts another.
                taken += [self._pdus.popleft() for _ in range(len(self._pdus))]
            elif message is not None:
                taken.append(message)
        return taken
