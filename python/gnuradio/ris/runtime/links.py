"""Several links in a PDU. docs/several-links.md describes the keys."""

import math
from collections.abc import Sequence

import numpy as np
import pmt

from ris_feedback.channel import Channels
from ris_feedback.channel.gains import cascade_links
from ris_feedback.core.errors import RisError
from ris_feedback.core.phase import check_channel
from ris_feedback.joint import LinkSet, SolvedLinks, check_size
from ris_feedback.joint.link_set import beamformers
from ris_feedback.panel import Panel

from . import keys
from .pdu import Pdu, to_number
from .vectors import MAX_ITEMS, Vector, to_rows


def has_links(pdus: Sequence[Pdu]) -> bool:
    return any(pdu.has(keys.LINK_SHAPE) for pdu in pdus)


def pdu_of_links(links: LinkSet, draw: int = 0) -> Pdu:
    """One draw's gains, in the order of `LinkSet.gains`."""
    pdu = Pdu.of(links.gains[draw]).set(keys.OBJECTIVE, pmt.intern(links.objective))
    pdu.set(keys.LINK_SHAPE, np.array(links.shape, np.int32))
    return pdu if links.direct is None else pdu.set(keys.LINK_DIRECT, links.direct[draw])


def check_pdu_size(links: LinkSet) -> None:
    if (size := math.prod(links.gains.shape[1:])) > MAX_ITEMS:
        raise RisError(f"a PDU holds {MAX_ITEMS:,} gains, not {size:,}; keep fewer subcarriers")


def without_links(pdu: Pdu) -> Pdu:
    return pdu.without(keys.LINK_SHAPE, keys.LINK_DIRECT, keys.LINKS, keys.BANDWIDTH)


def as_one_link(pdu: Pdu, panel: Panel) -> Pdu:
    """A channel as it is, or the combined channel of its links."""
    if not has_links([pdu]):
        return pdu
    channels = linked_channels([pdu], panel.cells, panel.direct_path)
    one = without_links(pdu).with_data(channels.cascaded)
    return one if channels.direct is None else one.set(keys.DIRECT, channels.direct.item(0))


def set_beamformers(pdus: Sequence[Pdu], links: LinkSet, responses: np.ndarray) -> None:
    """The precoder and the combiner that suit each of `responses` (count, cells)."""
    for pdu, precoder, combiner in zip(pdus, *beamformers(links.received(responses)), strict=True):
        pdu.set(keys.PRECODER, precoder).set(keys.COMBINER, combiner)


def linked_channels(
    pdus: Sequence[Pdu], cells: int, direct_path: bool, noise_power: np.ndarray | None = None
) -> Channels:
    """The links of PDUs that are alike, from `links` or else from their vectors."""
    (shape, objective), *others = {(_shape(pdu), objective_of(pdu)) for pdu in pdus}
    if others:
        raise RisError("these PDUs differ in their links")
    check_size(rows := math.prod(shape), cells)
    vectors = [pdu.get_vector(keys.LINKS) if pdu.has(keys.LINKS) else pdu.data for pdu in pdus]
    gains, direct = to_rows(vectors, np.complex64, rows * cells), None
    check_channel(gains)
    if direct_path:
        if not all(pdu.has(keys.LINK_DIRECT) for pdu in pdus):
            raise RisError("there is a direct path, so several links need `link_direct`")
        direct = to_rows([pdu.get_vector(keys.LINK_DIRECT) for pdu in pdus], np.complex64, rows)
        if not np.isfinite(direct).all():
            raise RisError("`link_direct` holds NaN or infinity")
    links, noise = cascade_links([gains.reshape(-1, *shape, cells)], direct, noise_power, objective)
    return Channels.of_solved(SolvedLinks.of(links), noise)


def _shape(pdu: Pdu) -> tuple[int, ...]:
    value = pdu.get_pmt(keys.LINK_SHAPE)
    shape = [0]
    if value is not None and pmt.is_s32vector(value):
        shape = Vector(value).array(np.int32).tolist()
    elif value is not None:
        shape = [to_number(value, int) or 0, 1, 1]
    if len(shape) != 3 or min(shape) < 1:
        raise RisError(
            "`link_shape` is the number of links, or an s32 vector of the links, the user's "
            "antennas and the base station's"
        )
    return tuple(shape)


def objective_of(pdu: Pdu) -> str:
    value = pdu.get_pmt(keys.OBJECTIVE)
    return "sum" if value is None else str(value)
