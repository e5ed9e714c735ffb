"""A map's folder: opening it, its pictures and savepoints, and its volume for readers."""
