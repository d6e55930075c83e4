"""Channel attention on grouped features, in fewer passes over them than torch makes."""

from typing import Any

import numpy as np
import torch
from scipy.special import expit

from ..core.kernels import kernel
from ..core.lanes import WIDTH, load, store
from .grouping import as_lanes, new_grouped


class Attend(torch.autograd.Function):
    """Scales each channel by a sigmoid of two dense layers, which see every channel's mean."""

    @staticmethod
    def forward(context: Any, features: torch.Tensor, *parameters: torch.Tensor) -> torch.Tensor:
        first, first_bias, second, second_bias = (each.detach().numpy() for each in parameters)
        given, out = as_lanes(features), new_grouped(*features.shape)
        means = _cell_sums(given, None) / given.shape[1]
        hidden = np.maximum(first @ means + first_bias[:, None], 0)
        gates = expit(second @ hidden + second_bias[:, None])
        _scale(given, gates, np.zeros_like(gates), as_lanes(out))
        context.save_for_backward(features, *parameters)
        context.values = means, hidden, gates
        return out

    @staticmethod
    def backward(context: Any, of_out: torch.Tensor) -> tuple[torch.Tensor, ...]:
        (features, first, _, second, _), (means, hidden, gates) = (
            context.saved_tensors,
            context.values,
        )
        errors, of_features = as_lanes(of_out), new_grouped(*features.shape)
        of_second = _cell_sums(errors, as_lanes(features)) * gates * (1 - gates)
        of_first = second.detach().numpy().T @ of_second * (hidden > 0)
        of_means = first.detach().numpy().T @ of_first
        _scale(errors, gates, of_means / errors.shape[1], as_lanes(of_features))
        gradients = *_dense_gradients(means, of_first), *_dense_gradients(hidden, of_second)
        return of_features, *map(torch.from_numpy, gradients)


def _dense_gradients(inputs: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.einsum("gol,gil->oi", errors, inputs), errors.sum((0, 2))


@kernel(nogil=True)
def _cell_sums(features: np.ndarray, factors: np.ndarray | None) -> np.ndarray:
    """(groups, channels, lanes) of `features`, each times its own of any `factors`."""
    groups, cells, channels, _ = features.shape
    sums = np.zeros((groups, channels, WIDTH), np.float32)
    for group in range(groups):
        for cell in range(cells):
            for channel in range(channels):
                at, value = (group, channel, 0), load(features, (group, cell, channel, 0))
                if factors is not None:
                    value = value * load(factors, (group, cell, channel, 0))
                store(sums, at, load(sums, at) + value)
    return sums


@kernel(nogil=True)
def _scale(features: np.ndarray, gates: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    groups, cells, channels, _ = features.shape
    for group in range(groups):
        for cell in range(cells):
            for channel in range(channels):
                at, each = (group, cell, channel, 0), (group, channel, 0)
                store(out, at, load(features, at) * load(gates, each) + load(shifts, each))
