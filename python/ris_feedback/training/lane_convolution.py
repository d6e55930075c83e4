"""A convolution with its bias and activation, and their gradients, for one draw in each lane.

Features and matrices are those of `lane_products`. Each two groups go through all the stages
before the next begin, so that they stay in the cache.
"""

from typing import NamedTuple

import numpy as np

from ..core.kernels import inner, kernel
from ..core.lanes import WIDTH, Lanes, load, planes, store, where_positive
from .lane_products import Links, Mix, combine, correlate, multiply, new_lanes


class Mixing(NamedTuple):
    """Down the panel and then across it, a band of rows at a time. No `bands` means no mixing."""

    down: Mix
    across: Mix
    """Of one band."""
    bands: int


class Side(NamedTuple):
    """The input or the output of a convolution, and how it gets to the cells that are linked."""

    links: Links
    channels: int
    """Of a linked cell."""
    there: Mixing
    back: Mixing
    """The transpose of `there`."""


class Plan(NamedTuple):
    source: Side
    target: Side
    by_tap: Links
    taps: Mix
    """Makes the linked taps from the kernel's."""
    taps_back: Mix
    doubling: bool
    """Whether the target is the fine side."""
    wide: bool


@kernel(nogil=True)
def forward(
    features: np.ndarray,
    out: np.ndarray,
    plan: Plan,
    matrices: np.ndarray,
    biases: np.ndarray,
    slope: float,
) -> None:
    """Fill `out`. `matrices` have a row an output, and `slope` is the ReLU's below zero."""
    linked = _mixed_taps(plan.taps, matrices)
    for group in range(0, len(out), 2):
        now = slice(group, group + 2)
        _arrive(plan.target, linked, _linked(plan.source, features[now]), out[now], plan.wide)
        _activate(out[now], biases, slope)


@kernel(nogil=True)
def backward(
    features: np.ndarray,
    out: np.ndarray,
    of_out: np.ndarray,
    of_features: np.ndarray,
    plan: Plan,
    adjoint: np.ndarray,
    slope: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the gradient `of_features`, unless it is empty. `adjoint` has a row an input.

    Returns the gradients of the matrices with a row a fine channel, and of the biases by lane.
    """
    linked = _mixed_taps(plan.taps, adjoint)
    coarse, fine = (plan.source, plan.target) if plan.doubling else (plan.target, plan.source)
    blocks, rows = -(-coarse.channels // WIDTH), fine.channels + -fine.channels % 8
    of_linked = new_lanes(blocks, linked.shape[1], rows)
    of_linked.fill(0)
    of_biases = np.zeros(out.shape[2:], np.float32)
    for group in range(0, len(out), 2):
        now = slice(group, group + 2)
        errors = _linked(plan.target, _of_sums(out[now], of_out[now], slope, of_biases))
        given = _linked(plan.source, features[now])
        pair = (errors, given) if plan.doubling else (given, errors)
        correlate(pair[0], pair[1], plan.by_tap, of_linked, plan.wide)
        if len(of_features):
            _arrive(plan.source, linked, errors, of_features[now], plan.wide)
    return _mixed_taps(plan.taps_back, of_linked), of_biases


@inner
def _mixed_taps(taps: Mix, matrices: np.ndarray) -> np.ndarray:
    out = new_lanes(len(matrices), len(taps.starts) - 1, matrices.shape[2])
    for block in range(len(out)):
        combine(taps, 0, matrices[block].reshape(-1), out[block].reshape(-1))
    return out


@inner
def _mix(mixing: Mixing, features: np.ndarray, out: np.ndarray) -> None:
    down, across, bands = mixing
    given, made = features.reshape((len(out), -1)), out.reshape((len(out), bands, -1))
    pieces = (len(down.starts) - 1) // bands
    halfway = planes(1, pieces, given.shape[1] // down.columns).reshape(-1)
    for group in range(len(out)):
        for band in range(bands):
            combine(down, band * pieces, given[group], halfway)
            combine(across, 0, halfway, made[group, band])


@inner
def _linked(side: Side, features: np.ndarray) -> np.ndarray:
    if not side.there.bands:
        return features
    out = new_lanes(len(features), len(side.links.starts) - 1, side.channels)
    _mix(side.there, features, out)
    return out


@inner
def _arrive(
    side: Side, matrices: np.ndarray, linked: np.ndarray, out: np.ndarray, wide: bool
) -> None:
    """Fill `out` on one `side`, from what is `linked` on the other."""
    sums = (
        new_lanes(len(out), len(side.links.starts) - 1, side.channels) if side.back.bands else out
    )
    multiply(matrices, linked, side.links, sums, False, wide)
    if side.back.bands:
        _mix(side.back, sums, out)


@inner
def _leaked(values: Lanes, test: Lanes, slope: float) -> Lanes:
    return values * slope + where_positive(test, values) * (1 - slope)


@inner(allocates=False)
def _activate(out: np.ndarray, biases: np.ndarray, slope: float) -> None:
    for group in range(len(out)):
        for cell in range(out.shape[1]):
            for channel in range(len(biases)):
                sums = load(out, (group, cell, channel, 0)) + biases[channel]
                store(out, (group, cell, channel, 0), _leaked(sums, sums, slope))


@inner
def _of_sums(
    out: np.ndarray, of_out: np.ndarray, slope: float, of_biases: np.ndarray
) -> np.ndarray:
    """The gradient before the activation, which is also added to that `of_biases`."""
    groups, cells, channels, _ = out.shape
    errors = new_lanes(groups, cells, channels)
    for group in range(groups):
        for cell in range(cells):
            for channel in range(channels):
                at = group, cell, channel, 0
                error = _leaked(load(of_out, at), load(out, at), slope)
                store(errors, at, error)
                store(of_biases, (channel, 0), load(of_biases, (channel, 0)) + error)
    return errors
