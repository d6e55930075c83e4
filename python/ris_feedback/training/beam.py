"""Fits a beam model to channels, by encoding them and learning from the messages in turn."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ..channel import Channels
from ..codecs import DEFAULT_MODEL, Budget
from ..codecs.beam import BeamCodec
from ..codecs.beam import message as m
from ..codecs.beam.knowledge import FORMAT, offset_profiles
from ..codecs.beam.payload import transcode
from ..codecs.model_file import Model, load_model
from ..errors import RisError
from ..metrics import efficiency
from ..panel import Panel
from .beam_offsets import OffsetEvidence
from .beam_tables import learn_frequencies, learn_warp

LENGTHS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32, 40, 48, 64, 96, 128)
"""Payload bytes that training encodes at."""
MOST_DRAWS = 2000
_ROUNDS = 4
_DRAWS_AT_32X32 = 800
_FULL_LENGTH = 10
"""Longer messages cost more and each holds more beams, so fewer of them are encoded."""
_PRIOR_MESSAGES, _PRIOR_BEAMS = 40, 100


class Site(NamedTuple):
    panel: Panel
    channels: Channels


def beam_model(arrays: dict[str, np.ndarray], **training: object) -> Model:
    return Model("beam", {"format": FORMAT}, arrays, training)


class Evidence:
    """What the encoder sent for some channels."""

    def __init__(self, arrays: dict[str, np.ndarray], rng: np.random.Generator) -> None:
        self._model, self._rng = beam_model(arrays), rng
        self.tally = np.zeros(arrays["frequencies"].shape)
        self.offsets = OffsetEvidence()
        self.carriers: list[np.ndarray] = []
        """Each message's carrier, in turns a cell along rows and columns."""

    def add(self, site: Site, length: int, draws: int) -> None:
        """Encode some of a site's channels, about `draws` of them, into `length` bytes."""
        panel, codec = site.panel, BeamCodec(self._model, site.panel, Budget(8 * length))
        count = min(int(draws * min(_FULL_LENGTH / length, 1) ** 1.5) + 1, len(site.channels))
        start = self._rng.integers(len(site.channels) - count + 1)
        channels = site.channels[start : start + count]
        messages = list(map(codec.encode, *channels.targets(panel)))
        patterns = np.stack([codec.decode(message) for message in messages])
        losses = 1 - efficiency(channels.cascaded, panel.response(patterns))
        # A bit saved is worth most where the loss is high.
        weights = np.sqrt(losses.clip(1e-4) * length / 0.5).clip(max=2)
        known, profiles = codec.knowledge, offset_profiles(panel)
        for message, weight in zip(messages, weights, strict=True):
            tally = np.zeros(self.tally.shape, np.int64)
            transcode(known, message, np.empty(0, np.uint8), tally)
            self.tally += weight * tally
            self.offsets.add(known, message, profiles, weight, self._rng)
            places = message[m.CARRIER : m.CARRIER + 2] / message[m.GRID : m.GRID + 2]
            knots = np.linspace(0, 1, known.warp.shape[1])
            turns = [
                np.interp(at, knots, warp / 2**32)
                for at, warp in zip(places, known.warp, strict=True)
            ]
            self.carriers.append(np.array(turns))


def gather(
    arrays: dict[str, np.ndarray],
    sites: Sequence[Site],
    draws: int,
    rng: np.random.Generator,
    bar: tqdm,
) -> Evidence:
    """Evidence of every length from every site, with about `draws` draws each."""
    evidence = Evidence(arrays, rng)
    for site in sites:
        for length in LENGTHS:
            evidence.add(site, length, draws)
            bar.update()
    return evidence


def fit_beam_model(
    batches: Iterable[Channels],
    panel: Panel,
    *,
    source: str = "",
    seed: int = 0,
    progress: bool = False,
) -> Model:
    """The bundled model, adapted to the first channels of `batches`. It serves every budget."""
    channels, rng = _first_draws(batches), np.random.default_rng(seed)
    if channels.cascaded.shape[1] != panel.cells:
        raise RisError(f"channels of {channels.cascaded.shape[1]} cells do not fit a {panel} panel")
    order = rng.permutation(len(channels))
    direct = None if channels.direct is None else channels.direct[order]
    site = Site(panel, Channels(channels.cascaded[order], direct))
    start = arrays = load_model(DEFAULT_MODEL).arrays
    draws = min(_DRAWS_AT_32X32 * 1024 // max(panel.cells, 512), len(channels))
    with tqdm(total=_ROUNDS * len(LENGTHS), desc="Fitting", disable=not progress) as bar:
        for _ in range(_ROUNDS):
            evidence = gather(arrays, [site], draws, rng, bar)
            arrays = start | {
                "frequencies": learn_frequencies(
                    evidence.tally, start["frequencies"], _PRIOR_MESSAGES
                ),
                "offset_weights": evidence.offsets.learn(start["offset_weights"], _PRIOR_BEAMS),
                "carrier_warp": learn_warp(np.array(evidence.carriers), len(channels)),
            }
    return beam_model(arrays, source=source, panel=str(panel), draws=len(channels), seed=seed)


def _first_draws(batches: Iterable[Channels]) -> Channels:
    taken: list[Channels] = []
    for batch in batches:
        taken.append(batch)
        if sum(map(len, taken)) >= MOST_DRAWS:
            break
    if not sum(map(len, taken)):
        raise RisError("there are no channels to train on")
    return Channels.join(taken)[:MOST_DRAWS]
