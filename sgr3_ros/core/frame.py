"""What the stages hand to each other: frames, key frames and windows."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.arrays import Array
from sgr3_ros.core.values import Intrinsics, Ranking

Image = NDArray[np.uint8]
"""(height, width, 3), RGB, upright."""
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Pose = NDArray[np.floating[Any]]
"""A (4, 4) rigid transform in metres. Cameras have optical axes: x right, y down, z forward."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Capture:
    """When and where a picture was taken, and whatever else the camera knew."""

    stamp_ns: int
    source: str = ""
    """The recording's name, or the topic."""
    index: int | None = None
    """The frame's place in its recording, from 0; None for live input."""
    session: str = ""
    """Names the run of a camera, or the recording, that it belongs to."""
    intrinsics: Intrinsics | None = None
    depth_m: Floats | None = None
    """Along the optical axis, 0 where unknown. It covers the picture's view, at any size."""
    world_from_camera: Pose | None = None
    world_from_odometry: Pose | None = None
    """The part of the pose that SLAM adds to odometry (TF's map to odom), where there is one."""
    velocity: Pose | None = None
    """(6,): how the pose was changing, in the world's frame. A turn and a shift, each a second."""
    is_metric: bool = True
    """Whether the pose is in metres. That of a reconstruction from pictures alone is not."""
    world_frame: str | None = None
    up: tuple[float, float, float] | None = None
    """The world's upward unit vector, where poses are given and it is known."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame(Capture):
    """A decoded, upright picture."""

    image: Image


class FrameKey(NamedTuple):
    """Names a key frame for good.

    That of a recording is its session and its index, so that it has one name however often it is
    read. A live one has the filter run that accepted it, and its number in that run.
    """

    run: str
    seq: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracked:
    """What the tracker knows of a key frame. Lengths are in its run's own unit."""

    key: FrameKey
    run: str
    """Names a stretch of frames that were followed without a break."""
    pose: Array
    drift: Array
    """(7, 7): the covariance that has built up since the run began, in the run's frame."""
    way: float
    turned: float
    """How far the camera has gone since then, and by how many radians it has turned."""
    lens: Intrinsics
    lens_sigma: float
    """Of the focal length, as a share. 0 if the lens is given."""
    usual_depth: float
    points: Array
    """(n, 4): x and y from 0 to 1; the usual depth over the point's; and the sigma of that."""
    descriptors: Array
    """Of the first points. Like `body`, they come only with the key frame itself."""
    body: Array | None
    """The part of the picture that travels with the camera, at any size."""


@dataclass(frozen=True, eq=False, kw_only=True)
class KeyFrame(Capture):
    """A frame that the filter accepted."""

    key: FrameKey
    jpeg: bytes
    frame_number: int = 0
    """How many frames the filter run saw before this one, for windows cut from the raw sequence."""
    replaces: FrameKey | None = None
    """The earlier key frame of the same view, when a known view is admitted again."""
    skipped: int = 0
    """How many sequence numbers before its own went to frames that were not kept."""
    tracked: tuple[Tracked, ...] = ()
    """Of the last key frames, which later frames have placed better, and last of this one."""

    @property
    def session_key(self) -> str:
        """Frames that name no session are of their filter run's."""
        return self.session or self.key.run

    @cached_property
    def image(self) -> Image:
        if (image := decode_jpeg(self.jpeg)) is None:
            raise ValueError(f"key frame {self.key.seq} is not a JPEG image")
        return image


def decode_jpeg(jpeg: bytes) -> Image | None:
    bgr = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None
    return None if bgr is None else np.ascontiguousarray(bgr[..., ::-1], np.uint8)


class ReferenceEdge(NamedTuple):
    """A relation between two labels, retrieved from a room that looks alike."""

    subject: str
    predicate: str
    object: str


@dataclass(frozen=True, eq=False, kw_only=True)
class References:
    """What retrieval found for a window."""

    edges: tuple[ReferenceEdge, ...] = ()
    frames: tuple[tuple[str, str, float], ...] = ()
    """Where the edges come from, best first: scene, frame and score."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Window:
    """Key frames that are observed together."""

    keyframes: tuple[KeyFrame, ...]
    references: References = field(default_factory=References)
    tokens: tuple[Floats, ...] = ()
    """SigLIP2's patch tokens for each key frame, (patches, 768), not normalised. Retrieval fills
    them in, with or without a base, so that no later stage encodes the frames again."""
    grids: tuple[Floats, ...] = ()
    """DINOv2's patches for each key frame, (rows, columns, channels) with unit vectors."""
    failure: str = ""
    """Why an earlier stage gave up on it. It is then only passed on, to be kept with the map."""

    def part(self, keys: Container[FrameKey]) -> Window:
        places = [place for place, keyframe in enumerate(self.keyframes) if keyframe.key in keys]
        return replace(
            self,
            keyframes=tuple(self.keyframes[place] for place in places),
            grids=tuple(self.grids[place] for place in places if self.grids),
            tokens=tuple(self.tokens[place] for place in places if self.tokens),
        )


@dataclass(frozen=True, eq=False)
class Encoded:
    """A key frame with what the models made of it."""

    keyframe: KeyFrame
    grid: Floats
    """DINOv2's patches: (rows, columns, channels)."""
    rooms: Ranking = ()
