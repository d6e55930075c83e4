"""Frames over ZeroMQ. Only their bytes cross, so no PMT from another host is parsed."""

from collections.abc import Iterator

from ris_feedback.files import PathLike
from ris_feedback.link.address import DEFAULT_ADDRESS
from ris_feedback.link.frames import FrameFormat

from .. import keys
from ..block import MessageBlock
from ..pdu import Pdu
from ..source import MessageSource
from .socket_ends import POLL_SECONDS, Outlet, open_inlet, reopen


class frame_socket_sink(MessageBlock):
    """u8 frames in. They are `sent` to a controller or, while there is none, dropped as `unsent`.

    Construction waits up to `wait` seconds for the controller, so that the first frame arrives.
    """

    supersedes = False  # Only a frame's header tells its user.

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        curve: PathLike | None = None,
        listen: bool = False,
        wait: float = 1.0,
    ) -> None:
        super().__init__({"in": self._send}, ())
        self._outlet = Outlet(address, curve, listen, wait, self.counters)
        self.address = self._outlet.socket.address

    def _send(self, pdu: Pdu) -> None:
        self._outlet.send(pdu.octets(), None if pdu.live else self.stopping)

    def start(self) -> bool:
        self._outlet.start()
        return super().start()

    def stop(self) -> bool:
        self._outlet.socket.close()
        return super().stop()


class frame_socket_source(MessageSource):
    """u8 frames out, as they arrive. If `live`, a slow panel gets each user's newest pattern."""

    def __init__(
        self,
        frame_format: FrameFormat,
        address: str = DEFAULT_ADDRESS,
        curve: PathLike | None = None,
        listen: bool = True,
        live: bool = True,
    ) -> None:
        self._socket = open_inlet(address, frame_format.max_bytes, curve, listen)
        self.address = self._socket.address
        super().__init__(self._frames(live))

    def _frames(self, live: bool) -> Iterator[Pdu | None]:
        while True:
            frame = self._socket.receive(POLL_SECONDS)
            if frame is None:
                yield None
            else:
                yield Pdu.of(frame).set(keys.LIVE, True) if live else Pdu.of(frame)

    def start(self) -> bool:
        reopen(self._socket)
        return super().start()

    def stop(self) -> bool:
        super().stop()
        self._socket.close()
        return True
