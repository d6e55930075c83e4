"""The beam codec's four steps."""

from collections.abc import Sequence

import numpy as np

from ...errors import RisError
from ...panel import Panel
from ..base import Budget, Codec
from ..model_file import Model
from ..whole_phases import cells_of
from .encoder import Encoder
from .knowledge import FORMAT, MODEL_ARRAYS, knowledge_for
from .message import MAX_BYTES, MIN_BYTES
from .pattern import render
from .payload import transcode

DEFAULT_BITS = 64
_NO_MESSAGE, _NO_PAYLOAD = np.empty(0, np.int32), np.empty(0, np.uint8)
_NO_TALLY = np.empty((0, 0), np.int64)
_BAD_INDEXES = "these indexes are no message of this beam model and panel"


class BeamCodec(Codec):
    """Sends a pattern as the angle of a few plane waves, by indexes into learned knowledge bases.

    Only `encode` depends on the budget. With `loss_db`, `bits` is the longest a message may get.
    """

    def __init__(self, model: Model, panel: Panel, budget: Budget) -> None:
        bits = budget.bits or (DEFAULT_BITS if budget.loss_db is None else 8 * MAX_BYTES)
        if not 8 * MIN_BYTES <= bits <= 8 * MAX_BYTES:
            span = f"{8 * MIN_BYTES} to {8 * MAX_BYTES}"
            raise RisError(f"the beam codec takes a budget of {span} bits, not {bits}")
        super().__init__(panel, budget, int(bits))
        self._model = model
        self.knowledge = knowledge_for(model, panel)
        self._cells = cells_of(panel)
        self._encoder = Encoder(self.knowledge, self._cells, panel, budget.effort)
        self._warm_up()

    def _warm_up(self) -> None:
        """Load or compile the kernels now, so that the first message is as quick as the rest."""
        wish = self._encoder.wish_for(np.zeros(self.panel.cells, np.float32), None)
        self.decode(self.unpack(self.pack(self._encoder.best_within(wish, 8 * MIN_BYTES))))

    def identity(self) -> Sequence[object]:
        return "beam", FORMAT, *(self._model.arrays[name] for name in MODEL_ARRAYS)

    @property
    def payload_lengths(self) -> Sequence[int]:
        return range(MIN_BYTES, MAX_BYTES + 1)

    def encode(self, phases: np.ndarray, magnitudes: np.ndarray | None = None) -> np.ndarray:
        wish = self._encoder.wish_for(phases, magnitudes)
        if self.budget.loss_db is None:
            return self._encoder.best_within(wish, self.bits)
        return self._encoder.shortest_within(wish, self.budget.loss_db, self.bits)

    def pack(self, indexes: np.ndarray) -> bytes:
        payload = transcode(self.knowledge, _as_message(indexes), _NO_PAYLOAD, _NO_TALLY)[1]
        if not len(payload):
            raise RisError(_BAD_INDEXES)
        return payload.tobytes()

    def unpack(self, payload: bytes) -> np.ndarray:
        if not MIN_BYTES <= len(payload) <= MAX_BYTES:
            span = f"{MIN_BYTES} to {MAX_BYTES}"
            raise RisError(f"a beam payload has {span} bytes, but this one has {len(payload)}")
        octets = np.frombuffer(bytearray(payload), np.uint8)
        message = transcode(self.knowledge, _NO_MESSAGE, octets, _NO_TALLY)[0]
        if not len(message):
            raise RisError("these bytes are no payload of this beam model and panel")
        return message

    def decode(self, indexes: np.ndarray) -> np.ndarray:
        pattern = render(self.knowledge, self._cells, _as_message(indexes))
        if not len(pattern):
            raise RisError(_BAD_INDEXES)
        return pattern


def _as_message(indexes: np.ndarray) -> np.ndarray:
    """A copy of the one array type that the kernels are compiled for."""
    message = np.array(indexes, np.int32)
    if message.ndim != 1 or (indexes.dtype != np.int32 and (message != indexes).any()):
        raise RisError(_BAD_INDEXES)
    return message
