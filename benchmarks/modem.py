"""The burst modem's frame errors, energy, false accepts and speed. Takes about 20 minutes."""

import argparse
import json
import os
import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, gr, ris
from modem_release import ReleasedModem

from ris_feedback.core.files import atomic_write
from ris_feedback.frames.forecast import Forecaster
from ris_feedback.modem import simulation
from ris_feedback.modem.bound import bound_error_rate
from ris_feedback.modem.demodulator import Demodulator
from ris_feedback.modem.simulation import Impairments
from ris_feedback.modem.waveform import Modulator, Shape, burst_symbols
from ris_feedback.scoring.figures import curve_style, new_figure, save_figure
from ris_feedback.studies.wrong_frames import SCENES, count_wrong_frames

DOCS = Path(__file__).parent.parent / "docs"
TARGETS = 0.1, 0.01
ERRORS = 100
HEADER_BYTES = 2
CURVES = {
    "modem": "This modem",
    "synchronized": "This modem, perfectly synchronised",
    "release": "gr-ris 0.1",
    "stock": "GNU Radio's packet_tx and packet_rx, tuned",
}

Figures = dict[str, Any]
Link = Callable[[list[bytes], float], list[bytes]]


def curve(link: Link, frames: Iterator[bytes], level: float, step: float) -> Figures:
    """Raise the level in dB until the frame error rate is under 1%, and interpolate."""
    points = []
    while not points or points[-1]["rate"] > min(TARGETS):
        at_level = lambda batch, level=level: link(batch, level)  # noqa: E731
        enough = ERRORS * (4 if not points or points[-1]["rate"] > 0.05 else 1)
        count = simulation.count_errors(at_level, frames, enough, 10**6)
        points.append({"level_db": level, **count._asdict(), "rate": count.rate})
        level += step
    rates, levels = ([point[key] for point in points[::-1]] for key in ("rate", "level_db"))
    needs = {str(rate): np.interp(np.log(rate), np.log(rates), levels) for rate in TARGETS}
    return {"points": points, "needs_db": needs}


def modem_curve(length: int, scene: str, impairments: Impairments | None) -> Figures:
    """Real frames through the real reader. A burst's mean energy counts the long frames too."""
    frame_format, rng = ris.FrameFormat(ris.load_codec()), np.random.default_rng(length)
    version = 1 if scene == "version 1" else 2
    link = simulation.SimulatedLink(Forecaster(frame_format), impairments, rng, version)
    frames = SCENES[scene](frame_format, length, rng)
    symbols = np.mean([burst_symbols(Shape(len(f), version)) for f in islice(frames, 6400)])
    frames = SCENES[scene](frame_format, length, rng)
    found = curve(lambda *sent: simulation.valid_frames(link.send(*sent)), frames, -2.75, 0.25)
    return {"symbols": symbols, **found}


def error_rates(payload_bits: int) -> Figures:
    """Curves against Es/N0."""
    length, rng = payload_bits // 8, np.random.default_rng(payload_bits)
    release = ReleasedModem(length, rng)
    curves = {
        "modem": modem_curve(length, "one user", Impairments()),
        "release": {"symbols": release.symbols, **curve(release.send, release.frames, -2.75, 0.25)},
        "synchronized": modem_curve(length, "one user", None),
    }
    if payload_bits == 64:
        curves |= {
            "echo": modem_curve(length, "one user", Impairments(echo=0.5, dc_offset=10)),
            "150 kHz": modem_curve(length, "one user", Impairments(150e3)),
            "16 users": modem_curve(length, "16 users", Impairments()),
            "version 1": modem_curve(length, "version 1", Impairments()),
        }
    for name, found in curves.items():
        shift = 10 * np.log10(found["symbols"])
        found["energy_db"] = {rate: level + shift for rate, level in found["needs_db"].items()}
        print(payload_bits, name, found["needs_db"], found["energy_db"], flush=True)
    return curves


