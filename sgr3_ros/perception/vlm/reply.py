"""Reads what can be trusted out of a model's reply, however damaged."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice, pairwise
from typing import Any

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.observation import ObservedObject, ObservedRelation
from sgr3_ros.core.ontology import categories_of, kind_of, normalise
from sgr3_ros.core.text import MAX_WORD_LENGTH, one_line
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.perception.vlm.schema import BOX_SCALE, MAX_DESCRIPTION_LENGTH, ReplyForm

SCORE = 0.8
"""A model's own confidence is not worth its tokens: every claim gets this, and fusion tallies."""
MAX_ITEMS = 2000
MAX_LISTS = 16
"""Twice the images of a request, since a model may write a list for each."""
_REPEAT_TOLERANCE = 0.15
"""Boxes whose sides differ by less than this share of their size are one box, repeated."""
_LOOP = 8
"""This many boxes of one label, each the last one moved by the same step, may be a loop."""

_OBJECTS = re.compile(r'"objects"\s*:\s*\[')
_BARE_LIST = re.compile(r'\[(?=\s*\{\s*"(bbox_2d|label)")')
"""Qwen3-VL's own form for boxes, to which it falls back where no schema is enforced."""
_RELATIONS = re.compile(r'"relations"\s*:\s*\[')
_GAP = re.compile(r"[\s,]*")
_RELATION = re.compile(r"#?([0-9]{1,9}) (.+) #?([0-9]{1,9})")
_AFTER_A_LIST = re.compile(r"\]\s*,\s*$")


class _Several(list[dict[str, Any]]):
    """Items that a model wrote as one JSON object, by repeating its keys."""


def _unmerged(pairs: list[tuple[str, Any]]) -> dict[str, Any] | _Several:
    """JSON parsers keep only the last value of a key. Here a repeated key starts the next item."""
    items = _Several([{}])
    for key, value in pairs:
        if key in items[-1]:
            items.append({})
        items[-1][key] = value
    for before, item in pairwise(items):  # a label may be given once for several boxes
        item.update({key: before[key] for key in ("label", "img") if key in before.keys() - item})
    return items if items[1:] else items[0]


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_unmerged)


@dataclass
class Reading:
    objects: list[ObservedObject] = field(default_factory=list)
    relations: list[ObservedRelation] = field(default_factory=list)
    repairs: Counter[str] = field(default_factory=Counter)
    """What was dropped or mended, by kind."""


def read_reply(text: str, form: ReplyForm, images: int, known_ids: Collection[int]) -> Reading:
    """Raises `Sgr3Error` unless the reply has a usable object or says that there are none."""
    answer = without_reasoning(text)
    # Prose may quote the form or hold a draft, and a loop may start over: take the fullest.
    opening = _OBJECTS if _OBJECTS.search(answer) else _BARE_LIST
    drafts = _drafts(answer, opening)
    readings = [_Reader(form, images, known_ids).read(answer, lists) for lists in drafts]
    best = max(reversed(readings), key=lambda r: len(r.objects) + len(r.relations), default=None)
    if best is None or (not best.objects and best.repairs):
        raise Sgr3Error(f"The VLM's reply holds no usable object. It begins {text[:200]!r}.")
    others = (thing for reading in readings for thing in reading.objects)
    best.repairs += Counter(
        objects_in_other_drafts=sum(
            not any(_repeats(thing.label, thing.boxes, kept) for kept in best.objects)
            for thing in others
        )
    )
    return best


def _drafts(text: str, opening: re.Pattern[str], start: int = 0) -> list[list[int]]:
    """For each JSON object that has this list, where it opens: more than once if its key does."""
    drafts: list[list[int]] = []
    for match in islice(opening.finditer(text, start), MAX_LISTS):
        if not (drafts and _AFTER_A_LIST.search(text[max(match.start() - 80, 0) : match.start()])):
            drafts.append([])
        drafts[-1].append(match.end())
    return drafts


