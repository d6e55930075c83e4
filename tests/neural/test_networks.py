from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from ris_feedback.codecs import Budget, codec_for
from ris_feedback.core.errors import RisError
from ris_feedback.core.phase import phasors
from ris_feedback.panel import Panel
from ris_feedback.training.autoencoder import Autoencoder
from ris_feedback.training.design import NETWORKS, RECIPES, Design
from ris_feedback.training.export import export
from ris_feedback.training.knowledge_base import KnowledgeBase, scalar_tables
from ris_feedback.training.loop import learning_rate_share
from ris_feedback.training.networks import build_network
from ris_feedback.training.objectives import Phasors


def random_phases(*shape):
    return np.random.default_rng(0).uniform(0, 2 * np.pi, shape).astype(np.float32)


@pytest.mark.parametrize("recipe", ["paper", "phasor"])
@pytest.mark.parametrize("name", NETWORKS)
def test_exported_model_decodes_as_torch_does_on_an_odd_panel(name, recipe):
    panel, phases = Panel(11, 18), random_phases(40, 11 * 18)
    network = build_network(Design(name, 3, 5), panel, RECIPES[recipe])
    model = export(network, phases)
    codec = codec_for(model, panel, Budget())
    tables = torch.tensor(model.arrays["knowledge_base"]).expand(3, -1, -1).double()
    with torch.no_grad():
        distances = (network.encode(torch.tensor(phases))[:, :, None] - tables).square().sum(-1)
        indexes = torch.tensor(np.array(codec.encode_batch(phases))).long()
        output = network.decode(tables[torch.arange(3), indexes].float()).flatten(2).numpy()
    chosen = distances.gather(2, indexes[..., None])[..., 0]
    torch.testing.assert_close(chosen, distances.amin(2), atol=1e-6, rtol=1e-4)
    expected = (
        np.arctan2(output[:, 1], output[:, 0])
        if recipe == "phasor"
        else 2 * np.pi * output[:, 0].clip(0, 1)
    )
    decoded = codec.patterns_for(codec.compress(phases))
    assert codec.bits == 15
    np.testing.assert_allclose(phasors(decoded), phasors(expected), atol=2e-3)


@settings(max_examples=25)
@given(
    st.sampled_from([("psfnet", "paper"), ("psfnet", "phasor"), ("psfnet-h", "paper")]),
    st.sampled_from([1, 3, 8, 19]),
    st.builds(Panel, st.integers(1, 18), st.integers(1, 18)),
    st.integers(1, 40),
    st.integers(1, 3),
)
@example(("psfnet", "phasor"), 64, Panel(16, 16), 2, 1)
def test_quick_training_has_torchs_values_and_gradients(kind, indexes, panel, count, threads):
    network = build_network(Design(kind[0], indexes, 4), panel, RECIPES[kind[1]])
    phases = torch.tensor(random_phases(count, panel.cells))

    def run(training):
        output = network.train(training).decode(network.encode(phases))
        weights = [*network.encoder.parameters(), *network.decoder.parameters()]
        return output, *torch.autograd.grad(output.square().mean(), weights)

    with mock.patch("torch.get_num_threads", return_value=threads):
        for quick, plain in zip(run(True), run(False), strict=True):
            torch.testing.assert_close(quick, plain, atol=1e-3 * plain.abs().max().item(), rtol=0)


def test_knowledge_base_has_the_gradients_of_eq_13():
    base = KnowledgeBase(width=1, length=2, commitment=0.25)
    base.vectors.data = torch.tensor([[0.0, 0.0], [4.0, 4.0]])
    inputs = torch.tensor([[[3.0, 2.0]]], requires_grad=True)
    chosen, penalty = base(inputs)
    assert chosen.tolist() == [[[4, 4]]]
    assert penalty.item() == 1.25 * 5
    (penalty + 10 * chosen.sum()).backward()
    assert base.vectors.grad.tolist() == [[0, 0], [2, 4]]
    assert inputs.grad.tolist() == [[[10 - 0.5, 10 - 1]]]


@given(st.integers(1, 6), st.integers(1, 20), st.integers(1, 40))
def test_knowledge_base_finds_the_nearest_vector(width, length, count):
    base, generator = KnowledgeBase(width, length, 0.25), torch.Generator().manual_seed(count)
    base.vectors.data = torch.randn(2**width, length, generator=generator)
    inputs = torch.randn(count, length, generator=generator)
    distances = (inputs[:, None] - base.vectors).square().sum(2)
    torch.testing.assert_close(distances[range(count), base.nearest(inputs)], distances.amin(1))


def test_revival_moves_only_unused_vectors():
    base = KnowledgeBase(width=1, length=1, commitment=0.25)
    base.vectors.data = torch.tensor([[0.0], [100.0]])
    inputs = torch.tensor([[[3.0]]])
    base(inputs)
    base.revive(inputs, np.random.default_rng(0))
    assert base.vectors.tolist() == [[0], [3]]


@pytest.mark.parametrize(("width", "optimum"), [(1, 0.3634), (2, 0.1175), (4, 0.009497)])
def test_rivals_quantiser_reaches_the_optimum_for_a_gaussian(width, optimum):
    """The optima are those of Max (1960)."""
    fitted, fresh = np.random.default_rng(0).normal(5, 3, (2, 50_000, 1))
    levels = scalar_tables(fitted, width)[0, :, 0]
    assert np.square(fresh - levels).min(1).mean() / 9 == pytest.approx(optimum, rel=0.04)


def test_schedule_is_torchs_cosine_annealing():
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, T_max=20)
    for epoch in range(200):
        assert learning_rate_share(epoch, 20) == pytest.approx(schedule.get_last_lr()[0], abs=1e-9)
        optimiser.step()
        schedule.step()


@given(st.floats(0, 6.28))
def test_common_phase_counts_only_with_a_direct_path(shift):
    phases = torch.tensor(random_phases(2, 4, 4))
    shifted = (phases + shift) % (2 * np.pi)
    blocked, direct = Phasors(common_phase=False), Phasors(common_phase=True)
    torch.testing.assert_close(blocked.read(shifted), blocked.read(phases))
    assert blocked.loss(direct.read(shifted), phases) == pytest.approx(0, abs=1e-5)
    assert direct.loss(direct.read(shifted), phases) == pytest.approx(1 - np.cos(shift), abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_papers_last_relu_starts_open(seed):
    network = build_network(Design("psfnet", 16, 8), Panel(), RECIPES["paper"], seed)
    assert network.decode(torch.zeros(1, 16, 16)).min() > 0


@pytest.mark.parametrize(
    "name", ["psfnet", "resnet-c4-q4", "psfnet-c0-q8", "psfnet-c16-q0", "psfnet-c16-q30"]
)
def test_bad_names_are_refused(name):
    with pytest.raises(RisError):
        Design.parse(name)


@pytest.mark.parametrize(
    ("encoder", "decoder", "cause"),
    [
        (nn.Conv2d(1, 4, 1), nn.Conv2d(4, 1, 1), r"cannot take \(count, 2, 4, 4\)"),
        (nn.Conv2d(2, 4, 1), nn.Conv2d(4, 1, 1), r"decoder must give \(count, 2, 4, 4\)"),
    ],
)
def test_own_networks_of_the_wrong_shape_are_refused(encoder, decoder, cause):
    with pytest.raises(RisError, match=cause):
        Autoencoder(encoder, decoder, Panel(4, 4))
