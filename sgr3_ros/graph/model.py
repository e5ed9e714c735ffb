"""The scene graph as it is published. These classes are also the layout of `graph.json`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from sgr3_ros.core.values import Box, Intrinsics, Quaternion, Ranking, Vector

ESTIMATED_FRAME = "sgr3_map"
"""The frame of a map whose poses are all estimated. Its z axis points up."""


@dataclass(frozen=True, kw_only=True)
class ViewPose:
    """Where a camera stood in the world frame, with optical axes: x right, y down, z forward."""

    position: Vector
    orientation: Quaternion


@dataclass(frozen=True, kw_only=True)
class Sighting:
    keyframe: int
    box: Box


@dataclass(frozen=True, kw_only=True)
class Surface:
    """A level top that can hold things."""

    height: float
    """Along `up`, from the world's origin."""
    outline: tuple[Vector, ...]


@dataclass(frozen=True, kw_only=True)
class SceneObject:
    id: int
    label: str
    confidence: float = 1.0
    doubt: str = ""
    """Why a person should look before a robot relies on it, or empty."""
    labels: Ranking = ()
    description: str = ""
    categories: tuple[str, ...] = ()
    """Its broader words, nearest first."""
    room: str = ""
    """The type of its room."""
    room_id: int | None = None
    piece: int = 0
    """Objects of one piece have known places relative to each other."""
    first_seen: str = ""
    last_seen: str = ""
    """By the wall clock, in ISO 8601. Empty in a map of format 1."""
    first_seen_ns: int = 0
    last_seen_ns: int = 0
    position: Vector | None = None
    """The centre of the object's box in the world frame, in metres."""
    position_error: float | None = None
    """Metres, within which nine in ten true centres lie, relative to the camera's path nearby."""
    orientation: Quaternion | None = None
    size: Vector | None = None
    """The box's extent along `orientation`, whose z axis points up."""
    front: Vector | None = None
    """The direction that it faces, where that can be told."""
    surfaces: tuple[Surface, ...] = ()
    view_pose: ViewPose | None = None
    """The camera's pose at the best view."""
    sightings: tuple[Sighting, ...] = ()
    """The best view comes first."""
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SceneRelation:
    id: int
    subject_id: int
    predicate: str
    object_id: int
    confidence: float = 1.0
    predicates: Ranking = ()
    """`predicate` and its alternatives."""
    keyframes: tuple[int, ...] = ()
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SceneKeyFrame:
    id: int
    source: str = ""
    index: int | None = None
    stamp_ns: int = 0
    image: str = ""
    """A path inside the map's folder."""
    room: str = ""
    pose: ViewPose | None = None
    camera: Intrinsics | None = None
    """Of its stored picture."""
    references: tuple[tuple[str, str, str], ...] = ()
    """The edges that were retrieved for its window: subject, predicate and object."""
    reference_scenes: tuple[str, ...] = ()
    session: int = 0
    piece: int = 0


@dataclass(frozen=True, kw_only=True)
class SceneSession:
    """One run of a camera, or one recording."""

    id: int
    source: str = ""
    started: str = ""
    """By the wall clock, in ISO 8601."""


EventKind = Literal["added", "moved", "gone", "corrected"]


@dataclass(frozen=True, kw_only=True)
class SceneEvent:
    """What happened to an object. In `graph.json`, `origin` is `from` and `target` is `to`."""

    kind: EventKind
    object_id: int
    label: str = ""
    session: int | None = None
    """None for a user's correction."""
    time: str = ""
    """By the wall clock, in ISO 8601."""
    origin: Vector | None = None
    target: Vector | None = None
    detail: str = ""
    """What a correction did, in words."""


@dataclass(frozen=True, kw_only=True)
class SceneRoom:
    id: int
    type: str = ""
    """Empty if it is unknown."""
    name: str = ""
    """A user's."""
    floor: int = 0
    outline: tuple[Vector, ...] | None = None
    """In the world frame. None without positions."""
    neighbours: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SceneDoorway:
    id: int
    rooms: tuple[int, int]
    position: Vector | None = None
    width: float | None = None
    """In metres. None for stairs."""
    open: bool = False
    """The rooms run into each other there, without a door."""


@dataclass(frozen=True, kw_only=True)
class GeometrySources:
    """Where the published positions come from."""

    poses: Literal["given", "estimated"] | None = None
    depth: Literal["given", "estimated"] | None = None
    scale_error: float | None = None
    """How far off lengths may be, as a fraction, where the scale is estimated."""


@dataclass(frozen=True, kw_only=True)
class SceneGraph:
    """One revision of a map. It never changes, so threads can share it."""

    map_id: str = ""
    revision: int = 0
    frame_id: str | None = None
    up: Vector | None = None
    aliases: dict[int, int] = field(default_factory=dict)
    """The ids of merged objects, and the objects that they became."""
    objects: dict[int, SceneObject] = field(default_factory=dict)
    relations: dict[int, SceneRelation] = field(default_factory=dict)
    keyframes: dict[int, SceneKeyFrame] = field(default_factory=dict)
    geometry: GeometrySources = GeometrySources()
    sessions: dict[int, SceneSession] = field(default_factory=dict)
    events: tuple[SceneEvent, ...] = ()
    """The most recent, oldest first. The map's store keeps them all."""
    rooms: dict[int, SceneRoom] = field(default_factory=dict)
    doorways: dict[int, SceneDoorway] = field(default_factory=dict)
    room_aliases: dict[int, int] = field(default_factory=dict)
    """The ids of merged rooms, and the rooms that they became."""

    def find(self, object_id: int) -> SceneObject | None:
        """The object with this id, or the one that it was merged into."""
        return self.objects.get(self.aliases.get(object_id, object_id))


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The ids that one revision touched."""

    added_objects: tuple[int, ...] = ()
    updated_objects: tuple[int, ...] = ()
    removed_objects: tuple[int, ...] = ()
    added_relations: tuple[int, ...] = ()
    updated_relations: tuple[int, ...] = ()
    removed_relations: tuple[int, ...] = ()
    keyframes: tuple[int, ...] = ()
    """The key frames that it brought."""
    events: tuple[str, ...] = ()
    """Sentences about things that moved or went, such as "cup 7 is gone"."""
