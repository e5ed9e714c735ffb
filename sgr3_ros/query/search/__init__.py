"""Looks through the key frames for what the map has no object for."""
