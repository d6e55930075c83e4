"""From a likely preamble to what its burst's head announces.

A *score* is the log-likelihood of a head against noise of any power, in nats.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..core import lanes
from ..core.habit import Habit
from ..core.kernels import inner, kernel
from .filtering import Doubles, MatchedFilter
from .tones import Cleaned, Tone
from .waveform import (
    FIRST_SHAPES,
    FIRST_WORDS,
    LONG_HEAD,
    PREAMBLE,
    SECOND_SHAPES,
    SECOND_WORDS,
    SHORT_HEAD,
    Floats,
    Samples,
    Shape,
    burst_symbols,
    head_signs,
)

_TRIALS = np.linspace(-0.006, 0.006, 7)  # cycles a symbol, around the detector's frequency
_SHAPES = FIRST_SHAPES + SECOND_SHAPES
_SHAPE_NUMBERS = {shape: _SHAPES.index(shape) for shape in _SHAPES}
# The score, with the shape's log-probability, of a short and a long head that are worth decoding.
_LIKELY_SHORT, _LIKELY_LONG = 13.0, 16.0
_CLEAR = 35.0  # the score of a head that noise does not imitate
_CLOSE_CALL = 7.0  # a second guess that is within this score of the first is tried too


class Head(NamedTuple):
    """A preamble with the words that follow it."""

    position: float  # index in the stream of the sample at which the first symbol peaks
    end: int  # index by which enough of the burst has arrived
    frequency: float  # cycles a symbol
    shape: Shape
    match: float  # share of the head's energy that fits its known signs, 0 to 1
    clear: bool  # surely a burst, and the best guess at its shape
    tones: Sequence[Tone]  # that were found around it


class _Guess(NamedTuple):
    shape: Shape
    frequency: float
    match: float
    score: float


class _Words(NamedTuple):
    """The heads of one length, which all open alike."""

    turns: Floats  # (2, trials, symbols): undoes each trial's frequency, and the opening's signs
    signs: Floats  # (groups of words, symbols after the opening, lanes)


def _words_after(opening: Floats, words: Floats) -> _Words:
    signs = np.ones(lanes.padded(len(opening) + words.shape[1]))
    signs[: len(opening)] = opening
    turns = signs * np.exp(-2j * np.pi * _TRIALS[:, None] * np.arange(len(signs)))
    groups = words.reshape(-1, lanes.WIDTH, words.shape[1]).swapaxes(1, 2)
    return _Words(np.array([turns.real, turns.imag], np.float32), groups.copy())


_SHORT_HEADS = _words_after(PREAMBLE, FIRST_WORDS)
_LONG_HEADS = _words_after(head_signs(SECOND_SHAPES[0])[:SHORT_HEAD], SECOND_WORDS)


class HeadReader:
    """Reads heads. It favours the `lengths` that frames can have, and those that they have had."""

    def __init__(self, matched_filter: MatchedFilter, lengths: Collection[int]) -> None:
        self._filter = matched_filter
        guess = [
            (number == _SHAPE_NUMBERS[shape]) * (1 if shape.frame_bytes in lengths else 0.01)
            for number, shape in enumerate(_SHAPES)
        ]
        self._shapes = Habit(guess, memory=256, doubt=4)
        self._weigh_shapes()

    def note(self, shape: Shape) -> None:
        """A burst of this shape was received."""
        self._shapes.note(_SHAPE_NUMBERS[shape])
        self._weigh_shapes()

    def _weigh_shapes(self) -> None:
        chances = self._shapes.chances()
        priors = np.log(chances.astype(np.float32) + np.float32(1e-30))
        first, self._second_priors = priors[: len(FIRST_SHAPES)], priors[len(FIRST_SHAPES) :]
        any_second = np.log(chances[len(FIRST_SHAPES) :].sum())
        self._first_priors = np.concatenate([[any_second], first], dtype=np.float32)

    def read(self, block: Cleaned, origin: int, peaks: Doubles) -> list[list[Head]]:
        """Return the guesses, best first, for each (position, frequency) row that may be a head.

        The rows' positions count from the block's first sample, whose index is `origin`.
        """
        symbols = self._filter.symbols(block.samples, peaks, SHORT_HEAD)
        matches, offsets = _fit(symbols, _SHORT_HEADS)
        plain = _score(matches, SHORT_HEAD)
        scores, found = plain + self._first_priors, []
        for row in np.nonzero(scores.max(axis=1) >= _LIKELY_SHORT)[0].tolist():
            position, guesses = peaks.item(row, 0), []
            for word in _close_calls(scores[row]):
                frequency = peaks.item(row, 1) + offsets.item(row, word)
                if word:
                    fit = matches.item(row, word), plain.item(row, word)
                    guesses.append(_Guess(FIRST_SHAPES[word - 1], frequency, *fit))
                else:
                    guesses += self._read_second_word(block.samples, position, frequency)
            if guesses:
                found.append(list(self._heads(guesses, origin + position, block.tones)))
        return found

    def _read_second_word(
        self, samples: Samples, position: float, frequency: float
    ) -> list[_Guess]:
        symbols = self._filter.symbols(samples, np.array([[position, frequency]]), LONG_HEAD)
        (matches,), (offsets,) = _fit(symbols, _LONG_HEADS)
        plain = _score(matches, LONG_HEAD)
        scores = plain + self._second_priors
        return [
            _Guess(SECOND_SHAPES[n], frequency + offsets.item(n), matches.item(n), plain.item(n))
            for n in _close_calls(scores)
            if scores.item(n) >= _LIKELY_LONG
        ]

    def _heads(self, guesses: list[_Guess], position: float, tones: list[Tone]) -> Iterator[Head]:
        for rank, (shape, frequency, match, score) in enumerate(guesses):
            end = int(position) + (burst_symbols(shape) + 2) * self._filter.samples_per_symbol
            yield Head(position, end, frequency, shape, match, score >= _CLEAR and not rank, tones)


def _score(matches: Floats, symbols: int) -> Floats:
    return (1 - symbols) * np.log(1.001 - matches)


def _close_calls(scores: Floats) -> list[int]:
    """The best, and the second best if it is close."""
    best, scores = int(scores.argmax()), scores.copy()
    least, scores[best] = scores.item(best) - _CLOSE_CALL, -np.inf
    second = int(scores.argmax())
    return [best, second] if scores.item(second) >= least else [best]


def _fit(symbols: Samples, words: _Words) -> tuple[Floats, Floats]:
    """Return how well each row fits a head with each of the `words`, and at what frequency."""
    matches, offsets = np.empty((2, len(symbols), len(words.signs) * lanes.WIDTH), np.float32)
    _try_words(symbols, words, np.empty_like(words.turns), matches, offsets)
    return matches, offsets


@kernel(fastmath=True, standalone=True)
def _try_words(
    symbols: Samples, words: _Words, turned: Floats, matches: Floats, offsets: Floats
) -> None:
    turns, signs = words
    known = symbols.shape[1] - signs.shape[1]
    for row in range(len(symbols)):
        _turn_head(turned, symbols[row], turns, known)
        for group in range(len(signs)):
            best = offset = lanes.spread(0.0)
            for trial in range(len(_TRIALS)):
                sums = lanes.spread(complex(turned[0, trial, 0], turned[1, trial, 0]))
                for k in range(signs.shape[1]):
                    symbol = complex(turned[0, trial, known + k], turned[1, trial, known + k])
                    sums += lanes.load(signs, (group, k, 0)) * symbol
                offset += lanes.where_positive(lanes.power(sums) - best, _TRIALS[trial] - offset)
                best = lanes.larger(best, lanes.power(sums))
            lanes.store(matches, (row, group * lanes.WIDTH), best)
            lanes.store(offsets, (row, group * lanes.WIDTH), offset)


@inner(fastmath=True)
def _turn_head(turned: Floats, symbols: Samples, turns: Floats, known: int) -> None:
    """Give each trial a row of symbols, which starts with the sum of the `known` ones.

    They are scaled so that a perfect fit adds up to 1.
    """
    energy = 1e-30
    for k in range(turns.shape[2]):
        symbol = symbols[k] if k < len(symbols) else np.complex64(0)
        turned[0, 0, k], turned[1, 0, k] = symbol.real, symbol.imag
        energy += float(symbol.real**2 + symbol.imag**2)
    scale = 1 / np.sqrt(energy * len(symbols))
    for trial in range(len(_TRIALS) - 1, -1, -1):  # Row 0 is overwritten last.
        opening = lanes.spread(0j)
        for k in range(0, turns.shape[2], lanes.WIDTH):
            product = lanes.load(turned, (0, k)) * lanes.load(turns, (trial, k)) * scale
            lanes.store(turned, (trial, k), product)
            if k < known:
                opening += product
        turned[0, trial, 0], turned[1, trial, 0] = (
            lanes.total(opening.real),
            lanes.total(opening.imag),
        )
