"""Joins colour, depth, CameraInfo and TF messages into frames, for bags and live cameras alike."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, Frame, Image, Intrinsics, Pose
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources.camera.locating import Locator
from sgr3_ros.sources.camera.messages import (
    Message,
    decode_depth,
    decode_image,
    frame_of,
    intrinsics_of,
    stamp_of,
)
from sgr3_ros.sources.camera.topics import Topics
from sgr3_ros.sources.geometry import colour_intrinsics, registered, turned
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
        """Whether positions are on and, if not, why. It is logged when it changes."""
        self._camera = settings.camera
        self._source, self._live, self._accept = source, live, accept
        self._rgb_only = rgb_only
        self._locator = Locator(settings.camera)
        self.transforms = self._locator.transforms
        self._images: deque[_Arrival] = deque()
        self._depths: deque[_Arrival] = deque(maxlen=_MAX_HELD)
        self._info: Intrinsics | None = None
        self._depth_info: Intrinsics | None = None
        self._started_ns: int | None = None
        self._unlike_status = 0

    def add_image(self, message: Message, now_ns: int) -> None:
        stamp_ns = stamp_of(message) or now_ns
        self._images.append(_Arrival(message, stamp_ns, now_ns, self.counts["images"]))
        self.counts["images"] += 1
        self._started_ns = now_ns if self._started_ns is None else self._started_ns

    def add_unreadable_image(self, reason: str) -> None:
        self.counts["images"] += 1
        self.counts.report("corrupt", f"Skipped a frame of {self.topics.image}. {reason}")

    def add_depth(self, message: Message, now_ns: int) -> None:
        self._depths.append(_Arrival(message, stamp_of(message) or now_ns, now_ns))

    def add_info(self, message: Message) -> None:
        self._info = intrinsics_of(message, rectified="rect" in self.topics.image)

    def add_depth_info(self, message: Message) -> None:
        self._depth_info = intrinsics_of(message, rectified="rect" in self.topics.depth)

    def add_tf(self, message: Message, *, static: bool = False) -> None:
        self.transforms.add(message, static=static)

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
        frame_id = self._locator.camera_frame(image.message)
        if not self.transforms.connects(self._locator.world, frame_id):
            return now_ns - (self._started_ns or 0) >= wait_ns  # TF may only be slow to start
        return self._locator.pose(image.message, guess=False) is not None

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
        pose = self._locator.pose(arrival.message)
        if not self._rgb_only:
            frame = self._with_geometry(frame, arrival, pose)
        return turned(frame, self._locator.rotation(arrival.message, pose))

    def _with_geometry(self, frame: Frame, arrival: _Arrival, pose: Pose | None) -> Frame:
        height, width = frame.image.shape[:2]
        intrinsics = colour_intrinsics(self._info, width, height, self._camera.focal_px)
        depth_m, depth_problem = self._depth(arrival, intrinsics)
        pose_problem = self._locator.why_no_pose(arrival.message) if pose is None else ""
        self._tell([problem for problem in (depth_problem, pose_problem) if problem])
        self.counts["with_depth"] += depth_m is not None
        self.counts["with_pose"] += pose is not None
        frame = replace(frame, intrinsics=intrinsics, depth_m=depth_m)
        if pose is None:
            return frame
        world, up = self._locator.world, self._locator.up()
        return replace(frame, world_from_camera=pose, world_frame=world, up=up)

    def _depth(self, image: _Arrival, colour: Intrinsics | None) -> tuple[Floats | None, str]:
        """The registered depth image, or why there is none."""
        if not self.topics.depth:
            return None, "there is no depth topic"
        if colour is None:
            return (
                None,
                "there is no calibrated CameraInfo (set camera_info_topic or camera.focal_px)",
            )
        depth = min(
            self._depths,
            key=lambda d: (abs(d.stamp_ns - image.stamp_ns), abs(d.arrived_ns - image.arrived_ns)),
            default=None,
        )
        gap_s = self._camera.max_depth_gap_s
        if depth is None or abs(depth.stamp_ns - image.stamp_ns) > gap_s * 1e9:
            return None, f"{self.topics.depth} has no image within {gap_s:g} s of the colour image"
        colour_from_depth = None
        if frame_of(depth.message) not in ("", frame_of(image.message)):
            frames = self._locator.camera_frame(image.message), frame_of(depth.message)
            colour_from_depth = self.transforms.lookup(*frames, stamp_of(image.message) or None)
            if colour_from_depth is None:
                return None, "TF does not link the colour frame {} to the depth frame {}".format(
                    *frames
                )
            if self._depth_info is None and self.topics.depth_info:
                return None, f"{self.topics.depth_info} has no calibration"
        try:
            depth_m = decode_depth(depth.message)
        except InputError as error:
            self.counts.report("corrupt_depth", f"Skipped an image of {self.topics.depth}. {error}")
            return None, f"{self.topics.depth} cannot be decoded"
        own = self._depth_info or self._info or colour
        return registered(depth_m, own, colour, colour_from_depth), ""

    def _tell(self, problems: list[str]) -> None:
        """Log the state at first, and a change once it has lasted: single misses are common."""
        status = f"Positions are off: {'; '.join(problems)}."
        if not problems:
            status = f"Positions are on, in the frame {self._locator.world}."
        self._unlike_status = 0 if status == self.status else self._unlike_status + 1
        if not self.status or self._unlike_status >= _SETTLED_FRAMES:
            expected = not problems or not self.topics.depth
            log.log(logging.INFO if expected else logging.WARNING, "%s", status)
            self.status, self._unlike_status = status, 0
