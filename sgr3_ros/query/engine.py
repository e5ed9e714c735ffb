"""Answers questions about one revision of a graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.graph.doubt import doubt_about
from sgr3_ros.graph.model import SceneEvent, SceneGraph
from sgr3_ros.graph.names import counted, listed, name_of, room_name
from sgr3_ros.graph.support import is_support
from sgr3_ros.query import reports
from sgr3_ros.query.answer import Answer, Match, Status
from sgr3_ros.query.describing import describe
from sgr3_ros.query.english.reader import read_english
from sgr3_ros.query.english.tokens import NotUnderstood
from sgr3_ros.query.history import History
from sgr3_ros.query.index import Index
from sgr3_ros.query.naming import Finder, Naming
from sgr3_ros.query.referring import Referee
from sgr3_ros.query.routes import ends_of, route_answer
from sgr3_ros.query.selection import Selection
from sgr3_ros.query.space import area_of
from sgr3_ros.query.structured import EventFilter, Query, RoomFilter, predicates_of, read_query
from sgr3_ros.query.translating import Translator, translated
from sgr3_ros.query.verdict import ANY, Fit
from sgr3_ros.query.words import plain

MAX_QUESTION_LENGTH = 600
_LONGEST_PARSED = 300
"""Parsing takes cubic time, and a longer text is a description anyway."""
_BEST = "These are the best {} of {} matches."
_DESCRIBED = Fit(0.8, "relation")
_ABSENT = "Nothing in the map matches"
_LOOK_AGAIN = "`sgr3 search` looks for it in the pictures."
_NO_HISTORY = "This map keeps no history: it was made before maps did, or by another system."
_NO_POSITIONS = "There are no positions: depth or camera poses were neither given nor estimated."


@dataclass
class _Findings:
    objects: dict[int, Fit]
    """Best first."""
    count: int
    unsure: dict[int, str]
    why_none: str
    notes: list[str] = field(default_factory=list)
    rooms: list[int] | None = None
    events: list[SceneEvent] = field(default_factory=list)
    is_open: bool = False
    """More may fit than the map can show."""


class QueryEngine:
    def __init__(
        self,
        graph: SceneGraph,
        folder: Path,
        looks: Finder,
        events: Callable[[], Sequence[SceneEvent]] = tuple,
        translator: Translator | None = None,
    ) -> None:
        self._graph, self._looks, self._translator = graph, looks, translator
        self.index = Index(graph)
        self._history = History(self.index, events)
        self._image = cache(lambda name: str(folder / name))
        self._parts: dict[int, dict[str, Any]] = {}

    def ask(
        self,
        text: str,
        limit: int = 0,
        origin: Sequence[float] | None = None,
        it: int | None = None,
        now: datetime | None = None,
    ) -> Answer:
        if len(text) > MAX_QUESTION_LENGTH or not any(c.isalnum() for c in text):
            raise InputError(
                f"Give a question in words, of at most {MAX_QUESTION_LENGTH} characters, such as "
                '"cup on the table".'
            )
        _check(limit, origin)
        now = now or datetime.now().astimezone()
        if ends := ends_of(text):
            return route_answer(text, [self._rooms_for(end, origin) for end in ends], self.index)
        look = Naming(self.index, lambda *_: None, lambda _: None).by_look
        referee = Referee(text, self.index, look, lambda i: self._match(i, _DESCRIBED, None))
        try:
            if len(text) > _LONGEST_PARSED:
                raise NotUnderstood(text[:20] + "…", "Only a description may be so long.")
            query = read_english(text, self.index, now, it)
        except NotUnderstood as refusal:
            strict = self._answer(text=text, status="not_understood", note=str(refusal))
        else:
            strict = self.run(query, 0, origin, text, guesses_nouns=not referee.knows_all_words)
        answer = referee.settle(strict)
        if answer.status == "not_understood" and self._translator:
            answer = self._by_a_model(answer, self._translator, origin, now)
        if (
            answer.status == "not_found"
            and answer.note.startswith(_ABSENT)
            and self._graph.keyframes
        ):
            answer = replace(answer, note=f"{answer.note} {_LOOK_AGAIN}")
        return _limited(answer, limit)

    def _rooms_for(self, words: str, origin: Sequence[float] | None) -> Answer:
        """Those that the words name, or that hold the things which they name."""
        if words and plain(words) not in self.index.room_words:
            return self.ask(words, 0, origin)
        return self.run({"rooms": {"name": words} if words else {"here": True}}, 0, origin)

    def _by_a_model(
        self, refusal: Answer, translator: Translator, origin: Sequence[float] | None, now: datetime
    ) -> Answer:
        try:
            query = translated(refusal.text, self.index, now, translator)
            answer = self.run(query, 0, origin, refusal.text)
        except Sgr3Error as error:
            return replace(refusal, note=f"{refusal.note} The VLM could not help. {error}")
        note = "The VLM wrote this query, so check how it was understood."
        return replace(answer, note=f"{note} {answer.note}".strip())

    def run(
        self,
        given: Query | Mapping[str, Any] | str,
        limit: int = 0,
        origin: Sequence[float] | None = None,
        text: str = "",
        *,
        guesses_nouns: bool = True,
    ) -> Answer:
        """With `guesses_nouns`, a label that no word of the map fits is sought by its meaning."""
        query = read_query(given)
        _check(limit, origin)
        for predicate in predicates_of(query):
            if plain(predicate) not in self.index.links:
                raise InputError(
                    f'There is no predicate "{predicate[:40]}". Give on, in, near, next to, under, '
                    "above, holding, left of, bigger than, or any that the map has."
                )
        limit = min(filter(None, (limit, query.limit)), default=0)
        index = self._history.with_the_gone if query.events else self.index
        looks: Finder = lambda phrase, noun, among: (  # noqa: E731
            self._looks(phrase, noun, among) if noun or guesses_nouns else None
        )
        selection = Selection(index, self._history, looks, origin)
        if query.rooms:
            found = self._rooms(query, query.rooms, selection)
        elif query.events:
            found = self._events(query, query.events, selection)
        else:
            found = self._objects(query, selection, origin)
        ids = list(found.objects)[: limit or None]
        matches = [self._match(i, found.objects[i], selection.distances.get(i)) for i in ids]
        rooms = found.rooms
        if rooms is None:
            room_of = self.index.room_of
            rooms = list(dict.fromkeys(room_of[i] for i in ids if i in room_of))
        status: Status = "found" if found.count else "not_found"
        if not found.count and (found.unsure or found.is_open):
            status = "cannot_tell"
        notes = [
            found.why_none if status == "not_found" else "",
            *found.notes,
            reports.spelled_out(query.report, matches, self.index),
            *selection.remarks,
            *reports.doubts(found.unsure, lambda i: name_of(index.graph.objects[i])),
        ]
        if query.expect and found.count and not query.expect.has(found.count):
            notes.insert(0, f"The question names another number: the map has {found.count}.")
        if 0 < limit < found.count:
            notes.append(_BEST.format(limit, found.count))
        placeless = matches and all(match.object.position is None for match in matches)
        if placeless or any(
            "position" in lack or "size" in lack for lack in {*found.unsure.values()}
        ):
            if not self.index.boxes:
                notes.append(_NO_POSITIONS)
            elif placeless:
                notes.append("No match has a position in the map's frame.")
        return self._answer(
            text=text,
            matches=tuple(matches),
            note=" ".join(dict.fromkeys(filter(None, notes))),
            status=status,
            understood_as=describe(query),
            count=found.count,
            rooms=tuple(self.index.rooms[i] for i in rooms[: limit or None]),
            events=tuple(found.events[: limit or None]),
            unsure=tuple(
                sorted(found.unsure, key=lambda i: (-index.graph.objects[i].confidence, i))
            ),
            query=query.model_dump(mode="json", by_alias=True, exclude_unset=True),
        )

    def _answer(self, **fields: Any) -> Answer:
        graph = self._graph
        return Answer(
            map_id=graph.map_id, revision=graph.revision, frame_id=graph.frame_id, **fields
        )

    def _objects(
        self, query: Query, selection: Selection, origin: Sequence[float] | None
    ) -> _Findings:
        objects, verdict = self._graph.objects, selection.objects(query.where)
        if query.report in ("size", "look"):
            lacks = {i: reports.lacks_for(query.report, objects[i]) for i in verdict.fits}
            verdict.unsure |= {i: lack for i, lack in lacks.items() if lack}
            verdict.fits = {i: fit for i, fit in verdict.fits.items() if not lacks[i]}
        fits = verdict.fits if query.where and query.where.order else self._by_score(verdict.fits)
        found = _Findings(fits, len(fits), verdict.unsure, verdict.why_none or "The map is empty.")
        if query.report == "count" and fits:
            least = "At least " if verdict.unsure else ""
            found.notes.append(f"{least}{len(fits)}: {reports.tally([objects[i] for i in fits])}.")
            if query.where and query.where.room:
                found.notes.append(reports.by_room(fits, self.index))
        if (error := self._graph.geometry.scale_error) and query.report in ("size", "distance"):
            selection.remark(f"The scale is estimated, so lengths may be {error:.0%} off.")
        named = query.where and (query.where.label or query.where.id is not None)
        if named and not fits and self._graph.events:
            found.events = self._departures(query, origin)
            found.notes += [f"{reports.event_sentence(e, self.index)}." for e in found.events[:3]]
        return found

    def _departures(self, query: Query, origin: Sequence[float] | None) -> list[SceneEvent]:
        """Where a thing that is not in the map used to be."""
        index = self._history.with_the_gone
        if index is self.index:
            return []
        ids = Selection(index, self._history, lambda *_: None, origin).objects(query.where).fits
        gone = self._history.matching(["gone"], EventFilter())
        return [e for e in gone if e.object_id in ids and not self._graph.find(e.object_id)]

    def _rooms(self, query: Query, where: RoomFilter, selection: Selection) -> _Findings:
        verdict, index = selection.rooms.select(where), self.index
        contents, rooms = selection.rooms.contents, list(verdict.fits)
        inside = {i: f for i, f in contents.fits.items() if index.room_of.get(i) in verdict.fits}
        found = _Findings(self._by_score(inside), len(rooms), contents.unsure, verdict.why_none)
        found.rooms, found.is_open = rooms, bool(verdict.unsure or not index.rooms)
        found.notes = reports.doubts(verdict.unsure, lambda i: room_name(index.rooms[i]))
        if query.report == "size":
            areas = {i: area_of(index.outlines[i]) for i in rooms if i in index.outlines}
            found.notes += [f"{room_name(index.rooms[i])}: {a:.1f} m²." for i, a in areas.items()]
            unknown = {i: "no outline" for i in rooms if i not in areas}
            found.notes += reports.doubts(unknown, lambda i: room_name(index.rooms[i]))
            found.rooms, found.count, found.is_open = (
                list(areas),
                len(areas),
                found.is_open or bool(unknown),
            )
        if not index.rooms:
            found.notes.append("The map knows no rooms.")
        elif self._graph.rooms and query.report == "count" and rooms:
            found.notes.insert(0, f"{counted(len(rooms), 'room')}.")
        elif not self._graph.rooms and query.report == "count" and rooms:
            types = listed([room_name(index.rooms[i]) for i in rooms])
            found.notes.append(f"This map has types of room ({types}), and cannot count rooms.")
            found.count, found.rooms, found.objects, found.is_open = 0, [], {}, True
        return found

    def _events(self, query: Query, wanted: EventFilter, selection: Selection) -> _Findings:
        history, objects = self._history, self._graph.objects
        happened = history.matching(wanted.kinds, wanted)
        if query.where and query.where.model_fields_set - {"label", "id", "look"}:
            moves = (event for event in happened if event.kind == "moved")
            selection.rooms_left = [
                (history.subject_of(e), history.room_at(e.origin)) for e in moves
            ]
        verdict = selection.objects(query.where)
        if not history.is_kept and verdict.possible():
            moved = [name_of(objects[i]) for i in verdict.fits if "moved" in objects[i].attributes]
            notes = [_NO_HISTORY, f"Known to have moved: {listed(moved)}." if moved else ""]
            return _Findings({}, 0, {}, "", notes, is_open=True)
        events = [event for event in happened if history.subject_of(event) in verdict.fits]
        subjects = dict.fromkeys(map(history.subject_of, happened))
        fits = {i: verdict.fits[i] for i in subjects if i in verdict.fits and i in objects}
        unsure = {i: lack for i, lack in verdict.unsure.items() if i in subjects}
        why_none = "No such change is recorded." if verdict.possible() else verdict.why_none
        found = _Findings(fits, len(events), unsure, why_none, events=events)
        found.is_open = not history.is_kept
        if history.leaves_out_first_visit(wanted) and "added" in (wanted.kinds or ["added"]):
            found.notes.append("What the first visit found is left out. Name a time to include it.")
        if query.report == "before" and verdict.fits and not events:
            why_none = "It has not been seen anywhere else" + " since then" * bool(wanted.since)
            found.why_none = f"{why_none}."
            if wanted.since:  # so it was where it is
                found.objects = {i: fit for i, fit in verdict.fits.items() if i in objects}
                found.count, found.notes = len(found.objects), [found.why_none]
        elif query.report == "before":
            found.notes = [f"{reports.event_sentence(event, self.index)}." for event in events[:3]]
        elif query.report == "count" and events:
            found.notes.insert(0, f"{counted(len(events), 'event')}.")
        if not history.is_kept:
            found.notes.append(_NO_HISTORY)
        return found

    def _by_score(self, fits: Mapping[int, Fit]) -> dict[int, Fit]:
        objects = self._graph.objects
        order = sorted((-fit.score * objects[i].confidence, i) for i, fit in fits.items())
        return {i: fits[i] for _, i in order}

    def _match(self, id_: int, fit: Fit, distance: float | None) -> Match:
        parts = self._parts.get(id_) or self._parts.setdefault(id_, self._parts_of(id_, ANY))
        if fit.relations and fit.relations != (parts["relations"][0].id,):
            parts = self._parts_of(id_, fit)
        return Match(
            score=round(fit.score * parts["object"].confidence, 3),
            matched_by=fit.by,
            distance=None if distance is None else round(distance, 3),
            **parts,
        )

    def _parts_of(self, id_: int, fit: Fit) -> dict[str, Any]:
        item = self._graph.objects[id_]
        doubt = doubt_about(item)
        relations = sorted(
            self.index.relations[id_],
            key=lambda r: (
                r.id not in fit.relations,
                not is_support(r),
                r.subject_id != id_,
                -r.confidence,
            ),
        )
        ends = dict.fromkeys(
            r.object_id if r.subject_id == id_ else r.subject_id for r in relations
        )
        view = item.sightings[0] if item.sightings else None
        keyframe = self._graph.keyframes.get(view.keyframe) if view else None
        return {
            "object": replace(item, doubt=doubt) if doubt != item.doubt else item,
            "relations": tuple(relations),
            "related": tuple(self._graph.objects[i] for i in ends if i != id_),
            "keyframe": view.keyframe if view else None,
            "box": view.box if view else None,
            "image": self._image(keyframe.image) if keyframe and keyframe.image else "",
        }


def _check(limit: int, origin: Sequence[float] | None) -> None:
    if limit < 0:
        raise InputError("The limit cannot be negative. Give 0 for all matches.")
    if origin is not None and not (len(origin) in (2, 3) and all(abs(v) < 1e9 for v in origin)):
        raise InputError("Give the robot's place as X,Y or X,Y,Z, in metres.")


def _limited(answer: Answer, limit: int) -> Answer:
    if not 0 < limit < answer.count:
        return answer
    matches = answer.matches[:limit]
    rooms = answer.rooms[:limit]
    if "rooms" not in (answer.query or {}):
        shown = {match.object.room_id for match in matches}
        rooms = tuple(room for room in answer.rooms if room.id in shown or room.id < 0)
    note = f"{answer.note} {_BEST.format(limit, answer.count)}".strip()
    return replace(answer, matches=matches, rooms=rooms, events=answer.events[:limit], note=note)
