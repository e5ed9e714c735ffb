"""Finds and names the objects of one picture."""
