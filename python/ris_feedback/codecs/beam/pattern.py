"""From a message to the pattern, with the same bits on every machine.

Nothing here calls a maths library or lets the compiler reorder arithmetic, because a last digit
could tip a cell into another state. Phases are whole numbers of 2⁻¹⁶ turns.
"""

import numpy as np

from ..lanes import inner, kernel
from ..whole_phases import ARC_BITS, ARCS, PHASORS, TURN, Cells, command
from . import message as m
from .knowledge import Knowledge

_ARCTANGENT = tuple(
    np.float32(TURN / (2 * np.pi) * factor)
    for factor in (0.0208351, -0.0851330, 0.1801410, -0.3302995, 0.9998660)
)
"""Abramowitz and Stegun's 4.4.47, from the highest power down."""
_CURVATURE_STEPS = (1.1, 4.4)


@inner
def carrier_frequency(warp: np.ndarray, axis: int, index: int, grid: int) -> int:
    """In 2⁻³² turns a cell. The grid is denser where the model has seen more carriers."""
    knot, rest = divmod(index * (warp.shape[1] - 1), np.int64(grid))
    return warp[axis, knot] + (warp[axis, knot + 1] - warp[axis, knot]) * rest // grid


@inner
def curvature_step(gain_edges: np.ndarray, depth: int, order: int) -> float:
    return gain_edges[depth] * _CURVATURE_STEPS[order - 1]


@inner
def size_lattice(gain_edges: np.ndarray, level: int, sizes: int) -> tuple[float, float]:
    """The least gain of a level that has `sizes` of them, and the step to the next."""
    step = (gain_edges[level] - gain_edges[level + 1]) / sizes
    return gain_edges[level + 1] + step / 2, step


@inner
def _fill_wave(wave: np.ndarray, index: int, steps: int, start: int, gain: float) -> None:
    """A beam's factor (2, cells) along one axis. `start` is its phase in 2⁻³² turns."""
    cells = wave.shape[1]
    frequency = (2 * index - steps + 1 << 31) // (steps * cells)
    for cell in range(cells):
        phase = start + frequency * (cell - cells // 2) + (1 << 31 - ARC_BITS)
        arc = phase >> 32 - ARC_BITS & ARCS - 1
        wave[0, cell], wave[1, cell] = gain * PHASORS[0, arc], gain * PHASORS[1, arc]


@inner
def _angle(real: float, imag: float) -> int:
    x, y = abs(real), abs(imag)
    ratio = min(x, y) / (max(x, y) + np.float32(1e-30))
    angle = np.float32(0)
    for factor in _ARCTANGENT:
        angle = angle * (ratio * ratio) + factor
    steps = np.int32(angle * ratio + np.float32(0.5))
    steps = TURN // 4 - steps if y > x else steps
    steps = TURN // 2 - steps if real < 0 else steps
    return -steps if imag < 0 else steps


@inner
def beam_phases(known: Knowledge, message: np.ndarray) -> np.ndarray:
    """The phases (cells,) that the beams and the curvature give, without the carrier's plane."""
    rows, cols, depth, beams = known.rows, known.cols, message[m.DEPTH], m.beams_of(message)
    lattices, gain_edges, shapes = known.lattices, known.gain_edges, known.shapes
    sums = np.zeros((4, rows * cols), np.float32)
    down, across = np.empty((2, rows), np.float32), np.empty((2, cols), np.float32)
    for k in range(len(beams)):
        height, real = depth - 1 - beams[k, m.LEVEL], 2 * beams[k, m.FAMILY]
        least, step = size_lattice(gain_edges, beams[k, m.LEVEL], lattices[height, m.SIZE])
        start = (np.int64(beams[k, m.PHASE]) << 32) // lattices[height, m.PHASE]
        gain = least + step * beams[k, m.SIZE]
        _fill_wave(down, beams[k, m.ROW], lattices[height, m.ROW], start, gain)
        _fill_wave(across, beams[k, m.COL], lattices[height, m.COL], 0, 1.0)
        for row in range(rows):
            a, b, first = down[0, row], down[1, row], np.uintp(row * cols)
            for col in range(np.uintp(cols)):
                sums[real, first + col] += a * across[0, col] - b * across[1, col]
            for col in range(np.uintp(cols)):
                sums[real + 1, first + col] += a * across[1, col] + b * across[0, col]
    phases = np.empty(rows * cols, np.int32)
    for cell in range(rows * cols):
        a, b = sums[0, cell] + np.float32(1), sums[1, cell]
        c, d = sums[2, cell] + np.float32(1), sums[3, cell]
        phases[cell] = _angle(a * c - b * d, a * d + b * c)
    for term in range(m.TERMS[message[m.ORDER]]):
        order, place = (1, term) if term < 3 else (2, term - 3)
        scale = message[m.CURVATURE + term] * curvature_step(gain_edges, depth, order) * TURN
        for row in range(rows):
            for col in range(cols):
                phases[row * cols + col] += np.int64(scale * shapes[order, place, row, col]) % TURN
    return phases


@inner
def with_carrier(known: Knowledge, message: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """The wanted phases (cells,): `phases` from `beam_phases`, plus the carrier's plane."""
    rows, cols = known.rows, known.cols
    down = carrier_frequency(known.warp, 0, message[m.CARRIER], message[m.GRID])
    across = carrier_frequency(known.warp, 1, message[m.CARRIER + 1], message[m.GRID + 1])
    common = (np.int64(message[m.CARRIER + 2]) << 32) // message[m.GRID + 2]
    wanted = np.empty(rows * cols, np.int32)
    for row in range(rows):
        start, first = (
            common + down * (row - rows // 2) - across * (cols // 2),
            np.uintp(row * cols),
        )
        for col in range(np.uintp(cols)):
            plane = start + across * np.int64(col) >> 16
            wanted[first + col] = phases[first + col] + plane & TURN - 1
    return wanted


@kernel
def render(known: Knowledge, cells: Cells, message: np.ndarray) -> np.ndarray:
    """The pattern, float32 (cells,), or nothing if the indexes are no message."""
    if not m.is_well_formed(message, known.lattices, known.rows, known.cols):
        return np.empty(0, np.float32)
    return command(cells, with_carrier(known, message, beam_phases(known, message)))
