"""The six blocks written the usual way: pmt.to_pmt, pmt.to_python and eager torch.

It runs the paper's PSFNet with C = 16, whose speed does not depend on its weights. It checks no
input and no frame, and gives torch the one thread with which it is quickest at this size.
"""

from collections.abc import Callable

import numpy as np
import pmt
import torch
from gnuradio import gr

from ris_feedback.channel import Scenario
from ris_feedback.channel.propagation import BASE_STATION, ENVIRONMENTS, WALLS, Facing
from ris_feedback.panel import Panel
from ris_feedback.training.psfnet import psfnet

INDEXES, KNOWLEDGE_BASE_SIZE = 16, 256

torch.set_num_threads(1)


class EagerPsfnet:
    def __init__(self, panel: Panel) -> None:
        self._shape, self._code_shape = panel.shape, (panel.rows // 8, panel.cols // 8)
        self._encoder, self._decoder = (half.eval() for half in psfnet(1, INDEXES, leaky=False))
        self._knowledge = torch.rand(KNOWLEDGE_BASE_SIZE, panel.cells // 64)

    @torch.inference_mode()
    def encode(self, phases: np.ndarray) -> np.ndarray:
        """Indexes (count, C) for the cells of one or more patterns."""
        features = self._encoder(
            torch.from_numpy(phases).reshape(-1, 1, *self._shape) / (2 * np.pi)
        )
        distances = torch.cdist(features.flatten(2).flatten(0, 1), self._knowledge)
        return distances.argmin(1).reshape(-1, INDEXES).int().numpy()

    @torch.inference_mode()
    def decode(self, indexes: np.ndarray) -> np.ndarray:
        features = self._knowledge[torch.from_numpy(indexes)].reshape(
            -1, INDEXES, *self._code_shape
        )
        return (self._decoder(features) * (2 * np.pi)).flatten(1).numpy()


class UsualBlock(gr.basic_block):
    """Publishes `function` of each PDU's vector, unless that is None."""

    def __init__(self, function: Callable[[np.ndarray], np.ndarray | None]) -> None:
        super().__init__("usual", None, None)
        self._function, self._out = function, pmt.intern("out")
        self.message_port_register_in(pmt.intern("in"))
        self.message_port_register_out(self._out)
        self.set_msg_handler(pmt.intern("in"), self.handle)

    def handle(self, message: object) -> None:
        meta, result = (
            pmt.to_python(pmt.car(message)),
            self._function(pmt.to_python(pmt.cdr(message))),
        )
        if result is not None:
            self.message_port_pub(self._out, pmt.cons(pmt.to_pmt(meta), pmt.to_pmt(result)))


def usual_blocks(panel: Panel, on_applied: Callable[[], None]) -> list[UsualBlock]:
    network = EagerPsfnet(panel)
    network.decode(network.encode(np.zeros(panel.cells, np.float32)))
    steps: list[Callable[[np.ndarray], np.ndarray | None]] = [
        lambda channel: (-np.angle(channel) % (2 * np.pi)).astype(np.float32),
        network.encode,
        lambda indexes: indexes.astype(np.uint8),
        lambda frame: frame.astype(np.int32),
        network.decode,
        lambda _: on_applied(),
    ]
    return [UsualBlock(step) for step in steps]


def looped_draw(scenario: Scenario, rng: np.random.Generator) -> tuple[np.ndarray, complex]:
    """One outdoor SimRIS draw as plain NumPy would make it: vectorised over rays, not draws."""
    bs, ris, panel = np.array(scenario.bs), np.array(scenario.ris), scenario.panel
    user, street = rng.uniform(scenario.users[0].low, scenario.users[0].high), ENVIRONMENTS["umi"]

    def rays(origin: np.ndarray, far: np.ndarray, facing: Facing) -> tuple[np.ndarray, np.ndarray]:
        """Gains and last bounces, the line of sight included."""
        length = np.linalg.norm(far - origin)
        sizes = rng.integers(1, 31, max(1, rng.poisson(1.8)))
        means = rng.uniform((-1.57, -0.78, 1), (1.57, 0.78, length), (len(sizes), 3))
        for cluster in means:
            while origin[2] + cluster[2] * np.sin(cluster[1]) < 0:
                cluster[2] *= 0.8
        azimuth, elevation, distance = np.repeat(means, sizes, axis=0).T
        turn, tilt = rng.laplace(0, 0.0617, (2, len(azimuth)))
        points = origin + distance[:, None] * facing.directions(azimuth + turn, elevation + tilt)
        metres = distance + np.linalg.norm(points - far, axis=1)
        fading = rng.normal(size=2 * len(points)).view(complex) / np.sqrt(2 * len(points))
        gains = fading * street.scattered.amplitude(metres, scenario.ghz) * (points[:, 2] >= 0)
        gains *= street.scattered.shadowing(len(points), rng)
        sight = street.sight.amplitude(length, scenario.ghz) * street.sight.shadowing(1, rng)
        sight = (
            sight
            * np.exp(2j * np.pi * rng.random())
            * (rng.random() < street.sight_probability(length))
        )
        return np.append(gains, sight), np.vstack([points, far if origin is ris else origin])

    def on_panel(gains: np.ndarray, points: np.ndarray) -> np.ndarray:
        units = (points - ris) / np.linalg.norm(points - ris, axis=1, keepdims=True)
        rows = np.exp(1j * np.pi * np.outer(np.arange(panel.rows), units[:, 2]))
        cols = np.exp(-1j * np.pi * np.outer(units[:, 0], np.arange(panel.cols)))
        return ((rows * gains * np.sqrt(np.pi * (1 - units[:, 2] ** 2) ** 0.285)) @ cols).ravel()

    h, g = on_panel(*rays(bs, ris, BASE_STATION)), on_panel(*rays(ris, user, WALLS["side"]))
    return h * g, rays(bs, user, BASE_STATION)[0].sum()
