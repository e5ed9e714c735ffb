"""A recording whose frames can be read one by one, in any order: a folder or a data set's file."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame, Image, Pose
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources import orientation
from sgr3_ros.sources.geometry import Direction, turned
from sgr3_ros.sources.lens import Lens
from sgr3_ros.sources.optics import Depth, Optics
from sgr3_ros.sources.recording import Recording
from sgr3_ros.sources.report import Part, Report

log = logging.getLogger(__name__)
T = TypeVar("T")

_SAMPLED_POSES = 200
_TRIED_PICTURES = 1000


@dataclass(frozen=True)
class Shot:
    """How to read the parts of one frame. Each reader raises InputError if its part is damaged."""

    name: str
    colour: Callable[[], Image]
    depth: Callable[[], NDArray[Any]] | None = None
    pose: Callable[[], Pose | None] | None = None
    stamp_ns: int | None = None
    lens: Callable[[], Lens] | None = None
    confidence: Callable[[], NDArray[Any]] | None = None


class Shots(Sequence[Shot]):
    """Made on demand, so that opening a large folder costs little."""

    def __init__(self, count: int, make: Callable[[int], Shot]) -> None:
        self._indexes, self._make = range(count), make

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, at: Any) -> Any:
        found = self._indexes[at]
        return list(map(self._make, found)) if isinstance(found, range) else self._make(found)


@dataclass(frozen=True)
class Contents:
    """What a reader of one format found. `layouts.Layout` explains the fields."""

    name: str
    shots: Sequence[Shot]
    report: Report
    depth_lens: Lens | None = None
    depth_unit_m: float | None = None
    convention: str = ""
    up: Direction | None = None
    rotation: int = 0
    is_metric: bool = True

    def convention_with(self, camera: CameraSettings) -> str:
        return self.convention if camera.pose_convention == "auto" else camera.pose_convention

    def describe(self, camera: CameraSettings, depth: str, lens: str, poses: str) -> None:
        """Fill in the report, given where each part is found."""
        unit_m, report = camera.depth_unit or self.depth_unit_m, self.report
        unit = f"{unit_m:.6g} m a count" if unit_m else "millimetres, or metres if floats"
        if camera.focal_px:
            lens = f"{lens} and camera.focal_px".removeprefix(" and ")
        if depth and not lens:
            report.depth = Part("", "camera.focal_px", f"{depth} needs a calibration")
        elif depth:
            report.depth = Part(depth, "camera.depth_unit, camera.max_depth_gap_s", unit)
        report.calibration = Part(lens, "camera.focal_px")
        if poses:
            axes = self.convention_with(camera) or "opencv"
            scale = "" if self.is_metric else "; the format does not say that they are in metres"
            report.poses = Part(poses, "camera.pose_convention, camera.up", axes + scale)


class StoredRecording(Recording):
    def __init__(self, contents: Contents, camera: CameraSettings, rgb_only: bool) -> None:
        report = contents.report.without_geometry() if rgb_only else contents.report
        super().__init__(contents.name, len(contents.shots), report)
        self.shots = contents.shots
        self._contents, self._camera, self._rgb_only = contents, camera, rgb_only
        self._optics = Optics(camera)
        self._convention = contents.convention_with(camera)
        self._check_pictures()
        poses = self._sampled_poses()
        self._up = camera.up_vector or self._likely_up(poses)
        self._rotation = self._turn(poses) if camera.rotation == "auto" else int(camera.rotation)

    def __iter__(self) -> Iterator[Frame]:
        for index in range(len(self.shots)):
            with self._decoding(index):
                self._check_decodable(index)
                yield self.frame(index)

    def frame(self, index: int) -> Frame:
        """One frame. Raises InputError if its colour image is corrupt."""
        shot = self.shots[index]
        stamp_ns = shot.stamp_ns
        if stamp_ns is None:
            stamp_ns = round(index * 1e9 / self._camera.rate_hz)
        frame = Frame(image=shot.colour(), stamp_ns=stamp_ns, source=self.name, index=index)
        return turned(frame if self._rgb_only else self._with_geometry(frame, shot), self._rotation)

    def _with_geometry(self, frame: Frame, shot: Shot) -> Frame:
        lens = self._part("calibration", shot.lens)
        has_lens = lens or self._camera.focal_px
        frame = self._optics.apply(frame, lens, self._depth(shot) if has_lens else None)
        if (pose := self._part("pose", shot.pose and (lambda: self._pose(shot)))) is None:
            return frame
        frame = replace(frame, is_metric=self._contents.is_metric)
        world = self._camera.world_frame
        return replace(frame, world_from_camera=pose, world_frame=world, up=self._up)

    def _depth(self, shot: Shot) -> Depth | None:
        if (counts := self._part("depth", shot.depth)) is None:
            return None
        if (sure := self._part("confidence", shot.confidence)) is not None:
            sure = cv2.resize(sure, counts.shape[::-1], interpolation=cv2.INTER_NEAREST)
            counts = np.where(sure > 0, counts, np.zeros_like(counts))
        return Depth(counts, self._contents.depth_unit_m, self._contents.depth_lens)

    def _pose(self, shot: Shot) -> Pose:
        if shot.pose is None or (pose := shot.pose()) is None:
            raise InputError(f"Tracking was lost at {shot.name}: its pose is NaN or infinite.")
        return orientation.optical_pose(pose, self._convention)

    def _part(self, kind: str, read: Callable[[], T] | None) -> T | None:
        try:
            return read() if read else None
        except InputError as error:
            self.faults.report(f"corrupt_{kind}", f"A frame goes without its {kind}. {error}")
            return None

    def _sampled_poses(self) -> list[Pose]:
        poses = []
        for shot in self.shots[:: len(self.shots) // _SAMPLED_POSES + 1]:
            with suppress(InputError):  # reported when the frame is read
                poses.append(self._pose(shot))
        return poses

    def _likely_up(self, poses: list[Pose]) -> Direction | None:
        claimed = self._contents.up
        if not claimed:
            up = orientation.estimate_up(poses)
        else:  # Without a known convention, it may be the poses that are wrong.
            up = orientation.better_up(poses, claimed) if self._convention else None
        if up and not self._rgb_only:
            log.info("The poses suggest that up is %.2f,%.2f,%.2f. camera.up overrides that.", *up)
        return up or claimed

    def _turn(self, poses: list[Pose]) -> int:
        if self._contents.rotation or not self._up or not poses:
            return self._contents.rotation
        degrees = orientation.usual_turn(poses, self._up)
        # OpenGL's axes look like a camera upside down, and inverted poses like one on its side.
        is_sure = self._convention or (
            degrees != 180 and orientation.are_read_rightly(poses, self._up)
        )
        if degrees and is_sure:
            log.info(
                "The poses show that the pictures need a turn of %d° (camera.rotation).", degrees
            )
        elif degrees:
            log.warning(
                "By the poses, the pictures are turned. If they are, set camera.rotation=%d; if"
                " not, the poses may need camera.pose_convention.",
                degrees,
            )
        return degrees if is_sure else 0

    def _check_pictures(self) -> None:
        problem = ""
        for index in range(min(len(self.shots), _TRIED_PICTURES)):
            try:
                self.shots[index].colour()
                return
            except InputError as error:
                problem = problem or str(error)
        raise InputError(f"No frame of {self.name} can be read. {problem or 'It has no frames.'}")
