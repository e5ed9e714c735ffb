"""The evidence behind the graph. These classes are the stored format: only add to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from sgr3_ros.core.arrays import Array
from sgr3_ros.core.boxes import Boxes
from sgr3_ros.core.depth_image import MEASURED
from sgr3_ros.core.frame import Floats
from sgr3_ros.core.geometry import back_project
from sgr3_ros.core.observation import WEAK
from sgr3_ros.core.patches import patch_centres
from sgr3_ros.core.values import Box, Intrinsics, Ranking, Vector
from sgr3_ros.mapping.store.table import Row
from sgr3_ros.slam.convention import Convention, Given
from sgr3_ros.slam.registration import Registration
from sgr3_ros.slam.scale import USUAL_DEPTH_M


@dataclass(eq=False, kw_only=True)
class Header:
    """It is stored with every revision."""

    map_id: str
    follows: str = ""
    """The map that was in this folder before a reset."""
    revision: int = 0
    receipts: list[str] = field(default_factory=list)
    """The last edits that other processes handed over, by which they know that those are stored."""
    session: int = 0
    """The one that was last mapped."""
    published_pieces: tuple[int, ...] = ()
    """The submap whose frame the graph is in, and then those that are presumed to share it."""
    counters: dict[str, int] = field(default_factory=dict)
    """The last id given out, by kind."""
    made_with: dict[str, str] = field(default_factory=dict)
    """The settings that cannot change during a map's life."""
    checked: bool = True
    min_confidence: float = 0.6
    predicates: dict[str, str] | None = None
    """The user's word for each of 3DSSG's, if there is a list. These three are as at the last
    window, so that an edit needs no settings."""
    has_pose_graph: bool = False
    """False while key frames of an earlier format have poses, and no factors."""
    windows: int = 0
    seconds: float = 0.0
    """Spent on observing and fusing those windows."""
    time: str = ""
    """The latest wall-clock time given out."""
    latest_keyframes: list[int] = field(default_factory=list)
    gone: list[int] = field(default_factory=list)
    """The tracks that were last found gone, which may yet turn up elsewhere."""
    passing: list[int] = field(default_factory=list)
    """The people and pets that are in the graph for now."""
    placed: list[int] = field(default_factory=list)
    """The tracks that a user has moved."""
    young: list[int] = field(default_factory=list)
    """The tracks that last entered the graph, which may yet prove to have come from elsewhere."""


Perception = Literal["done", "awaited", "spared"]
"""Whether a generator has observed a key frame, is yet to, or need not."""
UNSCALED = 0.4
"""A scale whose logarithm has this sigma is as good as unknown."""


@dataclass(eq=False, kw_only=True)
class Session(Row):
    """One run of a camera, or one recording."""

    id: int
    key: str
    """As in `Capture.session`."""
    source: str
    started: str
    finished: bool = False
    """It has ended, and nothing of it is owed."""
    ended: bool = False
    """Its recording has been read to the end."""
    unread: str = ""
    """What could not be read of that, if it was too much to pass over."""
    is_live: bool = False
    settings: str = ""
    """A digest of those that it was begun with."""
    progress: int = 0
    """It rises whenever the session adds to the map."""
    span: tuple[int, int] = (0, 0)
    """The ids of its first and its last key frame, though those may have gone."""
    stands_as: int = 0
    """If its recording was mapped before: the first such session, whose place in time it has."""
    replaced: tuple[int, ...] = ()
    """The sessions of its recording that went when it was finished."""
    seen: tuple[int, ...] = ()
    """The tracks whose detections it has given up, since other sessions have enough."""
    stand_ins: tuple[int, ...] = ()
    """Other sessions' key frames, which show what those that it has given up showed."""
    group: int
    """The oldest of the sessions that pictures tie it to. Objects merge only within a group."""
    piece: int = 0
    """The submap that its next given pose goes to."""
    reading: Convention | None = field(default_factory=Convention)
    """How its given geometry is to be read. None if the pictures contradict its poses."""
    confirmed: bool = False
    """The pictures have settled `reading`."""
    follows_path: bool = False
    """A SLAM system corrects its poses, so nothing else does."""
    has_misfit_depth: bool = False
    lens_is_of_depth: bool | None = None
    """Its calibration describes its depth camera, not its pictures. None until that is known."""
    body: Array | None = None
    """The part of its pictures that travels with the camera."""
    surfaces: Mapping[str, int] = field(default_factory=dict)
    """The floor and the ceiling that it saw last."""

    @property
    def recording(self) -> str:
        """Its fingerprint."""
        return self.key.partition("+")[0]

    @property
    def day(self) -> int:
        """Orders sessions by when their pictures were taken, as far as the map knows."""
        return self.stands_as or self.id


