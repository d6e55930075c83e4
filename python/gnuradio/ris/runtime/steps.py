"""A walk's steps as PDUs."""

from dataclasses import replace

import numpy as np
import pmt

from ris_feedback.channel import Channels
from ris_feedback.channel.walks import Step
from ris_feedback.core.errors import RisError
from ris_feedback.panel import Panel

from . import keys
from .links import linked_channels, pdu_of_links
from .pdu import Pdu


def pdu_of_step(step: Step) -> Pdu:
    """Links go as their combined channel, unless they serve the weakest, which that cannot show."""
    own = step.estimate.links
    pdu = pdu_of_links(own) if own and own.serves_weakest else Pdu.of(step.estimate.cascaded)
    pdu.set(keys.USER, step.user)
    pdu.set(keys.TIME, float(step.time)).set(keys.INTERVAL, float(step.interval))
    pdu.set(keys.TRUTH, step.truth.cascaded)
    if step.estimate.direct is not None and step.truth.direct is not None:
        pdu.set(keys.DIRECT, step.estimate.direct.item(0))
        pdu.set(keys.DIRECT_TRUTH, step.truth.direct)
    if (links := step.truth.links) is not None and links.serves_weakest:
        parts = pmt.make_vector(len(links), pmt.PMT_NIL)
        for part in range(len(links)):
            pmt.vector_set(parts, part, pdu_of_links(links, part).message())
        pdu.set(keys.LINK_TRUTH, parts)
    return pdu


def step_of(pdu: Pdu, cascaded: np.ndarray, direct: complex | None) -> Step | None:
    """The step whose estimate is `cascaded` (cells,), if the metadata says when it is and how long.

    Without a `truth`, the channel is taken to stay as it was estimated.
    """
    time, interval = pdu.get(keys.TIME, float), pdu.get(keys.INTERVAL, float)
    if time is None or interval is None:
        return None
    if not (np.isfinite(time) and 0 < interval < np.inf):
        raise RisError(f"a step needs a finite `time` and a positive `interval`, not {interval}")
    estimate = truth = Channels(cascaded[None], None if direct is None else np.array([direct]))
    if (vector := pdu.get_vector(keys.TRUTH)) is not None:
        values = vector.array(np.complex64)
        parts, left = divmod(len(values), len(cascaded))
        if left or not parts or not np.isfinite(values).all():
            raise RisError(f"`truth` is one or more finite channels of {len(cascaded)} cells")
        directs = pdu.get_vector(keys.DIRECT_TRUTH)
        truth = Channels(
            values.reshape(parts, -1),
            None if directs is None else directs.array(np.complex64, parts),
        )
    if (linked := pdu.get_pmt(keys.LINK_TRUTH)) is not None:
        if not pmt.is_vector(linked) or pmt.length(linked) != len(truth):
            raise RisError(f"`link_truth` is a vector of {len(truth)} PDUs, as `truth` has parts")
        pdus = [Pdu.parse(pmt.vector_ref(linked, part)) for part in range(len(truth))]
        channels = linked_channels(pdus, len(cascaded), truth.direct is not None)
        truth = replace(truth, links=channels.links)
    return Step(pdu.user, time, interval, estimate, truth)


def channel_at(step: Pdu, time: float | None, panel: Panel) -> Pdu:
    """A walk's channel at a later `time` of its step. Any other channel stays as it is."""
    start = step.get(keys.TIME, float)
    if time is None or start is None or not time > start or not step.has(keys.TRUTH):
        return step
    known = step_of(step, np.zeros(panel.cells, np.complex64), step.get(keys.DIRECT, complex))
    if known is None:
        raise RisError("a channel with a `truth` needs its `interval`")
    truth = known.truth
    part = int(min((time - start) / known.interval * len(truth), len(truth) - 1))
    pdu = Pdu.of(truth.cascaded[part])
    return pdu if truth.direct is None else pdu.set(keys.DIRECT, truth.direct.item(part))


def tick(user: int, time: float) -> Pdu:
    """A simulation's clock: every frame for `user` from before `time` has been sent."""
    return Pdu.of(b"").set(keys.USER, user).set(keys.TIME, time)


def is_tick(pdu: Pdu) -> bool:
    return pdu.has(keys.TIME) and not len(pdu.data)
