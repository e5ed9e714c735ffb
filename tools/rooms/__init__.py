"""Labelled rooms: furnished from a seed, filmed, and stored as 3RScan and 3DSSG store theirs."""

from tools.rooms.dataset import default_root, make_rooms

__all__ = ["default_root", "make_rooms"]
