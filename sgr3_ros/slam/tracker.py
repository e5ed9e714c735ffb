"""Gives each frame a pose as it comes.

Corners are followed from frame to frame. Once they have moved enough, the frame becomes a view: it
is described, matched with the last views, and adjusted with them. A key frame is always a view.
"""

from __future__ import annotations

import logging

import cv2
import numpy as np

from sgr3_ros.core.frame import Floats, Frame, FrameKey, Image, Mask, Pose, Tracked
from sgr3_ros.core.geometry import Points, depth_at
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.slam import features
from sgr3_ros.slam.body import Body, covers
from sgr3_ros.slam.bundle import View
from sgr3_ros.slam.calibration import Calibration
from sgr3_ros.slam.odometry import Odometry
from sgr3_ros.slam.scale import USUAL_DEPTH_M

log = logging.getLogger(__name__)

_MOVED = 0.09
"""A frame becomes a view once its corners have moved by this share of the picture."""
_ALIVE, _FEW = 0.6, 25
"""Or once fewer than this share of them, or this number, are still followed."""
_STILL = 0.003
"""A key frame whose corners have moved less shares the last view. More views of one spot would
push those with parallax out of the window."""
_UNCHANGED = 1.0
"""Grey levels by which a still picture differs from the one before."""
_SEARCHING = 10
"""A lost camera looks for its old run in this many views. Later, the map's loops find it."""
_SMALLEST_PX = 32
_THUMBNAIL = (96, 72)


