"""Sources of cascaded channels: c32 (cells,), with `user` and `draw`.

Where they are known, `direct` and `noise_power` go along too. Several links follow each
other in the vector, and have a `link_shape`.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from ris_feedback.channel import (
    Channels,
    FileLayout,
    Scenario,
    open_channels,
    simulate,
)
from ris_feedback.channel.scenario import DEFAULT_SCENARIO, scenario_of
from ris_feedback.channel.walks import Step, Walk, simulated_walk, stored_walk
from ris_feedback.core.errors import RisError
from ris_feedback.core.files import PathLike
from ris_feedback.core.limits import MAX_USERS
from ris_feedback.panel import Panel, load_panel
from ris_feedback.scoring.codec_score import blocked_users

from ..runtime import keys
from ..runtime.links import check_pdu_size, pdu_of_links
from ..runtime.pdu import Pdu
from ..runtime.source import MessageSource
from ..runtime.steps import pdu_of_step

Item = TypeVar("Item")


class channel_source(MessageSource):
    """Publishes any batches of channels. The `users` take turns.

    A blocked user's draw, which is zero in every cell, takes its turn but is not published, so
    the panel holds its pattern. `counters["blocked"]` counts these.

    A `Walk` has its own users. Its draws also have a `time`, an `interval` and the `truth` in it.
    With a `bandwidth` in Hz, a draw's links are subcarriers, which a surface channel needs to know.
    """

    panel: Panel | None = None

    def __init__(
        self,
        batches: Iterable[Channels] | Walk,
        users: int = 1,
        rate: float = 0,
        bandwidth: float = 0,
    ) -> None:
        self._bandwidth = float(bandwidth)
        users = batches.users if isinstance(batches, Walk) else users
        if not 1 <= users <= MAX_USERS:
            raise RisError(f"a link serves 1 to {MAX_USERS} users, not {users}")
        if isinstance(batches, Walk):
            pdus = _steps(_begun(batches.steps()))
        else:
            pdus = self._draws(_begun(map(_fitting, batches)), users)
        super().__init__(self._counting_blocked(pdus), rate)

    def _counting_blocked(self, pdus: Iterable[Pdu | None]) -> Iterator[Pdu | None]:
        for pdu in pdus:
            if pdu is None:
                self.counters["blocked"] += 1
            yield pdu
        if count := self.counters["blocked"]:
            self.warn(f"{blocked_users(count)} got no update")

    def _draws(self, batches: Iterable[Channels], users: int) -> Iterator[Pdu | None]:
        start = 0
        for batch in batches:
            blocked = batch.blocked.tolist()
            for index, pdu in enumerate(self._pdus_of(batch)):
                if blocked[index]:
                    yield None
                    continue
                draw = start + index
                pdu.set(keys.USER, draw % users).set(keys.DRAW, draw)
                if batch.direct is not None and batch.links is None:
                    pdu.set(keys.DIRECT, batch.direct.item(index))
                if batch.noise_power is not None:
                    pdu.set(keys.NOISE_POWER, batch.noise_power.item(index))
                yield pdu
            start += len(batch)

    def _pdus_of(self, batch: Channels) -> list[Pdu]:
        if batch.links is None:
            return [Pdu.of(cascaded) for cascaded in batch.cascaded]
        pdus = [pdu_of_links(batch.links, draw) for draw in range(len(batch))]
        return [
            pdu.set(keys.BANDWIDTH, self._bandwidth) if self._bandwidth else pdu for pdu in pdus
        ]


def _fitting(batch: Channels) -> Channels:
    if batch.links is not None:
        check_pdu_size(batch.links)
    return batch


def _begun(items: Iterable[Item]) -> Iterator[Item]:
    """Taking the first one now compiles what it needs, and shows a bad file at once."""
    rest = iter(items)
    return itertools.chain(list(itertools.islice(rest, 1)), rest)


def _steps(steps: Iterable[Step]) -> Iterator[Pdu | None]:
    for draw, step in enumerate(steps):
        yield None if step.estimate.blocked[0] else pdu_of_step(step).set(keys.DRAW, draw)


class simris_source(channel_source):
    """Draws `count` SimRIS channels, or endless ones for 0.

    `users` are positions such as "80,75,1" or "50:85,55:80,1". They and any other field of
    `Scenario` given by keyword replace the scenario's own.

    Users who `walk` are estimated every `interval` seconds. By default the `rate` says how long
    that is, and without one they walk at 1.5 m/s.
    """

    def __init__(
        self,
        scenario: Scenario | str = DEFAULT_SCENARIO,
        panel: Panel | str | None = None,
        count: int = 0,
        rate: float = 0,
        seed: int = 0,
        users: Sequence[str] = (),
        interval: float | None = None,
        **site: object,
    ) -> None:
        given = None if panel is None else load_panel(panel)
        self.scenario = scenario_of(scenario, given, users=users, **site)
        self.panel = self.scenario.panel
        turns, draws = self.scenario.turns, count or None
        supply: Iterable[Channels] | Walk
        if self.scenario.walk or interval:
            paced = turns / rate if 0 < rate < math.inf else None
            supply = simulated_walk(self.scenario, interval or paced, draws, seed)
        else:
            supply = (links.channels().as_exact() for links in simulate(self.scenario, draws, seed))
        super().__init__(supply, turns, rate, self.scenario.band)


class channel_file_source(channel_source):
    """Publishes the channels of a .mat, .npy or .npz file, once or over and over.

    `variables`, `axes`, `values` and `labels` are those of `FileLayout`. With an `interval` in
    seconds, the channels are the steps of a walk. All antennas are used, unless one is chosen.
    """

    def __init__(
        self,
        path: PathLike,
        panel: Panel | str | None = None,
        repeat: bool = False,
        rate: float = 0,
        users: int = 1,
        bs_antenna: int | None = None,
        user_antenna: int | None = None,
        variables: str = "",
        axes: str = "",
        values: str = "",
        labels: str = "",
        interval: float | None = None,
        bandwidth: float = 0,
    ) -> None:
        given = None if panel is None else load_panel(panel)
        layout = FileLayout(variables, axes, values, labels)
        self.file = file = open_channels(path, given, bs_antenna, user_antenna, layout)
        self.panel = file.panel
        passes = itertools.count() if repeat else range(1)
        batches = (batch for _ in passes for batch in file.batches())
        walk = stored_walk(lambda: batches, interval, None, users) if interval else None
        super().__init__(walk or batches, users, rate, bandwidth)
