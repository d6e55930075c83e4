"""Turn channels or patterns into payloads, one a line in hex."""

import argparse
import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from ..channel import Channels
from ..channel.several_panels import shares_of_files
from ..codecs import Codec
from ..codecs.payload_file import save_payloads
from ..core.errors import RisError
from ..core.forks import forked
from ..core.words import counted
from ..joint import LinkSet
from ..scoring.codec_score import blocked_users
from ..scoring.noise_tally import NoiseTally
from ..scoring.review import Review
from .encode_walk import add_walk_options, encode_walk, is_walk
from .options import (
    add_codec_options,
    add_file_options,
    add_panel_options,
    codec_from,
    file_from,
    file_supply,
    with_noise,
)
from .outputs import check_output
from .progress import with_progress

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        help="a SimRIS .mat; an array such as (count, rows, cols) in a .npy, .npz or .mat, with "
        "cascaded channels if complex and phases if real; (count, links, rows, cols) for links "
        "that share a pattern; or patterns as CSV or hex lines",
    )
    parser.add_argument("-o", "--output", required=True, metavar="F.hex")
    parser.add_argument(
        "--other-panel",
        nargs=2,
        action="append",
        metavar=("FILE", "F.hex"),
        help="the channels and the output of another panel that serves the same user, in phase; "
        "repeat it for more panels",
    )
    add_codec_options(parser)
    add_walk_options(parser)
    add_panel_options(parser)
    add_file_options(parser)


class _Encoding:
    """Makes payloads, and keeps the figures of those that serve a user."""

    def __init__(self, codec: Codec) -> None:
        self.codec, self.review, self.noise = codec, Review(codec), NoiseTally()
        self.served = self.blocked = self.bits = 0
        self.efficiency_sum = 0.0
        self.ever_misfitted = False
        self.links: LinkSet | None = None

    def payloads(self, batches: Iterable[Channels]) -> Iterator[bytes]:
        """One for each draw. A blocked user's repeats its neighbour's, so the panel holds."""
        held = None
        for channels in batches:
            new = iter(self._encode(channels.served()))
            for is_blocked in channels.blocked.tolist():
                if is_blocked:
                    self.blocked += 1
                elif held is None:
                    held = next(new)
                    yield from itertools.repeat(held, self.blocked)
                else:
                    held = next(new)
                if held is not None:
                    yield held

    def _encode(self, channels: Channels) -> list[bytes]:
        if not len(channels):
            return []
        codec = self.codec
        payloads, denoised = codec.payloads_and_truth(channels)
        bits, patterns = sum(map(codec.payload_bits, payloads)), codec.patterns_for(payloads)
        efficiency = self.review.add_denoised(denoised, patterns, bits / len(payloads))
        self.noise.add(denoised)
        self.links = channels.links and channels.links[:1]
        self.served += len(payloads)
        self.bits += bits
        self.efficiency_sum += efficiency.sum()
        self.ever_misfitted |= self.review.misfits
        return payloads


def run(args: argparse.Namespace) -> None:
    check_output(args.output, ".hex")
    if args.other_panel:
        _encode_panels(args)
        return
    supply = file_supply(args, args.file)
    if is_walk(args):
        encode_walk(args, supply)
        return
    codec = codec_from(args, supply.panel)
    done = _Encoding(codec)
    save_payloads(args.output, codec, done.payloads(with_progress(supply.batches(), supply.count)))
    _report(args.output, done)


def _encode_panels(args: argparse.Namespace) -> None:
    """Each panel is sent its common phase, whether or not the user hears a direct path."""
    paths, outputs = zip((args.file, args.output), *args.other_panel, strict=True)
    if is_walk(args):
        raise RisError("a walk is tracked for one panel, so it takes no --other-panel")
    if len({Path(output).resolve() for output in outputs}) < len(outputs):
        raise RisError("each panel needs an output of its own")
    for output in outputs:
        check_output(output, ".hex")
    files = [file_from(args, path) for path in paths]
    encodings = [_Encoding(codec_from(args, replace(f.panel, direct_path=True))) for f in files]
    streams = [
        done.payloads(with_noise(map(itemgetter(number), shares), args.noise_power))
        for number, (done, shares) in enumerate(
            zip(encodings, forked(shares_of_files(files), len(files)), strict=True)
        )
    ]
    by_draw = list(zip(*streams, strict=True))
    for number, (output, done) in enumerate(zip(outputs, encodings, strict=True)):
        save_payloads(output, done.codec, map(itemgetter(number), by_draw))
        _report(output, done)


def _report(output: str, done: _Encoding) -> None:
    print(
        f"{output}: {counted(done.served + done.blocked, 'payload')} of "
        f"{done.bits / done.served:.4g} bits for a {done.codec.panel} panel, "
        f"expected efficiency {done.efficiency_sum / done.served:.3f}"
    )
    if done.links:
        print(f"that is a share of the best {done.links.describe()}")
    if done.blocked:
        print(f"{blocked_users(done.blocked)} left out of that score; the pattern holds for each")
    if note := done.noise.note():
        print(note)
    if done.ever_misfitted:
        log.warning("%s", done.review.misfit_advice)
    if poor := done.review.poor:
        log.warning("on %d of %d inputs, %s", poor, done.served, done.review.poor_advice)
