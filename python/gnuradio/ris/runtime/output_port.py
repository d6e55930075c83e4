"""An output port, and how it paces itself to the blocks that it feeds."""

import time

from . import internals
from .internals import Mailbox
from .pdu import Pdu
from .topology import Edge, Listener, Routes, routes_from

WINDOW = 64
STALL_SECONDS = 1.0
"""Another module's block that takes nothing for this long may have been stopped."""


class OutputPort:
    """Waits to send while a block that it feeds has WINDOW messages queued.

    That reaches back to the source hop by hop, and needs no word from beyond a transmitter.
    """

    def __init__(self, owner: Listener, name: str) -> None:
        self.routes = Routes()
        self.sent = 0
        self.stalled = False
        """While set, no other module's block is waited for, so that the owner's handler ends."""
        self._owner, self._name = owner, name
        self._feeds_only_ours = self._has_sent_pmts = False
        self._publish = internals.add_output(owner, name)

    def find_targets(self) -> None:
        self.routes = routes = routes_from(self._owner, self._name)
        are_ours = routes.subscribers == len(routes.edges) and not routes.foreign
        # After a change of the connections, no PDU may overtake a PMT that is still queued.
        self._feeds_only_ours = are_ours and not self._has_sent_pmts

    def send(self, pdu: Pdu, may_hand_over: bool) -> None:
        """With `may_hand_over`, an idle sole listener handles `pdu` on the calling thread."""
        self.sent += 1
        if not self._feeds_only_ours:
            self._send_as_pmt(pdu)
            return
        may_hand_over = may_hand_over and self.routes.subscribers == 1
        for edge in self.routes.edges:
            own = pdu.copy()
            if not (may_hand_over and edge.target.take_over(edge.port, own)):
                self._wait_for_ours(edge, own)
                edge.target.inboxes[edge.port].put(own)

    def _send_as_pmt(self, pdu: Pdu) -> None:
        for mailbox in self.routes.foreign:
            if mailbox.count() < WINDOW:
                self.stalled = False
            elif not (self.stalled or pdu.live):
                self._wait_for_foreign(mailbox, WINDOW)
        for edge in self.routes.edges:
            self._wait_for_ours(edge, pdu)
        self._has_sent_pmts = True
        self._publish(pdu.message())

    def wait_until_taken(self) -> None:
        """Another module's block ends as soon as it hears done, and drops what is still queued."""
        for mailbox in self.routes.foreign:
            self._wait_for_foreign(mailbox, 1)

    def _wait_for_ours(self, edge: Edge, pdu: Pdu) -> None:
        target = edge.target
        if target.backlog(edge.port) < WINDOW or (target.supersedes and pdu.live):
            return
        while not (self._owner.stopping.is_set() or target.stopping.is_set()):
            target.room.clear()
            if target.backlog(edge.port) < WINDOW:
                return
            target.room.wait(0.05)

    def _wait_for_foreign(self, mailbox: Mailbox, limit: int) -> None:
        before, moved_at = 0, 0.0
        while (count := mailbox.count()) >= limit:
            if mailbox.is_closed() or self._owner.stopping.wait(0.001):
                return
            if count != before:
                before, moved_at = count, time.monotonic()
            elif time.monotonic() > moved_at + STALL_SECONDS and not self._owner.hears_of_stops():
                self.stalled = True
                return
