"""Patterns in files, for panels that are driven by a vendor's own program."""

import io
from abc import abstractmethod
from pathlib import Path

import numpy as np

from .base import Driver


class _File(Driver):
    """Replaced at the first pattern, and whole again after each one."""

    lossless = True
    _count = 0
    _end = 0

    def open(self) -> None:
        path = Path(self.device)
        existed = path.exists()
        path.open("ab").close()
        if not existed:
            path.unlink()

    def write(self, cells: np.ndarray) -> None:
        start = self._end or len(self.header(0, cells))
        record = self.record(cells)
        with Path(self.device).open("r+b" if self._count else "wb") as file:
            file.seek(start)
            file.write(record)
            file.truncate()
            # Last, so that the header never counts a pattern that is not there.
            file.seek(0)
            file.write(self.header(self._count + 1, cells))
        self._count, self._end = self._count + 1, start + len(record)

    def header(self, count: int, cells: np.ndarray) -> bytes:
        """What stands before `count` patterns. Its length does not depend on `count`."""
        return b""

    @abstractmethod
    def record(self, cells: np.ndarray) -> bytes: ...


class CsvFile(_File):
    """A plain matrix for each pattern, with an empty line between two."""

    device_help = "the .csv file to write"

    def record(self, cells: np.ndarray) -> bytes:
        text = io.BytesIO()
        np.savetxt(text, cells, "%d" if self.panel.states else "%.7f", ",")
        return (b"\n" if self._count else b"") + text.getvalue()


class NpyFile(_File):
    """One array (count, rows, cols)."""

    device_help = "the .npy file to write"

    def header(self, count: int, cells: np.ndarray) -> bytes:
        # NumPy pads a header so that the first axis can grow in place.
        header = io.BytesIO()
        layout = {"descr": cells.dtype.str, "fortran_order": False, "shape": (count, *cells.shape)}
        np.lib.format.write_array_header_1_0(header, layout)
        return header.getvalue()

    def record(self, cells: np.ndarray) -> bytes:
        return cells.tobytes()
