"""Poses and depth that the input does not give."""

from sgr3_ros.core.settings.section import Section


class GeometrySettings(Section):
    estimate: bool = True
    """Estimate from the pictures whichever of poses and depth the input lacks."""
