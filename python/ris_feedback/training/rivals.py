"""The networks that the paper compares with, without the squashing that ends each decoder.

CsiNet is by Wen, Shih and Jin (2018), CRNet by Lu, Wang and Song (2020) and CLNet by Ji and Li
(2021). Each maps (planes, rows, cols) to `indexes` values and back.
"""

import copy
import math

import torch
from torch import nn

from .psfnet import ChannelAttention, Residual, leaky_relu

Shape = tuple[int, int, int]
Kernel = tuple[int, int]
_BLOCK_WIDTH = 7


def _conv(inputs: int, outputs: int, kernel: Kernel, bias: bool = False) -> nn.Module:
    padding = kernel[0] // 2, kernel[1] // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=padding, bias=bias), nn.BatchNorm2d(outputs)
    )


def _chain(inputs: int, width: int, first: Kernel, *others: Kernel) -> nn.Sequential:
    layers = [_conv(inputs, width, first)]
    for kernel in others:
        layers += [leaky_relu(), _conv(width, width, kernel)]
    return nn.Sequential(*layers)


class _Beside(nn.ModuleList):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(features) for branch in self], dim=1)


class _SpatialGate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate = _conv(2, 1, (3, 3))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        pooled = [features.amax(1, keepdim=True), features.mean(1, keepdim=True)]
        return features * self.gate(torch.cat(pooled, dim=1)).sigmoid()


def _merged(branches: list[nn.Module], width: int, planes: int) -> list[nn.Module]:
    return [_Beside(branches), leaky_relu(), _conv(width, planes, (1, 1))]


def _with_dense_layers(
    shape: Shape, indexes: int, encoding: list[nn.Module], decoding: list[nn.Module]
) -> tuple[nn.Sequential, nn.Sequential]:
    values = math.prod(shape)
    return (
        nn.Sequential(*encoding, leaky_relu(), nn.Flatten(), nn.Linear(values, indexes)),
        nn.Sequential(nn.Linear(indexes, values), nn.Unflatten(1, shape), *decoding),
    )


def csinet(shape: Shape, indexes: int) -> tuple[nn.Sequential, nn.Sequential]:
    """The paper's tables count one refining unit whose weights serve twice, so this has too."""
    planes = shape[0]

    def conv(inputs: int, outputs: int) -> nn.Module:
        return _conv(inputs, outputs, (3, 3), bias=True)

    unit = Residual(conv(planes, 8), leaky_relu(), conv(8, 16), leaky_relu(), conv(16, planes))
    decoding = [unit, leaky_relu(), _second_use(unit), leaky_relu(), conv(planes, planes)]
    return _with_dense_layers(shape, indexes, [conv(planes, planes)], decoding)


def _second_use(unit: nn.Module) -> nn.Module:
    """The same weights with their own running statistics, because the input differs."""
    return copy.deepcopy(unit, {id(weight): weight for weight in unit.parameters()})


def _multiresolution_decoder(planes: int) -> list[nn.Module]:
    layers = [_conv(planes, planes, (5, 5)), leaky_relu()]
    for _ in range(2):
        wide = _chain(planes, _BLOCK_WIDTH, (3, 3), (1, 9), (9, 1))
        narrow = _chain(planes, _BLOCK_WIDTH, (1, 5), (5, 1))
        layers += [Residual(*_merged([wide, narrow], 2 * _BLOCK_WIDTH, planes)), leaky_relu()]
    return layers


def crnet(shape: Shape, indexes: int) -> tuple[nn.Sequential, nn.Sequential]:
    planes = shape[0]
    branches = [_chain(planes, 2, (3, 3), (1, 9), (9, 1)), _conv(planes, 2, (3, 3))]
    encoding = _merged(branches, 4, planes)
    return _with_dense_layers(shape, indexes, encoding, _multiresolution_decoder(planes))


def clnet(shape: Shape, indexes: int) -> tuple[nn.Sequential, nn.Sequential]:
    """The decoder keeps CRNet's kernels of 9, without which the tables' counts are not met."""
    planes = shape[0]
    branches: list[nn.Module] = [
        _chain(planes, 2, (3, 3), (1, 9), (9, 1)).append(_SpatialGate()),
        _chain(planes, 32, (1, 1)).append(ChannelAttention(32, 16, bias=False)),
    ]
    encoding = _merged(branches, 34, planes)
    return _with_dense_layers(shape, indexes, encoding, _multiresolution_decoder(planes))
