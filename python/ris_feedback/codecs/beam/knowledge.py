"""A model's knowledge bases, laid out for one panel.

Whatever parsing depends on is derived with integers. The rest uses only operations that IEEE 754
rounds in one way, so that every machine decodes the same pattern.
"""

from typing import NamedTuple

import numpy as np

from ...errors import RisError
from ...panel import Panel
from ..beam_search import cell_positions
from ..lanes import padded
from ..model_file import Model
from .message import COL, MAX_NUMBER, ROW

FORMAT = 1

NUMBER_EDGES = np.array(
    [*range(16), 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 256, 512, 1024, 4096, MAX_NUMBER + 1]
)
"""Numbers are sent as one of these ranges, which has a learned frequency, and a place in it."""
SPARE_EDGES = np.array(
    [*range(-6, 30, 2), 30, 34, 38, 44, 50, 58, 68, 80, 96, 120, 150, 190, 240, 320, 420, 560, 760]
)
"""Classes of the bits that a payload has left."""
CROWD_EDGES = np.array([1, 2, 4, 8, 16])
"""Classes of the number of beams already sent."""
MAX_LEVELS = 15
SPARES, CROWDS = len(SPARE_EDGES) + 1, len(CROWD_EDGES) + 1
HEIGHTS, COUNT_CROWDS = 6, 3

DEPTH_TABLES = 0
COUNT_TABLES = DEPTH_TABLES + SPARES
ORDER_TABLE = COUNT_TABLES + HEIGHTS * COUNT_CROWDS * SPARES
CURVATURE_TABLES = ORDER_TABLE + 1
TABLES = CURVATURE_TABLES + 2 * (MAX_LEVELS + 1)

SPREADS = (30, 60, 120, 250, 500)
"""Widths of the offset profiles, in thousandths of a direction cosine."""
PROFILES = 3 + len(SPREADS) + 1
PROFILE_SUM = 1 << 16
WARP_KNOTS = 64

MODEL_ARRAYS = {
    "frequencies": ((TABLES, len(NUMBER_EDGES) - 1), 1, 1 << 16),
    "lattices": ((MAX_LEVELS, 4), 1, 1 << 14),
    "gain_edges": ((MAX_LEVELS + 1,), 1, 1 << 25),
    "offset_weights": ((CROWDS + 1, 2, PROFILES, PROFILES), 0, 1 << 23),
    "carrier_warp": ((2, WARP_KNOTS), 1, 1 << 16),
}
"""Shape, least and greatest value of each int32 array in a model."""
GAIN_ONE = 1 << 24
MAX_NEAR_WEIGHT, MAX_BASE_WEIGHT = 1 << 22, 1 << 28


class Knowledge(NamedTuple):
    """All that the kernels look up."""

    rows: int
    cols: int
    direct_path: bool
    phase_share: int
    """Steps of the common phase for each 4× of the carrier's oversampling. 0 if it isn't sent."""
    cumulative: np.ndarray
    """Running sums of each table's frequencies, (tables, ranges + 1)."""
    lattices: np.ndarray
    """Steps of a beam's row, column, phase and size, by its height over the deepest level."""
    gain_edges: np.ndarray
    """Gains between which each level lies, falling, (levels + 1,)."""
    base_mass: np.ndarray
    """Running sums of the offset prior over family, row and column, (crowds, 2·cells + 1)."""
    near_mass: np.ndarray
    """What a beam adds to that prior, summed over two periods: (2, 2·rows + 1, 2·cols + 1)."""
    warp: np.ndarray
    """Carrier frequencies in 2⁻³² turns a cell at even steps of its grid, (2, knots + 1)."""
    shapes: np.ndarray
    """Phase in turns of the carrier's terms, float32 (3 orders, 4, rows, padded cols)."""


