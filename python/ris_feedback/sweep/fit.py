"""Which direction explains the readings so far."""

import numpy as np

OVERSAMPLING = 4
"""Candidate directions for each beam width, along each axis."""
RIDGE = 1e-9
DIRECT_PENALTY = 16
"""Twice the log-likelihood that a direct path must gain, since its two terms also fit noise."""


class DirectionFit:
    """Fits every candidate direction to every reading, by least squares.

    A *direction* is the channel's phase step from row to row and from column to column. One FFT
    gives the sum A that a pattern would reflect from each. The amplitude read follows |A| if the
    surface is the stronger path, and a projection of A if a direct path is. Since A comes from
    what the cells really apply, side lobes and the ripple of coarse states help the fit.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self._shape = shape
        self._grid = tuple(OVERSAMPLING * side if side > 1 else 1 for side in shape)
        # Sums of products of 1, |A|, Re A, Im A and the amplitude read: the upper triangle.
        self._moments = [np.zeros((5 - term, *self._grid)) for term in range(5)]

    def add(self, response: np.ndarray, amplitude: float) -> None:
        """Take the amplitude read while the cells reflected `response`, complex (cells,)."""
        sums = np.fft.fft2(response.reshape(self._shape).conj() / response.size, self._grid)
        terms = np.empty((5, *self._grid))
        terms[0], terms[1], terms[2], terms[3] = 1, np.abs(sums), sums.real, sums.imag
        terms[4] = amplitude
        for term, moments in enumerate(self._moments):
            moments += terms[term] * terms[term:]

    def best(self) -> np.ndarray:
        """The direction that leaves the least unexplained, radians (2,)."""
        misfit = self._misfit()
        row, col = np.unravel_index(misfit.argmin(), misfit.shape)
        place = _vertex(misfit[:, col], int(row)), _vertex(misfit[row], int(col))
        return 2 * np.pi * np.array(place) / self._grid

    def _misfit(self) -> np.ndarray:
        """Gaussian elimination of one term after another leaves the residual's energy."""
        count = self._moments[0].flat[0]
        centred = _eliminate(self._moments)
        scattered = _eliminate(centred)
        # Reflecting more towards the user never lowers the mean reading.
        alone = np.where(centred[0][-1] > 0, scattered[-1][0], centred[-1][0])
        with_direct = _eliminate(_eliminate(scattered))[0][0]
        return np.minimum(alone, with_direct * np.exp(DIRECT_PENALTY / np.maximum(count, 1)))


def _eliminate(rows: list[np.ndarray]) -> list[np.ndarray]:
    pivot, *rest = rows
    factors = pivot[1:] / (pivot[0] + RIDGE)
    return [row - factors[index] * pivot[1 + index :] for index, row in enumerate(rest)]


def _vertex(values: np.ndarray, index: int) -> float:
    """Where the parabola through a minimum of periodic `values` and its neighbours turns."""
    before, at, after = values.take([index - 1, index, index + 1], mode="wrap")
    curvature = before - 2 * at + after
    return index + (0.5 * (before - after) / curvature if curvature > 0 else 0)
