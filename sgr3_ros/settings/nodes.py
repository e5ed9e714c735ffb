"""What only the ROS nodes need."""

from sgr3_ros.settings.section import Section


class NodeSettings(Section):
    backlog: int = 64
    """The most key frames that may wait for the map before live input is shed."""
