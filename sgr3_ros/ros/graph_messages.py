"""The graph as ROS messages, and back.

rclpy does not check fields, and serialises an int or a NumPy number in a float field as garbage,
so every number is converted here.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Generic, TypeVar

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from std_msgs.msg import Header

from sgr3_ros import msg
from sgr3_ros.graph.model import Changes, SceneGraph, SceneObject, SceneRelation
from sgr3_ros.query.answer import Match

_CHANGED = [
    f"{how}_{what}" for what in ("objects", "relations") for how in ("added", "updated", "removed")
]
Item = TypeVar("Item")


class Reused(Generic[Item]):
    """Converts only what differs from the last time: a revision touches few of many things."""

    def __init__(self, convert: Callable[[Item], Any]) -> None:
        self._convert = convert
        self._last: dict[Any, tuple[Item, Any]] = {}

    def __call__(self, items: Mapping[Any, Item]) -> list[Any]:
        last, self._last = self._last, {}
        for key, item in items.items():
            known = last.get(key)
            is_same = known is not None and (known[0] is item or known[0] == item)
            self._last[key] = known if known and is_same else (item, self._convert(item))
        return [message for _, message in self._last.values()]


class GraphMessages:
    def __init__(self) -> None:
        self._objects, self._relations = Reused(object_message), Reused(relation_message)
        self._aliases = Reused(_alias_message)

    def of(self, graph: SceneGraph, changes: Changes, stamp: Time, since: int | None = None) -> Any:
        """A snapshot. `since` is the revision from which its changes count."""
        message = self._bare(graph, changes, stamp, since)
        message.objects = self._objects(graph.objects)
        message.relations = self._relations(graph.relations)
        return message

    def of_changes(self, graph: SceneGraph, changes: Changes, stamp: Time, since: int) -> Any:
        """The same, with only the objects and relations that were added or updated."""
        objects = (*changes.added_objects, *changes.updated_objects)
        relations = (*changes.added_relations, *changes.updated_relations)
        message = self._bare(graph, changes, stamp, since)
        message.objects = [object_message(graph.objects[key]) for key in objects]
        message.relations = [relation_message(graph.relations[key]) for key in relations]
        return message

    def _bare(self, graph: SceneGraph, changes: Changes, stamp: Time, since: int | None) -> Any:
        extras = [("event", event) for event in changes.events]
        extras += [("keyframes", " ".join(map(str, changes.keyframes)))] * bool(changes.keyframes)
        extras += [("up", " ".join(f"{axis:.6g}" for axis in graph.up))] if graph.up else []
        extras += [] if since is None else [("since", str(since))]
        return msg.SceneGraph(
            header=Header(stamp=stamp, frame_id=graph.frame_id or ""),
            map_id=graph.map_id,
            revision=int(graph.revision),
            aliases=self._aliases({pair[0]: pair for pair in graph.aliases.items()}),
            attributes=attribute_messages(extras),
            **{name: list(map(int, getattr(changes, name))) for name in _CHANGED},
        )


def _alias_message(pair: tuple[int, int]) -> Any:
    return msg.Alias(id=int(pair[0]), object_id=int(pair[1]))


def object_message(item: SceneObject) -> Any:
    message = msg.SceneObject(
        id=int(item.id),
        label=item.label,
        confidence=float(item.confidence),
        description=item.description,
        room=item.room,
        first_seen=time_message(item.first_seen_ns),
        last_seen=time_message(item.last_seen_ns),
        attributes=attribute_messages((item.attributes | _later_fields(item)).items()),
    )
    if item.position:
        message.has_position = True
        message.position = xyz(Point, item.position)
        message.orientation = xyz(Quaternion, item.orientation or ())
        message.size = xyz(Vector3, item.size or ())
    if item.view_pose:
        message.has_view_pose = True
        message.view_pose = pose_message(item.view_pose.position, item.view_pose.orientation)
    return message


def _later_fields(item: SceneObject) -> dict[str, str]:
    """What the released message has no field for."""
    fields = {
        "room_id": "" if item.room_id is None else str(item.room_id),
        "position_error": "" if item.position_error is None else str(item.position_error),
        "doubt": item.doubt,
        "front": json.dumps(item.front) if item.front else "",
        "surfaces": json.dumps(list(map(asdict, item.surfaces))) if item.surfaces else "",
        "categories": ", ".join(item.categories),
    }
    return {name: value for name, value in fields.items() if value}


def relation_message(relation: SceneRelation) -> Any:
    return msg.SceneRelation(
        id=int(relation.id),
        subject_id=int(relation.subject_id),
        predicate=relation.predicate,
        object_id=int(relation.object_id),
        confidence=float(relation.confidence),
        attributes=attribute_messages(relation.attributes.items()),
    )


def match_message(match: Match) -> Any:
    return msg.QueryMatch(
        object=object_message(match.object),
        score=float(match.score),
        matched_by=match.matched_by,
        relations=list(map(relation_message, match.relations)),
        related=list(map(object_message, match.related)),
        has_view=match.keyframe is not None,
        keyframe=int(match.keyframe or 0),
        image=match.image,
        box=list(map(float, match.box or (0, 0, 0, 0))),
        attributes=attribute_messages(
            [("distance", str(match.distance))] * (match.distance is not None)
        ),
    )


def read_message(message: Any) -> tuple[SceneGraph, Changes]:
    """Enough of a revision to describe it: ids, words and confidences."""
    objects = [
        SceneObject(id=o.id, label=o.label, confidence=o.confidence) for o in message.objects
    ]
    names = ("id", "subject_id", "predicate", "object_id", "confidence")
    relations = [SceneRelation(**{n: getattr(r, n) for n in names}) for r in message.relations]
    graph = SceneGraph(
        map_id=message.map_id,
        revision=message.revision,
        aliases={alias.id: alias.object_id for alias in message.aliases},
        objects={item.id: item for item in objects},
        relations={item.id: item for item in relations},
    )
    events = tuple(extra.value for extra in message.attributes if extra.key == "event")
    return graph, Changes(events=events, **{n: tuple(getattr(message, n)) for n in _CHANGED})


def xyz(kind: type, values: Sequence[float]) -> Any:
    """A Point, Vector3 or Quaternion; without values, its default."""
    return kind(**dict(zip("xyzw", map(float, values), strict=False)))


def pose_message(position: Sequence[float], orientation: Sequence[float]) -> Pose:
    return Pose(position=xyz(Point, position), orientation=xyz(Quaternion, orientation))


def time_message(stamp_ns: int) -> Time:
    seconds, nanoseconds = divmod(int(stamp_ns), 10**9)
    return Time(sec=max(-(2**31), min(seconds, 2**31 - 1)), nanosec=nanoseconds)


def attribute_messages(pairs: Iterable[tuple[str, str]]) -> list[Any]:
    return [msg.Attribute(key=key, value=value) for key, value in pairs]
