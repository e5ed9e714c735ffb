"""Generators: they say what a window of key frames shows."""