@dataclass(eq=False, kw_only=True)
class Submap(Row):
    """A submap: key frames whose relative poses are known."""

    id: int
    given_by: int = 0
    """The latest session whose given poses are in its frame. 0 if all poses are estimated."""
    frame: str = ""
    """That frame's name, until pictures show that the name has come to mean another."""
    up: Vector | None = None
    up_is_estimated: bool = False
    """Its poses are given, and came without one."""
    scale_error: float | None = None
    floor: float | None = None
    """Its level along `up`, where depth is estimated and a floor was found."""
    fitted: int = 0
    """How many key frames it had when these three were last fitted."""
    origin: int = 0
    """The key frame under which an estimated frame has its origin."""
    doubts: int = 0
    """How many of its views contradict submaps that it is presumed to share a frame with."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Covisibility:
    """Pictures show that two key frames overlap: these patches of each are the same spots."""

    here: Array
    there: Array
    same_place: float
    """From 0 to 1: that it is one place, and not two that are furnished alike."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracking:
    """As in `Tracked`. Any two of one run give a factor."""

    run: str
    pose: Array
    drift: Array
    way: float
    turned: float
    lens_sigma: float
    usual_depth: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Survey:
    """What a key frame shows of the building, in the camera's frame and its own unit."""

    up: Vector
    information: Array
    """(3, 3), on a turn that tilts `up`."""
    on_wheels: bool
    height: float | None
    """Of the camera, above what seems to be the floor."""
    sees_floor: bool = False
    """That was detected as a floor, too."""
    walls: Vector | None
    square_to: int
    """The first key frame whose walls run along or across these."""


@dataclass(eq=False, kw_only=True)
class Loop(Row):
    """A motion that was measured between two key frames' pictures, as in `Measurement`."""

    id: int
    a: int
    b: int
    a_from_b: Array
    ratio: float
    covariance: Array
    support: int
    """0 if it tells only the scale, by the sizes of things."""
    is_sure: bool
    """Enough of the pictures is alike for it to move the map, and not just to refine it."""
    is_on: bool = False
    is_inherited: bool = False
    """It was measured from a neighbour that has gone."""


@dataclass(eq=False, kw_only=True)
class MapKeyFrame(Row):
    """What the map keeps of a key frame, beside its picture and its patches."""

    id: int
    session: int
    run: str
    seq: int
    source: str
    index: int | None
    stamp_ns: int
    time: str = ""
    """When it was mapped, by the wall clock."""
    crc: int = 0
    """Of its picture; 0 before format 3."""
    has_picture: bool = True
    """False once that was damaged, and the user went on without it."""
    summary: Array
    """The mean of its patches, unit length."""
    shape: tuple[int, int] = (0, 0)
    """The rows and columns of its patches."""
    awaits_geometry: bool = False
    """Format 2 had yet to track it."""
    intrinsics: Intrinsics | None = None
    focal_is_estimated: bool = False
    depth: Array | None = None
    """(rows, columns): metres at each patch's centre, NaN where unknown."""
    depth_is_estimated: bool = False
    depth_unit: float = 1.0
    """The metres in a unit of its stored depth image."""
    registration: Registration | None = None
    depth_fit: float | None = None
    """What laid its given depth on its picture, if that was needed, and how well it fits."""
    perception: Perception = "done"
    novelty: float = 1.0
    """The share of it that was new when it was located."""
    awaits_flow: bool = False
    awaits_masks: bool = False
    """Both are made off the live path, and masks only if it is among an object's best views."""
    contrast: float = 0.0
    """Of its picture's detail, which darkness and blur take away. 0 before format 3."""
    window: tuple[int, ...] = ()
    """If its generator need not box a thing in every picture: the key frames of its window."""
    given_pose: Array | None = None
    given_frame: str = ""
    odometry: Array | None = None
    """As `Capture.world_from_odometry`."""
    velocity: Array | None = None
    tracking: Tracking | None = None
    lines: Array | None = None
    """(n, 4): the ends of its straight edges, from 0 to 1."""
    survey: Survey | None = None
    scale: float = 1.0
    scale_sigma: float = 0.0
    """The metres in the unit of its tracking and loops, and the sigma of the logarithm of that,
    relative to the rest of its submap."""
    is_misscaled: bool = False
    """The things around it are far from their usual sizes at that scale."""
    is_held: bool = False
    """The robot's poses hold it in its place, and the optimiser does not move it."""
    piece: int = 0
    pose: Array | None = None
    """The submap's frame from the camera's. Without one, `piece` is 0."""
    links: Mapping[int, Covisibility] = field(default_factory=dict)
    """By earlier key frame."""
    revisits: Mapping[int, float] = field(default_factory=dict)
    """How surely it shows the very place that each of these earlier key frames does."""
    seen_again: Array | None = None
    """For each patch, whether a later visit of its session has shown that spot."""
    rooms: Ranking = ()
    references: tuple[tuple[str, str, str], ...] = ()
    reference_scenes: tuple[str, ...] = ()
    recorded: bool = False
    """A generator's record refers to it."""
    superseded: bool = False
    """A later one of its session shows its view, so it stays only while an object needs it."""
    vacated: tuple[Box, ...] = ()
    """Where it shows things that have moved since."""

    @property
    def points(self) -> Floats | None:
        """(patches, 3) in the camera's frame, NaN without depth."""
        if self.depth is None or self.intrinsics is None:
            return None
        return back_project(self.intrinsics, self.depth, patch_centres(self.depth.shape))

    @property
    def is_unscaled(self) -> bool:
        """It gives no positions then."""
        return (self.scale_sigma > UNSCALED or self.is_misscaled) and not self.is_held

    @property
    def given(self) -> Given | None:
        return None if self.given_pose is None else Given(self.given_pose, self.velocity)

    @property
    def has_depth_camera(self) -> bool:
        return self.depth is not None and not self.depth_is_estimated

    @property
    def usual_depth(self) -> float:
        """In its own unit."""
        if self.tracking:
            return self.tracking.usual_depth
        return float(USUAL_DEPTH_M if self.depth is None else np.nanmedian(self.depth)) / self.scale

    def is_within(self, seconds: float, other: MapKeyFrame) -> bool:
        """Whether both were taken within this time. Two sessions' clocks cannot be compared."""
        return self.session == other.session and abs(self.stamp_ns - other.stamp_ns) < seconds * 1e9


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A relation that a generator saw from one detection to another."""

    detection: int
    track: int
    """Where the other detection was put, for when that has been dropped."""
    predicates: Ranking


@dataclass(eq=False, kw_only=True)
class Detection(Row):
    """One box in one key frame."""

    id: int
    keyframe: int
    box: Box
    labels: Ranking
    description: str = ""
    patches: Array
    """The indexes of the key frame's patches that lie on the thing."""
    appearance: Array
    context: Array
    """The means of those patches, and of all in and around the box, at any length."""
    colour: Vector
    """The mean of those patches in CIELAB, divided by 100."""
    outline: Array | None = None
    region: Array | None = None
    """Packed masks on the depth image: a model's, and the cells that depth leaves to the thing."""
    points: Array | None = None
    """(n, 3) on its surface, in the camera's frame, so that they follow the key frame's pose."""
    depth_error: float = 0.0
    """Of those, as in `DepthImage`."""
    is_flush: bool = False
    """With the wall around it."""
    links: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    """For earlier detections: the log-odds that they show the same thing, and the part of that
    which comes from where the boxes lie."""
    known_id: int | None = None
    origin: int = 0
    """The track that it was first put in, whose id a split gives back."""
    claims: tuple[Claim, ...] = ()

    @property
    def is_measured(self) -> bool:
        """It has a place, and not from depth that was only filled in."""
        return self.points is not None and self.depth_error <= MEASURED

    @property
    def label(self) -> str:
        return self.labels[0][0]

    @property
    def score(self) -> float:
        return self.labels[0][1]

    @property
    def is_weak(self) -> bool:
        """Such a box counts only where other views agree with it in 3D."""
        return self.score < WEAK


