"""Time and peak memory of each command and app, on a small, a usual and a tenfold input.

The commands run the library and the apps run the blocks, each as a whole process.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from speed import APP, COMMAND, process_cost

import ris_feedback

SEED = 20_271
LOOPBACK, DATA_LINK = (COMMAND[0], APP), (COMMAND[0], APP.with_name("ris_data_link.py"))
Words = tuple[object, ...]


class Case(NamedTuple):
    what: str
    small: int
    usual: int
    command: Callable[[Path, int], Words]
    """Makes an input of that size in a folder, and gives what to time."""


def simulated(folder: Path, count: int, *options: object, seed: int = SEED) -> Path:
    path = folder / "channels.mat"
    process_cost(*COMMAND, "simulate", "--count", count, "--seed", seed, *options, "-o", path)
    return path


def noisy(folder: Path, count: int) -> Path:
    """At 0 dB a cell."""
    channels, rng = ris_feedback.simulate(count, seed=SEED), np.random.default_rng(SEED)
    for channel in channels:
        noise = rng.standard_normal((32, 64), np.float32).view(np.complex64)
        channel += noise * np.sqrt(np.mean(abs(channel.astype(complex)) ** 2) / 2)
    np.save(path := folder / "noisy.npy", channels)
    return path


def site(folder: Path, count: int) -> Path:
    """With an error of 40° RMS in each cell."""
    errors = np.exp(1j * np.random.default_rng(SEED).normal(0, np.radians(40), (32, 32)))
    channels = ris_feedback.simulate(count, seed=SEED)
    np.save(path := folder / "site.npy", channels * errors.astype(np.complex64))
    return path


def site_model(folder: Path) -> Path:
    if not (path := folder / "site.rismodel").exists():
        process_cost(*COMMAND, "train", "--channels", site(folder, 200), "-o", path)
    return path


def power_log(folder: Path, count: int) -> Path:
    """Random patterns of 16×16 1-bit cells, read at 30 dB with a direct path."""
    channel, rng = (
        ris_feedback.simulate(1, panel="16x16", seed=SEED).ravel(),
        np.random.default_rng(0),
    )
    states = rng.integers(2, size=(count, 256))
    noise = rng.normal(0, 0.022, (count, 2)).view(complex)[:, 0]
    readings = (1 - 2 * states) @ (channel / abs(channel).sum()) + 0.25 + noise
    header = ",".join([*(f"cell{cell}" for cell in range(256)), "power_db"])
    rows = np.column_stack([states, 20 * np.log10(abs(readings))])
    np.savetxt(path := folder / "log.csv", rows, "%.4g", ",", header=header, comments="")
    return path


def encode(path: Path, *options: object) -> Words:
    return *COMMAND, "encode", path, *options, "-o", path.with_suffix(".hex")


def tracked(folder: Path, count: int) -> Words:
    walk = simulated(folder, count, "--walk", 0.015)
    return encode(walk, "--interval", 0.01, "--bitrate", 200)


def decode_tracked(folder: Path, count: int) -> Words:
    process_cost(*(words := tracked(folder, count)))
    return *COMMAND, "decode", words[-1], "-o", folder / "patterns.npy"


def train(folder: Path, count: int) -> Words:
    return *COMMAND, "train", "--channels", site(folder, count), "-o", folder / "new.rismodel"


def estimate(folder: Path, count: int) -> Words:
    log, panel = power_log(folder, count), ("--panel", "16x16", "--direct-path")
    return *COMMAND, "estimate", log, *panel, "-o", folder / "channel.npz"


def two_panels(folder: Path, count: int) -> Words:
    other = simulated(folder, count, seed=SEED + 1).rename(folder / "other.mat")
    return encode(simulated(folder, count), "--other-panel", other, folder / "other.hex")


def encode_at_site(folder: Path, count: int) -> Words:
    model = site_model(folder)
    return encode(site(folder, count), "--model", model)


CASES = {
    "noisy": Case("`encode`, noisy estimates", 10, 2000, lambda f, n: encode(noisy(f, n))),
    "train": Case("`train`, a site's users", 30, 300, train),
    "site": Case("`encode`, with that site's model", 10, 2000, encode_at_site),
    "kbae": Case(
        "`encode --model kbae-64`",
        10,
        2000,
        lambda f, n: encode(simulated(f, n), "--model", "kbae-64"),
    ),
    "antennas": Case(
        "`encode`, 8 antennas", 10, 500, lambda f, n: encode(simulated(f, n, "--bs-array", 8))
    ),
    "panels": Case("`encode`, two panels", 10, 2000, two_panels),
    "log": Case("`estimate`, rows of 16×16 cells", 100, 1000, estimate),
    "track": Case("`encode --bitrate 200`, steps of a walk", 100, 2000, tracked),
    "follow": Case("`decode` of that walk", 100, 2000, decode_tracked),
    "link-antennas": Case(
        "Loopback app, 8 antennas", 10, 500, lambda _, n: (*LOOPBACK, "--bs-array", 8, "--count", n)
    ),
    "link-modem": Case(
        "Loopback app, modem", 10, 500, lambda _, n: (*LOOPBACK, "--link", "modem", "--count", n)
    ),
    "link-track": Case(
        "Loopback app, tracked steps",
        100,
        1000,
        lambda _, n: (*LOOPBACK, "--bitrate", 200, "--interval", 0.01, "--duration", n / 100),
    ),
    "loop": Case("Data link app, soundings", 1, 10, lambda _, n: (*DATA_LINK, "--count", n)),
    "loop-follow": Case(
        "Data link app, followed steps",
        2,
        20,
        lambda _, n: (*DATA_LINK, "--follow", "--speed", 1.5, "--interval", 0.1, "--count", n),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    print("| What | Sizes | Small | Usual | Tenfold |\n|---|---|--:|--:|--:|")
    for case in map(CASES.get, parser.parse_args().only):
        sizes = case.small, case.usual, 10 * case.usual
        with tempfile.TemporaryDirectory() as folder:
            process_cost(*case.command(Path(folder), case.small))  # Whatever is new compiles.
            costs = [process_cost(*case.command(Path(folder), size)) for size in sizes]
        cells = (f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in costs)
        listed = " / ".join(f"{size:,}" for size in sizes)
        print(f"| {case.what} | {listed} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
