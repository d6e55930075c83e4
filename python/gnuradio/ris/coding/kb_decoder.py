"""Knowledge base indexes to a pattern."""

from functools import cached_property
from itertools import groupby

import numpy as np

from ris_feedback.codecs import Codec
from ris_feedback.sounding import SoundingCodebook

from ..runtime import keys
from ..runtime.converter import Converter
from ..runtime.pdu import Pdu


class kb_decoder(Converter):
    """s32 indexes in, f32 (cells,) out: the phases to command.

    A u8 payload with the key `sounding` gives the sounding pattern that it names.
    """

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        super().__init__()

    @cached_property
    def _codebook(self) -> SoundingCodebook:
        return SoundingCodebook(self.codec.panel, self.codec.site_factor)

    def convert(self, pdus: list[Pdu]) -> None:
        for is_sounding, group in groupby(pdus, lambda pdu: pdu.has(keys.SOUNDING)):
            run = list(group)
            if is_sounding:
                patterns = np.array([self._codebook.pattern(pdu.octets()) for pdu in run])
            else:
                patterns = self.codec.decode_batch([pdu.array(np.int32) for pdu in run])
            for pdu, pattern in zip(run, patterns, strict=True):
                self.publish(pdu.with_data(pattern))
