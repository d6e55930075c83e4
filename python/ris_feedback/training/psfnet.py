"""PSFNet and PSFNet-H (the paper's section IV), without the ReLU that ends each half."""

import torch
from torch import nn

from .convolutions import Convolution, Doubling, Grouping, Layers
from .lane_attention import Attend

ATTENTION_SCALING = 2
"""The paper's k₀."""
_H_WIDTH = 8


def _same(inputs: int, outputs: int, bias: bool = True) -> nn.Module:
    return Convolution(inputs, outputs, 1, bias)


def _halving(inputs: int, outputs: int) -> nn.Module:
    return Convolution(inputs, outputs, 2)


def _relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def leaky_relu() -> nn.Module:
    return nn.LeakyReLU(0.3, inplace=True)


class Residual(Layers):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + super().forward(features)


class ChannelAttention(nn.Module):
    """Scales each channel by a gate that sees the mean of every channel."""

    def __init__(self, channels: int, scaling: int, bias: bool = True) -> None:
        super().__init__()
        hidden = max(channels // scaling, 1)
        self.gate = nn.Sequential(
            nn.Linear(channels, hidden, bias), _relu(), nn.Linear(hidden, channels, bias)
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if features.ndim == 4:
            return features * self.gate(features.mean((2, 3))).sigmoid()[:, :, None, None]
        return Attend.apply(features, *self.gate.parameters())


def garb(channels: int) -> nn.Module:
    """The global attention residual block of Fig. 5 and eq. 14."""
    return Residual(
        _same(channels, channels),
        _relu(),
        _same(channels, channels),
        ChannelAttention(channels, ATTENTION_SCALING),
    )


def psfnet(planes: int, indexes: int, leaky: bool) -> tuple[nn.Sequential, nn.Sequential]:
    """Encoder and decoder between (planes, rows, cols) and (indexes, rows/8, cols/8)."""
    relu = leaky_relu if leaky else _relu
    half = -(-indexes // 2)
    encoder = Grouping(
        _halving(planes, half), relu(), _halving(half, half), relu(), _halving(half, indexes)
    )
    residual = Residual(
        _same(indexes, indexes, bias=False), relu(), _same(indexes, indexes, bias=False), relu()
    )
    decoder = Grouping(
        residual,
        Doubling(indexes, half),
        relu(),
        Doubling(half, half),
        relu(),
        Doubling(half, planes),
    )
    return encoder, decoder


def psfnet_h(planes: int, indexes: int, garbs: int) -> tuple[nn.Sequential, nn.Sequential]:
    """Encoder and decoder between (planes, rows, cols) and (indexes, rows/4, cols/4)."""
    encoder = Grouping(
        *(_halving(planes, _H_WIDTH), _relu(), garb(_H_WIDTH)),
        *(_halving(_H_WIDTH, _H_WIDTH), _relu(), garb(_H_WIDTH)),
        _same(_H_WIDTH, indexes),
    )
    decoder = Grouping(
        *(garb(indexes), Doubling(indexes, _H_WIDTH), _relu()),
        garb(_H_WIDTH) if garbs == 4 else nn.Identity(),
        Doubling(_H_WIDTH, planes),
    )
    return encoder, decoder
