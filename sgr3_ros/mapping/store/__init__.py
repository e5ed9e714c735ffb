"""A map on disk."""
