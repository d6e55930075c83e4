"""Panels as users name them."""

import re

from .errors import RisError
from .panel import Panel


def load_panel(panel: Panel | str) -> Panel:
    """The panel that a size such as "32x32" names. A Panel is returned as it is."""
    if isinstance(panel, Panel):
        return panel
    if size := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", panel):
        return Panel(int(size[1]), int(size[2]))
    raise RisError(f"a panel is given as ROWSxCOLS, such as 32x32, not {panel!r}")
