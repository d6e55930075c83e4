"""`encode --interval`: track a walk, and write only the payloads that are worth their bits."""

import argparse
import logging
from collections.abc import Iterator

from ..channel import Channels
from ..channel.walks import Step, stored_walk
from ..codecs import Codec
from ..core.errors import RisError
from ..core.forks import forked
from ..core.words import counted
from ..scoring.noise_tally import NoiseTally
from ..scoring.review import CALIBRATING
from ..scoring.walk_runs import tracked_payloads
from ..scoring.walk_score import WalkScore
from ..tracking.tracker import Tracker
from ..tracking.walk_file import Timing, save_walk
from .options import ChannelSupply
from .progress import with_progress
from .walk_options import add_interval_option, add_tracking_options, is_tracked, tracking_codec_from

log = logging.getLogger(__name__)

_POOR_OUTAGE = 0.25


def add_walk_options(parser: argparse.ArgumentParser) -> None:
    add_interval_option(add_tracking_options(parser))


def is_walk(args: argparse.Namespace) -> bool:
    return bool(args.interval or args.pattern_rate or is_tracked(args))


def _steps(
    supply: ChannelSupply, timing: Timing, codec: Codec, noise: NoiseTally
) -> Iterator[Step]:
    """Noise is taken out of their truth. The estimates keep it, for the tracker to average."""

    def cleaned(channels: Channels) -> Channels:
        noise.add(denoised := codec.denoised(channels))
        return denoised.channels

    batches, copies = forked(with_progress(supply.batches(), supply.count), 2)
    estimates = stored_walk(lambda: batches, timing.interval, timing.steps)
    truths = stored_walk(lambda: map(cleaned, copies), timing.interval, timing.steps)
    for step, clean in zip(estimates.steps(), truths.steps(), strict=True):
        yield step._replace(truth=clean.truth)


def encode_walk(args: argparse.Namespace, supply: ChannelSupply) -> None:
    if args.interval is None:
        raise RisError("tracking needs --interval SECONDS, the time between the file's steps")
    if args.bitrate is None and args.loss_db is None:
        raise RisError("--interval tracks a walk, which needs --bitrate or --loss-db")
    codec = tracking_codec_from(args, supply.panel)
    timing = Timing.of(supply.count or 0, args.interval, args.pattern_rate)
    duration = timing.steps * timing.interval
    tracker = Tracker(codec, args.bitrate, args.loss_db, 1 / timing.hold, duration=duration)
    score, noise = WalkScore(codec.panel), NoiseTally()
    payloads = list(tracked_payloads(_steps(supply, timing, codec, noise), tracker, score))
    aims = (
        args.bitrate and f"{args.bitrate:g} bit/s",
        args.loss_db and f"within {args.loss_db:g} dB",
    )
    save_walk(args.output, codec, ", ".join(filter(None, aims)), timing, payloads)
    summary = score.summary()
    print(
        f"{args.output}: {counted(len(payloads), 'payload')} for {counted(timing.steps, 'step')} "
        f"on a {codec.panel} panel, {summary['bits_per_second']:,.0f} bit/s with overhead, "
        f"expected efficiency {summary['efficiency']:.3f}"
    )
    if note := noise.note():
        print(note)
    if summary["outage"] > _POOR_OUTAGE:
        log.warning(
            "the patterns are over 3 dB down for %.0f%% of the time. Check that the file holds one "
            "user's steps in order, or allow more bits. If cells have errors or the link from the "
            "base station is scattered, %s",
            100 * summary["outage"],
            CALIBRATING,
        )