def without_reasoning(text: str) -> str:
    """The chat template may have supplied the opening tag, and a cut may take the closing one."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def bounded(text: object, most: int) -> str:
    if not isinstance(text, str):
        return ""
    return one_line(text[: 4 * most])[:most].rstrip()


class _Reader:
    def __init__(self, form: ReplyForm, images: int, known_ids: Collection[int]) -> None:
        self._form, self._images, self._known_ids = form, images, known_ids
        self._settings = form.settings
        self._reading = Reading()
        self._repairs = self._reading.repairs
        self._places: dict[int | None, int | None] = {}
        """Where in the reading each of the reply's numbers went. None is a dropped object."""
        self._latest: dict[int, dict[int, Box]] = {}
        """By place, the boxes of an object's last repeat: a loop may slide away from the first."""

    def read(self, text: str, lists: Sequence[int]) -> Reading:
        items = [item for start in lists for item in self._items(text, start)]
        ran_out = "broken_lists" in self._repairs or len(items) >= self._settings.max_objects
        looped, latest = _looped(items, ran_out=ran_out), None
        for number, item in enumerate(items):
            if number in looped:
                self._repairs["repeats"] += 1
            elif isinstance(item, dict):
                latest = self._add_object(item)
            else:
                self._repairs["bad_objects"] += 1
                continue
            self._places.setdefault(_whole(item.get("n")), latest)
        self._places.pop(None, None)
        for place, thing in enumerate(self._reading.objects):
            self._places.setdefault(thing.known_id, place)  # Models also relate by known id.
        for start in (_drafts(text, _RELATIONS, lists[0]) or _drafts(text, _RELATIONS) or [[]])[0]:
            for item in self._items(text, start):
                self._add_relation(item)
        return self._reading

    def _items(self, text: str, at: int) -> list[Any]:
        """The complete items of the array that opens just before `at`."""
        items: list[Any] = []
        while len(items) < MAX_ITEMS:
            at = gap.end() if (gap := _GAP.match(text, at)) else at
            if text.startswith("]", at):
                return items
            try:
                item, at = _DECODER.raw_decode(text, at)
            except (ValueError, RecursionError):
                break
            items += _apart([item])
        self._repairs["broken_lists"] += 1
        return items

    def _add_object(self, item: dict[str, Any]) -> int | None:
        """Its place. A further box in one image is another thing of its kind."""
        vlm = self._settings
        words = [item.get("label"), *_listed(item.get("also"))[: vlm.label_alternatives]]
        labels = _allowed(words, self._form.labels, vlm.open_labels)
        first, *others = self._boxes(item)
        if not labels or not first:
            self._repairs["bad_objects"] += 1
            return None
        place = self._add(item, labels, first)
        for boxes in others:
            self._add(item | {"known": None}, labels, boxes)
        return place

    def _add(self, item: dict[str, Any], labels: list[str], boxes: dict[int, Box]) -> int | None:
        vlm, objects = self._settings, self._reading.objects
        for place, other in enumerate(objects):
            last = replace(other, boxes=self._latest.get(place, {}))
            if _repeats(labels[0], boxes, other) or _repeats(labels[0], boxes, last):
                self._repairs["repeats"] += 1
                self._latest[place] = boxes
                return place
        if len(objects) == vlm.max_objects:
            self._repairs["over_limit"] += 1
            return None
        known_id = _whole(item.get("known"))
        if known_id is not None and known_id not in self._known_ids:
            self._repairs["unknown_ids"] += 1
            known_id = None
        objects.append(
            ObservedObject(
                label=labels[0],
                boxes=boxes,
                score=SCORE,
                alternatives=_ranked(labels[1:]),
                description=bounded(item.get("desc"), 2 * MAX_DESCRIPTION_LENGTH),
                known_id=known_id,
            )
        )
        return len(objects) - 1

    def _boxes(self, item: dict[str, Any]) -> list[dict[int, Box]]:
        """By image: its own, and then each that comes second in an image."""
        boxes: list[dict[int, Box]] = [{}]
        # Left to itself, Qwen3-VL puts `bbox_2d` in the object.
        for entry in _apart(_listed(item.get("boxes")))[:MAX_ITEMS] or [item]:
            fields = entry if isinstance(entry, dict) else {}
            number = 1 if self._images == 1 else _whole(fields.get("img"))
            box = self._box(_listed(fields.get("bbox_2d")))
            if not (box and number and 1 <= number <= self._images):
                self._repairs["bad_boxes"] += 1
            elif number - 1 in boxes[0]:
                boxes.append({number - 1: box})
            else:
                boxes[0][number - 1] = box
        return boxes

    def _box(self, corners: list[Any]) -> Box | None:
        if len(corners) != 4 or not all(type(c) in (int, float) and abs(c) < 1e6 for c in corners):
            return None
        x1, y1, x2, y2 = (min(max(c, 0), BOX_SCALE) for c in corners)
        if min(abs(x2 - x1), abs(y2 - y1)) < 2:
            return None
        if x1 > x2 or y1 > y2:
            self._repairs["reversed_boxes"] += 1
        left, right = sorted((x1 / BOX_SCALE, x2 / BOX_SCALE))
        top, bottom = sorted((y1 / BOX_SCALE, y2 / BOX_SCALE))
        return left, top, right, bottom

    def _add_relation(self, item: Any) -> None:
        vlm, relations = self._settings, self._reading.relations
        match = _RELATION.fullmatch(bounded(item, 1000))
        if not match:
            self._repairs["bad_relations"] += 1
            return
        subject, target = self._places.get(int(match[1])), self._places.get(int(match[3]))
        words = match[2].split("|")[: 1 + vlm.predicate_alternatives]
        ranked = _allowed(words, self._form.predicates, vlm.open_predicates)
        if subject is None or target is None or subject == target or not ranked:
            self._repairs["bad_relations"] += 1
        elif any(
            (r.subject, r.predicate, r.object) == (subject, ranked[0], target) for r in relations
        ):
            self._repairs["repeats"] += 1
        elif len(relations) == vlm.max_relations:
            self._repairs["over_limit"] += 1
        else:
            relations.append(
                ObservedRelation(
                    subject=subject,
                    predicate=ranked[0],
                    object=target,
                    score=SCORE,
                    alternatives=_ranked(ranked[1:]),
                )
            )


