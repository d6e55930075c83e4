"""Channel files, in the layouts that SimRIS and NumPy users save."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import RisError, explained
from ..files import PathLike, check_readable
from ..panel import MAX_SIDE, Panel
from ..patterns import TEXT_SUFFIXES, as_pattern, open_patterns
from ..phase import phasors
from .containers import StoredArray, stored_arrays
from .draws import Channels, batch_draws

log = logging.getLogger(__name__)

ALL = slice(None)
_UNREADABLE = "{} is cut off, damaged or not a channel file"


@dataclass(frozen=True)
class ChannelFile:
    """An opened file of `count` draws for `panel`."""

    path: Path
    panel: Panel
    count: int
    _read: Callable[[slice, Panel], Channels]

    def batches(self, count: int | None = None) -> Iterator[Channels]:
        """The first `count` draws, or all of them. A draw without best phases is refused."""
        count = self.count if count is None else min(count, self.count)
        size = batch_draws(self.panel)
        for start in range(0, count, size):
            with explained(_UNREADABLE.format(self.path), Exception):
                batch = self._read(slice(start, min(start + size, count)), self.panel)
            self._check(batch, start)
            yield batch

    def _check(self, batch: Channels, start: int) -> None:
        finite = np.isfinite(batch.cascaded).all(axis=1)
        if (direct := batch.direct_at(self.panel)) is not None:
            finite &= np.isfinite(direct)
        for sound, fault in (
            (finite, "holds NaN or infinity"),
            (batch.cascaded.any(axis=1), "is zero in every cell"),
        ):
            if not sound.all():
                draw = start + sound.argmin() + 1
                raise RisError(f"{self.path}: channel {draw} of {self.count} {fault}")


def open_channels(
    path: PathLike, panel: Panel | None = None, bs_antenna: int = 0, user_antenna: int = 0
) -> ChannelFile:
    """Open a .mat, .npy or .npz file. Without a `panel`, the file's own size is taken.

    It holds SimRIS's H, G and D in either layout, or one array (count, rows, cols): cascaded
    channels if complex, patterns if real. Antennas count from 0. A text file holds patterns.
    """
    path = Path(path)
    check_readable(path)
    if path.suffix.lower() in TEXT_SUFFIXES:
        return _open_text(path, panel)
    with explained(_UNREADABLE.format(path), Exception):
        arrays = stored_arrays(path)
        # Capitals win where a whole MATLAB workspace has both H and h.
        named = {name.lower(): arrays[name] for name in sorted(arrays, reverse=True)}
        if "h" in named and "g" in named:
            file = _open_links(path, named, panel, bs_antenna, user_antenna)
        elif len(arrays) == 1 and path.suffix.lower() != ".mat":
            file = _open_array(path, *arrays.values(), panel)
        else:
            found = ", ".join(arrays) or "nothing"
            raise RisError(f"{path} should hold H and G, or h and g, but it holds {found}")
    if file.count == 0:
        raise RisError(f"{path} holds no channels")
    return file


def _open_links(
    path: Path,
    named: dict[str, StoredArray],
    panel: Panel | None,
    bs_antenna: int,
    user_antenna: int,
) -> ChannelFile:
    h, g, d = named["h"], named["g"], named.get("d", named.get("h_siso"))
    version_1 = h.shape == g.shape and len(h.shape) == 2
    if version_1:
        (cells, count), bs_antennas, user_antennas = h.shape, 1, 1
    else:
        # MATLAB drops trailing axes of length 1.
        (cells, bs_antennas, count), (user_antennas, *g_sizes) = (
            (*link.shape, 1, 1, 1)[:3] for link in (h, g)
        )
        if g_sizes != [cells, count] or max(len(h.shape), len(g.shape)) > 3:
            raise RisError(
                f"{path}: H {h.shape} and G {g.shape} should be (cells, antennas, draws) and "
                "(antennas, cells, draws), or both (cells, draws)"
            )
    _check_antenna(path, "base station", bs_antenna, bs_antennas)
    _check_antenna(path, "user", user_antenna, user_antennas)
    if d is not None and math.prod(d.shape) != user_antennas * bs_antennas * count:
        raise RisError(f"{path}: the direct link's shape {d.shape} does not fit {count} draws")
    direct = None if d is None else _whole(d).reshape(user_antennas, bs_antennas, count)

    def read(draws: slice, _: Panel) -> Channels:
        h_values, g_values = (
            link.read((ALL, draws) if version_1 else index[: len(link.shape)]).reshape(cells, -1).T
            for link, index in ((h, (ALL, bs_antenna, draws)), (g, (user_antenna, ALL, draws)))
        )
        cascaded = np.ascontiguousarray(h_values * g_values, np.complex64)
        if direct is None:
            return Channels(cascaded)
        return Channels(cascaded, direct[user_antenna, bs_antenna, draws].astype(np.complex64))

    stated = None
    if "panel" in named:
        rows, cols, pitch, aspect = _whole(named["panel"]).ravel()
        stated = Panel(int(rows), int(cols), float(pitch), aspect=float(aspect))
    return ChannelFile(path, _fitting_panel(path, cells, stated, panel), count, read)


def _open_array(path: Path, array: StoredArray, given: Panel | None) -> ChannelFile:
    if len(array.shape) not in (1, 2, 3):
        raise RisError(f"{path} has shape {array.shape}, but should be (count, rows, cols)")
    single = len(array.shape) == 1 or _is_one_grid(path, array.shape, given)
    count, *sizes = (1, *array.shape) if single else array.shape
    stated = Panel(sizes[0], sizes[1]) if len(sizes) == 2 else None

    def read(draws: slice, panel: Panel) -> Channels:
        values = (_whole(array) if single else array.read((draws,))).reshape(-1, panel.cells)
        if np.iscomplexobj(values):
            return Channels(values.astype(np.complex64))
        return channels_wanting(as_pattern(values, panel), panel)

    return ChannelFile(path, _fitting_panel(path, math.prod(sizes), stated, given), count, read)


def _open_text(path: Path, given: Panel | None) -> ChannelFile:
    file = open_patterns(path, given)

    def read(draws: slice, panel: Panel) -> Channels:
        return channels_wanting(file.read(draws, panel), panel)

    return ChannelFile(path, given or file.panel, len(file), read)


def channels_wanting(patterns: np.ndarray, panel: Panel) -> Channels:
    """Unit channels for which `patterns` (count, cells) are the best, common phase included."""
    cascaded = phasors(-(patterns + panel.cell_offsets))
    return Channels(cascaded, np.full(len(patterns), panel.cells, np.complex64))


def _is_one_grid(path: Path, shape: tuple[int, ...], given: Panel | None) -> bool:
    """Tell (rows, cols) from (count, cells)."""
    if len(shape) != 2:
        return False
    if given is not None:
        return shape[1] != given.cells
    if shape[0] != shape[1] and shape[1] <= MAX_SIDE:
        raise RisError(f"{path}: {shape} may be one panel or {shape[0]} draws; name the panel")
    return shape[1] <= MAX_SIDE


def _fitting_panel(path: Path, cells: int, stated: Panel | None, given: Panel | None) -> Panel:
    panel = given or stated
    if panel is None:
        side = math.isqrt(cells)
        if side * side != cells:
            raise RisError(f"{path} has {cells} cells, which is no square; name the panel's size")
        return Panel(side, side)
    if panel.cells != cells or (stated and stated.shape != panel.shape):
        raise RisError(f"{path} has {stated or cells} cells, but the panel is {panel}")
    return panel


def _check_antenna(path: Path, device: str, antenna: int, antennas: int) -> None:
    if not 0 <= antenna < antennas:
        raise RisError(f"{path} has {device} antennas 0 to {antennas - 1}, but not {antenna}")
    if antennas > 1:
        log.warning("%s has %d %s antennas; using antenna %d", path, antennas, device, antenna)


def _whole(array: StoredArray) -> np.ndarray:
    return array.read((ALL,) * len(array.shape))
