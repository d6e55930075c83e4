"""The antenna arrays and subcarriers of a simulated site."""

import re

import numpy as np

from ..core.errors import RisError
from .propagation import Facing

ArrayShape = tuple[int, int]
"""Rows and columns of antennas, half a wavelength apart."""


def array_shape(value: object) -> ArrayShape:
    """From 8 or "8" for a horizontal line, or from "2x4" or (2, 4) for a grid."""
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    found = re.fullmatch(r"(?:([1-9]\d*) ?[x×] ?)?([1-9]\d*)", text.strip().lower())
    if not found:
        raise RisError(f"an array is a number of antennas, or ROWSxCOLS, not {value!r}")
    return int(found[1] or 1), int(found[2])


def array_lead(shape: ArrayShape, facing: Facing, towards: np.ndarray) -> np.ndarray:
    """Wavelengths (rays, antennas) by which each antenna is nearer to a source than the first.

    `towards` (rays, 3) points from the array along each ray. Antennas are counted row by row.
    """
    if shape == (1, 1):
        return np.zeros((len(towards), 1))
    units = towards / np.linalg.norm(towards, axis=1, keepdims=True).clip(1e-300)
    places = np.indices(shape).reshape(2, -1).T @ np.array([(0, 0, 1), facing.across])
    return np.asarray(np.einsum("ik,jk->ij", units, places) / 2)


def check_band(subcarriers: int, bandwidth: float, ghz: float) -> None:
    if not isinstance(subcarriers, int | np.integer) or subcarriers < 1:
        raise RisError(f"there are 1 or more subcarriers, not {subcarriers!r}")
    if subcarriers > 1 and not 1e3 <= bandwidth <= 1e9 * ghz:
        raise RisError(f"the bandwidth is in Hz, from 1e3 up to the carrier's, not {bandwidth:g}")


def subcarrier_offsets(subcarriers: int, bandwidth: float) -> np.ndarray:
    """Hz from the carrier, rising: the middles of equal parts of the band."""
    return (np.arange(subcarriers) - (subcarriers - 1) / 2) * bandwidth / subcarriers
