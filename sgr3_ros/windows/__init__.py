"""Groups key frames into the windows that are observed together."""

from sgr3_ros.windows.windower import Windower

__all__ = ["Windower"]
