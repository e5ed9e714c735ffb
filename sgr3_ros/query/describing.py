"""A structured query in words, so that the asker sees what was run. Brackets show what goes with
what."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from sgr3_ros.core.text import one_line
from sgr3_ros.query.structured import (
    Filter,
    Order,
    Period,
    Point,
    Query,
    Range,
    Relation,
    RoomFilter,
    RoomOrder,
)
from sgr3_ros.query.words import LINKS

_OPENINGS = {
    None: "Find", "count": "Count", "look": "Describe", "size": "Measure",
    "distance": "Give the distance of", "first_seen": "Say when the map first saw",
    "last_seen": "Say when the map last saw", "before": "Give the earlier places of",
}  # fmt: skip
_GAPS = {"near": " [a gap of up to about 1 m]", "next to": " [a gap of up to about 0.5 m]"}
_SUPERLATIVES = {
    "distance": ("nearest", "farthest"), "height": ("shortest", "tallest"),
    "length": ("narrowest", "widest"), "volume": ("smallest", "biggest"),
    "area": ("smallest", "biggest"), "elevation": ("lowest", "highest"),
    "confidence": ("least certain", "most certain"), "first_seen": ("oldest", "newest"),
    "last_seen": ("longest unseen", "most recently seen"),
    "count": ("with the fewest", "with the most"),
}  # fmt: skip


def describe(query: Query) -> str:
    what = _rooms(query.rooms) if query.rooms else _things(query.where)
    if query.events and query.report != "before":
        kinds = " or ".join(query.events.kinds) or "changed"
        opening = "Count" if query.report == "count" else "List"
        return one_line(f'{opening} the events "{kinds}"{_period(query.events)}, for {what}.')
    when = _period(query.events) if query.events else ""
    return one_line(f"{_OPENINGS[query.report]} {what}{when}.")


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"


def _things(where: Filter | None) -> str:
    where = where or Filter()
    noun = where.label or (f"any {where.category}" if where.category else "")
    alternatives = " or ".join(map(_inner, where.any or ()))
    conditions = list(_conditions(where))
    if not noun and where.id is None and any(map(_has_noun, where.any or ())):
        noun = alternatives
    elif alternatives:
        conditions.insert(0, _either(where))
    noun = noun or ("anything" if where.id is None else "object")
    noun = f"{where.look} {noun.removeprefix('any')}" if where.look else noun
    noun += "" if where.id is None else f" {where.id}"
    text = " ".join(filter(None, [noun, " and ".join(conditions)]))
    return f"{text}, {_order(where.order)}" if where.order else text


def _has_noun(where: Filter) -> bool:
    return bool(where.label or where.category or where.id is not None or where.order)


def _inner(where: Filter | None) -> str:
    text = _things(where)
    is_plain = where is None or where.model_fields_set <= {"label", "look", "id", "category"}
    return text if is_plain else f"({text})"


def _either(where: Filter) -> str:
    return f"({' or '.join(map(_clause, where.any or ()))})"


def _clause(where: Filter) -> str:
    if _has_noun(where):
        return f"being {_inner(where)}"
    parts = [*filter(None, [where.look]), *([_either(where)] if where.any else [])]
    parts += _conditions(where)
    return parts[0] if len(parts) == 1 else f"({' and '.join(parts) or 'anything'})"


def _conditions(where: Filter) -> Iterator[str]:
    if where.label and where.category:
        yield f"in the category {where.category}"
    yield from map(_clause, where.all or ())
    if isinstance(where.room, RoomFilter):
        yield f"in {_inner_room(where.room)}"
    elif where.room is not None:
        yield f"in {'room ' * isinstance(where.room, int)}{where.room}"
    if where.relation:
        yield _relation(where.relation)
    if where.between:
        yield f"between {' and '.join(map(_inner, where.between))}"
    if where.distance:
        yield f"{_range(where.distance, ' m')} from {_target(where.distance.to)}"
    if size := where.size:
        yield f"{_range(size, ' m³' if size.measure == 'volume' else ' m')} in {size.measure}"
    if where.confidence:
        yield f"with a confidence of {_range(where.confidence)}"
    if where.time:
        yield where.time.what.replace("_", " ") + _period(where.time)
    if where.not_:
        yield f"not {_clause(where.not_)}".replace("not with ", "without ", 1)


def _relation(relation: Relation) -> str:
    other = _counted(relation.count, relation.to)
    link = LINKS.get(relation.predicate)
    gap = _GAPS.get(link.rule, "") if link else ""
    if relation.inverse:
        return f"with {other} {relation.predicate} it{gap}"
    return f"{relation.predicate} {other}{gap}"


def _counted(count: Range | None, where: Filter | None) -> str:
    if count is None:
        return _inner(where)
    number = "no" if count.max == 0 else _range(count)
    return f"{number} {_inner(where).replace('anything', 'things', 1)}"


def _target(to: Filter | Point | None) -> str:
    if isinstance(to, Filter):
        return _inner(to)
    return f"({', '.join(f'{value:g}' for value in to)})" if to else "the robot"


def _order(order: Order | RoomOrder) -> str:
    word = _SUPERLATIVES[order.by][order.descending]
    if isinstance(order, Order) and order.by == "distance":
        word += f" {'from' if order.descending else 'to'} {_target(order.to)}"
    elif isinstance(order.of, Relation):
        word += f" of [{_relation(order.of)}]"
    elif order.by == "count":
        word += f" of {_inner(order.of)}"
    after = f", after the first {order.skip}" if order.skip else ""
    return (f"the {order.take} {word}" if order.take else f"first the {word}").replace(
        "the 1 ", "the one ", 1
    ) + after


def _rooms(where: RoomFilter) -> str:
    noun = where.name or ("rooms" if where.id is None else "room")
    noun += "" if where.id is None else f" {where.id}"
    text = " ".join(filter(None, [noun, " and ".join(_room_conditions(where))]))
    if where.any and where.model_fields_set == {"any"}:
        text = " or ".join(map(_inner_room, where.any))
    return f"{text}, {_order(where.order)}" if where.order else text


def _inner_room(where: RoomFilter) -> str:
    return _rooms(where) if where.model_fields_set <= {"name", "id"} else f"({_rooms(where)})"


def _room_clause(where: RoomFilter) -> str:
    if where.name or where.id is not None or where.order:
        return f"being {_inner_room(where)}"
    parts = list(_room_conditions(where))
    return parts[0] if len(parts) == 1 else f"({' and '.join(parts) or 'any room'})"


def _room_conditions(where: RoomFilter) -> Iterator[str]:
    if where.here:
        yield "where the robot is"
    if where.floor is not None:
        yield f"on floor {where.floor}"
    yield from map(_room_clause, where.all or ())
    if where.any:
        yield f"({' or '.join(map(_room_clause, where.any))})"
    if where.next_to:
        yield f"next to {_inner_room(where.next_to)}"
    if where.contains or where.count:
        yield f"containing {_counted(where.count, where.contains)}"
    if where.not_:
        yield f"not {_room_clause(where.not_)}"


def _range(bounds: Range, unit: str = "") -> str:
    low, high = (None if end is None else f"{end:.4g}" for end in (bounds.min, bounds.max))
    if low and high:
        return f"{low}{unit}" if low == high else f"{low} to {high}{unit}"
    return f"at least {low}{unit}" if low else f"at most {high}{unit}"


def _period(period: Period) -> str:
    ends = (("since", period.since), ("until", period.until))
    return "".join(f" {word} {local_time(moment)}" for word, moment in ends if moment)
