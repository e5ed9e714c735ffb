"""The generator that needs no server: detectors, named patches, and relations from counts."""

from sgr3_ros.generation.embedded.generator import EmbeddedGenerator

__all__ = ["EmbeddedGenerator"]
