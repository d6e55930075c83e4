"""SimRIS's laws of path loss and line of sight (Basar and Yildirim, arXiv 2006.00468)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PathLoss:
    exponent: float
    shadowing_db: float
    frequency_slope: float = 0.0

    def amplitude(self, metres: np.ndarray, ghz: float) -> np.ndarray:
        """Amplitude gain over a path, without shadowing."""
        exponent = self.exponent * (1 + self.frequency_slope * (ghz - 24.2) / 24.2)
        return 0.3 / ghz / (4 * np.pi) * metres ** (-exponent / 2)

    def shadowing(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Log-normal amplitude factors (count,)."""
        return 10 ** (rng.normal(0, self.shadowing_db, count) / 20)


@dataclass(frozen=True)
class Environment:
    sight: PathLoss
    scattered: PathLoss
    sight_probability: Callable[[np.ndarray], np.ndarray]
    low: tuple[float, float, float]
    high: tuple[float, float, float]
    outside: str
    """What to call a point out of bounds."""

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Which of `points` (..., 3) are in bounds."""
        return np.asarray(((points >= self.low) & (points <= self.high)).all(axis=-1))


def _street_sight(metres: np.ndarray) -> np.ndarray:
    near = np.exp(-metres / 39)
    return np.minimum(20 / metres, 1) * (1 - near) + near


def _office_sight(metres: np.ndarray) -> np.ndarray:
    near = np.minimum(np.exp(-(metres - 1.2) / 4.7), 1)
    return np.where(metres <= 6.5, near, 0.32 * np.exp(-(metres - 6.5) / 32.6))


ENVIRONMENTS = {
    "umi": Environment(
        PathLoss(1.98, 3.1),
        PathLoss(3.19, 8.2),
        _street_sight,
        (-np.inf, -np.inf, 0),
        (np.inf, np.inf, np.inf),
        "below the ground",
    ),
    "inh": Environment(
        PathLoss(1.73, 3.02),
        PathLoss(3.19, 8.29, 0.06),
        _office_sight,
        (0, 0, 0),
        (75, 50, 3.5),
        "outside the 75 × 50 × 3.5 m room",
    ),
}


@dataclass(frozen=True)
class Facing:
    """Horizontal unit vectors of a device: straight ahead, and towards positive azimuth."""

    ahead: tuple[float, float, float]
    across: tuple[float, float, float]

    def directions(self, azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
        """Unit vectors (count, 3) for angles (count,) in radians."""
        level = np.cos(elevation)
        ahead, across = level * np.cos(azimuth), level * np.sin(azimuth)
        x, y = (ahead * self.ahead[axis] + across * self.across[axis] for axis in range(2))
        return np.stack([x, y, np.sin(elevation)], 1)

    def components(self, vectors: np.ndarray) -> np.ndarray:
        """Of `vectors` (count, 3): up, across and ahead, (count, 3).

        A matrix product would wake BLAS's threads, which then spin on the cores of a flowgraph.
        """
        x, y, up = vectors.T
        return np.stack([up, *(x * a + y * b for a, b, _ in (self.across, self.ahead))], 1)


BASE_STATION = Facing((1, 0, 0), (0, -1, 0))
WALLS = {"side": Facing((0, -1, 0), (-1, 0, 0)), "opposite": Facing((-1, 0, 0), (0, 1, 0))}
"""A surface's columns count along `across`, and its rows upwards."""
