"""What only the ROS nodes need."""

from typing import Literal

from pydantic import Field

from sgr3_ros.core.settings.section import Section


class NodeSettings(Section):
    map_dir: str = ""
    """The map's folder, which is continued if it exists. Empty starts a new one in ROS_HOME."""
    bag: str = ""
    """A recording of any kind to map in place of the camera topics, without losing a frame."""
    again: bool = False
    """Map `bag` anew if the map holds it already, in place of its earlier session."""
    exit_at_end: bool = False
    """Stop the nodes when the whole of `bag` is in the map."""
    path_topic: str = ""
    """A nav_msgs/Path that the SLAM system keeps optimised. Objects move with it."""
    path_frame: str = "base_link"
    """The TF frame whose poses the path holds."""
    reliability: Literal["auto", "reliable", "best_effort"] = "auto"
    """How to subscribe to the camera. auto is reliable only if every publisher is."""
    max_rate_hz: float = Field(default=10.0, ge=0.1, le=120)
    """How often the newest live image is looked at. The others are never decoded."""
    keep_pace: bool = True
    """Live, with the embedded generator: views that add most come first, the rest when idle."""
    backlog: int = Field(default=2000, ge=1, le=20_000)
    """The most key frames that may wait on disk for the map. Then live frames are skipped."""
    flush_timeout_s: float = Field(default=120.0, gt=0, le=86400)
    """How long the flush service waits for the accepted key frames to reach the map."""
