"""Frames from video, folders, bags, data sets and webcams."""

from sgr3_ros.recordings.opening import open_recording
from sgr3_ros.recordings.recording import Recording

__all__ = ["Recording", "open_recording"]
