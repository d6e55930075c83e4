"""Looks through the stream for heads, block by block, and follows the senders that it finds."""

import math
from collections import deque
from collections.abc import Iterable

from . import tones
from .detector import BAND_WIDTH, BLOCK, LEAD, TRAIL, Detector, bands_between
from .filtering import MatchedFilter
from .heads import Head, HeadReader
from .hearing import Hearing
from .waveform import LONG_HEAD, PULSE_REACH, Samples, Shape, burst_symbols

_FOLLOWED = 0.04  # cycles a symbol to each side of a valid burst
_MEMORY = 64  # valid bursts
_BUSY = 2 * BLOCK  # symbols after a valid burst
_SKIRT = 0.6  # cycles a symbol to each side of a burst, in which it drowns a weaker one
_RIVAL = 0.6  # of overlapping heads, one with less than this share of the other's match is false


def _bands_near(frequency: float) -> range:
    return bands_between(frequency - _FOLLOWED, frequency + _FOLLOWED)


class HeadSearch:
    """Every block is searched at all offsets up to `max_offset` cycles a symbol, so the first
    burst and a lone one are found like any other. The frequencies of the latest valid bursts are
    searched too, wherever they have drifted.

    Positions are indexes of samples in the stream.
    """

    def __init__(
        self,
        matched_filter: MatchedFilter,
        max_offset: float,
        lengths: Iterable[int],
        hearing: Hearing,
    ) -> None:
        self._sps = sps = matched_filter.samples_per_symbol
        self.lead, self.trail = LEAD * sps, (LONG_HEAD + PULSE_REACH) * sps
        """Samples needed before and after the positions searched."""
        self.max_span = (BLOCK - LEAD - TRAIL) * sps
        self.shortest_burst = min(burst_symbols(Shape(n)) for n in (*lengths, 6)) * sps
        self._detector, self._hearing = Detector(), hearing
        self._reader = HeadReader(matched_filter, frozenset(lengths))
        self._usual_bands = frozenset(bands_between(-max_offset, max_offset))
        self._followed: deque[range] = deque(maxlen=_MEMORY)
        self._last_shape: Shape | None = None
        self.reset()

    def reset(self) -> None:
        """Start again at position 0, keeping what is known of the senders."""
        self.searched = 0
        """Every preamble before this position has been found."""
        self.heads: list[Head] = []
        """Waiting for the rest of their bursts."""
        self._last_valid_end = -math.inf
        self._distant: deque[Head] = deque(maxlen=4)
        """The latest clear heads beyond the search."""

    def search(self, raw: Samples, span: int) -> None:
        """Search `span` positions, given their samples with lead and trail, but none before 0."""
        zeros = max(self.lead - self.searched, 0)
        cleaned = tones.find_and_remove(raw, self._sps, BLOCK * self._sps, zeros)
        under_way = [head for head in self.heads if head.clear and head.end > self.searched]
        followed = frozenset().union(
            *set(self._followed), *(_bands_near(head.frequency) for head in under_way)
        )
        bands, distant = self._usual_bands | followed, set[int]()
        self._hearing.samples += span
        if under_way or self.searched < self._last_valid_end + _BUSY * self._sps:
            # A full link leaves no room for another sender's burst, which spares most bands.
            self._search_bands(cleaned, span, followed, distant)
            bands = bands - followed if self._has_room(self.searched + span) else frozenset()
        elif (loudest := self._hearing.note_block(raw, cleaned)) is not None:
            distant = {loudest - 1, loudest, loudest + 1} - bands
        if bands:
            self._search_bands(cleaned, span, bands | distant, distant)
        self.searched += span

    def follow(self, head: Head, frequency: float) -> None:
        """This head's burst was valid, so those that overlap it were false."""
        self.heads = [other for other in self.heads if other.position > self._next_start(head)]
        self._followed.append(_bands_near(frequency))
        self._reader.note(head.shape)
        self._last_valid_end, self._last_shape = head.end, head.shape

    def pass_over(self, head: Head) -> None:
        """Leave out what remains of a burst that has been decoded."""
        self.searched = max(self.searched, self._next_start(head))

    def _next_start(self, head: Head) -> int:
        """Return the earliest position of the burst that follows a head's."""
        return head.end - 4 * self._sps

    def _search_bands(
        self, cleaned: tones.Cleaned, span: int, bands: frozenset[int], distant: set[int]
    ) -> None:
        peaks = self._detector.search(cleaned.spectrum, LEAD + span // self._sps + TRAIL, bands)
        peaks[:, 0] *= self._sps
        for guesses in self._reader.read(cleaned, self.searched - self.lead, peaks):
            if round(guesses[0].frequency / BAND_WIDTH) not in distant:
                self._admit(guesses)
            elif guesses[0].clear:
                self._hearing.note_distant_burst(guesses[0].frequency)
                self._distant.append(guesses[0])
                self.heads = [head for head in self.heads if not self._is_in_skirt(head)]

    def _has_room(self, stop: int) -> bool:
        """Whether a burst could begin before `stop`, and overlap none of those that are known."""
        free_from = self._last_valid_end
        for head in sorted(self.heads, key=lambda head: head.position):
            if head.clear or head.shape == self._last_shape:
                if head.position - free_from > self.shortest_burst - 8 * self._sps:
                    return True
                free_from = max(free_from, head.end)
        return free_from < stop + 4 * self._sps

    def _overlap(self, head: Head, other: Head) -> bool:
        return head.position < self._next_start(other) and other.position < self._next_start(head)

    def _is_followed(self, head: Head) -> bool:
        band = round(head.frequency / BAND_WIDTH)
        return any(band in bands for bands in self._followed)

    def _is_in_skirt(self, head: Head) -> bool:
        """Whether it is no more than the data of a much clearer burst beyond the search.

        A true head beside such a burst fits as poorly, so one that is clear, or comes on a known
        sender's frequency, is spared.
        """
        return not (head.clear or self._is_followed(head)) and any(
            head.match <= _RIVAL * other.match
            and abs(head.frequency - other.frequency) < _SKIRT
            and self._overlap(head, other)
            for other in self._distant
        )

    def _admit(self, guesses: list[Head]) -> None:
        """Queue the guesses at one head. The data of a much clearer burst can look like one too."""
        head, beaten = guesses[0], []
        if self._is_in_skirt(head):
            return
        for other in self.heads:
            if self._overlap(head, other):
                found_twice = abs(head.position - other.position) < 2 * self._sps
                share = 1 if found_twice else _RIVAL
                if head.match <= share * other.match:
                    return
                if other.match < share * head.match:
                    beaten.append(other)
        self.heads = [other for other in self.heads if other not in beaten] + guesses
