"""Every setting, defined once. They become YAML keys, ROS parameters and `--set` options."""

from sgr3_ros.core.settings.loading import load_settings
from sgr3_ros.core.settings.tree import Settings

__all__ = ["Settings", "load_settings"]
