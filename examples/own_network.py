#!/usr/bin/env python3
"""Train your own encoder and decoder with the knowledge base, into a model that the blocks run.

python examples/own_network.py mine.rismodel
"""

import sys

import torch
from torch import nn

from ris_feedback.channel import preset, simulate
from ris_feedback.codecs.model_file import save_model
from ris_feedback.panel import Panel
from ris_feedback.training.autoencoder import Autoencoder
from ris_feedback.training.fit import fit_network

INDEXES, LENGTH, DRAWS = 8, 4, 22_000
panel = Panel(8, 8)
torch.manual_seed(0)

# In and out go two planes, cos θ and sin θ. Between them are the vectors that become indexes.
encoder = nn.Sequential(
    nn.Flatten(),
    nn.Linear(2 * panel.cells, 128),
    nn.GELU(),
    nn.Linear(128, INDEXES * LENGTH),
    nn.Unflatten(1, (INDEXES, LENGTH)),
)
decoder = nn.Sequential(
    nn.Flatten(),
    nn.Linear(INDEXES * LENGTH, 128),
    nn.GELU(),
    nn.Linear(128, 2 * panel.cells),
    nn.Unflatten(1, (2, *panel.shape)),
)

network = Autoencoder(encoder, decoder, panel, width=6, name="dense", learning_rate=0.005)
links = simulate(preset("umi-side-28-users", panel), DRAWS, seed=1000)
model = fit_network(network, (batch.channels() for batch in links), DRAWS, epochs=10)
save_model(model, sys.argv[1] if len(sys.argv) > 1 else "own.rismodel")
print("efficiency {efficiency:.2f} with {bits:.0f} bits".format(**model.training["validation"]))