@dataclass(frozen=True, kw_only=True)
class RelationEdit:
    object: int
    predicate: str
    holds: bool
    keyframes: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where a user says that a thing now is."""

    keyframe: int
    centre: Vector
    """In that key frame's camera frame, so that it follows the poses."""
    after: int
    """The latest key frame at the time."""


@dataclass(eq=False, kw_only=True)
class Track(Row):
    """The detections of one object. It is in the graph only while they are evidence enough."""

    id: int
    detections: tuple[int, ...] = ()
    """Oldest first."""
    first_session: int = 0
    first_seen: str = ""
    first_seen_ns: int = 0
    last_seen_ns: int = 0
    """The least and the greatest stamp that it was seen at, since a clock may start again."""
    last_seen: str = ""
    last_detection: int = 0
    """These two are of its latest detection that was given up as a repeat."""
    misses: tuple[int, ...] = ()
    """Key frames that showed the same spot, where the generator reported nothing."""
    thinned_to: int = 0
    """The latest key frame whose detection it has given up. None up to it is judged anew."""
    absences: tuple[tuple[int, float], ...] = ()
    """Key frames since its last detection in which its place was empty, and how surely."""
    gone: bool = False
    was_published: bool = False
    moved: bool = False
    room: int = 0
    """Of a floor, wall or ceiling: the room that it belongs to, once there are rooms."""
    second_look: Ranking = ()
    looked_at: int = 0
    """The names from a closer look at its best views, and how many detections it had then."""
    recognised: float = 0.0
    """The chance that that look gave its kind, by the crops alone."""
    label: str = ""
    """A user's."""
    deleted: bool = False
    """By a user. It goes on collecting detections, so that they do not make a new object."""
    joined: bool = False
    """By a user, so it is never split."""
    confirmed: bool = False
    """By a user."""
    is_split_off: bool = False
    """A user made it by a split, and so has not said what it is."""
    apart_from: tuple[int, ...] = ()
    """The tracks that a user split it from."""
    relation_edits: tuple[RelationEdit, ...] = ()
    placed: Placement | None = None

    @property
    def is_vouched_for(self) -> bool:
        return bool(self.label or self.joined or self.confirmed or self.placed)

    @property
    def corrected(self) -> bool:
        return bool(self.is_vouched_for or self.apart_from or self.deleted or self.relation_edits)


def boxes_of(detections: Sequence[Detection]) -> Boxes:
    return np.array([detection.box for detection in detections]).reshape(-1, 4)
