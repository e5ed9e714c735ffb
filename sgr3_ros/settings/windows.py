"""How key frames are grouped."""

from sgr3_ros.settings.section import Section


class WindowSettings(Section):
    size: int = 2
    """Key frames in a window."""
