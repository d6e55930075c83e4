"""Frame errors and delivered efficiency against SNR, through the burst modem."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..channel import Channels
from ..cli.options import add_channel_options, add_effort_option, channels_from
from ..cli.progress import with_progress
from ..codecs import DEFAULT_MODEL, Codec, load_codec
from ..figures import check_picture_path, new_figure, save_figure
from ..link.endpoints import Sender
from ..link.frames import FrameFormat
from ..link.modem.waveform import check_esn0_db, require_sendable
from ..link.scoring import LinkScore, Update

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]

ESN0_DB = (-4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 1)
BUDGETS = (64, 256)
_BATCH = 100  # frames; far fewer than there are sequence numbers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=DEFAULT_MODEL, help="default: %(default)s")
    parser.add_argument(
        "--bits", nargs="+", type=int, help="budgets (default: 64 and 256, or the model's own)"
    )
    add_effort_option(parser)
    parser.add_argument("--esn0", nargs="+", type=float, default=ESN0_DB, metavar="DB")
    parser.add_argument("--plot", type=Path, default=Path("link.png"), help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")
    add_channel_options(parser, count=500)


def run(args: argparse.Namespace) -> None:
    check_picture_path(args.plot)
    supply = channels_from(args)
    budgets = args.bits or (BUDGETS if args.model == DEFAULT_MODEL else [None])
    codecs = [load_codec(args.model, supply.panel, bits, None, args.effort) for bits in budgets]
    rows = [
        row
        for codec in codecs
        for row in sweep(codec, with_progress(supply.batches(), supply.count), args.esn0, args.seed)
    ]
    title = f"{args.model} on {supply.count} channels of {supply.name}, {supply.panel} cells"
    print(
        json.dumps({"title": title, "rows": rows}, indent=1) if args.json else _table(title, rows)
    )
    save_figure(_figure(title, rows), args.plot)


def sweep(
    codec: Codec, batches: Iterable[Channels], esn0_db: Iterable[float], seed: int
) -> list[Row]:
    """Send an update for every channel at each Es/N0. A lost one scores the pattern still held."""
    from ..link.modem.simulation import Impairments, send

    frame_format = FrameFormat(codec)
    require_sendable(frame_format.max_bytes)
    scores = {check_esn0_db(level): LinkScore(codec) for level in sorted(esn0_db)}
    sender, rng = Sender(frame_format, first_sequence=0), np.random.default_rng(seed)
    for channels in batches:
        for first in range(0, len(channels), _BATCH):
            updates = _updates(codec, channels[first : first + _BATCH])
            sequences, frames = zip(*(sender.update(0, u.payload) for u in updates), strict=True)
            for level, score in scores.items():
                for sequence, update in zip(sequences, updates, strict=True):
                    score.sent(sequence, update)
                for data in send(list(frames), level, Impairments(), rng, frame_format):
                    frame = frame_format.parse(data)
                    score.applied(frame.sequence, codec.decompress([frame.payload])[0])
                score.close()
                score.settle()
    return [
        {
            "budget": codec.bits,
            "esn0_db": level,
            "frame_error_rate": score.lost / score.score.count,
            **score.summary(),
        }
        for level, score in scores.items()
    ]


def _updates(codec: Codec, channels: Channels) -> list[Update]:
    payloads = codec.compress(*channels.targets(codec.panel))
    direct = channels.direct_at(codec.panel)
    return [
        Update(0, channels.cascaded[draw], None if direct is None else direct[draw], payload)
        for draw, payload in enumerate(payloads)
    ]


def _table(title: str, rows: list[Row]) -> str:
    line = "{budget:5} {esn0_db:11.1f} {frame_error_rate:13.4f} {wrong:6} {efficiency:11.3f}"
    header = " bits  Es/N0 (dB)  frame errors  wrong  efficiency"
    return "\n".join([title, header, *(line.format(**row) for row in rows)])


def _figure(title: str, rows: list[Row]) -> "Figure":
    figure = new_figure(9, 3.8)
    errors, efficiency = figure.subplots(1, 2, sharex=True)
    for budget in dict.fromkeys(row["budget"] for row in rows):
        curve = [row for row in rows if row["budget"] == budget]
        levels = [row["esn0_db"] for row in curve]
        errors.plot(levels, [row["frame_error_rate"] or np.nan for row in curve], "o-")
        efficiency.plot(levels, [row["efficiency"] for row in curve], "o-", label=f"{budget} bits")
    errors.set(ylim=(0.5 / rows[0]["sent"], 1.2), yscale="log", ylabel="Frame error rate")
    efficiency.set(ylim=(0, 1.02), ylabel="Received power, as a share of ideal")
    efficiency.legend(frameon=False)
    for axes in (errors, efficiency):
        axes.set_xlabel("Es/N0 (dB)")
        axes.grid(alpha=0.3)
    figure.suptitle(title, parse_math=False)
    return figure
