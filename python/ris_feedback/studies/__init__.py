"""Sweeps that regenerate tables and figures."""
