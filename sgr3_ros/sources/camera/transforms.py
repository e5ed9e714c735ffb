"""A TF tree with a short history. tf2's own needs a compiled module that has no wheel."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Pose
from sgr3_ros.sources.camera.messages import Message, frame_of, stamp_of

Sample = tuple[float, ...]
"""x, y, z, and the quaternion's x, y, z, w."""

_HISTORY_NS = 15 * 10**9
_MAX_SAMPLES = 20_000
_MAX_FRAMES = 10_000
_JUMP_BACK_NS = 10**9
_IN_TURN_NS = 2 * 10**9
"""A parent that has been silent for this long has been replaced. SLAM may publish once a second."""
# How far a pose may be guessed: between two samples, and past the last one. A link that hardly
# moves, such as SLAM's slowly published correction of odometry, is trusted for longer.
_SHORT_GAP_NS, _LONG_GAP_NS = 250_000_000, 1_500_000_000
_PAST_NS, _STEADY_NS = 50_000_000, 5 * 10**9
_STEADY_M, _STEADY_RAD = 0.05, 0.03


def pose_of(sample: Sample) -> Pose:
    pose = np.eye(4)
    pose[:3, 3], pose[:3, :3] = sample[:3], Rotation.from_quat(sample[3:]).as_matrix()
    return pose


def sample_of(pose: Pose) -> Sample:
    return (*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist())


def interpolated(before: Sample, after: Sample, share: float) -> Pose:
    start, end = Rotation.from_quat(before[3:]), Rotation.from_quat(after[3:])
    turn = start * Rotation.from_rotvec(share * (start.inv() * end).as_rotvec())
    position = (a + share * (b - a) for a, b in zip(before[:3], after[:3], strict=True))
    return pose_of((*position, *turn.as_quat()))


def sample_in(message: Message) -> Sample:
    """That of a pose or a transform, however it is wrapped."""
    while hasattr(message, "pose") or hasattr(message, "transform"):
        message = message.pose if hasattr(message, "pose") else message.transform
    is_pose = hasattr(message, "position")
    t, q = (
        (message.position, message.orientation)
        if is_pose
        else (message.translation, message.rotation)
    )
    return t.x, t.y, t.z, q.x, q.y, q.z, q.w


def is_valid(sample: Sample) -> bool:
    return all(map(math.isfinite, sample)) and 0.5 < math.hypot(*sample[3:]) < 2


@dataclass
class Track:
    """The poses of one frame in its parent, over time."""

    parent: str = ""
    static: bool = False
    stamps_ns: list[int] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)

    def add(self, stamp_ns: int, sample: Sample) -> None:
        stamps = self.stamps_ns
        if self.static or (stamps and stamp_ns < stamps[-1] - _JUMP_BACK_NS):
            del stamps[:], self.samples[:]
        at = bisect_left(stamps, stamp_ns)
        repeated = stamps[at : at + 1] == [stamp_ns]
        stamps[at : at + repeated], self.samples[at : at + repeated] = [stamp_ns], [sample]
        old = max(bisect_left(stamps, stamp_ns - _HISTORY_NS), len(stamps) - _MAX_SAMPLES)
        del stamps[:old], self.samples[:old]

    def at(self, stamp_ns: int | None, *, guess: bool = False) -> Pose | None:
        """The pose at a time, or the latest. With `guess`, also a little outside the history."""
        stamps, samples = self.stamps_ns, self.samples
        if self.static or stamp_ns is None:
            return pose_of(samples[-1])
        at = bisect_left(stamps, stamp_ns)
        if stamps[at : at + 1] == [stamp_ns]:
            return pose_of(samples[at])
        if 0 < at < len(stamps) and (gap_ns := stamps[at] - stamps[at - 1]) <= self._bridge_ns(at):
            return interpolated(samples[at - 1], samples[at], (stamp_ns - stamps[at - 1]) / gap_ns)
        around = range(len(stamps))[max(at - 1, 0) : at + 1]
        near, reach_ns = min(around, key=lambda i: abs(stamps[i] - stamp_ns)), _PAST_NS
        if at == len(stamps) and self._is_steady(near):  # until it has missed two of its turns
            reach_ns = max(reach_ns, min(3 * (stamps[near] - stamps[near - 1]), _STEADY_NS))
        within = abs(stamps[near] - stamp_ns) <= reach_ns
        return pose_of(samples[near]) if guess and within else None

    def _bridge_ns(self, at: int) -> float:
        """The longest gap before sample `at` that is the link's rate, and not lost tracking."""
        period_ns = min(b - a for a, b in pairwise(self.stamps_ns[max(at - 2, 0) : at + 2]))
        usual_ns = min(max(1.5 * period_ns, _SHORT_GAP_NS), _LONG_GAP_NS)
        gap_ns = self.stamps_ns[at] - self.stamps_ns[at - 1]
        return _STEADY_NS if gap_ns > usual_ns and self._is_steady(at) else usual_ns

    def _is_steady(self, at: int) -> bool:
        if at == 0:
            return False
        a, b = self.samples[at - 1], self.samples[at]
        turn = Rotation.from_quat(a[3:]).inv() * Rotation.from_quat(b[3:])
        return math.dist(a[:3], b[:3]) < _STEADY_M and bool(turn.magnitude() < _STEADY_RAD)


