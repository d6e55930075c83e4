"""Phase feedback for reconfigurable intelligent surfaces. Works without GNU Radio."""

__version__ = "0.1.0"
