"""Judges, metrics and ablations: how good a graph is, against 3DSSG-style truth."""
