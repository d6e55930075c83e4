"""PSFNet's convolutions, which take a batch or, more quickly, grouped features."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from ..core.lanes import WIDTH
from . import lane_convolution
from .convolution_plans import plan_for
from .grouping import Regroup, as_lanes, new_grouped
from .lane_convolution import Plan

R = TypeVar("R")
_THREADS = ThreadPoolExecutor()
_WIDE = torch.backends.cpu.get_cpu_capability() != "AVX2"
"""Whether the registers hold many sums of lanes."""


class Layers(nn.Sequential):
    """On grouped features, a convolution takes over the ReLU after it to save passes."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if features.ndim != 5:
            return super().forward(features)
        layers = list(self)
        while layers:
            layer = layers.pop(0)
            if isinstance(layer, _LANE_LAYERS) and layers and isinstance(layers[0], _RELUS):
                features = layer(features, getattr(layers.pop(0), "negative_slope", 0.0))
            else:
                features = layer(features)
        return features


class Grouping(Layers):
    """Groups its batch while it trains on a CPU, so its layers must take grouped features."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if not (self.training and features.is_cpu):
            return super().forward(features)
        grouped = Regroup.apply(features, len(features))
        return Regroup.apply(super().forward(grouped), len(features))


class Convolution(nn.Conv2d):
    """3×3 that keeps the size, or 4×4 that halves it."""

    def __init__(self, inputs: int, outputs: int, stride: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 2 + stride, stride, padding=1, bias=bias)

    def forward(self, features: torch.Tensor, slope: float = 1.0) -> torch.Tensor:
        if features.ndim == 4:
            return super().forward(features)
        return _Convolve.apply(features, self.weight, self.bias, self.stride[0], False, slope)


class Doubling(nn.ConvTranspose2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, stride=2, padding=1)

    def forward(self, features: torch.Tensor, slope: float = 1.0) -> torch.Tensor:  # type: ignore[override]
        if features.ndim == 4:
            return super().forward(features)
        return _Convolve.apply(features, self.weight, self.bias, 2, True, slope)


_LANE_LAYERS, _RELUS = (Convolution, Doubling), (nn.ReLU, nn.LeakyReLU)


def _in_threads(work: Callable[[slice], R], groups: int) -> list[R]:
    """`work` on a share of the groups for each thread that torch may use."""
    size = -(-groups // torch.get_num_threads())
    first, *others = (slice(start, start + size) for start in range(0, groups, size))
    results = _THREADS.map(work, others)
    return [work(first), *results]


def _matrices(weight: torch.Tensor, plan: Plan, to_fine: bool) -> np.ndarray:
    """What `multiply` takes, for a `weight` (coarse channels, fine channels, side, side)."""
    (coarse, fine, side, _), taps = weight.shape, plan.taps.columns
    fold = side // math.isqrt(taps)
    folded = weight.detach().numpy().reshape(coarse, fine, -1, fold, side // fold, fold)
    if to_fine:
        plain = folded.transpose(2, 4, 3, 5, 1, 0).reshape(taps, -1, coarse)
    else:
        plain = folded.transpose(2, 4, 0, 3, 5, 1).reshape(taps, coarse, -1)
    _, outputs, inputs = plain.shape
    filled = np.zeros((taps, outputs + -outputs % 8, inputs + -inputs % WIDTH), np.float32)
    filled[:, :outputs, :inputs] = plain
    return np.ascontiguousarray(filled.reshape(*filled.shape[:2], -1, WIDTH).transpose(2, 0, 1, 3))


def _weight(matrices: np.ndarray, shape: torch.Size) -> torch.Tensor:
    """A weight's gradient, from matrices with a row a fine channel."""
    (coarse, fine, side, _), (_, taps, height, _) = shape, matrices.shape
    fold = side // math.isqrt(taps)
    plain = matrices.transpose(0, 3, 1, 2).reshape(-1, taps, height)[:coarse, :, : fold**2 * fine]
    folded = plain.reshape(coarse, side // fold, -1, fold, fold, fine).transpose(0, 5, 1, 3, 2, 4)
    return torch.from_numpy(folded.reshape(shape))


class _Convolve(torch.autograd.Function):
    """A convolution, or its transpose if `doubling`, and then a leaky ReLU with `slope` below 0."""

    @staticmethod
    def forward(
        context: Any,
        features: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        stride: int,
        doubling: bool,
        slope: float,
    ) -> torch.Tensor:
        (groups, _, _, rows, cols), (coarse, fine, _, _) = features.shape, weight.shape
        size = (rows * stride, cols * stride) if doubling else (rows, cols)
        shape = (fine, *size) if doubling else (coarse, rows // stride, cols // stride)
        plan = plan_for(size, stride, coarse, fine, doubling, _WIDE)
        out = new_grouped(groups, WIDTH, *shape)
        biases = np.zeros(out.shape[2], np.float32) if bias is None else bias.detach().numpy()
        given, made = as_lanes(features), as_lanes(out)
        layer = plan, _matrices(weight, plan, doubling), biases, slope
        _in_threads(lambda p: lane_convolution.forward(given[p], made[p], *layer), groups)
        context.save_for_backward(features, out, weight)
        context.layer = plan, slope
        return out

    @staticmethod
    def backward(context: Any, of_out: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        features, out, weight = context.saved_tensors
        plan, slope = context.layer
        of_features = new_grouped(*features.shape) if context.needs_input_grad[0] else None
        given, made, errors = as_lanes(features), as_lanes(out), as_lanes(of_out)
        passed = given[:0] if of_features is None else as_lanes(of_features)
        layer = plan, _matrices(weight, plan, not plan.doubling), slope
        parts = _in_threads(
            lambda p: lane_convolution.backward(given[p], made[p], errors[p], passed[p], *layer),
            len(given),
        )
        matrices, biases = (sum(others, first) for first, *others in zip(*parts, strict=True))
        of_bias = torch.from_numpy(biases.sum(1)) if context.needs_input_grad[2] else None
        return of_features, _weight(matrices, weight.shape), of_bias, None, None, None
