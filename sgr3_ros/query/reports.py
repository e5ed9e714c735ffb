"""The sentences of an answer's note."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from sgr3_ros.core.text import coordinates, one_line
from sgr3_ros.graph.model import SceneEvent, SceneObject
from sgr3_ros.graph.names import listed, name_of, room_name
from sgr3_ros.query.answer import Match
from sgr3_ros.query.describing import local_time
from sgr3_ros.query.history import History
from sgr3_ros.query.index import Index, moment_of

_SPELLED_OUT = 5
_SILL_M = 0.12
"""A storey has one height, and its rooms' floors lie within this of that."""


def doubts(unsure: Mapping[int, str], name: Callable[[int], str]) -> list[str]:
    by_lack: dict[str, list[int]] = {}
    for id_ in sorted(unsure):
        by_lack.setdefault(unsure[id_], []).append(id_)
    return [
        f"Could not consider {listed([*map(name, ids[:6]), *[''] * (len(ids) - 6)], 6)}: {lack}."
        for lack, ids in by_lack.items()
    ]


def tally(objects: Sequence[SceneObject]) -> str:
    labels = Counter(item.label for item in objects).most_common()
    return listed([f"{one_line(label)} ×{number}" for label, number in labels])


def by_room(ids: Collection[int], index: Index) -> str:
    rooms = Counter(index.room_of[id_] for id_ in ids if id_ in index.room_of).most_common()
    counts = [f"{number} in {room_name(index.rooms[room])}" for room, number in rooms]
    return f"{listed(counts)}." if len(counts) > 1 else ""


def spelled_out(report: str | None, matches: Sequence[Match], index: Index) -> str:
    """What the question asked about each of the first matches."""
    facts = [(name_of(m.object), _fact(report, m, index)) for m in matches[:_SPELLED_OUT]]
    return " ".join(f"{name}: {fact}." for name, fact in facts if fact)


def lacks_for(report: str | None, item: SceneObject) -> str:
    """What keeps the map from giving that report on an object."""
    lacks = {
        "size": "" if item.size else "no size",
        "look": "" if item.description else "no description",
    }
    return lacks.get(report or "", "")


def seen_at(text: str, stamp_ns: int) -> str:
    moment = moment_of(text, stamp_ns)
    return local_time(moment) if moment else f"{stamp_ns / 1e9:.1f} s into its recording"


def event_sentence(event: SceneEvent, index: Index | None = None) -> str:
    """With `index`, places come with their rooms."""
    verbs = {"added": "appeared", "gone": "is gone", "corrected": "was corrected"}
    text = f"{one_line(event.label) or 'object'} {event.object_id} "
    text += verbs.get(event.kind, event.kind)
    for word, point in (("from", event.origin), ("to" if event.origin else "at", event.target)):
        if point:
            text += f" {word} {coordinates(point)}"
            if index and (room := History(index, tuple).room_at(point)) is not None:
                text += f" in {room_name(index.rooms[room])}"
    moment = moment_of(event.time)
    text += f": {one_line(event.detail).rstrip('.')}" if event.detail else ""
    return f"{text}, {local_time(moment)}" if moment else text


def _fact(report: str | None, match: Match, index: Index) -> str:
    item = match.object
    if report == "look":
        return one_line(item.description)
    if report == "size" and item.size:
        length, width = sorted(item.size[:2], reverse=True)
        size = f"{length:.2f} m long, {width:.2f} m wide and {item.size[2]:.2f} m tall"
        return f"{_top_of(item, index)}{size}, as far as seen"
    if report == "distance" and match.distance is not None:
        return f"{match.distance:.2f} m"
    if report == "first_seen":
        return f"first seen {seen_at(item.first_seen, item.first_seen_ns)}"
    return (
        f"last seen {seen_at(item.last_seen, item.last_seen_ns)}" if report == "last_seen" else ""
    )


def _top_of(item: SceneObject, index: Index) -> str:
    """Its legs may not have been seen, and what stands on it may be in its box."""
    outline, box = index.outlines.get(item.room_id or 0), index.boxes.get(item.id)
    if not (outline and box):
        return ""
    top_m = item.surfaces[0].height if item.surfaces else box.z + box.half_z
    part = "surface" if item.surfaces else "top"
    bottom_m = box.z - box.half_z
    floor_m = bottom_m if abs(bottom_m - outline[0][2]) < _SILL_M else outline[0][2]
    return f"its {part} is {top_m - floor_m:.2f} m above the floor, and it is "
