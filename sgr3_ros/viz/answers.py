"""A query's answer, for people and for programs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, timedelta, timezone

from sgr3_ros.core.values import Vector
from sgr3_ros.graph.names import name_of, one_line
from sgr3_ros.query.answer import Answer, Match

_MAX_RELATIONS = 5
_YEAR_2000_NS = 946_684_800 * 10**9


def answer_json(answer: Answer) -> str:
    return json.dumps({"format": "sgr3-answer", "version": 1, **asdict(answer)})


def format_answer(answer: Answer) -> str:
    if not answer.matches:
        return f"No match. {answer.note}".strip()
    blocks = ["\n".join(_lines(match, answer.frame_id)) for match in answer.matches]
    return "\n\n".join(filter(None, [*blocks, answer.note]))


def format_stamp(stamp_ns: int) -> str:
    """A date where the stamp is one. Videos and simulators count from 0."""
    if not _YEAR_2000_NS < stamp_ns < 2**63:
        return f"at {stamp_ns / 1e9:.1f} s"
    moment = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=stamp_ns // 10**9)
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def _lines(match: Match, frame_id: str | None) -> Iterator[str]:
    item, frame = match.object, f"in frame {one_line(frame_id or '?')}"
    yield f"{name_of(item)}  (score {match.score:.2f}, by {match.matched_by})"
    names = {other.id: name_of(other) for other in (item, *match.related)}
    relations = [
        f"{names[r.subject_id]} {one_line(r.predicate)} {names[r.object_id]}  (relation {r.id})"
        for r in match.relations
    ]
    if len(relations) > _MAX_RELATIONS + 1:
        relations[_MAX_RELATIONS:] = [f"and {len(relations) - _MAX_RELATIONS} more"]
    pose = item.view_pose
    rows = {
        "looks": one_line(item.description),
        "room": one_line(item.room),
        "position": f"{_metres(item.position)} {frame}" if item.position else "none",
        "seen from": f"{_metres(pose.position)} {frame}" if pose else "",
        "last seen": format_stamp(item.last_seen_ns),
        "best view": one_line(match.image),
        "relations": f"\n{'':13}".join(relations),
    }
    yield from (f"  {name:<11}{value}" for name, value in rows.items() if value)


def _metres(point: Vector) -> str:
    return "({:.2f}, {:.2f}, {:.2f}) m".format(*point)
