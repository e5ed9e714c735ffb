"""Frames from video, folders, bags, data sets and webcams."""

from sgr3_ros.sources.opening import open_recording
from sgr3_ros.sources.recording import Recording

__all__ = ["Recording", "open_recording"]
