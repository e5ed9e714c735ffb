"""Visual odometry: an unbroken run of views, each placed by the points that it shares."""

from __future__ import annotations

from itertools import pairwise

import gtsam
import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, rays, turn_between
from sgr3_ros.core.patches import Indexes
from sgr3_ros.slam import features
from sgr3_ros.slam.bundle import PRESUMED, Bundle, View
from sgr3_ros.slam.calibration import Calibration
from sgr3_ros.slam.drift import LOST_SCALE, in_world
from sgr3_ros.slam.reprojection import NOISE_PX
from sgr3_ros.slam.two_view import Landmarks, Motion, find_motion, motion_at, possible, seen_from

_WINDOW, _FREE = 20, 6
"""So many views are held, and the last of them are moved by each new one."""
_MATCHED, _GUIDED = 3, 5
"""A view's descriptors are matched with those of so many before it, and so many once it has a pose.
The second step halves the error where frames are far apart."""
_ENOUGH = 12
"""Points that agree on a motion. Half as many do so by chance."""
_TO_GUIDE = 20
"""Fewer may be a repeated pattern's, and their pose would find as many false ones again."""
_MOST = 0.85
"""If the known depths explain less than this share of the matches, they are put in doubt."""
_OTHER_TURN = np.radians(1)
"""If the motion is the same without them, the rest are just wrong matches along their lines."""
_RICH = 150
"""Two views with this many descriptors each and nothing in common show two places. As many followed
corners tell the motion without any."""
_COAST_S = 3.0
"""Through bare or blurred frames, the camera is taken to keep its speed for this long."""
_FIRST_SWERVE, _LEAST_SWERVE, _TAILS = 0.05, 0.002, 2.0
"""How far steps differ from the expected ones is learnt, in radians and in shares of the depth: a
robot's hardly do but about one axis. A few differ by far more, so the sigma is a multiple."""
_CONVINCING, _SURPRISE = 40, 4.0
"""Fewer points than this, on a bare wall, are not believed if they say so many sigmas otherwise.
Nor do they find a lost camera, which may be anywhere: two dozen on a tiled floor were 44° off."""
_AGREES, _MEMORY = 0.3, 5
"""The robot's poses are used while they tell the last steps to within this share."""
_LONG_MEMORY = 60
"""New points are presumed as far off as things were in so many views. By the last one alone, each
turn from a near wall to an open room would shrink the unit."""
_SHARED = 4.0
"""Features share their errors, so a step's variance is this many times what they make it seem."""
_MOVING = 0.01
"""As a share of the picture. A robot's own parts shake by less."""
_LONGEST = 1e10
"""A run ends when its drift is this many times its scene's depth squared, or as small a part.
Beyond, the differences of its covariances would be lost in rounding."""


