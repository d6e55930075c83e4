"""Makes the bundled beam model: python -m ris_feedback.training.beam_recipe OUTPUT.rismodel"""

import argparse
import logging
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from ..channel import Region, Scenario, draw_channels
from ..codecs.model_file import Model, save_model
from ..panel import Panel
from .beam import LENGTHS, Evidence, Site, beam_model
from .beam_tables import first_arrays, first_chances, learn_frequencies

SITES_BY_ROUND = (8, 8, 12, 24, 40, 110)
_DRAWS_A_SITE, _DRAWS_A_LENGTH = 200, 40
_SHAPES = (
    [(32, 32)] * 5 + [(16, 16)] * 3 + [(8, 8), (10, 20), (16, 32), (24, 24), (40, 12), (64, 64)]
)
_PITCHES = (0.5, 0.5, 0.5, 0.5, 0.4, 0.25, 0.7)


def random_site(rng: np.random.Generator) -> Site:
    """A street or an office with its own geometry, band and panel."""
    indoors, wall = rng.random() < 0.2, str(rng.choice(["side", "opposite"]))
    if indoors:
        bs = (0, rng.uniform(10, 35), rng.uniform(2, 3.2))
        x, y = (rng.uniform(20, 60), 50) if wall == "side" else (70, rng.uniform(12, 38))
        ris = (x, y, rng.uniform(1.5, 3))
        reach = rng.uniform(2, 10)
    else:
        bs = (0, rng.uniform(10, 40), rng.uniform(6, 25))
        ris = (rng.uniform(30, 90), rng.uniform(45, 90), rng.uniform(3, 15))
        reach = rng.uniform(10, 50)
    low, high = ((-1, -1), (1, -0.2)) if wall == "side" else ((-1, -1), (-0.2, 1))
    corners = ((ris[0] + reach * dx, ris[1] + reach * dy, 1.0) for dx, dy in (low, high))
    rows, cols = _SHAPES[rng.integers(len(_SHAPES))]
    panel = Panel(rows, cols, float(rng.choice(_PITCHES)), direct_path=bool(rng.random() < 0.1))
    scenario = Scenario(
        "inh" if indoors else "umi",
        wall,
        int(rng.choice([28, 73])),
        bs,
        ris,
        (Region(*corners),),
        panel,
        near_field=bool(rng.random() < (0.7 if indoors else 0.2)),
    )
    return Site(panel, draw_channels(scenario, _DRAWS_A_SITE, int(rng.integers(2**31))))


def train_bundled_model(
    sites_by_round: Sequence[int] = SITES_BY_ROUND, seed: int = 0, progress: bool = True
) -> Model:
    """Each round encodes fresh sites with the last round's tables. No direction is favoured."""
    rng, arrays = np.random.default_rng(seed), first_arrays()
    with tqdm(total=len(sites_by_round) * len(LENGTHS), disable=not progress) as bar:
        for count in sites_by_round:
            sites = [random_site(rng) for _ in range(count)]
            evidence = Evidence(arrays, rng).gather(sites, _DRAWS_A_LENGTH, bar)
            arrays = arrays | {
                "frequencies": learn_frequencies(evidence.tally, first_chances(), 3),
                "offset_weights": evidence.offsets.learn(arrays["offset_weights"], 30),
            }
    source = f"{sum(sites_by_round)} random SimRIS sites"
    return beam_model(
        arrays, source=source, recipe=f"python -m {__package__}.beam_recipe", seed=seed
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    output = parser.parse_args().output
    logging.disable(logging.WARNING)  # Far-field draws of near users are wanted here.
    save_model(train_bundled_model(), output)
