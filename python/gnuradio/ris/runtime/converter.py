"""The base of blocks that turn each PDU into one other."""

from ris_feedback.core.errors import RisError

from .block import MessageBlock
from .pdu import Pdu

MAX_BATCH = 64


class Converter(MessageBlock):
    """Hands `convert` the PDUs that have queued up, together. It never waits for more.

    Every NumPy or ONNX Runtime call lets another block's thread take the GIL, and under load
    those hand-offs cost more than the arithmetic. A batch needs no more calls than one PDU.
    """

    runs_on_any_thread = True

    def __init__(self, outputs: tuple[str, ...] = ("out",)) -> None:
        super().__init__({"in": lambda pdu: self.convert([pdu])}, outputs)

    def convert(self, pdus: list[Pdu]) -> None:
        """Publish one result on `out` for each of `pdus`, in order."""
        raise NotImplementedError

    def handle(self, port: str, pdus: list[Pdu]) -> None:
        for start in range(0, len(pdus), MAX_BATCH):
            batch = pdus[start : start + MAX_BATCH]
            if len(batch) > 1 and not self.stopping.is_set():
                batch = self._convert_together(batch)
            super().handle(port, batch)  # One by one, which finds the PDU at fault.

    def _convert_together(self, batch: list[Pdu]) -> list[Pdu]:
        """Returns the PDUs that an error has left without a result."""
        output = self._outputs["out"]
        sent_before = output.sent
        try:
            self.convert(batch)
            return []
        except RisError:
            pass
        except Exception as error:
            self.fail(error)
        return batch[output.sent - sent_before :]