class Odometry:
    def __init__(self, first: View, name: str, calibration: Calibration) -> None:
        self.name, self.views, self._calibration = name, [first], calibration
        self.count = 1
        self._velocity: Pose = np.zeros(6)
        self._swerve = np.full(6, _FIRST_SWERVE)
        self._seen_s = first.stamp_s
        self._given_off, self._typical = 0.0, first.usual

    def add(self, view: View, *, is_lost: bool = False) -> bool:
        """Place a view. False if nothing says where it is, and then nothing has changed."""
        last, lens = self.views[-1], self._calibration.lens
        if np.trace(last.drift) * last.usual**2 > _LONGEST or last.usual**-2 > _LONGEST:
            return False
        given = _given_step(last, view) if self._given_off < _AGREES else None
        seconds = np.clip(view.stamp_s - last.stamp_s, 0, _COAST_S)
        step = gtsam.Pose3.Expmap(self._velocity * seconds).matrix() if given is None else given
        ids = self._matched_ids(view)
        known, rows = self._known(ids)
        seen, noise = rays(lens, view.xy[rows]), 2 * NOISE_PX / lens.fx
        motion = find_motion(known, seen, noise, [step, np.eye(4)]) if len(rows) else None
        if motion is not None and motion.inliers.mean() < _MOST:
            motion = self._second_opinion(motion, known, seen, noise, step)
        enough = _CONVINCING if is_lost else _ENOUGH
        is_seen = motion is not None and motion.inliers.sum() >= max(enough, len(rows) / 5)
        view.swerve = _TAILS * self._swerve / np.repeat([1, last.usual], 3)
        is_rich = min(len(view.descriptors), len(last.descriptors)) > _RICH
        if is_seen and motion and motion.inliers.sum() < _CONVINCING and not is_rich:
            off = _twist(np.linalg.inv(step) @ motion.a_from_b) / view.swerve
            is_seen = np.abs(off[:3]).max() < _SURPRISE * (1 + last.blind)
        if not is_seen:
            is_long = not 0 <= view.stamp_s - self._seen_s <= _COAST_S
            if is_rich or is_lost or (is_long and given is None):
                return False
            motion = motion_at(known, seen, step, 3 * noise)
        assert motion
        fresh = self._calibration.new_ids(len(ids))
        fresh[rows[motion.inliers]] = ids[rows[motion.inliers]]
        view.ids, view.step, view.pose = fresh, step, last.pose @ motion.a_from_b
        if is_seen and motion.inliers.sum() >= _TO_GUIDE:
            self._match_by_pose(view, rows[motion.inliers])
        view.given_way = None if given is None else float(np.linalg.norm(given[:3, 3]))
        self._typical *= (last.usual / self._typical) ** (1 / _LONG_MEMORY)
        view.presume(self._typical)
        view.blind = 0 if is_seen else last.blind + 1
        self.views = [*self.views[1 - _WINDOW :], view]
        self.count += 1
        if is_seen and last.blind and given is None and seconds > 0:
            self._bridge(min(last.blind, len(self.views) - 2), _twist(motion.a_from_b) / seconds)
        self._adjust(max(_FREE, last.blind + 2))
        if is_seen:
            self._note_motion(last, view)
        return True

    def pose_by(self, rows: Indexes, xy: Points) -> Pose:
        """Of a frame in which these of the last view's features have moved to `xy`."""
        last, lens = self.views[-1], self._calibration.lens
        known, noise = last.landmarks(lens, rows), 2 * NOISE_PX / lens.fx
        if len(rows) < _ENOUGH:
            return last.pose
        return np.asarray(last.pose @ find_motion(known, rays(lens, xy), noise, [np.eye(4)])[0])

    def moving(self) -> Points:
        """The last view's features that it shares with the one before, where they lay elsewhere."""
        before, view = self.views[-2:][0], self.views[-1]
        _, ours, theirs = np.intersect1d(view.ids, before.ids, return_indices=True)
        shifts = np.linalg.norm(view.xy[ours] - before.xy[theirs], axis=1)
        return np.asarray(view.xy[ours[shifts > _MOVING]])

    def _bridge(self, blind: int, velocity: Pose) -> None:
        """The camera sees again, at this speed. It may have changed to that at any time since."""
        views = self.views[-blind - 2 :]
        seen = np.linalg.inv(views[-2].pose) @ views[-1].pose
        for before, view in pairwise(views[:-1]):
            seconds = view.stamp_s - before.stamp_s
            change = (velocity - self._velocity) * seconds
            view.step = gtsam.Pose3.Expmap(self._velocity * seconds + change / 2).matrix()
            view.pose, view.swerve = before.pose @ view.step, np.hypot(view.swerve, change / 3)
        views[-1].pose, views[-1].step = views[-2].pose @ seen, seen

    def _second_opinion(
        self, motion: Motion, known: Landmarks, seen: Points, noise: float, step: Pose
    ) -> Motion:
        """A flat scene, or little parallax, allows a false solution, which later views show up. If
        another motion explains them far better without the depths, those are forgotten."""
        last, typical = self.views[-1], np.full(len(seen), self._typical)
        afresh = Landmarks(known.rays, typical, PRESUMED * typical)
        other = find_motion(afresh, seen, noise, [step, np.eye(4)])
        is_better = other.inliers.sum() > motion.inliers.sum() / _MOST + _ENOUGH
        if not is_better or turn_between(other.a_from_b, motion.a_from_b) < _OTHER_TURN:
            return motion
        for view in self.views[:-1]:
            view.ids = np.where(np.isin(view.ids, last.ids), -2 - view.ids, view.ids)
        last.presume(self._typical)
        return other

    def _matched_ids(self, view: View) -> np.ndarray:
        ids = view.ids.copy()
        is_followed = np.isin(ids, self.views[-1].ids).sum() > _RICH
        for earlier in () if is_followed else self.views[-_MATCHED:]:
            ours, theirs = features.match(view.descriptors, earlier.descriptors)
            ids[ours] = earlier.ids[theirs]
        is_first = np.isin(np.arange(len(ids)), np.unique(ids, return_index=True)[1])
        return np.where(is_first, ids, -1)

    def _match_by_pose(self, view: View, matched: Indexes) -> None:
        """Once the pose says where to look, a feature has few rivals, and many more are found."""
        lens, ours = self._calibration.lens, np.setdiff1d(np.arange(len(view.descriptors)), matched)
        for earlier in self.views[: -_GUIDED - 1 : -1]:
            theirs = np.flatnonzero(~np.isin(earlier.ids[: len(earlier.descriptors)], view.ids))
            step, seen = np.linalg.inv(earlier.pose) @ view.pose, rays(lens, view.xy[ours])
            near = possible(earlier.landmarks(lens, theirs), seen, step, 2 * NOISE_PX / lens.fx)
            here, there = features.match(view.descriptors[ours], earlier.descriptors[theirs], near)
            view.ids[ours[here]] = earlier.ids[theirs[there]]
            ours = np.delete(ours, here)

    def _known(self, ids: np.ndarray) -> tuple[Landmarks, np.ndarray]:
        """Those of these points that the last views have, in the last one's frame; and which."""
        views = self.views[-_MATCHED:]
        parts, rows, is_open = [], [], np.ones(len(ids), bool)
        for earlier in reversed(views):
            _, ours, theirs = np.intersect1d(ids, earlier.ids, return_indices=True)
            ours, theirs = ours[is_open[ours]], theirs[is_open[ours]]
            own = earlier.landmarks(self._calibration.lens, theirs)
            parts.append(seen_from(own, np.linalg.inv(earlier.pose) @ views[-1].pose))
            rows.append(ours)
            is_open[ours] = False
        return Landmarks(*map(np.concatenate, zip(*parts, strict=True))), np.concatenate(rows)

    def _note_motion(self, last: View, view: View) -> None:
        step = np.linalg.inv(last.pose) @ view.pose
        seconds, self._seen_s = view.stamp_s - last.stamp_s, view.stamp_s
        self._velocity = _twist(step) / seconds if seconds > 0 else np.zeros(6)
        swerve = _twist(np.linalg.inv(view.step) @ step) * np.repeat([1, view.usual], 3)
        share = 1 / min(self.count, _LONG_MEMORY)
        variance = (1 - share) * self._swerve**2 + share * swerve**2
        self._swerve = np.sqrt(variance).clip(_LEAST_SWERVE)
        if (given := _given_step(last, view)) is not None:
            if not view.has_depth:  # the lengths are in another unit, if the poses have been unused
                given[:3, 3] *= np.linalg.norm(step[:3, 3]) / (np.linalg.norm(given[:3, 3]) + 1e-9)
            off = _size(np.linalg.inv(step) @ given, view.usual) / (_size(step, view.usual) + 0.02)
            self._given_off += (min(off, 2) - self._given_off) / _MEMORY

    def _adjust(self, free: int) -> None:
        is_new_lens = self._calibration.check(self.views, self.count, _WINDOW)
        bundle = Bundle(self.views, self._calibration.lens, self._calibration.sigma)
        if self._calibration.is_due(self.count, _WINDOW):
            self._calibration.refine(bundle, self.count, _WINDOW)
        else:
            bundle.adjust(_WINDOW if is_new_lens else free)
        covariances = bundle.step_covariances()
        bundle.settle(self._calibration.new_ids, len(covariances))
        for place, covariance in enumerate(covariances, len(self.views) - len(covariances)):
            before, view = self.views[place - 1 : place + 1]
            step = np.linalg.inv(before.pose) @ view.pose
            turn = _twist(step)[:3]
            own = np.pad(covariance * max(2 * view.blind - 1, _SHARED), (0, 1))
            if place >= len(self.views) - free and not before.has_depth:  # older ones lack a past
                view.rescaling = min(bundle.scale_variance(place - 1), LOST_SCALE**2)
            own[:3, :3] += np.outer(turn, turn) * view.rescaling  # it may have been a sideways step
            rescaling = in_world(np.diag([0, 0, 0, 0, 0, 0, view.rescaling]), before.pose)
            view.drift = before.drift + rescaling + in_world(own, view.pose)
            view.way = before.way + float(np.linalg.norm(step[:3, 3]))
            view.turned = before.turned + float(np.linalg.norm(turn))


def _given_step(before: View, view: View) -> Pose | None:
    if before.given is None or view.given is None:
        return None
    step = np.linalg.pinv(before.given) @ view.given
    return np.asarray(gtsam.Pose3(gtsam.Rot3.ClosestTo(step[:3, :3]), step[:3, 3]).matrix())


def _twist(step: Pose) -> Pose:
    return np.asarray(gtsam.Pose3.Logmap(gtsam.Pose3(step)))


def _size(step: Pose, usual: float) -> float:
    """About the angle by which a step moves things in the picture."""
    return turn_between(step, np.eye(4)) + float(np.linalg.norm(step[:3, 3])) * usual