def _allowed(words: Sequence[Any], vocabulary: Sequence[str], is_open: bool) -> list[str]:
    """The distinct words. A closed vocabulary takes a synonym or a narrower word as its own."""
    cleaned = (normalise(bounded(word, MAX_WORD_LENGTH)) for word in words)
    kept = (w if is_open or w in vocabulary else _synonym(w, vocabulary) for w in cleaned)
    return list(dict.fromkeys(filter(None, kept)))


def _synonym(word: str, vocabulary: Sequence[str]) -> str:
    for kind in map(kind_of, (word, *categories_of(word))):
        if kind in vocabulary:
            return kind
        if synonym := next((other for other in vocabulary if kind_of(other) == kind), ""):
            return synonym
    return ""


def _looped(items: Sequence[Any], *, ran_out: bool) -> set[int]:
    """The places of the items that a loop made, but for its first.

    A row of like things can be as regular as a loop. But its boxes do not lie on top of each
    other, and it does not go on until the reply runs out.
    """
    looped: set[int] = set()
    steps = [(place, _step(*pair)) for place, pair in enumerate(pairwise(items), start=1)]
    for step, group in groupby(steps, key=lambda entry: entry[1]):
        places = [place for place, _ in group]
        if step and len(places) + 1 >= _LOOP:
            across, down, width, height = step
            piled = 2 * abs(across) <= width and 2 * abs(down) <= height
            if piled or (ran_out and places[-1] == len(items) - 1):
                looped.update(places)
    return looped


def _step(before: Any, after: Any) -> tuple[float, ...] | None:
    """How far a box has moved, and its size, if two items differ in no more than that."""
    try:
        a, b = ((item.get("boxes") or [item])[0]["bbox_2d"] for item in (before, after))
        left, top, right, bottom = (q - p for p, q in zip(a, b, strict=True))
        is_moved = before["label"] == after["label"] and (left, top) == (right, bottom)
        return (left, top, a[2] - a[0], a[3] - a[1]) if is_moved else None
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        return None


def _ranked(words: Sequence[str]) -> Ranking:
    """Scores that keep the model's order, and together stay under 1 - SCORE."""
    return tuple((word, (1 - SCORE) / 2**rank) for rank, word in enumerate(words, 1))


def _repeats(label: str, boxes: Mapping[int, Box], other: ObservedObject) -> bool:
    shared = boxes.keys() & other.boxes.keys()
    return label == other.label and any(_same(boxes[i], other.boxes[i]) for i in shared)


def _same(a: Box, b: Box) -> bool:
    sizes = (a[2] - a[0], a[3] - a[1]) * 2
    return all(abs(p - q) <= _REPEAT_TOLERANCE * s for p, q, s in zip(a, b, sizes, strict=True))


def _whole(value: Any) -> int | None:
    """A whole number, also one written as 7.0, "7" or "#7"."""
    written = str(value) if isinstance(value, int | float | str) else ""
    match = re.fullmatch(r"#?(-?[0-9]{1,9})(\.0)?", written)
    return int(match[1]) if match else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _apart(items: list[Any]) -> list[Any]:
    return [one for item in items for one in (item if isinstance(item, _Several) else [item])]
