"""A recording whose frames can be read one by one, in any order: a folder or a data set's file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame, Image, Intrinsics, Pose
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.geometry import Direction, colour_intrinsics, registered, turned
from sgr3_ros.sources.pictures import to_metres
from sgr3_ros.sources.recording import Recording

T = TypeVar("T")


@dataclass(frozen=True)
class Shot:
    """How to read the parts of one frame. Each reader raises InputError if its part is damaged."""

    name: str
    colour: Callable[[], Image]
    depth: Callable[[], NDArray[np.uint16]] | None = None
    pose: Callable[[], Pose | None] | None = None
    stamp_ns: int | None = None


@dataclass(frozen=True)
class Calibration:
    colour: Intrinsics | None = None
    depth: Intrinsics | None = None
    """None where depth has the view that `colour` describes."""
    units_per_m: float = 1000.0
    up: Direction | None = None


@dataclass(frozen=True)
class Layout:
    """What a reader of one format found."""

    name: str
    shots: Sequence[Shot]
    calibration: Callable[[int, int], Calibration] = lambda width, height: Calibration()
    """Given the colour size. It is read on demand, so that colour alone needs none of its files."""
    rotation: int = 0


class StoredRecording(Recording):
    def __init__(self, layout: Layout, camera: CameraSettings, rgb_only: bool) -> None:
        super().__init__(layout.name, len(layout.shots))
        self.shots = layout.shots
        self._camera = camera
        self._rotation = layout.rotation if camera.rotation == "auto" else int(camera.rotation)
        height, width = self._first_image().shape[:2]
        self._calibration = None if rgb_only else layout.calibration(width, height)

    def __iter__(self) -> Iterator[Frame]:
        for index in range(len(self.shots)):
            try:
                yield self.frame(index)
            except InputError as error:
                self._skip(error)

    def frame(self, index: int) -> Frame:
        """One frame. Raises InputError if its colour image is corrupt."""
        shot = self.shots[index]
        stamp_ns = shot.stamp_ns
        if stamp_ns is None:
            stamp_ns = round(index * 1e9 / self._camera.rate_hz)
        frame = Frame(image=shot.colour(), stamp_ns=stamp_ns, source=self.name, index=index)
        if self._calibration:
            frame = self._with_geometry(frame, shot, self._calibration)
        return turned(frame, self._rotation)

    def _with_geometry(self, frame: Frame, shot: Shot, calibration: Calibration) -> Frame:
        height, width = frame.image.shape[:2]
        colour = colour_intrinsics(calibration.colour, width, height, self._camera.focal_px)
        frame = replace(frame, intrinsics=colour)
        if colour and (units := self._part("depth", shot.depth)) is not None:
            depth_m = to_metres(units, calibration.units_per_m)
            depth = calibration.depth or calibration.colour or colour
            frame = replace(frame, depth_m=registered(depth_m, depth, colour))
        if (pose := self._part("pose", shot.pose)) is not None:
            world, up = self._camera.world_frame, self._camera.up_vector or calibration.up
            frame = replace(frame, world_from_camera=pose, world_frame=world, up=up)
        return frame

    def _part(self, kind: str, read: Callable[[], T] | None) -> T | None:
        try:
            return read() if read else None
        except InputError as error:
            self.faults.report(f"corrupt_{kind}", f"A frame goes without its {kind}. {error}")
            return None

    def _first_image(self) -> Image:
        first = "It has no frames."
        for number, shot in enumerate(self.shots):
            try:
                return shot.colour()
            except InputError as error:
                first = first if number else str(error)
        raise InputError(f"No frame of {self.name} can be read. {first}")
