"""Counts a network's arithmetic the way the paper's Tables I and II do."""

from typing import Any

import torch
from torch import nn

from .autoencoder import Autoencoder


@torch.no_grad()
def count_operations(network: Autoencoder) -> int:
    """Multiply-accumulates to encode and decode one message."""
    counted = []

    def count(layer: nn.Module, inputs: Any, output: torch.Tensor) -> None:
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            counted.append(output.numel() * layer.weight.numel() // layer.out_channels)
        elif isinstance(layer, nn.Linear):
            counted.append(layer.weight.numel())
        elif isinstance(layer, nn.BatchNorm2d):
            counted.append(4 * output.numel())

    for layer in network.modules():
        layer.register_forward_hook(count)
    network.eval()(torch.zeros(1, network.panel.cells))
    return sum(counted)
