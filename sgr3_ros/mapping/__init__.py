"""Keeps the evidence, and derives the graph from it. Nothing else changes the map."""
