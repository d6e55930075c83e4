#!/usr/bin/env python3
"""The base station: turn channels into frames, and send them to a RIS controller."""

import argparse
from pathlib import Path

from gnuradio import ris
from gnuradio.ris.radio.running import run_station
from gnuradio.ris.source import MessageSource

from ris_feedback.channel import preset
from ris_feedback.cli import options, radio_options, run_program

DEFAULT_RATE = 100


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    radio_options.add_link_options(parser, transmit=True)
    radio_options.add_run_options(parser).add_argument(
        "--rate",
        type=float,
        help=f"updates a second (default: {DEFAULT_RATE}); 0 fills the link, as for a recording",
    )
    options.add_codec_options(parser)
    options.add_channel_options(parser, count=None)
    return parser


def run(args: argparse.Namespace) -> int:
    link, supply = radio_options.link_from(args), options.channels_from(args)
    if link.link == "sigmf" and supply.count is None:
        raise ris.RisError("a recording needs an end, so give --count")
    if args.test and supply.scenario != preset(panel=supply.panel):
        raise ris.RisError("--test sends its own channels, so it takes no file or scenario")
    frame_format = ris.FrameFormat(options.codec_from(args, supply.panel), ris.read_key(args.key))
    rate = (0 if link.link == "sigmf" else DEFAULT_RATE) if args.rate is None else args.rate
    source: MessageSource
    if args.test:
        source = ris.link_test_source(frame_format, args.seed, supply.count or 0, rate)
    else:
        source = ris.channel_source(supply.batches(), supply.users, rate)
    graph = ris.base_station(source, frame_format, link)
    status = run_station(graph, args)
    summary = graph.summary()
    if summary["unsent"] == supply.count:
        raise ris.RisError(f"no controller was at {link.address}, so nothing was sent")
    return status


if __name__ == "__main__":
    raise SystemExit(run_program(Path(__file__).name, run, make_parser().parse_args()))
