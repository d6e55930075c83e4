"""Knowledge base indexes to a pattern."""

import numpy as np

from ris_feedback.codecs import Codec

from ..block import MessageBlock
from ..pdu import Pdu


class kb_decoder(MessageBlock):
    """s32 indexes in, f32 (cells,) out: the phases to command."""

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        super().__init__({"in": self._decode})

    def _decode(self, pdu: Pdu) -> None:
        self.publish(Pdu.of(self.codec.decode(pdu.array(np.int32)), pdu.meta))
