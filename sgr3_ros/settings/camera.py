"""How frames are read."""

from sgr3_ros.settings.section import Section


class CameraSettings(Section):
    rotation: int = 0
    """Degrees to turn each frame clockwise to make it upright."""
