"""How true the maps are, against the targets: `python -m benchmarks.quality`."""
