"""How frames are read, from topics and from recordings."""

import math
import re
from typing import Any, Literal

from pydantic import Field, field_validator

from sgr3_ros.core.settings.section import Section

PoseConvention = Literal[
    "auto", "opencv", "opengl", "ros", "opencv_inverse", "opengl_inverse", "ros_inverse"
]
_CONVENTION_WORDS = {
    "world_to_camera": "inverse",
    "w2c": "inverse",
    "camera_to_world": "",
    "c2w": "",
    "optical": "opencv",
    "arkit": "opengl",
    "link": "ros",
}


class CameraSettings(Section):
    image_topic: str = ""
    """The colour topic, raw or compressed. Empty takes the only one there is."""
    depth_topic: str = ""
    """The depth topic. Empty takes the one beside the colour topic; none does without depth."""
    camera_info_topic: str = ""
    """The colour camera's CameraInfo topic. Empty takes the one beside the colour topic."""
    pose_topic: str = ""
    """Odometry or poses, where TF has none. Empty takes the only such topic; none does without."""
    world_frame: str = Field(default="map", min_length=1)
    """The TF frame in which objects are placed."""
    optical_frame: str = ""
    """The colour camera's TF frame, with z forward and y down. Empty takes the images' own."""
    up: str = "auto"
    """Which way is up in the world: x, y, z, -x, -y, -z or three numbers. auto asks the input."""
    rotation: Literal["auto", "0", "90", "180", "270"] = "auto"
    """Degrees to turn each frame clockwise to make it upright. auto asks TF or the data set."""
    rate_hz: float = Field(default=10.0, ge=0.001, le=1000)
    """The frame rate of a recording that has no times of its own."""
    focal_px: float = Field(default=0.0, ge=0, le=1e6)
    """The colour camera's focal length, where the input gives none, or the depth camera's."""
    height: float = Field(default=0.0, ge=0, le=1000)
    """The camera's height above the floor in metres, for an estimated scale. 0 is unknown."""
    depth_unit: float = Field(default=0.0, ge=0, le=1000)
    """Metres for each depth count, such as 0.001 for millimetres. 0 asks the input."""
    pose_convention: PoseConvention = "auto"
    """The axes of the given poses: opencv (z forward, y down), opengl (z back, y up) or ros (x
    forward, z up). With _inverse, they take the world to the camera. auto asks the input."""
    time_offset_s: float = Field(default=0.0, ge=-10, le=10)
    """How long before its stamp each picture was taken, for looking up its pose."""
    mask: str = ""
    """A picture that is black where the camera sees the robot's own body, and white elsewhere."""
    crop: str = "0 0 1 1"
    """The part of each upright picture to use: its left, top, right and bottom, from 0 to 1."""
    max_depth_gap_s: float = Field(default=0.05, ge=0, le=10)
    """How far apart the stamps of a colour image and its depth image may be."""
    max_wait_s: float = Field(default=1.0, ge=0, le=10)
    """How long a colour image waits for its depth and TF before it goes on without them."""

    @field_validator("rotation", mode="before")
    @classmethod
    def _as_word(cls, value: Any) -> str:
        word = str(value).strip().lower()
        return {"-90": "270", "-180": "180", "-270": "90"}.get(word, word)

    @field_validator("pose_convention", mode="before")
    @classmethod
    def _as_convention(cls, value: Any) -> str:
        word = re.sub(r"[\s,-]+", "_", str(value).strip().lower())
        for other, ours in _CONVENTION_WORDS.items():
            word = word.replace(other, ours).strip("_")
        return "opencv_inverse" if word == "inverse" else word

    @field_validator("up", mode="before")
    @classmethod
    def _is_direction(cls, value: Any) -> str:
        word = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        word = word.strip().lower()
        _direction(word)
        return word

    @field_validator("crop", mode="before")
    @classmethod
    def _is_box(cls, value: Any) -> str:
        text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        return " ".join(f"{edge:g}" for edge in _box(text.strip() or "0 0 1 1"))

    @property
    def crop_box(self) -> tuple[float, float, float, float]:
        return _box(self.crop)

    @property
    def up_vector(self) -> tuple[float, float, float] | None:
        """`up` as a unit vector; None for auto."""
        return _direction(self.up)


def _box(text: str) -> tuple[float, float, float, float]:
    try:
        left, top, right, bottom = map(float, re.findall(r"[^\s,;\[\]()]+", text))
    except ValueError:
        left = top = right = bottom = 0.0
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError("give left, top, right and bottom from 0 to 1, such as 0,0,1,0.8")
    return left, top, right, bottom


def _direction(word: str) -> tuple[float, float, float] | None:
    if word == "auto":
        return None
    if re.fullmatch(r"[+-]?[xyz]", word):
        x, y, z = (float(f"{word[:-1]}1") if axis == word[-1] else 0.0 for axis in "xyz")
        return x, y, z
    try:
        x, y, z = map(float, re.findall(r"[^\s,\[\]()]+", word))
    except ValueError:
        x = y = z = 0.0
    length = math.hypot(x, y, z)
    if not 0 < length < math.inf:
        raise ValueError("give auto, an axis such as z or -y, or three numbers such as 0,0,1")
    return x / length, y / length, z / length
