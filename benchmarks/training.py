"""Times a training step beside that of a plain torch loop, and sizes the study's budget.

The two take turns on one core, and the median CPU time of the rounds is kept.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import cache

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from ris_feedback.channel import draw_channels, preset
from ris_feedback.panel import Panel
from ris_feedback.studies.plan import BUDGETS, STUDIES, plan
from ris_feedback.training.design import RECIPES, RIVALS, Design
from ris_feedback.training.networks import build_network
from ris_feedback.training.steps import Steps, working_on

BATCH, STEPS, ROUNDS = 200, 10, 7
PAPER = RECIPES["paper"]


def plain_steps(design: Design, panel: Panel, phases: torch.Tensor) -> Callable[[], None]:
    """The same network and loss with torch's own layers, a DataLoader and the usual quantiser."""
    network = build_network(design, panel, PAPER).eval()  # This turns our quicker layers off.
    vectors = nn.Embedding(2**design.width, network.length)
    halves = nn.ModuleList([network.encoder, vectors, network.decoder])
    optimiser = torch.optim.Adam(halves.parameters(), network.learning_rate)
    turns = phases.view(-1, 1, *panel.shape) / (2 * torch.pi)
    loader = DataLoader(TensorDataset(turns), BATCH, shuffle=True)
    mse = nn.functional.mse_loss

    def run() -> None:
        for (batch,) in loader:
            z = network.encoder(batch)
            flat, e = z.detach().reshape(-1, network.length), vectors.weight.detach()
            distances = flat.square().sum(1, keepdim=True) + e.square().sum(1) - 2 * flat @ e.T
            chosen = vectors(distances.argmin(1)).view_as(z)
            loss = mse(network.decoder(z + (chosen - z).detach()), batch)
            loss = loss + mse(chosen, z.detach()) + 0.25 * mse(z, chosen.detach())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    return run


def our_steps(design: Design, panel: Panel, phases: torch.Tensor) -> Callable[[], None]:
    steps = Steps(build_network(design, panel, PAPER), phases)

    def run() -> None:
        with working_on(phases.device):
            steps.take(steps.per_epoch)

    return run


def seconds(runs: list[Callable[[], None]], rounds: int) -> list[float]:
    def timed(run: Callable[[], None]) -> float:
        start = time.process_time()
        run()
        return time.process_time() - start

    times = [[timed(run) for run in runs] for _ in range(1 + rounds)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def draw_phases(panel: Panel, steps: int) -> torch.Tensor:
    return torch.tensor(draw_channels(preset(panel=panel), steps * BATCH).targets(panel)[0])


def compare() -> None:
    print(f"{'ms a step':24}{'ours':>8}{'plain':>8}{'ratio':>8}")
    names = ("psfnet-c16-q8", "psfnet-c32-q8", "psfnet-c64-q8", "psfnet-h-c8-q8")
    for name, side in [*((name, 32) for name in names), (names[0], 16), (names[0], 64)]:
        case = Design.parse(name), Panel(side, side), draw_phases(Panel(side, side), STEPS)
        ours, plain = (
            1e3 * t / STEPS for t in seconds([our_steps(*case), plain_steps(*case)], ROUNDS)
        )
        print(f"{f'{name}, {side}x{side}':24}{ours:8.1f}{plain:8.1f}{plain / ours:8.2f}")


def size_study() -> None:
    """Each job's step is timed at the largest q, and a rival's at one C, which hardly matters."""
    phases = draw_phases(Panel(), 2)
    step = cache(lambda design: seconds([our_steps(design, Panel(), phases)], 3)[0] / 2)
    jobs = [job for job in plan(STUDIES) if job.recipe]
    total = sum(step(Design(j.codec, 32 if j.codec in RIVALS else j.indexes, 8)) for j in jobs)
    for name, protocol in BUDGETS.items():
        # Validating a draw costs about a third of training on it.
        steps = protocol.epochs * (protocol.draws + protocol.held_out / 3) / BATCH
        print(f"{name} ({protocol}): {total * steps / 3600:.1f} core hours")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", action="store_true", help="size the study instead")
    torch.set_num_threads(1)
    size_study() if parser.parse_args().study else compare()
