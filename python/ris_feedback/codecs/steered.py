"""A steered autoencoder: the strongest beam goes as an index, and a network carries the rest."""

from collections.abc import Sequence

import numpy as np

from ..core.phase import phasors
from ..panel import Panel
from ..panel.whole_phases import in_steps
from .base import Budget
from .classical.digits import COMMON_PHASE_BITS, MixedRadixCodec, bits_for
from .front_end import FrontEnd
from .model_file import Model
from .network import Network


class SteeredCodec(MixedRadixCodec):
    """Sends the beam's row and column, the common phase, and the C indexes of a `Network`.

    Its encoder takes the rests of `FrontEnd`. The common phase has bits only with a direct path.
    """

    def __init__(self, model: Model, panel: Panel, budget: Budget) -> None:
        self._network = network = Network(model, panel)
        beam_bits = int(model.parameters["beam_bits"])
        self._front = FrontEnd(panel, beam_bits)
        phase_bits = COMMON_PHASE_BITS if panel.direct_path else 0
        self._phase_steps = 2**phase_bits
        radices = *self._front.grid, self._phase_steps, *[network.radix] * network.count
        bits = beam_bits + phase_bits + network.count * bits_for(network.radix)
        super().__init__(panel, budget, radices, bits)
        budget.check_fixed(self.bits)
        rests = np.random.default_rng(0).standard_normal((2, 2 * panel.cells), np.float32)
        network.try_out(rests)
        # ONNX Runtime plans its memory from the first calls. `encode` would load numba, too.
        for _ in range(2):
            network.phases(network.indexes(rests[:1]))

    def identity(self) -> Sequence[object]:
        return "steered", self._radices.tolist(), self.bits, *self._network.identity()

    def encode(self, phases: np.ndarray, magnitudes: np.ndarray | None = None) -> np.ndarray:
        return self.encode_batch(phases[None], None if magnitudes is None else magnitudes[None])[0]

    def decode(self, indexes: np.ndarray) -> np.ndarray:
        return self.decode_batch([indexes])[0]

    def encode_batch(
        self, phases: np.ndarray, magnitudes: np.ndarray | None = None
    ) -> Sequence[np.ndarray]:
        if not len(phases):
            return []
        fields = self._front.fields(phases, magnitudes)
        beams, rests = self._front.take_out(fields)
        messages = np.zeros((len(fields), len(self._radices)), np.int32)
        messages[:, :2], messages[:, 3:] = beams, self._network.indexes(rests)
        if self.panel.direct_path:
            matches = (fields * phasors(-self._wanted(messages))).sum(axis=1)
            messages[:, 2] = in_steps(np.angle(matches), self._phase_steps)
        return list(messages)

    def decode_batch(self, messages: Sequence[np.ndarray]) -> np.ndarray:
        for indexes in messages:
            self._check(indexes)
        return self.panel.realise(self._wanted(np.array(messages)))

    def _wanted(self, messages: np.ndarray) -> np.ndarray:
        """Radians (count, cells) for `messages` (count, 3 + C)."""
        common = (messages[:, 2:3] * (2 * np.pi / self._phase_steps)).astype(np.float32)
        return self._front.phases(messages[:, :2]) + common + self._network.phases(messages[:, 3:])
