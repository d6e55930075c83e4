"""PSFNet's 4×4 convolution of stride 2 and its transpose, made quick to train on a CPU.

With few channels, torch's CPU kernels take several times as long for the transpose as for the
convolution. Each is the other's gradient, so both layers gain from a quicker transpose.
"""

from typing import Any

import torch
from torch import nn
from torch.nn.grad import conv2d_weight


class Halving(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, stride=2, padding=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.training and features.is_cpu:
            return _Resample.apply(features, self.weight, self.bias, False)
        return super().forward(features)


class Doubling(nn.ConvTranspose2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, stride=2, padding=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        if self.training and features.is_cpu:
            return _Resample.apply(features, self.weight, self.bias, True)
        return super().forward(features)


def _channels_last(tensor: torch.Tensor) -> torch.Tensor:
    """Unlike `contiguous`, this also gives a single channel the strides that torch looks for."""
    dense = tensor.permute(0, 2, 3, 1).contiguous()
    return dense.view(-1).view(dense.shape).permute(0, 3, 1, 2)


def _halve(fine: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return nn.functional.conv2d(fine, weight, bias, stride=2, padding=1)


def _double(coarse: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """Each cell of a 2×2 square meets its own 2×2 of the taps, so this is a plain convolution."""
    count, inputs, rows, cols = coarse.shape
    outputs = weight.shape[1]
    taps = weight.reshape(inputs, outputs, 2, 2, 2, 2).flip(2, 4).permute(3, 5, 1, 0, 2, 4)
    biases = None if bias is None else bias.repeat(4)
    squares = nn.functional.conv2d(coarse, taps.reshape(-1, inputs, 2, 2), biases, padding=1)
    squares = squares.permute(0, 2, 3, 1).reshape(count, rows + 1, cols + 1, 2, 2 * outputs)
    fine = squares.transpose(2, 3).reshape(count, 2 * rows + 2, 2 * cols + 2, outputs)
    return _channels_last(fine[:, 1:-1, 1:-1].permute(0, 3, 1, 2))


class _Resample(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, features: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, up: bool
    ) -> torch.Tensor:
        features = _channels_last(features)
        context.save_for_backward(features, weight)
        context.up = up
        # Detached, because torch lets no ReLU work in place on a view that a Function returns.
        return (_double if up else _halve)(features, weight, bias).detach()

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (features, weight), gradient = context.saved_tensors, _channels_last(gradient)
        fine, coarse = (gradient, features) if context.up else (features, gradient)
        adjoint = _halve if context.up else _double
        return (
            adjoint(gradient, weight, None) if context.needs_input_grad[0] else None,
            conv2d_weight(fine, weight.shape, coarse, stride=2, padding=1),
            gradient.permute(0, 2, 3, 1).flatten(1).sum(0).view(-1, gradient.shape[1]).sum(0),
            None,
        )