def stock_error_rates() -> Figures:
    """Curves against a burst's energy over N0. The stock link adds a CRC of its own."""
    from modem_stock_link import STOCK_CHANNEL, TUNED

    rng, curves = np.random.default_rng(0), {}
    for bits, (stock, first_level) in TUNED.items():
        messages = iter(partial(rng.bytes, bits // 8 + HEADER_BYTES), None)
        send = partial(stock.send, impairments=STOCK_CHANNEL, rng=rng)
        found = curve(send, messages, first_level, 0.5)
        curves[str(bits)] = {"symbols": 1, "settings": asdict(stock), **found}
    return curves


def tone(esn0_db: float, over_signal_db: float) -> float:
    """A tone's amplitude, in multiples of the noise's."""
    return 10 ** ((esn0_db + over_signal_db) / 20) / Modulator().samples_per_symbol ** 0.5


def tones() -> Figures:
    """Lost frames at an Es/N0 of 10 dB, with a tone at each of 40 random places in the band."""
    frame_format, rng, found = ris.FrameFormat(ris.load_codec()), np.random.default_rng(0), {}
    for level in (0, 10, 20, 30, 40):
        counts = []
        for centre_hz, place in rng.uniform(-1, 1, (40, 2)) * (149e3, 169e3):
            channel = Impairments(1e3, centre_hz, tone=tone(10, level), tone_hz=centre_hz + place)
            link = simulation.SimulatedLink(Forecaster(frame_format), channel, rng)
            sent = list(islice(simulation.traffic(frame_format, 8, rng), 100))
            counts.append(len(set(sent) - set(simulation.valid_frames(link.send(sent, 10)))))
        found[str(level)] = {"frames": 100 * len(counts), "errors": sum(counts)}
    return found


def wrong_frames() -> Figures:
    """Each scene at about 50% and 3% frame errors, through the whole receiver."""
    release = ReleasedModem(8, np.random.default_rng(0))
    found = {"release": {str(db): release.wrong_frames(db, 10_000) for db in (-2.8, -1.4)}}
    for scene in SCENES:
        found[scene] = {}
        for esn0_db, bursts in ((-2.8, 6_000), (-1.4, 20_000)):
            check_bits = 3 if scene.startswith("version 1") else 1
            count = count_wrong_frames(scene, 8, esn0_db, bursts, Impairments(), check_bits)
            found[scene][str(esn0_db)] = {**count._asdict(), "rate": count.rate}
            print(scene, esn0_db, count, flush=True)
    return found


def noise_run(samples: int) -> Figures:
    forecaster = Forecaster(ris.FrameFormat(ris.load_codec()))
    receiver = Demodulator(forecaster, lengths=forecaster.reader.lengths)
    rng, valid, held_kb = np.random.default_rng(0), [], []
    for _ in range(10):
        for _ in range(samples // 10**6):
            valid += [b.valid for b in receiver.feed(simulation.complex_noise(10**5, rng))]
        held_kb.append(
            int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024
        )
    return {
        "samples": samples,
        "accepted": sum(valid),
        "rejected": valid.count(False),
        "memory_growth_kb": held_kb[-1] - held_kb[0],
    }


def real_time_factor(
    panel: str,
    payload_bits: int,
    esn0_db: float,
    tone_db: float = -np.inf,
    offset_hz: float = 120e3,
) -> Figures:
    """The block in a flowgraph, with bursts back to back, by the CPU time of all threads."""
    frame_format = ris.FrameFormat(ris.load_codec("cells", panel, payload_bits))
    rng, modulator = np.random.default_rng(0), Modulator()
    length = frame_format.codec.payload_lengths[-1]
    count = 3 * 10**6 // modulator.burst_samples(length + 5)
    frames = islice(simulation.traffic(frame_format, length, rng), count)
    gain = np.float32(np.sqrt(10 ** (esn0_db / 10) / modulator.symbol_energy))
    bursts = (gain * modulator.modulate(frame) for frame in frames)
    channel = Impairments(1e3, offset_hz, gap=(0, 1), tone=tone(esn0_db, tone_db), tone_hz=90e3)
    stream = simulation.through_channel(bursts, channel, rng)
    graph, receiver = gr.top_block(), ris.burst_receiver(frame_format)
    graph.connect(blocks.vector_source_c(stream), receiver)
    began = time.process_time()
    graph.run()
    factor = len(stream) / simulation.SAMPLE_RATE / (time.process_time() - began)
    case = {"payload_bits": 8 * length, "esn0_db": esn0_db, "tone": bool(channel.tone)}
    return {**case, "offset_hz": offset_hz, **receiver.counters, "factor": factor}


def speeds() -> list[Figures]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    sizes = [("4x4", 16), ("8x8", 64), ("16x16", 256), ("32x32", 3072)]
    cases = [("8x8", 64, -100), *((*size, db) for size in sizes for db in (10, -2, -3, -4))]
    measured = [real_time_factor(*case) for case in (*cases, ("8x8", 64, 10, 20))]
    measured += [real_time_factor("8x8", 64, 30, offset_hz=hz) for hz in (170e3, 230e3, 400e3)]
    os.sched_setaffinity(0, cores)
    return measured


def plot(results: Figures, path: Path) -> None:
    figure = new_figure(10, 7)
    grid = figure.subplots(2, 2, sharey=True)
    for axes, (bits, curves) in zip(grid.flat, results["errors"].items(), strict=True):
        curves = {**curves, "stock": results.get("stock", {}).get(bits)}
        for number, (name, label) in enumerate(CURVES.items()):
            if found := curves.get(name):
                levels, rates = ([p[key] for p in found["points"]] for key in ("level_db", "rate"))
                energies = np.add(levels, 10 * np.log10(found["symbols"]))
                axes.semilogy(energies, rates, label=label, **curve_style(number))
        message, levels = int(bits) + 8 * HEADER_BYTES, np.linspace(-7, 0, 60)
        coded = 2 * (int(bits) + 40)
        rates = [bound_error_rate(level, message, coded) for level in levels]
        label = "The best possible code, with no head and no check"
        axes.semilogy(levels + 10 * np.log10(coded), rates, color="black", label=label)
        axes.set(title=f"{bits}-bit payload", ylim=(3e-3, 1))
        axes.grid(alpha=0.3)
    figure.supylabel("Frame error rate", fontsize="medium")
    for bottom in grid[1]:
        bottom.set_xlabel("Energy of a message over N0 (dB)")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    save_figure(figure, path)


PARTS: dict[str, Callable[[], Any]] = {
    "errors": lambda: {str(bits): error_rates(bits) for bits in (16, 32, 64, 256)},
    "stock": stock_error_rates,
    "tones": tones,
    "wrong_frames": wrong_frames,
    "noise": lambda: noise_run(10**8),
    "speed": speeds,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="*", choices=PARTS, default=PARTS, help="keep the rest as stored"
    )
    parser.add_argument("--results", type=Path, default=DOCS / "results/modem.json")
    parser.add_argument("--plot", type=Path, default=DOCS / "figures/modem.png")
    args = parser.parse_args()
    results = json.loads(args.results.read_text()) if args.results.exists() else {}
    for name in args.only:
        results[name] = PARTS[name]()
        with atomic_write(args.results) as partial_path:
            partial_path.write_text(json.dumps(results, indent=1) + "\n")
    if "errors" in results:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
