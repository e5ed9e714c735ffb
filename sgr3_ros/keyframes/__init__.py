"""Picks the frames that show something new."""

from sgr3_ros.keyframes.filter import KeyFrameFilter

__all__ = ["KeyFrameFilter"]