def knowledge_for(model: Model, panel: Panel) -> Knowledge:
    arrays = _checked_arrays(model)
    lattices = arrays["lattices"].copy()
    lattices[:, [axis for axis in (ROW, COL) if panel.shape[axis] == 1]] = 1
    down, across = offset_profiles(panel)
    masses = down.T @ arrays["offset_weights"] @ across // PROFILE_SUM**2
    near = np.pad(np.tile(masses[-1], (2, 2)), ((0, 0), (1, 0), (1, 0)))
    warp = _running_sums(arrays["carrier_warp"])
    return Knowledge(
        *map(int, panel.shape),
        direct_path=bool(panel.direct_path),
        phase_share=12 if panel.direct_path else 2 if panel.states else 0,
        cumulative=_running_sums(arrays["frequencies"]),
        lattices=lattices,
        gain_edges=arrays["gain_edges"] / GAIN_ONE,
        base_mass=_running_sums(masses[:-1].reshape(CROWDS, -1) + 1),
        near_mass=near.cumsum(axis=1).cumsum(axis=2),
        warp=(warp << 32) // warp[:, -1:],
        shapes=_carrier_shapes(panel),
    )


def offset_profiles(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Distributions of an offset in bins, (profiles, rows) and (profiles, cols).

    Three are tied to the beam width, most to angles, and the last is flat. Mixing them lets one
    set of weights serve every size and pitch.
    """
    return _axis_profiles(panel.rows, panel.row_pitch), _axis_profiles(panel.cols, panel.pitch)


def _axis_profiles(cells: int, pitch: float) -> np.ndarray:
    distance = np.minimum(np.arange(cells), cells - np.arange(cells))
    aperture = round(min(float(np.float32(pitch)), 4) * cells * 16)
    widths = np.maximum(np.array(SPREADS)[:, None] * aperture // 1000, 1)
    bells = (widths**2 << 15) // (widths**2 + (16 * distance) ** 2)
    exact = [distance == min(bins, cells // 2) for bins in range(3)]
    profiles = np.vstack([*exact, bells**2, np.ones(cells, np.int64)])
    return profiles * PROFILE_SUM // profiles.sum(axis=1, keepdims=True)


def _running_sums(values: np.ndarray) -> np.ndarray:
    return np.pad(values, ((0, 0), (1, 0))).cumsum(axis=1)


def _carrier_shapes(panel: Panel) -> np.ndarray:
    x, y = cell_positions(panel.rows)[:, None], cell_positions(panel.cols)
    # Legendre polynomials, so that a term hardly changes the best value of another.
    xx, yy = (x * x - 1 / 12) * (panel.rows > 2), (y * y - 1 / 12) * (panel.cols > 2)
    terms = (1, x, y, 0, xx, x * y, yy, 0, x * (x * x - 0.15), xx * y, x * yy, y * (y * y - 0.15))
    shapes = np.zeros((len(terms), panel.rows, padded(panel.cols)), np.float32)
    for shape, term in zip(shapes, terms, strict=True):
        shape[:, : panel.cols] = term
    return shapes.reshape(3, 4, panel.rows, -1)


def _checked_arrays(model: Model) -> dict[str, np.ndarray]:
    """The model's arrays as int64. Kernels check no bounds, so nothing odd may reach them."""
    if model.parameters["format"] != FORMAT:
        found = model.parameters["format"]
        raise RisError(f"this beam model has payload format {found}, and gr-ris reads {FORMAT}")
    for name, (shape, least, greatest) in MODEL_ARRAYS.items():
        array = model.arrays[name]
        fits = array.dtype == np.int32 and array.shape == shape
        if not (fits and least <= array.min() and array.max() <= greatest):
            raise RisError(f"this beam model's {name} have the wrong type, shape or range")
    arrays = {name: model.arrays[name].astype(np.int64) for name in MODEL_ARRAYS}
    weights = arrays["offset_weights"].sum(axis=(1, 2, 3))
    if weights[-1] > MAX_NEAR_WEIGHT or weights.max() > MAX_BASE_WEIGHT:
        raise RisError("this beam model's offset_weights add up to too much")
    if np.diff(arrays["gain_edges"]).max() >= 0:
        raise RisError("this beam model's gain_edges do not fall")
    return arrays
