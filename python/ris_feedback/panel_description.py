"""Panels as users name them: a size, a preset, or a TOML description."""

import difflib
import math
import re
import tomllib
from dataclasses import fields, replace
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from .errors import RisError, explained
from .files import PathLike, check_readable
from .panel import LIGHT_SPEED, Panel, uniform_states
from .patterns.files import naming, read_lines
from .patterns.table import read_grids
from .wiring import Wiring

MAX_BYTES = 1 << 20
_PRESETS = Path(__file__).with_name("presets")

Spacing = float | list[float]
"""One for both directions, or from column to column and from row to row."""


class _State(msgspec.Struct):
    degrees: float
    amplitude: float = 1.0


class _Description(msgspec.Struct):
    rows: int
    cols: int
    version: Literal[1] = 1
    ghz: float | None = None
    pitch: Spacing | None = None
    pitch_mm: Spacing | None = None
    bits: int | None = None
    states: list[_State] | None = None
    dead: list[tuple[int, int]] = []
    offsets_degrees: list[list[float]] | str | None = None
    direct_path: bool = False
    wiring: Wiring = Wiring()


_KEYS = {
    "at the top": _Description.__struct_fields__,
    "in [wiring]": tuple(field.name for field in fields(Wiring)),
    "in a state": _State.__struct_fields__,
}


def panel_presets() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load_panel(panel: Panel | PathLike, direct_path: bool = False) -> Panel:
    """The panel that a size such as "32x32", a preset or a file gives. `direct_path` adds one."""
    if not isinstance(panel, Panel):
        panel = _named(str(panel).strip())
    return replace(panel, direct_path=True) if direct_path else panel


def _named(name: str) -> Panel:
    if size := re.fullmatch(r"(\d{1,9})\s*[xX×]\s*(\d{1,9})", name):
        return Panel(int(size[1]), int(size[2]))
    if name.lower() in panel_presets():
        return _read(_PRESETS / f"{name.lower()}.toml")
    if name.lower().endswith(".toml"):
        return _read(Path(name))
    raise RisError(
        "a panel is given as ROWSxCOLS such as 32x32, as a .toml file, "
        f"or as one of {', '.join(panel_presets())}, not {name!r}"
    )


def _read(path: Path) -> Panel:
    check_readable(path, MAX_BYTES)
    with explained(f"{path} is not valid TOML", OSError, ValueError, RecursionError):
        table = tomllib.loads(path.read_text("utf-8-sig", "replace"))
    with naming(path), explained("wrong value", msgspec.ValidationError, OverflowError):
        _check_keys(table, "at the top")
        _check_keys(table.get("wiring"), "in [wiring]")
        for state in table["states"] if isinstance(table.get("states"), list) else ():
            _check_keys(state, "in a state")
        return _panel(msgspec.convert(table, _Description), path.parent)


def _check_keys(table: object, place: str) -> None:
    for key in table if isinstance(table, dict) else ():
        if key in _KEYS[place]:
            continue
        if homes := [home for home, keys in _KEYS.items() if key in keys]:
            raise RisError(f"the key {key!r} belongs {homes[0]}, not {place}")
        close = difflib.get_close_matches(key.lower(), _KEYS[place], 1)
        hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(_KEYS[place])}"
        raise RisError(f"unknown key {key!r} {place}; {hint}")


def _panel(description: _Description, folder: Path) -> Panel:
    bare = Panel(description.rows, description.cols, ghz=description.ghz)
    for row, col in description.dead:
        if not (0 <= row < bare.rows and 0 <= col < bare.cols):
            raise RisError(f"dead cell [{row}, {col}] is outside the {bare} panel; count from 0")
    across, down = _pitches(description)
    return replace(
        bare,
        pitch=across,
        aspect=down / across,
        states=_states(description),
        dead=tuple(row * bare.cols + col for row, col in description.dead),
        offsets=_offsets(description.offsets_degrees, bare, folder),
        direct_path=description.direct_path,
        wiring=description.wiring,
    )


def _pitches(description: _Description) -> tuple[float, float]:
    """Wavelengths between columns and between rows."""
    spacing, scale = Panel.pitch if description.pitch is None else description.pitch, 1.0
    if description.pitch_mm is not None:
        if description.pitch is not None:
            raise RisError("give either `pitch` or `pitch_mm`, not both")
        if description.ghz is None:
            raise RisError("`pitch_mm` needs the frequency too, as `ghz`")
        spacing, scale = description.pitch_mm, description.ghz / (1000 * LIGHT_SPEED)
    pitches = [scale * value for value in (spacing if isinstance(spacing, list) else [spacing])]
    if len(pitches) not in (1, 2) or not all(pitch > 0 for pitch in pitches):
        raise RisError(f"the pitch is one positive number, or two as [across, down], not {spacing}")
    return pitches[0], pitches[-1]


def _states(description: _Description) -> tuple[tuple[float, float], ...]:
    if description.bits is None:
        return tuple((s.amplitude, math.radians(s.degrees)) for s in description.states or ())
    if description.states is not None:
        raise RisError("give either `bits` or `states`, not both")
    return uniform_states(description.bits)


def _offsets(
    degrees: list[list[float]] | str | None, panel: Panel, folder: Path
) -> tuple[float, ...]:
    if degrees is None:
        return ()
    if isinstance(degrees, str):
        with explained(f"cannot read {degrees!r}", OSError, ValueError):
            lines = read_lines(folder / degrees)
        with naming(folder / degrees):
            degrees = read_grids(lines, panel.shape).reshape(-1, panel.cols).tolist()
    if [len(row) for row in degrees] != [panel.cols] * panel.rows:
        raise RisError(f"`offsets_degrees` needs {panel.rows} rows of {panel.cols} numbers")
    return tuple(np.radians(degrees).ravel().tolist())
