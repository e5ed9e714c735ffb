"""A query's answer, for people and for programs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, timedelta, timezone

from sgr3_ros.core.text import coordinates, one_line
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.doubt import doubt_about
from sgr3_ros.graph.graph_json import event_json
from sgr3_ros.graph.model import SceneObject
from sgr3_ros.graph.names import name_of, room_name
from sgr3_ros.query.answer import Answer, Match
from sgr3_ros.query.describing import local_time
from sgr3_ros.query.index import moment_of
from sgr3_ros.query.reports import event_sentence

_MAX_RELATIONS = 5
VERDICTS = {
    "not_found": "No match.",
    "cannot_tell": "Cannot tell.",
    "not_understood": "Not understood.",
}
_YEAR_2000_NS = 946_684_800 * 10**9


def answer_json(answer: Answer) -> str:
    events = list(map(event_json, answer.events))
    return json.dumps({"format": "sgr3-answer", "version": 1, **asdict(answer), "events": events})


def format_answer(answer: Answer) -> str:
    reading = answer.understood_as and f"Understood as: {answer.understood_as}"
    note = one_line(answer.note)
    if answer.status != "found":
        return f"{VERDICTS[answer.status]} {note}\n{reading}".strip()
    asked = answer.query or {}
    blocks = ["\n".join(_lines(match, answer)) for match in answer.matches]
    if "rooms" in asked or (answer.rooms and not answer.matches):
        blocks.insert(0, "\n".join(map(room_name, answer.rooms)))
    if answer.events:
        blocks = ["\n".join(event_sentence(event) for event in answer.events)]
    return "\n\n".join([*blocks, f"{note}\n{reading}".strip()])


def format_stamp(stamp_ns: int) -> str:
    """A date where the stamp is one. Videos and simulators count from 0."""
    if not _YEAR_2000_NS < stamp_ns < 2**63:
        return f"at {stamp_ns / 1e9:.1f} s"
    moment = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=stamp_ns // 10**9)
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def last_seen_of(item: SceneObject) -> str:
    moment = moment_of(item.last_seen)
    return local_time(moment) if moment else format_stamp(item.last_seen_ns)


def _lines(match: Match, answer: Answer) -> Iterator[str]:
    item, frame = match.object, f"in frame {one_line(answer.frame_id or '?')}"
    name = name_of(item) if item.id else f"{one_line(item.label)}, not in the map"
    yield f"{name}  (score {match.score:.2f}, by {match.matched_by})"
    names = {other.id: name_of(other) for other in (item, *match.related)}
    relations = [
        f"{names[r.subject_id]} {one_line(r.predicate)} {names[r.object_id]}  (relation {r.id})"
        for r in match.relations
    ]
    if len(relations) > _MAX_RELATIONS + 1:
        relations[_MAX_RELATIONS:] = [f"and {len(relations) - _MAX_RELATIONS} more"]
    pose = item.view_pose
    room = next((room for room in answer.rooms if room.id == item.room_id), None)
    rows = {
        "distance": "" if match.distance is None else f"{match.distance:.2f} m",
        "doubtful": doubt_about(item),
        "looks": one_line(item.description),
        "room": room_name(room) if room else one_line(item.room),
        "position": f"{_metres(item.position)} {frame}" if item.position else "none",
        "seen from": f"{_metres(pose.position)} {frame}" if pose else "",
        "last seen": last_seen_of(item),
        "best view": one_line(match.image),
        "relations": f"\n{'':13}".join(relations),
    }
    yield from (f"  {name:<11}{value}" for name, value in rows.items() if value)


def _metres(point: Vector) -> str:
    return f"{coordinates(point)} m"
