"""An encoder and a decoder around a knowledge base, run by ONNX Runtime."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core.errors import RisError
from ..panel import Panel
from .graph import Graph
from .model_file import Model

MAX_WIDTH = 12
MAX_INDEXES = 1024
_BATCH_VALUES = 1 << 15
"""Cells run at once: enough to spread the cost of a call, few enough to stay in the cache."""


class Network:
    """Names each of the encoder's C vectors by the index of the nearest stored one (eq. 7).

    The model holds two ONNX graphs and a knowledge base (tables, 2**q, K), whose one table serves
    all C vectors or which has a table for each. The encoder gives vectors (count, C, K), and the
    decoder maps those to radians (count, cells) or to phasors (count, 2, cells).

    In a model with `places`, a whole number stands before each vector's K values and says where
    the vector belongs. It is sent as it is: the index is place·2**q + the nearest vector's number.
    """

    def __init__(self, model: Model, panel: Panel) -> None:
        self._model, self._cells = model, panel.cells
        self._knowledge = model.arrays["knowledge_base"]
        tables, self._size, length = self._knowledge.shape
        self.count, self.width = int(model.parameters["indexes"]), (self._size - 1).bit_length()
        self._places = int(model.parameters.get("places", 0))
        if (trained := Panel(*model.parameters["shape"])).shape != panel.shape:
            raise RisError(
                f"this model is for a {trained} panel, not {panel}; "
                "`ris-feedback train --panel` makes one for another"
            )
        self._check_knowledge()
        # The nearest e to z has the largest z·e − |e|²/2.
        self._columns = np.ascontiguousarray(self._knowledge.swapaxes(1, 2))[:, None]
        self._half_energies = np.square(self._columns).sum(axis=2, keepdims=True) / 2
        self._grouped = (-1, tables, self.count // tables, 1, length)
        self._vectors = self._knowledge.reshape(-1, length)
        self._table_starts = np.arange(self.count) % tables * self._size
        self._batch = max(_BATCH_VALUES // panel.cells, 1)
        self._encoder = Graph(model.arrays["encoder"].tobytes(), "encoder")
        self._decoder = Graph(model.arrays["decoder"].tobytes(), "decoder")

    def _check_knowledge(self) -> None:
        if not (1 <= self.count <= MAX_INDEXES and 1 <= self.width <= MAX_WIDTH):
            raise RisError(f"a model sends 1 to {MAX_INDEXES} indexes of 1 to {MAX_WIDTH} bits")
        fits = self._size == 2**self.width and len(self._knowledge) in (1, self.count)
        if not (fits and self._knowledge.dtype == np.float32 and 0 <= self._places <= self._cells):
            raise RisError("this model's knowledge base does not fit its indexes")
        if not np.isfinite(self._knowledge).all():
            raise RisError("this model's knowledge base holds NaN or infinity")

    @property
    def radix(self) -> int:
        """The number of values that an index can have."""
        return max(self._places, 1) * self._size

    def identity(self) -> Sequence[object]:
        """All that decoding depends on."""
        return self.count, self._knowledge, self._model.arrays["decoder"]

    def try_out(self, inputs: np.ndarray) -> None:
        """Refuse graphs that do not fit together, on two different `inputs` of the encoder."""
        vectors = self._look_up(np.repeat([[0], [1]], self.count, axis=1))
        if self._encoder.probe(inputs) != vectors.shape[1:]:
            raise RisError("this model's encoder does not fit its knowledge base")
        if self._decoder.probe(vectors) not in ((self._cells,), (2, self._cells)):
            raise RisError("this model's decoder does not fit its panel")

    def indexes(self, inputs: np.ndarray) -> np.ndarray:
        """int32 (count, C) for the encoder's `inputs`, (count, values)."""
        return self._in_parts(self._indexes, inputs.astype(np.float32, copy=False))

    def phases(self, indexes: np.ndarray) -> np.ndarray:
        """Radians (count, cells) for `indexes` (count, C) that are in range."""
        return self._in_parts(self._phases, indexes)

    def _in_parts(self, run: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
        if len(rows) <= self._batch:
            return run(rows)
        starts = range(0, len(rows), self._batch)
        return np.concatenate([run(rows[start : start + self._batch]) for start in starts])

    def _indexes(self, inputs: np.ndarray) -> np.ndarray:
        output = self._encoder(inputs)
        vectors = output[..., 1:] if self._places else output
        # One vector at a time, since a larger product makes BLAS's threads spin on other cores.
        closeness = vectors.reshape(self._grouped) @ self._columns
        closeness -= self._half_energies
        nearest = closeness.argmax(axis=-1).reshape(-1, self.count).astype(np.int32)
        return nearest + output[..., 0].astype(np.int32) * self._size if self._places else nearest

    def _look_up(self, indexes: np.ndarray) -> np.ndarray:
        if not self._places:
            return self._vectors.take(indexes + self._table_starts, axis=0)
        places, numbers = np.divmod(indexes, self._size)
        vectors = self._vectors.take(numbers + self._table_starts, axis=0)
        return np.concatenate([places[..., None], vectors], axis=-1, dtype=np.float32)

    def _phases(self, indexes: np.ndarray) -> np.ndarray:
        output = self._decoder(self._look_up(indexes))
        phases = np.arctan2(output[:, 1], output[:, 0]) if output.ndim == 3 else output
        if not np.isfinite(phases).all():
            raise RisError("this model's decoder gave NaN or infinity")
        return phases