class Tracker:
    """For the frames of one session, in their order."""

    def __init__(self, body: Mask | None = None, centre: tuple[float, float] = (0.5, 0.5)) -> None:
        """`body` is known to travel with the camera. An unknown lens's axis meets `centre`."""
        self._stated_body, self._centre = body, centre
        self._frame: Frame | None = None
        self._has_had_depth = False
        self._optics: tuple[object, ...] = ()
        self._kept: dict[FrameKey, tuple[Odometry, View]] = {}
        self._run: Odometry | None = None
        self.is_following = False
        """Whether most corners were followed into the last frame. Else its place is a guess."""

    def track(self, frame: Frame) -> None:
        if frame is self._frame:
            return
        self.is_following = False
        if min((grey := features.small_grey(frame.image)).shape) < _SMALLEST_PX:
            return
        lens = frame.intrinsics and frame.intrinsics.resized(*grey.shape[::-1])
        self._has_had_depth |= frame.depth_m is not None
        even = features.evened(grey)
        if (optics := (grey.shape, lens, self._has_had_depth)) != self._optics:
            self._start(grey, lens)
            self._optics = optics
        else:
            self._follow(even)
        self._frame, self._grey, self._even, self._is_view = frame, grey, even, False
        self._pose: Pose | None = None
        if self._needs_view():
            self._add_view()

    def place(self) -> tuple[str, Pose, float] | None:
        """The last frame's run, its pose in that, and the usual depth of what it shows."""
        if self._run is None:
            return None
        view = self._run.views[-1]
        if not self._is_view and self._pose is None:
            self._pose = self._run.pose_by(self._rows, self._xy)
        return (
            self._run.name,
            view.pose if self._is_view else np.asarray(self._pose),
            1 / view.usual,
        )

    def keep(self, frame: Frame, key: FrameKey) -> tuple[Tracked, ...]:
        """The frame is a key frame. Gives what is known now of the recent ones, and of it last."""
        if frame is not self._frame or self._run is None:
            return ()
        if not self._is_view and (self._is_fading or self._moved > _STILL):
            self._add_view()
        self._kept[key] = self._run, self._run.views[-1]
        found = tuple(self._tracked(each, *own, each == key) for each, own in self._kept.items())
        self._kept = {
            each: (run, view)
            for each, (run, view) in list(self._kept.items())[-len(self._run.views) - 1 :]
            if run in (self._run, self._lost) and view in run.views
        }
        return found

    def _tracked(self, key: FrameKey, run: Odometry, view: View, is_new: bool) -> Tracked:
        is_useful = view.sigma < view.inverse / 3
        is_useful[: len(view.descriptors)] = True
        points = np.c_[view.xy, view.inverse / view.usual, view.sigma / view.usual]
        return Tracked(
            key=key,
            run=run.name,
            pose=view.pose,
            drift=view.drift,
            way=view.way,
            turned=view.turned,
            lens=self._calibration.lens,
            lens_sigma=self._calibration.sigma,
            usual_depth=1 / view.usual,
            points=points[is_useful].clip(0, 1e3).astype(np.float16),
            descriptors=view.descriptors if is_new else view.descriptors[:0],
            body=self._body.mask if is_new else None,
        )

    def _start(self, grey: Image, lens: Intrinsics | None) -> None:
        self._calibration, self._body = (
            Calibration(lens, grey.shape[1::-1], self._centre),
            Body(self._stated_body),
        )
        self._xy: Points = np.empty((0, 2))
        self._rows, self._shift = np.empty(0, np.intp), np.zeros(2)
        self._run = None
        self._lost: Odometry | None = None
        self._searched = 0
        self._kept.clear()

    def _follow(self, even: Image) -> None:
        """With the last shift as a guess, or else that of the whole picture."""
        xy, alive = features.follow(self._even, even, self._xy, self._xy + self._shift)
        if len(alive) < _ALIVE * len(self._xy):
            shift = _shift_between(self._even, even)
            other = features.follow(self._even, even, self._xy, self._xy + shift)
            xy, alive = max((xy, alive), other, key=lambda found: len(found[1]))
        self.is_following = len(alive) >= max(_FEW, _ALIVE * len(self._xy))
        if len(alive):
            self._shift = np.median(xy - self._xy[alive], axis=0)
        self._xy, self._rows = xy, self._rows[alive]

    @property
    def _is_fading(self) -> bool:
        assert self._run
        last = self._run.views[-1]
        return len(self._rows) < max(_FEW, _ALIVE * (len(last.xy) - len(last.descriptors)))

    @property
    def _moved(self) -> float:
        assert self._run
        shifts = self._xy - self._run.views[-1].xy[self._rows]
        return float(np.quantile(np.linalg.norm(shifts, axis=1), 0.7))

    def _needs_view(self) -> bool:
        if self._run is None:
            return True
        if self._is_fading:
            return bool(np.abs(_thumbnail(self._grey) - self._shown).mean() > _UNCHANGED)
        return self._moved > _MOVED

    def _add_view(self) -> None:
        view = self._view()
        try:
            is_placed = self._place(view)
        except (RuntimeError, cv2.error, np.linalg.LinAlgError):  # degenerate geometry
            log.debug("The tracker starts afresh:", exc_info=True)
            is_placed, self._run, self._lost = False, None, None
        if not is_placed:
            self._start_run(view)
        self._searched += 1
        if self._searched > _SEARCHING:
            self._lost = None
        assert self._run and self._frame
        # Until the body is known, its corners may hide a turn that the robot's own pose shows.
        given = self._frame.world_from_camera
        run, pose = (self._run.name, view.pose) if given is None else ("given", given)
        self._body.note(self._grey, run, pose, self._run.moving())
        self._rows = np.arange(len(view.descriptors), len(view.xy))
        self._xy, self._is_view, self._shown = view.xy[self._rows], True, _thumbnail(self._grey)

    def _view(self) -> View:
        frame, grey, body = self._frame, self._grey, self._body.mask
        assert frame
        usable = None
        if body is not None:
            usable = cv2.resize((~body).astype(np.uint8), grey.shape[::-1])
        is_free = ~covers(body, self._xy)
        followed, rows = self._xy[is_free], self._rows[is_free]
        is_sparse = self._run is None or self._is_fading
        described, descriptors = features.describe(grey, usable, finely=is_sparse)
        xy = np.concatenate([described, followed, features.new_corners(grey, followed, usable)])
        ids = self._calibration.new_ids(len(xy))
        if self._run:
            ids[len(described) :][: len(rows)] = self._run.views[-1].ids[rows]
        no_depth = np.full(len(xy), np.nan)
        return View(
            stamp_s=frame.stamp_ns / 1e9,
            xy=xy,
            ids=ids,
            descriptors=descriptors,
            depth_m=no_depth if frame.depth_m is None else depth_at(frame.depth_m, xy),
            given=_smooth_pose(frame),
        )

    def _place(self, view: View) -> bool:
        if self._lost and self._lost.add(view, is_lost=True):
            self._run, self._lost = self._lost, None
            return True
        return bool(self._run and self._run.add(view))

    def _start_run(self, view: View) -> None:
        assert self._frame
        if self._run and (not self._lost or self._run.count > self._lost.count):
            self._lost, self._searched = self._run, 0
        view.pose, view.drift = np.eye(4), np.zeros((7, 7))
        view.ids = self._calibration.new_ids(len(view.ids))
        view.presume(1 / USUAL_DEPTH_M)
        name = f"{self._frame.stamp_ns}/{self._frame.index}/{view.ids.sum()}"
        self._run = Odometry(view, name, self._calibration)


def _smooth_pose(frame: Frame) -> Pose | None:
    """By odometry alone, where TF tells that from the corrections of SLAM."""
    pose = frame.world_from_camera
    if pose is None or not frame.is_metric or not np.isfinite(pose).all():
        return None
    correction = frame.world_from_odometry
    return pose if correction is None else np.linalg.inv(correction) @ pose


def _thumbnail(grey: Image) -> Floats:
    small = cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.asarray(small - small.mean())


def _shift_between(before: Image, after: Image) -> Points:
    window = cv2.createHanningWindow(_THUMBNAIL, cv2.CV_32F)
    shift = cv2.phaseCorrelate(_thumbnail(before), _thumbnail(after), window)[0]
    return np.asarray(np.nan_to_num(shift) / _THUMBNAIL)
