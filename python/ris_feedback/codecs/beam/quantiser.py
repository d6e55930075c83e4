"""Turns a fit into messages, so that each rounding error is made up for by the values after it."""

import numpy as np

from ..lanes import inner
from . import message as m
from .fit import STIFFNESS, match
from .knowledge import Knowledge
from .lattice import (
    GREATEST,
    LEAST,
    ORIGIN,
    STEP,
    lattice_for,
    message_for,
    nearest,
    nearest_carrier,
)
from .newton import best_change
from .payload import NO_FIT, code_body
from .range_coder import start_writing

_ROUNDING_SHARE = 0.7
"""What the tree search leaves of a plain rounding's squared error."""
_CARRIER_SHARE = 0.7
"""The same for the carrier, where each message tried meets another grid."""


@inner
def _spare_bits(known: Knowledge, message: np.ndarray) -> int:
    coder = start_writing(np.int64(message[m.LENGTH]))
    return code_body(coder, known, message, np.empty((0, 0), np.int64))


@inner
def forecast(known: Knowledge, fit: np.ndarray, depth: int, bits: int) -> tuple[float, int]:
    """The loss that rounding a fit is expected to add, and the bits that it leaves spare."""
    lattice, multiples, noise = lattice_for(known, fit, depth), np.zeros(4 * len(fit)), 0.0
    for index in range(4, len(lattice)):
        block, field = divmod(index, 4)
        multiples[index] = nearest(lattice, index, fit[block, field])
        error = lattice[index, ORIGIN] + multiples[index] * lattice[index, STEP] - fit[block, field]
        known_already = lattice[index, LEAST] == lattice[index, GREATEST]
        squared = error**2 if known_already else _ROUNDING_SHARE * lattice[index, STEP] ** 2 / 12
        noise += fit[block, STIFFNESS + field] * squared
    message = message_for(known, fit, depth, multiples, (bits + 7) // 8)
    spare = _spare_bits(known, message)
    if spare == NO_FIT:
        return np.inf, spare
    for axis in range(2):
        step = nearest_carrier(known, message, axis, fit[0, 1 + axis], -bits % 8)[2]
        noise += fit[0, STIFFNESS + 1 + axis] * _CARRIER_SHARE * step**2 / 12
    if known.direct_path:
        noise += fit[0, STIFFNESS] / (12 * message[m.GRID + 2] ** 2)
    return noise, spare - (-bits % 8)


@inner
def _search_tree(
    system: np.ndarray, fit: np.ndarray, lattice: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Changes and multiples (paths, values) of up to `width` lattice points of low loss."""
    changes = np.zeros((width, system.shape[1]), np.float32)
    multiples, losses = np.zeros((width, len(system))), np.zeros(width)
    runners_up, runner_up_losses, paths = np.empty(width), np.empty(width), 1
    for index in range(len(system) - 1, 3, -1):
        value, stiffness = fit[index // 4, index % 4], system[index, index]
        origin, step = lattice[index, ORIGIN], lattice[index, STEP]
        for path in range(paths):
            ideal = value + best_change(system, changes, path, index)
            multiples[path, index] = multiple = nearest(lattice, index, ideal)
            error = origin + multiple * step - ideal
            other = multiple + (1 if error < 0 else -1)
            allowed = (
                lattice[index, LEAST] <= other <= lattice[index, GREATEST] and stiffness > 1e-8
            )
            runners_up[path] = other
            other_loss = losses[path] + stiffness * (origin + other * step - ideal) ** 2
            runner_up_losses[path] = other_loss if allowed else np.inf
            losses[path] += stiffness * error**2
        for parent in range(paths):
            worst = paths
            if paths == width:
                worst = 0
                for path in range(paths):
                    worst = path if losses[path] > losses[worst] else worst
            if runner_up_losses[parent] < (losses[worst] if paths == width else np.inf):
                paths = min(paths + 1, width)
                for later in range(index + 1, len(system)):
                    changes[worst, later] = changes[parent, later]
                    multiples[worst, later] = multiples[parent, later]
                multiples[worst, index], losses[worst] = (
                    runners_up[parent],
                    runner_up_losses[parent],
                )
                runner_up_losses[worst] = np.inf
        for path in range(paths):
            changes[path, index] = origin + multiples[path, index] * step - value
    return changes[:paths], multiples[:paths]


@inner
def quantise(
    fields: np.ndarray,
    known: Knowledge,
    fit: np.ndarray,
    system: np.ndarray,
    depth: int,
    bits: int,
    width: int,
) -> list[tuple[float, np.ndarray]]:
    """Up to `width` messages that fit in `bits`, each after the efficiency that it really has."""
    changes, multiples = _search_tree(system, fit, lattice_for(known, fit, depth), width)
    scored = []
    for path in range(len(changes)):
        message = message_for(known, fit, depth, multiples[path], (bits + 7) // 8)
        if _spare_bits(known, message) == NO_FIT:
            continue
        for axis in range(1, -1, -1):
            change = best_change(system, changes, path, 1 + axis)
            index, error, _ = nearest_carrier(
                known, message, axis, fit[0, 1 + axis] + change, -bits % 8
            )
            message[m.CARRIER + axis], changes[path, 1 + axis] = index, change + error
        rounded = fit.copy()
        for index in range(len(system)):
            rounded[index // 4, index % 4] += changes[path, index]
        efficiency = match(fields, known.shapes, known.cols, rounded)
        steps = message[m.GRID + 2]
        message[m.CARRIER + 2] = round(rounded[0, 0] * steps) % steps
        if known.direct_path:
            efficiency *= (
                max(np.cos(2 * np.pi * (rounded[0, 0] - message[m.CARRIER + 2] / steps)), 0) ** 2
            )
        scored.append((efficiency, message))
    return scored
