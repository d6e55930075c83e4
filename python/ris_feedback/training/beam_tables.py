"""Learns a beam model's knowledge bases from the messages that its encoder chose."""

import numpy as np

from ..codecs.beam import knowledge as kb
from .beam_offsets import integer_weights

_TABLE_TOTAL = 1 << 16
_LEVEL_DB = 4.0
_TOP_GAIN = 1.1


def first_arrays(
    level_db: float = _LEVEL_DB, grid: float = 2.0, phases: float = 6.0, sizes: float = 0.5
) -> dict[str, np.ndarray]:
    """Knowledge bases to start from.

    Each level's lattice is finer in proportion to its gain, so that all beams err alike.
    """
    gains = 10 ** (level_db / 20 * np.arange(kb.MAX_LEVELS + 1))
    steps = gains[:-1, None] * (grid, grid, phases, sizes)
    weights = np.ones((kb.CROWDS + 1, 2, kb.PROFILES, kb.PROFILES))
    weights[:-1, :, -1, -1] = 30
    return {
        "frequencies": frequencies_from(first_chances()),
        "lattices": np.rint(steps).clip(1, 1 << 14).astype(np.int32),
        "gain_edges": np.rint(_TOP_GAIN * kb.GAIN_ONE / gains).astype(np.int32),
        "offset_weights": integer_weights(weights),
        "carrier_warp": np.ones((2, kb.WARP_KNOTS), np.int32),
    }


def first_chances() -> np.ndarray:
    """Broad distributions (tables, ranges), which are all that a table has until it sees data."""
    least, widths = kb.NUMBER_EDGES[:-1], np.diff(kb.NUMBER_EDGES)
    spare = np.append(kb.SPARE_EDGES, 1000).clip(0)[:, None]
    chances = np.tile(widths / (least + 4.0) ** 1.5, (kb.TABLES, 1))
    depths = np.exp(-np.abs(least - np.log2(1 + spare) * (spare > 12)) / 2) * (
        least <= kb.MAX_LEVELS
    )
    chances[kb.DEPTH_TABLES : kb.COUNT_TABLES] = depths
    counts = chances[kb.COUNT_TABLES : kb.ORDER_TABLE].reshape(
        kb.HEIGHTS, -1, kb.SPARES, len(least)
    )
    for height, tables in enumerate(counts):
        tables[:] = widths * np.exp(-least / (0.3 + spare / (12 * 2.5**height)))
    chances[kb.ORDER_TABLE] = 0
    chances[kb.ORDER_TABLE, :3] = 0.9, 0.08, 0.02
    return chances / chances.sum(axis=1, keepdims=True)


def frequencies_from(chances: np.ndarray) -> np.ndarray:
    shares = chances / chances.sum(axis=1, keepdims=True)
    # A carrier alone must fit the shortest payload on any panel.
    depths = shares[kb.DEPTH_TABLES : kb.COUNT_TABLES]
    depths[:, 0] = depths[:, 0].clip(1 / 128)
    return np.rint(shares * _TABLE_TOTAL).clip(1, _TABLE_TOTAL).astype(np.int32)


def learn_frequencies(tally: np.ndarray, prior: np.ndarray, strength: float) -> np.ndarray:
    """Frequencies for a `tally`, as if each table had also seen `strength` symbols of `prior`."""
    counts = tally.astype(float)
    by_spare = counts[: kb.ORDER_TABLE].reshape(-1, kb.SPARES, counts.shape[1])
    # Tables for nearly the same spare bits are nearly the same, so sparse ones borrow.
    neighbours = np.pad(by_spare, ((0, 0), (1, 1), (0, 0)), "edge")
    borrowed = neighbours[:, 2:] + neighbours[:, :-2]
    by_spare += borrowed * 20 / (borrowed.sum(axis=2, keepdims=True) + 60)
    return frequencies_from(counts + strength * prior / prior.sum(axis=1, keepdims=True))


def learn_warp(carriers: np.ndarray, draws: int) -> np.ndarray:
    """Widths of the carrier grid's segments, for `carriers` (count, 2) that came of `draws` draws.

    The squared error is least when a grid's density is the cube root of the values' density.
    """
    fine = 16 * kb.WARP_KNOTS
    edges, widths = np.linspace(0, 1, fine + 1), []
    for turns in carriers.T:
        shares = np.histogram(turns, edges)[0] / len(turns)
        reach = max(fine // (2 * draws), 2)
        shares = sum(np.roll(shares, shift) for shift in range(-reach, reach + 1)) / (2 * reach + 1)
        mass = np.append(0, np.cbrt(shares + (0.02 + 10 / draws) / fine).cumsum())
        widths.append(np.diff(np.interp(np.linspace(0, mass[-1], kb.WARP_KNOTS + 1), mass, edges)))
    return np.rint(np.array(widths) * _TABLE_TOTAL).clip(1).astype(np.int32)
