"""Answers questions about one revision of a graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import STRUCTURE, kind_of
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation
from sgr3_ros.graph.names import counted
from sgr3_ros.graph.support import is_support, support_tree
from sgr3_ros.query.answer import Answer, Fit, Match
from sgr3_ros.query.parser import Parser, Question
from sgr3_ros.query.words import LINKS, ROOMS, Link, kinds_for, plain, singular

MAX_QUESTION_LENGTH = 300
_AFTER_SUBJECT = re.compile(r" (?:on|in|near|next|beside|by|under|above|behind|against|at) .*")

Finder = Callable[[str, str, Collection[SceneObject]], dict[int, Fit]]
"""Given a phrase and its noun, if the map has that: the candidates that fit it."""


class QueryEngine:
    """Words are tried first. `looks`, which may load a model, is called only if they fail."""

    def __init__(self, graph: SceneGraph, folder: Path, looks: Finder) -> None:
        self._graph, self._folder, self._looks = graph, folder, looks
        self._by_label: dict[str, list[int]] = {}
        self._relations: dict[int, list[SceneRelation]] = {id_: [] for id_ in graph.objects}
        for item in graph.objects.values():
            self._by_label.setdefault(item.label, []).append(item.id)
        for relation in graph.relations.values():
            self._relations[relation.subject_id].append(relation)
            self._relations[relation.object_id].append(relation)
        predicates = {relation.predicate for relation in graph.relations.values()}
        rooms = {plain(room) for room in {item.room for item in graph.objects.values()}} - {""}
        self._parser = Parser(
            {singular(plain(label)) for label in self._by_label},
            {plain(p): Link(frozenset({p})) for p in predicates} | LINKS,
            {room: room for room in rooms} | ROOMS,
        )

    def ask(self, text: str, limit: int = 0) -> Answer:
        if len(text) > MAX_QUESTION_LENGTH or not plain(text):
            raise InputError(
                f"Give a question in words, of at most {MAX_QUESTION_LENGTH} characters, such as "
                '"cup on the table".'
            )
        if limit < 0:
            raise InputError("The limit cannot be negative. Give 0 for all matches.")
        graph = self._graph
        question, room = self._parser.parse(text)
        fits, note = self._solve(question)
        if room and fits:
            fits, note = self._in_room(fits, room)
        ranked = sorted(fits, key=lambda i: (-fits[i].score * graph.objects[i].confidence, i))
        matches = tuple(self._match(graph.objects[i], fits[i]) for i in ranked[: limit or None])
        notes = [note]
        if len(matches) < len(ranked):
            notes.append(f"These are the best {len(matches)} of {len(ranked)} matches.")
        if matches and all(match.object.position is None for match in matches):
            notes.append("There are no positions: those need depth and camera poses.")
        return Answer(
            text=text,
            map_id=graph.map_id,
            revision=graph.revision,
            frame_id=graph.frame_id,
            matches=matches,
            note=" ".join(filter(None, notes)),
        )

    def _solve(self, question: Question) -> tuple[dict[int, Fit], str]:
        """The objects that fit or, if none do, the reason."""
        fits = self._things(question.thing)
        if not fits:
            return {}, f'Nothing in the map matches "{question.thing or "anything"}".'
        if question.link is None or question.other is None:
            return fits, ""
        others, reason = self._solve(question.other)
        if not others:
            return {}, reason
        linked = {}
        for id_, fit in fits.items():
            scores = {
                relation.id: relation.confidence * others[other].score
                for relation in self._relations[id_]
                if (other := _other_end(relation, id_, question.link)) in others
            }
            if scores:
                by = "relation" if fit.by == "any" else fit.by
                linked[id_] = Fit(fit.score * max(scores.values()), by, tuple(scores))
        return linked, "" if linked else "The map has such objects, but not in that relation."

    def _in_room(self, fits: dict[int, Fit], room: str) -> tuple[dict[int, Fit], str]:
        """A close view of a cup says little about the room, so that of its table counts too."""
        objects = self._graph.objects
        rooms = {id_: plain(item.room) for id_, item in objects.items()}
        there = {id_ for id_, name in rooms.items() if ROOMS.get(name, name) == room}
        for id_, _, support in support_tree(self._graph):
            holder = support and objects[support.object_id]
            if holder and holder.id in there and holder.label not in STRUCTURE:
                there.add(id_)
        inside = {
            id_: fit._replace(by="room") if fit.by == "any" else fit
            for id_, fit in fits.items()
            if id_ in there
        }
        if inside:
            return inside, ""
        where = ", ".join(sorted({rooms[id_] or "no known room" for id_ in fits}))
        elsewhere = f"{counted(len(fits), 'object')} ({where})"
        return {}, f"None is in the {room}. Elsewhere: {elsewhere}."

    def _things(self, phrase: str) -> dict[int, Fit]:
        objects = self._graph.objects
        if not phrase:
            return dict.fromkeys(objects, Fit(1.0, "any"))
        if named := self._named(phrase):
            return named
        noun, _, number = phrase.rpartition(" ")
        if number.isdecimal():
            item = self._graph.find(int(number))
            agrees = item and (noun in ("", "object", "id") or item.id in self._named(noun))
            return {item.id: Fit(1.0, "id")} if item and agrees else {}
        related = {
            id_: Fit(0.8, "related") for kind in kinds_for(phrase) for id_ in self._named(kind)
        }
        return related or self._free_text(phrase)

    def _named(self, phrase: str) -> dict[int, Fit]:
        """By label, by synonym, or as the last word of a label: "table" finds "bedside table"."""
        wanted = singular(phrase)
        if wanted == "thing":  # as in "red thing"
            return dict.fromkeys(self._graph.objects, Fit(1.0, "any"))
        fits: dict[int, Fit] = {}
        kinds = {kind_of(phrase), kind_of(wanted)}
        for label, ids in self._by_label.items():
            word = singular(plain(label))
            if word == wanted:
                fits |= dict.fromkeys(ids, Fit(1.0, "label"))
            elif kinds & {kind_of(label), kind_of(word)}:
                fits |= dict.fromkeys(ids, Fit(0.9, "synonym"))
            elif word.endswith(f" {wanted}"):
                fits |= dict.fromkeys(ids, Fit(0.8, "label"))
        return fits

    def _free_text(self, phrase: str) -> dict[int, Fit]:
        """Where the phrase ends in a label, as "red cabinet" does, only those are candidates."""
        words = re.sub(r"^(?:some|any)thing (\w+)$", r"\1 thing", phrase).split()
        splits = ((words[:i], " ".join(words[i:])) for i in range(1, len(words)))
        qualities, noun = next((s for s in splits if self._named(s[1])), (words, ""))
        ids: Iterable[int] = self._named(noun) if noun else self._graph.objects
        candidates = [self._graph.objects[id_] for id_ in ids]
        wanted = set(singular(" ".join(qualities)).split())
        if described := [item.id for item in candidates if wanted <= _words_of(item)]:
            return dict.fromkeys(described, Fit(0.85, "description"))
        return self._looks(" ".join(words), noun, candidates) if candidates else {}

    def _match(self, item: SceneObject, fit: Fit) -> Match:
        relations = sorted(
            self._relations[item.id],
            key=lambda r: (
                r.id not in fit.relations,
                not is_support(r),
                r.subject_id != item.id,
                -r.confidence,
            ),
        )
        ends = dict.fromkeys(i for r in relations for i in (r.subject_id, r.object_id))
        view = item.sightings[0] if item.sightings else None
        keyframe = self._graph.keyframes.get(view.keyframe) if view else None
        return Match(
            object=item,
            score=round(fit.score * item.confidence, 3),
            matched_by=fit.by,
            relations=tuple(relations),
            related=tuple(self._graph.objects[id_] for id_ in ends if id_ != item.id),
            keyframe=view.keyframe if view else None,
            box=view.box if view else None,
            image=str(self._folder / keyframe.image) if keyframe and keyframe.image else "",
        )


def _other_end(relation: SceneRelation, id_: int, link: Link) -> int | None:
    if relation.subject_id == id_:
        return relation.object_id if relation.predicate in link.forward else None
    return relation.subject_id if relation.predicate in link.backward else None


def _words_of(item: SceneObject) -> set[str]:
    """What the description says of the thing itself: "mug on a red table" is not red."""
    return set(singular(_AFTER_SUBJECT.sub("", plain(item.description))).split())
