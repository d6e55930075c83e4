"""Each layer on grouped features, against torch's own in double precision."""

import copy
from unittest import mock

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from ris_feedback.training import convolution_plans, convolutions
from ris_feedback.training.convolutions import Convolution, Doubling, Grouping
from ris_feedback.training.psfnet import ChannelAttention

CHANNELS = st.sampled_from([1, 2, 3, 4, 7, 8, 12, 16, 21, 32, 35])
SIDES, COUNTS = st.integers(2, 13), st.integers(1, 70)


def assert_as_torch(network, shape):
    features, reference = torch.randn(shape, requires_grad=True), copy.deepcopy(network).double()
    quick, exact = network.train()(features), reference.eval()(features.double())
    # Next to zero, rounding may put a value on either side of a ReLU's bend.
    pull = torch.randn_like(quick) * (((quick == 0) & (exact == 0)) | (exact.abs() > 1e-3))

    def with_gradients(output, layers):
        return output, *torch.autograd.grad(output, [features, *layers.parameters()], pull)

    pairs = zip(with_gradients(quick, network), with_gradients(exact, reference), strict=True)
    for ours, true in pairs:
        tolerance = 5e-5 * max(true.abs().max().item(), 1)
        torch.testing.assert_close(ours, true, atol=tolerance, rtol=0, check_dtype=False)


@pytest.mark.parametrize("way", ["_direct", "_folded", "_winograd"])
@pytest.mark.parametrize("kind", ["same", "halving", "doubling"])
@settings(max_examples=20)
@given(
    inputs=CHANNELS,
    outputs=CHANNELS,
    shape=st.tuples(COUNTS, SIDES, SIDES),
    activation=st.sampled_from([nn.Identity(), nn.ReLU(), nn.LeakyReLU(0.3)]),
    wide=st.booleans(),
    threads=st.integers(1, 3),
)
@example(inputs=32, outputs=35, shape=(40, 13, 12), activation=nn.ReLU(), wide=True, threads=1)
def test_every_way_to_convolve(way, kind, inputs, outputs, shape, activation, wide, threads):
    torch.manual_seed(0)
    if kind == "doubling":
        layer = Doubling(inputs, outputs)
    else:
        layer = Convolution(inputs, outputs, 1 if kind == "same" else 2, bias=threads > 1)
    chosen = getattr(convolution_plans, way)
    with (
        mock.patch.object(convolution_plans, "_quickest_way", return_value=chosen),
        mock.patch.object(convolutions, "plan_for", convolution_plans.plan_for.__wrapped__),
        mock.patch.object(convolutions, "_WIDE", wide),
        mock.patch("torch.get_num_threads", return_value=threads),
    ):
        assert_as_torch(Grouping(layer, activation), (shape[0], inputs, *shape[1:]))


@settings(max_examples=20)
@given(COUNTS, CHANNELS, SIDES, SIDES)
def test_channel_attention(count, channels, rows, cols):
    torch.manual_seed(0)
    assert_as_torch(Grouping(ChannelAttention(channels, 2)), (count, channels, rows, cols))
