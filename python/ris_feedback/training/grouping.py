"""A batch in *groups* of one draw a lane, which is how PSFNet trains on a CPU.

torch's kernels spread channels over a vector's lanes, and these networks have too few. Grouped
features have the shape (groups, lanes, channels, rows, cols), and their lanes are last in memory.
"""

from typing import Any

import numpy as np
import torch

from ..core.kernels import kernel
from ..core.lanes import WIDTH, transpose


def new_grouped(*shape: int) -> torch.Tensor:
    return torch.empty_permuted(shape, (0, 3, 4, 2, 1), dtype=torch.float32)


def as_lanes(grouped: torch.Tensor) -> np.ndarray:
    """(groups, cells, channels, lanes), which is a view if the lanes are last in memory."""
    lanes = np.ascontiguousarray(grouped.detach().numpy().transpose(0, 3, 4, 2, 1))
    return lanes.reshape(len(lanes), -1, *lanes.shape[3:])


class Regroup(torch.autograd.Function):
    """Groups a batch of `count` draws, or makes grouped features such a batch again."""

    @staticmethod
    def forward(context: Any, features: torch.Tensor, count: int) -> torch.Tensor:
        context.count, grouping, shape = count, features.ndim == 4, features.shape[-3:]
        if grouping:
            batch, grouped = features.contiguous(), new_grouped(-(-count // WIDTH), WIDTH, *shape)
        else:
            batch, grouped = features.new_empty(count, *shape), features
        _copy(batch.detach().flatten(2).numpy(), as_lanes(grouped), grouping)
        return grouped if grouping else batch

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return Regroup.forward(context, gradient, context.count), None


@kernel(nogil=True)
def _copy(batch: np.ndarray, lanes: np.ndarray, grouping: bool) -> None:
    """From a `batch` (draws, channels, cells) to `lanes`, or back if not `grouping`."""
    count, channels, cells = batch.shape
    by_draw, by_cell = batch.reshape((count, -1)), lanes.reshape((len(lanes), cells, -1))
    if grouping:
        lanes[count // WIDTH :].fill(0)
    for group in range(len(lanes)):
        first = group * WIDTH
        in_squares = cells - cells % WIDTH if first + WIDTH <= count else 0
        for channel in range(channels):
            for cell in range(0, in_squares, WIDTH):
                here, there = (first, channel * cells + cell), (group, cell, channel * WIDTH)
                if grouping:
                    transpose(by_cell, there, by_draw, here)
                else:
                    transpose(by_draw, here, by_cell, there)
            for cell in range(in_squares, cells):
                for lane in range(min(count - first, WIDTH)):
                    if grouping:
                        lanes[group, cell, channel, lane] = batch[first + lane, channel, cell]
                    else:
                        batch[first + lane, channel, cell] = lanes[group, cell, channel, lane]
