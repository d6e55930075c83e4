"""What the emulators share."""

import select
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

HISTORY = 10_000
_POLL_SECONDS = 0.02


class Change(NamedTuple):
    tile: int
    bits: np.ndarray
    """The tile's switches in the order in which they were sent."""


class Emulator(ABC):
    """Serves at `device` from its own thread, between `plug` and `unplug` or inside `with`."""

    device: str

    def __init__(self, on_change: Callable[[Change], None] | None = None) -> None:
        self.history: deque[Change] = deque(maxlen=HISTORY)
        """The latest patterns that were set."""
        self.silent = False
        """While true, commands get neither action nor reply."""
        self.ignored = 0
        """Commands that were malformed, or came during silence."""
        self.delay = 0.0
        """Seconds that each command takes."""
        self._on_change = on_change
        self._changed = threading.Condition()
        self._unplugged = threading.Event()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        self.plug()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def plug(self) -> None:
        """Power up, with all cells in state 0."""
        self._open()
        self._unplugged.clear()
        self._thread = threading.Thread(target=self._serve, name=type(self).__name__, daemon=True)
        self._thread.start()

    def unplug(self) -> None:
        if self._thread:
            self._unplugged.set()
            self._thread.join()
            self._thread = None
            self._close()

    def wait_until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait until a command makes `condition` true."""
        with self._changed:
            return bool(self._changed.wait_for(condition, timeout))

    def _readable(self, source: Any) -> bool:
        """Wait for input, or return False once unplugged."""
        while not self._unplugged.is_set():
            if select.select([source], [], [], _POLL_SECONDS)[0]:
                return True
        return False

    def _record(self, change: Change | None) -> None:
        """Note a pattern, or None for a command that was ignored."""
        with self._changed:
            if change:
                self.history.append(change)
            else:
                self.ignored += 1
            self._changed.notify_all()
        if change and self._on_change:
            self._on_change(change)

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _serve(self) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...
