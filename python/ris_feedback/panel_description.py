"""Panels as users name them."""

import re
from dataclasses import replace

from .errors import RisError
from .panel import Panel


def load_panel(panel: Panel | str, direct_path: bool = False) -> Panel:
    """The panel that a size such as "32x32" names. `direct_path` adds one to it."""
    if not isinstance(panel, Panel):
        size = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", panel)
        if not size:
            raise RisError(f"a panel is given as ROWSxCOLS, such as 32x32, not {panel!r}")
        panel = Panel(int(size[1]), int(size[2]))
    return replace(panel, direct_path=True) if direct_path else panel
