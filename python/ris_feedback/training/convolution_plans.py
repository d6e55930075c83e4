"""Three ways to the same convolution, of which a layer takes the quickest for its channels.

A convolution joins a *fine* grid to a *coarse* one, which at stride 1 is as large. It is a sum
over links of coarse cell × fine cell × tap, and each way mixes these three in its own manner:

- *Direct* mixes nothing.
- *Folded* makes each square of stride × stride fine cells one cell, with all their channels.
  The one or two planes at a network's ends then fill the registers.
- *Winograd's* also takes tiles of the folded cells as polynomials, and multiplies their values at
  a few points. That needs under half the products, which pays for the mixing in wide layers.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .lane_convolution import Mixing, Plan, Side
from .lane_products import Links, Mix

Size = tuple[int, int]
_TILE = 4
_POINTS = 0, 1, -1, 2, -2
_MIXING_COST = 20
"""Of one value, in products."""


class _Axis(NamedTuple):
    """A way along rows or columns. Each mix is a matrix (linked, given), or None."""

    triples: np.ndarray
    """Coarse cell, fine cell and tap, (3, links)."""
    taps: np.ndarray
    fine: np.ndarray | None = None
    coarse: np.ndarray | None = None

    @property
    def counts(self) -> np.ndarray:
        """Of linked coarse cells, fine cells and taps."""
        return np.append(self.triples[:2].max(1) + 1, len(self.taps))


@cache
def plan_for(size: Size, stride: int, coarse: int, fine: int, doubling: bool, wide: bool) -> Plan:
    """For `fine` channels on a grid of `size`, and `coarse` channels on the other.

    The kernel is 3×3 at stride 1, and 4×4 at stride 2.
    """
    way = _quickest_way(size, stride, coarse, fine)
    down, across = (way(length, stride) for length in size)
    fold = 1 if way is _direct else stride
    heights, widths = (axis.counts for axis in (down, across))
    triples = (down.triples.T[:, None] * widths + across.triples.T).reshape(-1, 3)

    def sorted_by(column: int) -> Links:
        ordered = triples[triples[:, column].argsort(kind="stable")]
        starts = np.searchsorted(ordered[:, column], range(heights[column] * widths[column] + 1))
        return Links(starts, np.ascontiguousarray(np.delete(ordered, column, axis=1)))

    sides = [
        Side(sorted_by(1), fine * fold**2, *_mixings(down.fine, across.fine, fold)),
        Side(sorted_by(0), coarse, *_mixings(down.coarse, across.coarse, 1)),
    ]
    source, target = sides[::-1] if doubling else sides
    taps = np.kron(down.taps, across.taps)
    return Plan(source, target, sorted_by(2), _sparse(taps), _sparse(taps.T), doubling, wide)


def _quickest_way(size: Size, stride: int, coarse: int, fine: int) -> Callable[[int, int], _Axis]:
    if fine < 4 and stride == 2:
        return _folded
    direct, winograd = (
        math.prod(way(length, stride).triples.shape[1] for length in size)
        for way in (_direct, _winograd)
    )
    folded = fine * stride**2
    cost = winograd * (coarse * folded + _MIXING_COST * (coarse + folded))
    return _winograd if cost < direct * coarse * fine else _direct


def _direct(length: int, stride: int) -> _Axis:
    cell, tap = np.indices((length // stride, 2 + stride)).reshape(2, -1)
    fine = cell * stride + tap - 1
    inside = (fine >= 0) & (fine < length)
    return _Axis(np.stack([cell, fine, tap])[:, inside], np.eye(2 + stride))


def _folded(length: int, stride: int) -> _Axis:
    cells, taps = length // stride, (2 + stride) // stride
    cell, tap = np.indices((cells, taps)).reshape(2, -1)
    padding = np.eye(cells * stride + 2, length, -1)
    return _Axis(np.stack([cell, cell + tap, tap]), np.eye(taps), padding)


def _winograd(length: int, stride: int) -> _Axis:
    cells, taps = length // stride, (2 + stride) // stride
    tile = min(cells, _TILE)
    points, tiles = tile + taps - 1, -(-cells // tile)

    def values(terms: int) -> np.ndarray:
        """Of a polynomial, at the points. The last is infinity, where only the top term counts."""
        return np.vstack([np.vander(_POINTS[: points - 1], terms, True), np.eye(terms)[-1]])

    def tiled(matrix: np.ndarray, step: int, given: int, padding: int) -> np.ndarray:
        windows = [np.eye(matrix.shape[1], given, n * step - padding) for n in range(tiles)]
        return np.concatenate([matrix @ window for window in windows])

    interpolation = np.kron(np.linalg.inv(values(points)).T.round(12), np.eye(stride))
    cell = np.arange(tiles * points)
    return _Axis(
        np.stack([cell, cell, cell % points]),
        values(taps),
        fine=tiled(interpolation, tile * stride, length, 1),
        coarse=tiled(values(tile), tile, cells, 0),
    )


def _mixings(
    down: np.ndarray | None, across: np.ndarray | None, fold: int
) -> tuple[Mixing, Mixing]:
    """There and back. The linked cells of a fold lie together, so that they pass for one."""
    if down is None or across is None:
        nothing = _sparse(np.empty((0, 0)))
        return Mixing(nothing, nothing, 0), Mixing(nothing, nothing, 0)
    rows, cols = len(down) // fold, len(across) // fold
    band = np.kron(np.eye(fold), across).reshape(fold, cols, fold, -1).swapaxes(0, 1)
    there = Mixing(_sparse(down), _sparse(band.reshape(fold * len(across), -1)), rows)
    up = sparse.kron(down.T, sparse.eye(cols), "csr")
    order = np.arange(up.shape[1]).reshape(rows, fold, cols).swapaxes(1, 2).ravel()
    return there, Mixing(_sparse(up[:, order]), _sparse(across.T), down.shape[1])


def _sparse(matrix: np.ndarray | sparse.csr_matrix) -> Mix:
    rows = sparse.csr_matrix(matrix, dtype=np.float32)
    return Mix(rows.indptr.astype(np.intp), rows.indices.astype(np.intp), rows.data, rows.shape[1])
