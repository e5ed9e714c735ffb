"""Joins colour, depth, CameraInfo and TF messages into frames, for bags and live cameras alike."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame, Image, Pose
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources.camera import names
from sgr3_ros.sources.camera.locating import Locator
from sgr3_ros.sources.camera.messages import (
    Message,
    decode_image,
    depth_counts,
    frame_of,
    lens_of,
    stamp_of,
)
from sgr3_ros.sources.camera.topics import Topics
from sgr3_ros.sources.geometry import turned
from sgr3_ros.sources.lens import Lens
from sgr3_ros.sources.optics import Depth, Optics, has_same_shape
from sgr3_ros.sources.recording import Faults

log = logging.getLogger(__name__)

_MAX_HELD = 40
_SETTLED_FRAMES = 5


@dataclass(frozen=True)
class _Arrival:
    message: Message
    stamp_ns: int
    arrived_ns: int
    index: int = 0


class FramePairer:
    """Holds each colour image until its depth and TF have come, or `camera.max_wait_s` is over.

    `now_ns` is the time of arrival on any clock that runs forward; it stands in for a zero stamp.
    Nothing is decoded before `poll`, and depth only for the images that `accept` lets through.
    Not thread-safe.
    """

    def __init__(
        self,
        settings: Settings,
        topics: Topics,
        *,
        source: str = "",
        live: bool = True,
        rgb_only: bool = False,
        accept: Callable[[Image, int], bool] = lambda image, stamp_ns: True,
    ) -> None:
        self.topics = topics
        """May be replaced, when further topics turn up."""
        self.counts = Faults()
        """images, frames, with_depth, with_pose, corrupt and corrupt_depth."""
        self.status = ""
        """What the input gives, what it lacks, and why. It is logged when it changes."""
        self.is_complete = False
        """Whether it lacks nothing."""
        self.depth_unit_m: float | None = None
        """Where the input states one for all its depth images."""
        self._camera = settings.camera
        self._source, self._live, self._accept = source, live, accept
        self._rgb_only = rgb_only
        self._optics = Optics(settings.camera)
        self.locator = Locator(settings.camera)
        self.transforms = self.locator.transforms
        self._images: deque[_Arrival] = deque()
        self._depths: deque[_Arrival] = deque(maxlen=_MAX_HELD)
        self._info: Message = None
        self._depth_info: Message = None
        self._started_ns: int | None = None
        self._unlike_status = 0

    def add_image(self, message: Message, now_ns: int) -> None:
        stamp_ns = stamp_of(message) or now_ns
        self._images.append(_Arrival(message, stamp_ns, now_ns, self.counts["images"]))
        self.counts["images"] += 1
        self.note_start(now_ns)

    def add_unreadable_image(self, reason: str) -> None:
        self.counts["images"] += 1
        self.counts.report("corrupt", f"Skipped a frame of {self.topics.image}. {reason}")

    def add_depth(self, message: Message, now_ns: int) -> None:
        self._depths.append(_Arrival(message, stamp_of(message) or now_ns, now_ns))

    def add_info(self, message: Message) -> None:
        self._info = message

    def add_depth_info(self, message: Message) -> None:
        self._depth_info = message

    def add_pose(self, message: Message) -> None:
        self.locator.add_pose(message, self.topics.pose)

    def add_tf(self, message: Message, *, static: bool = False) -> None:
        self.transforms.add(message, static=static)

    def silent_topics(self) -> list[str]:
        """Those of depth and calibration on which nothing has come yet."""
        topics = self.topics
        heard = {topics.camera_info: self._info, topics.depth_info: self._depth_info}
        return [
            name
            for name, some in {**heard, topics.depth: self._depths}.items()
            if name and not some
        ]

    def note_start(self, now_ns: int) -> None:
        """TF is waited for only during `camera.max_wait_s` from the first call, or first image."""
        self._started_ns = now_ns if self._started_ns is None else self._started_ns

    def poll(self, now_ns: int | None) -> Iterator[Frame]:
        """The frames that are ready, in order of arrival; with None, all that are held."""
        while self._images and (now_ns is None or self._is_ready(self._images[0], now_ns)):
            image = self._images.popleft()
            oldest_ns = image.stamp_ns - self._camera.max_depth_gap_s * 1e9
            while self._depths and self._depths[0].stamp_ns < oldest_ns:
                self._depths.popleft()
            if frame := self._frame(image):
                yield frame

    def _is_ready(self, image: _Arrival, now_ns: int) -> bool:
        wait_ns = self._camera.max_wait_s * 1e9
        if len(self._images) > _MAX_HELD or now_ns - image.arrived_ns >= wait_ns:
            return True
        if self.topics.camera_info and not self._info and not self.counts["frames"]:
            return False
        if self.topics.depth and not any(self._settles(image, depth) for depth in self._depths):
            return False
        if not self.locator.is_linked(image.message):
            return now_ns - (self._started_ns or 0) >= wait_ns  # TF may only be slow to start
        return self.locator.pose(image.message, guess=False) is not None

    def _settles(self, image: _Arrival, depth: _Arrival) -> bool:
        """Whether no closer depth image is to be expected after this one."""
        ahead_s = (depth.stamp_ns - image.stamp_ns) / 1e9
        # One far ahead that came earlier is left over from before time jumped back.
        fresh = depth.arrived_ns >= image.arrived_ns
        return ahead_s > -0.005 and (ahead_s <= self._camera.max_depth_gap_s or fresh)

    def _frame(self, arrival: _Arrival) -> Frame | None:
        try:
            image = decode_image(arrival.message)
        except InputError as error:
            self.counts.report("corrupt", f"Skipped a frame of {self.topics.image}. {error}")
            return None
        if not self._accept(image, arrival.stamp_ns):
            return None
        self.counts["frames"] += 1
        source, index = self._source or self.topics.image, None if self._live else arrival.index
        frame = Frame(image=image, stamp_ns=arrival.stamp_ns, source=source, index=index)
        pose = self.locator.pose(arrival.message)
        if not self._rgb_only:
            frame = self._with_geometry(frame, arrival, pose)
        return turned(frame, self.locator.rotation(arrival.message, pose))

    def _with_geometry(self, frame: Frame, arrival: _Arrival, pose: Pose | None) -> Frame:
        lacks: dict[str, str] = {}
        lens = depth = None
        try:
            lens = self._lens()
            depth = self._depth(arrival, frame.image.shape[1::-1])
        except InputError as error:
            lacks["depth"] = str(error)
        frame = self._optics.apply(frame, lens, depth)
        if frame.depth_m is None:
            lacks.setdefault("depth", "its calibration cannot be used")
        if pose is None:
            lacks["poses"] = self.locator.why_no_pose(arrival.message)
        world = self.locator.world(arrival.message)
        self._tell(lacks, arrival.message, has_lens=frame.intrinsics is not None)
        self.counts["with_depth"] += frame.depth_m is not None
        self.counts["with_pose"] += pose is not None
        if pose is None:
            return frame
        return replace(
            frame,
            world_from_camera=pose,
            world_from_odometry=self.locator.correction(arrival.message),
            velocity=self.locator.velocity(arrival.message),
            world_frame=world,
            up=self.locator.up(world),
        )

    def _lens(self) -> Lens | None:
        return self._info and lens_of(self._info, rectified=names.is_rectified(self.topics.image))

    def _depth(self, image: _Arrival, size: tuple[int, ...]) -> Depth:
        """Raises InputError with the reason why there is none."""
        topic, gap_s = self.topics.depth, self._camera.max_depth_gap_s
        if not topic:
            raise InputError("there is no depth topic (depth_topic)")
        if not (self._camera.focal_px or self._lens()):
            raise InputError(
                "there is no calibrated CameraInfo (set camera_info_topic or camera.focal_px)"
            )
        depth = min(
            self._depths,
            key=lambda d: (abs(d.stamp_ns - image.stamp_ns), abs(d.arrived_ns - image.arrived_ns)),
            default=None,
        )
        if depth is None or abs(depth.stamp_ns - image.stamp_ns) > gap_s * 1e9:
            raise InputError(
                f"{topic} has no image within {gap_s:g} s of the colour image"
                " (camera.max_depth_gap_s)"
            )
        try:
            counts = depth_counts(depth.message)
        except InputError as error:
            self.counts.report("corrupt_depth", f"Skipped an image of {topic}. {error}")
            raise InputError(f"{topic} cannot be decoded") from error
        between = self._colour_from_depth(image.message, depth.message)
        lens = self._depth_lens(has_same_shape(counts.shape[::-1], size), between)
        unit_m = getattr(depth.message, "unit_m", None) or self.depth_unit_m
        return Depth(counts, unit_m, lens, between)

    def _colour_from_depth(self, image: Message, depth: Message) -> Pose | None:
        if frame_of(depth) in ("", frame_of(image)):
            return None
        between = self.locator.colour_from_depth(image, depth)
        if between is None and not names.is_registered(self.topics.depth):
            frames = self.locator.camera_frame(image), frame_of(depth)
            raise InputError(
                "TF does not link the colour frame {} to the depth frame {}".format(*frames)
            )
        return between

    def _depth_lens(self, has_colour_s_shape: bool, between: Pose | None) -> Lens | None:
        """Its own; else the colour camera's, unless it is plain that the views differ."""
        topic = self.topics.depth
        is_rectified = names.is_rectified(topic)
        if own := self._depth_info and lens_of(self._depth_info, rectified=is_rectified):
            return own
        is_beside = between is not None and not np.allclose(between, np.eye(4), atol=1e-3)
        if not names.is_registered(topic) and (is_beside or not has_colour_s_shape):
            raise InputError(
                f"the calibration of {topic} is missing, and it has not the colour camera's view"
                " (record its CameraInfo, or give aligned depth as depth_topic)"
            )
        is_rectified |= names.is_rectified(self.topics.image) and names.is_registered(topic)
        return self._info and lens_of(self._info, rectified=is_rectified)

    def _tell(self, lacks: dict[str, str], image: Message, *, has_lens: bool) -> None:
        """Log the state at first, and a change once it has lasted: single misses are common."""
        world = self.locator.world(image)
        given = ["colour", *["calibration"] * has_lens]
        given += [text for text in ("depth", f"poses in {world}") if text.split()[0] not in lacks]
        status = f"The input gives {', '.join(given)}."
        status += "".join(f" It lacks {part}: {why}." for part, why in lacks.items())
        self._unlike_status = 0 if status == self.status else self._unlike_status + 1
        if not self.status or self._unlike_status >= _SETTLED_FRAMES:
            is_meant = "depth" not in lacks or not self.topics.depth
            is_meant &= "poses" not in lacks or not self.locator.expects_poses(image)
            if self._live or self.status or not is_meant:  # a bag's report has told its start
                log.log(logging.INFO if is_meant else logging.WARNING, "%s", status)
            self.status, self.is_complete, self._unlike_status = status, not lacks, 0
