"""The scene graph as it is published. These classes are also the layout of `graph.json`."""

from __future__ import annotations

from dataclasses import dataclass, field

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, from 0 to 1 in the upright image."""
Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
"""x, y, z, w."""
Ranking = tuple[tuple[str, float], ...]
"""Words with their scores, best first."""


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
class SceneObject:
    id: int
    label: str
    confidence: float = 1.0
    labels: Ranking = ()
    description: str = ""
    room: str = ""
    first_seen_ns: int = 0
    last_seen_ns: int = 0
    position: Vector | None = None
    """The centre of the object's box in the world frame, in metres."""
    orientation: Quaternion | None = None
    size: Vector | None = None
    """The box's extent along `orientation`, whose z axis points up."""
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
    references: tuple[tuple[str, str, str], ...] = ()
    """The edges that were retrieved for its window: subject, predicate and object."""
    reference_scenes: tuple[str, ...] = ()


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
