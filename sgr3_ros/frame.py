"""Public names for plug-ins. They are defined in `core.frame`."""

from sgr3_ros.core.frame import Frame, FrameKey, KeyFrame, ReferenceEdge, References, Window
from sgr3_ros.core.values import Intrinsics

__all__ = ["Frame", "FrameKey", "Intrinsics", "KeyFrame", "ReferenceEdge", "References", "Window"]
