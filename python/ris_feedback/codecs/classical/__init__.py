"""Codecs that learn nothing: the rivals that a learned codec has to beat."""
