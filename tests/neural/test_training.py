import json
import runpy
import sys

import numpy as np
import pytest
import torch
from support import ROOT, run_python

from ris_feedback.channel import draw_channels, preset
from ris_feedback.cli import main
from ris_feedback.codecs import load_codec
from ris_feedback.errors import RisError
from ris_feedback.evaluation import evaluate
from ris_feedback.panel import Panel
from ris_feedback.training import loop
from ris_feedback.training.design import RECIPES, Design
from ris_feedback.training.networks import build_network

PANEL = Panel(8, 8)


def fresh(count, panel=PANEL):
    return draw_channels(preset(panel=panel), count, seed=77)


def train(name, checkpoint, recipe="phasor", epochs=4):
    network = build_network(Design.parse(name), PANEL, RECIPES[recipe])
    phases, _ = fresh(500).targets(PANEL)
    history = loop.train(
        network, phases[100:], phases[:100], epochs, device="cpu", checkpoint=checkpoint
    )
    return network.state_dict(), [epoch["loss"] for epoch in history]


@pytest.mark.parametrize("name", ["psfnet-c4-q4", "csinet-c4-q4"])
def test_an_interrupted_run_ends_as_an_unbroken_one(name, tmp_path, monkeypatch):
    weights, losses = train(name, None)
    epochs, train_epoch = [], loop._train_epoch

    def interrupt_once(steps, epoch, *others):
        epochs.append(epoch)
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        train_epoch(steps, epoch, *others)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(loop, "_train_epoch", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        train(name, tmp_path / "state")
    resumed_weights, resumed_losses = train(name, tmp_path / "state")
    assert epochs == [0, 1, 2, 2, 3]
    assert resumed_losses == losses
    torch.testing.assert_close(resumed_weights, weights, rtol=0, atol=0)


def test_another_runs_checkpoint_is_refused_and_kept(tmp_path):
    train("psfnet-c4-q4", tmp_path / "state", "paper", 1)
    saved = (tmp_path / "state").read_bytes()
    with pytest.raises(RisError, match="other data or settings"):
        train("psfnet-c4-q4", tmp_path / "state", "mended", 1)
    assert (tmp_path / "state").read_bytes() == saved


@pytest.mark.parametrize("phases", [np.zeros((4, 9)), np.full((4, 64), np.nan), -np.ones((4, 64))])
def test_bad_phases_are_refused(phases):
    with pytest.raises(RisError, match="phases must"):
        loop.train(build_network(Design("psfnet", 4, 4), PANEL), phases, phases, 1)


@pytest.mark.parametrize("direct_path", [False, True])
def test_command_trains_a_model_that_serves_fresh_channels(direct_path, tmp_path, capsys):
    path, panel = tmp_path / "site.rismodel", Panel(8, 8, direct_path=direct_path)
    command = "train --model psfnet-c16-q6 --panel 8x8 --count 11000 --epochs 12 --device cpu"
    assert main([*command.split(), *["--direct-path"] * direct_path, "-o", str(path)]) == 0
    assert "of 64 knowledge base entries in use" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [path]
    assert evaluate(load_codec(path, panel), [fresh(300)]).efficiency > 0.25


def test_command_fits_a_beam_model_by_default(tmp_path):
    assert main(f"train --panel 8x8 --count 40 -o {tmp_path}/m.rismodel".split()) == 0
    assert evaluate(load_codec(tmp_path / "m.rismodel", PANEL), [fresh(50)]).efficiency > 0.85


def test_command_trains_on_a_file(tmp_path):
    np.save(tmp_path / "site.npy", fresh(30).cascaded.reshape(-1, 8, 8))
    options = f"--channels {tmp_path}/site.npy --epochs 1 -o {tmp_path}/m.rismodel"
    assert main(f"train --model crnet-c4-q6 --recipe paper {options}".split()) == 0
    assert load_codec(tmp_path / "m.rismodel", PANEL).bits == 24


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model psfnet", "named like"),
        ("--epochs 3", "is for networks"),
        ("--model psfnet-c4-q4 --count 1", "at least 2 draws"),
        ("--model psfnet-c4-q4 --count 2000000", "at most"),
        ("--model psfnet-c4-q4 --device abacus", "cannot train on"),
        ("--model psfnet-c4-q4 -o missing/m.rismodel", "cannot write"),
    ],
)
def test_command_names_the_cause_of_bad_input(options, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(f"train -o m.rismodel {options}".split()) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_own_network_example_runs_in_the_blocks(tmp_path, monkeypatch):
    path = str(tmp_path / "own.rismodel")
    monkeypatch.setattr(sys, "argv", ["own_network.py", path])
    runpy.run_path(str(ROOT / "examples/own_network.py"))
    app = [ROOT / "apps/ris_feedback_loopback.py", "--model", path]
    result = json.loads(run_python(*app, "--panel=8x8", "--count=200", "--json").stdout)
    assert (result["applied"], result["wrong"]) == (200, 0)
    assert result["efficiency"] > 0.7
