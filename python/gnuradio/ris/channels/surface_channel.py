"""A simulated surface that samples pass through."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from gnuradio import gr

from ris_feedback.channel.surface import Conditions, Surface
from ris_feedback.channel.wideband import Taps, taps_of
from ris_feedback.core.errors import RisError
from ris_feedback.core.phase import check_channel
from ris_feedback.panel import Panel, load_panel

from ..runtime import keys
from ..runtime.links import has_links, linked_channels, without_links
from ..runtime.pdu import Pdu, Pmt
from ..runtime.steps import channel_at
from ..runtime.stream_block import StreamBlock


class _Heard(NamedTuple):
    cascaded: np.ndarray
    direct: complex | None
    taps: Taps | None


class surface_channel(StreamBlock):
    """Complex samples in, and out what the user receives. `Conditions` explains the arguments.

    Each f32 (cells,) pattern on port `pattern` holds for `samples_per_pattern` samples, or for
    the `samples` in its metadata. The stream then waits for the next one, so the result does not
    depend on the machine's speed. The last pattern holds for the rest of the stream. A live
    pattern, or any with 0 samples, holds only until the next one arrives.

    A pattern meets the `channel` in its metadata. Otherwise it meets a c32 (cells,) PDU of port
    `channel`: the one that its `draw` or its `sequence` counts, or else the next one. The last
    channel stays, and a live one replaces all before it.

    A channel of several links is heard through its combined channel. If it has a `bandwidth`, its
    links are subcarriers, and the stream passes through their filter, 8 samples late.

    The sample at which a pattern has settled gets the tag `pattern`. Its value is the pattern's
    metadata, with `gain`, `snr_db` and `efficiency`. Port `report` gives these with the pattern
    and its `channel`.
    """

    def __init__(
        self,
        panel: Panel | str = "32x32",
        snr_db: float = Conditions.snr_db,
        samples_per_pattern: int = 10_000,
        *,
        sample_rate: float = Conditions.sample_rate,
        delay: float = 0.0,
        jitter: float = 0.0,
        settling: float = 0.0,
        frequency_offset_hz: float = 0.0,
        linewidth_hz: float = 0.0,
        gain_db: float | None = None,
        seed: int = 0,
    ) -> None:
        self.panel = load_panel(panel)
        conditions = Conditions(
            snr_db, gain_db, sample_rate, delay, jitter, settling, frequency_offset_hz, linewidth_hz
        )
        self._surface = Surface(self.panel, conditions, seed)
        self._samples_per_pattern = _checked_hold(samples_per_pattern)
        self._patterns: deque[Pdu] = deque()
        self._channels: deque[Pdu] = deque()
        """The one in use, and those that wait behind it."""
        self._channel_number = 0
        self._held: Pdu | None = None
        self._solved: tuple[Pdu, _Heard] | None = None
        self._held_until = 0
        self._gives_way = False
        """The pattern that is held sets no time, so the stream waits for no other."""
        self._tags: deque[tuple[int, Pmt]] = deque()
        super().__init__({"pattern": self._on_pattern, "channel": self._on_channel}, ("report",))

    def set_snr_db(self, snr_db: float) -> None:
        self._surface.set_conditions(replace(self._surface.conditions, snr_db=snr_db))

    def set_frequency_offset_hz(self, frequency_offset_hz: float) -> None:
        conditions = replace(self._surface.conditions, frequency_offset_hz=frequency_offset_hz)
        self._surface.set_conditions(conditions)

    def backlog(self, port: str) -> int:
        return super().backlog(port) + len(self._patterns if port == "pattern" else self._channels)

    def _on_pattern(self, pdu: Pdu) -> None:
        if not self.panel.can_apply(pdu.phases(self.panel.cells)):
            raise RisError("the pattern has phases that the panel's cells do not")
        if not self._hold_of(pdu):
            while self._patterns and not self._hold_of(self._patterns[-1]):
                self._patterns.pop()
                self.counters["superseded"] += 1
        self._patterns.append(pdu)

    def _on_channel(self, pdu: Pdu) -> None:
        check_channel(pdu.array(np.complex64, None if has_links([pdu]) else self.panel.cells))
        if pdu.live:
            self._channel_number += len(self._channels)
            self._channels.clear()
        self._channels.append(pdu)
        if pdu.live and self._held and self._gives_way and not self._patterns:
            self._patterns.append(self._held)

    def _hold_of(self, pattern: Pdu) -> int:
        usual = 0 if pattern.live else self._samples_per_pattern
        return _checked_hold(pattern.get(keys.SAMPLES, int, usual))

    def process(self, samples: np.ndarray, out: np.ndarray) -> int:
        surface = self._surface
        count = min(len(samples), self._samples_to_next_switch())
        if self._held is None and count:
            self.fail(RisError("no pattern and channel have come, so the stream ends"))
            return gr.WORK_DONE
        count, shift = int(count), self.nitems_written(0) - surface.position
        surface.carry(samples[:count], out[:count])
        while self._tags and self._tags[0][0] < surface.position:
            settled, meta = self._tags.popleft()
            self.add_item_tag(0, settled + shift, keys.PATTERN, meta)
        return count

    def _samples_to_next_switch(self) -> float:
        """Takes the next pattern if it is due. 0 means that the stream must wait."""
        while self._surface.position >= self._held_until:
            more_patterns, more_channels = self.is_fed("pattern"), self.is_fed("channel")
            self.drain("channel")
            self.drain("pattern")
            if not self._patterns:
                return 0 if more_patterns and not self._gives_way else math.inf
            pattern = self._patterns[0]
            try:
                channel = self._channel_for(pattern, more_channels)
                if channel is None:
                    return math.inf if self._gives_way else 0
                self._apply(pattern, channel_at(channel, pattern.get(keys.TIME, float), self.panel))
            except RisError as error:
                self.counters["malformed"] += 1
                self.fail(error, "dropped a PDU: ")
            self._patterns.popleft()
        return self._held_until - self._surface.position

    def _channel_for(self, pattern: Pdu, more_channels: bool) -> Pdu | None:
        """None if it has yet to come."""
        if (own := pattern.get_vector(keys.CHANNEL)) is not None:
            return pattern.with_data(own)
        in_turn = pattern.get(keys.SEQUENCE, int, self.counters["applied"])
        wanted = pattern.get(keys.DRAW, int, in_turn)
        while self._channel_number < wanted and len(self._channels) > 1:
            self._channels.popleft()
            self._channel_number += 1
        if self._channels and (
            self._channel_number >= wanted or self._channels[0].live or not more_channels
        ):
            return self._channels[0]
        if not more_channels:
            raise RisError("a pattern needs a channel: on port `channel`, or in its metadata")
        return None

    def _apply(self, pattern: Pdu, channel: Pdu) -> None:
        (cascaded, direct, taps), hold = self._heard(channel), self._hold_of(pattern)
        settled, path = self._surface.switch(
            taps or cascaded, pattern.phases(self.panel.cells), direct
        )
        self._held, self._gives_way = pattern, not hold
        self._held_until = self._surface.position + hold
        self.counters["applied"] += 1

        report = (without_links(pattern) if has_links([pattern]) else pattern).without(keys.CHANNEL)
        report.set(keys.GAIN, path.gain).set(keys.SNR_DB, path.snr_db)
        self._tags.append((settled, report.set(keys.EFFICIENCY, path.efficiency).meta))
        if self.is_connected("report"):
            self.publish(report.set(keys.CHANNEL, cascaded), "report")

    def _heard(self, channel: Pdu) -> _Heard:
        panel = self.panel
        if not has_links([channel]):
            cascaded = channel.array(np.complex64, panel.cells)
            return _Heard(cascaded, channel.get(keys.DIRECT, complex), None)
        # A sounding tries many patterns on one channel.
        if self._solved is None or self._solved[0] is not channel:
            channels, taps = linked_channels([channel], panel.cells, panel.direct_path), None
            if channels.links and (bandwidth := channel.get(keys.BANDWIDTH, float)):
                taps = taps_of(channels.links, bandwidth, self._surface.conditions.sample_rate)
            direct = None if channels.direct is None else channels.direct.item(0)
            self._solved = channel, _Heard(channels.cascaded[0], direct, taps)
        return self._solved[1]


def _checked_hold(samples: int) -> int:
    if not 0 <= samples < math.inf or samples % 1:
        raise RisError(f"a pattern holds for a whole number of samples, not {samples}")
    return int(samples)