class TransformTree:
    """Of two parents that a frame has in turn, it follows the one that is nearer to `world`."""

    def __init__(self, world: str = "") -> None:
        self._world = world
        self._tracks: dict[str, Track] = {}
        self._rivals: dict[str, Track] = {}
        self.contested: dict[str, str] = {}
        """The frames that have two parents in turn, and the parent that is passed over."""
        self.invalid: set[str] = set()
        """The frames whose latest transform was not rigid."""

    def __bool__(self) -> bool:
        return bool(self._tracks)

    def add(self, message: Message, *, static: bool = False) -> None:
        """Take the transforms of a TFMessage. Those that are not rigid are left out."""
        for stamped in message.transforms:
            parent, child = frame_of(stamped), stamped.child_frame_id.lstrip("/")
            if not is_valid(sample := sample_in(stamped)):
                self.invalid |= {child} if len(self.invalid) < _MAX_FRAMES else set()
            elif child not in ("", parent):
                self.link(parent, child, stamp_of(stamped), sample, static=static)

    def link(self, parent: str, child: str, stamp_ns: int, sample: Sample, *, static: bool) -> None:
        self.invalid.discard(child)
        heard = filter(None, (self._tracks.pop(child, None), self._rivals.pop(child, None)))
        by_parent = {track.parent: track for track in heard if track.static == static}
        track = by_parent.get(parent) or Track(parent, static)
        track.add(stamp_ns, sample)
        for other in () if static else by_parent.values():
            if other is not track and abs(other.stamps_ns[-1] - stamp_ns) < _IN_TURN_NS:
                pair = sorted((track, other), key=lambda t: self._steps_to_world(t.parent))
                track, self._rivals[child] = pair
                if all(a.stamps_ns[0] < b.stamps_ns[-1] for a, b in (pair, pair[::-1])):
                    self.contested[child] = pair[1].parent
                break
        self._tracks[child] = track
        if len(self._tracks) > _MAX_FRAMES:  # trackers that name a frame after each detection
            oldest = next((n for n, t in self._tracks.items() if not t.static), child)
            for table in (self._tracks, self._rivals, self.contested):
                table.pop(oldest, None)

    def _steps_to_world(self, frame: str) -> tuple[bool, int, str]:
        """The name only makes the choice a steady one."""
        chain = self.ancestors(frame)
        steps = chain.index(self._world) if self._world in chain else len(chain)
        return self._world not in chain, steps, frame

    def moves(self, frame: str) -> bool:
        """Whether any link above the frame changes with time."""
        return any(not self._tracks[name].static for name in self.ancestors(frame)[:-1])

    def frames(self) -> list[str]:
        return sorted({*self._tracks, *(track.parent for track in self._tracks.values())})

    def ancestors(self, frame: str) -> list[str]:
        """`frame`, its parent, and so on up to the root."""
        chain = {frame: None}
        while frame in self._tracks and (frame := self._tracks[frame].parent) not in chain:
            chain[frame] = None
        return list(chain)

    def connects(self, a: str, b: str) -> bool:
        return self.ancestors(a)[-1] in self.ancestors(b)

    def lookup(
        self, target: str, source: str, stamp_ns: int | None, *, guess: bool = True
    ) -> Pose | None:
        """target_from_source at a time, or the latest; None if TF does not tell.

        Without `guess`, every link must have been heard of at that time or later.
        """
        chains = self.ancestors(target.lstrip("/")), self.ancestors(source.lstrip("/"))
        common = next((frame for frame in chains[0] if frame in chains[1]), None)
        if common is None:
            return None
        poses = [np.eye(4), np.eye(4)]
        for side, chain in enumerate(chains):
            for frame in chain[: chain.index(common)]:
                link = self._tracks[frame].at(stamp_ns, guess=guess)
                if link is None:
                    return None
                poses[side] = link @ poses[side]
        return np.asarray(np.linalg.inv(poses[0]) @ poses[1], np.float64)
