"""Rooms, and goals to drive to."""

from pydantic import Field

from sgr3_ros.core.settings.section import Section

ROBOT_RADIUS_M = 0.22
"""That of Nav2's own example parameters."""
REACH_M, LOAD_M = 0.8, 0.1
"""Of a small mobile arm, from its base's centre, and the width of a cup."""
MAX_RADIUS_M = 2.0


class PlacesSettings(Section):
    grid: str = ""
    """A map_server YAML in the poses' frame. It replaces the free space found from depth."""
    grid_topic: str = "map"
    """The OccupancyGrid topic that the nodes use likewise, unless grid is set. Empty: none."""
    robot_radius_m: float = Field(default=ROBOT_RADIUS_M, ge=0, le=MAX_RADIUS_M)
    """How far the goal service keeps its goals and routes from obstacles."""
