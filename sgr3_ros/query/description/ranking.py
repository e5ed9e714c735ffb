"""Scores each thing of a kind on every clause of a description."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from sgr3_ros.query.description import degrees
from sgr3_ros.query.description.layout import NEIGHBOURS, Layout, Rows, Values, unit
from sgr3_ros.query.description.reading import Clause, Description, Thing
from sgr3_ros.query.index import Index
from sgr3_ros.query.relations import partners
from sgr3_ros.query.verdict import Verdict

_SLIP = 0.04
"""What is left of a thing that fails a clause, since people and maps make mistakes."""
_UNKNOWN = 0.3
"""The degree where the map cannot say."""
_LIKELY = 0.3
"""A choice, such as "the left one", is among those with this share of the best score so far."""
_CLEAR = 0.4
"""The runner-up must have under this share of the best score."""
_HOLDS = 0.4
"""And each clause must hold of the best to this degree."""
_STEP_M, _STEP_SHARE = 0.15, 0.1
"""A difference of distances that tells: a little, plus a share of the least."""
_STATED = ("on", "in", "holding")
_BY_DISTANCE = ("nearest", "far")


@dataclass
class Ranking:
    scores: dict[int, float]
    """Best first, from 1 down."""
    doubts: list[str] = field(default_factory=list)
    """What keeps the first from being the answer, whatever its lead."""

    @property
    def is_clear(self) -> bool:
        return not self.doubts and all(s < _CLEAR for s in list(self.scores.values())[1:2])


class Ranker:
    """For one description. `look` judges a colour or a material of some objects of a kind."""

    def __init__(
        self,
        index: Index,
        layout: Layout,
        description: Description,
        look: Callable[[str, str, Collection[int]], Verdict],
    ) -> None:
        self._index, self._layout, self._said, self._look = index, layout, description, look
        self._doubts: dict[str, None] = {}
        self._is_viewing = False

    def rank(self) -> Ranking:
        ids, scores, fits = self._scored(self._said.thing)
        order = np.argsort(-scores, kind="stable")
        for clause, fit in fits:
            if fit[order[0]] < _HOLDS:
                said = "not " * clause.is_denied + clause.value
                self._doubts[f'The best guess does not fit "{said}" well.'] = None
        if len(ids) and self._index.words.kinds_like(self._said.thing.kind)[1][ids[order[0]]]:
            self._doubts[f'The best guess is not labelled "{self._said.thing.kind}".'] = None
        ranked = dict(zip(ids[order].tolist(), scores[order].tolist(), strict=True))
        return Ranking(ranked, list(self._doubts))

    def _scored(self, thing: Thing) -> tuple[Rows, Values, list[tuple[Clause, Values]]]:
        """The ids of its kind; their scores, of which the best is 1; and each clause's degrees."""
        kind = thing.kind or self._said.thing.kind
        weights = self._index.words.kinds_like(kind, 2 if thing is self._said.thing else 1)[0]
        ids, scores = np.array(list(weights), np.intp), np.array(list(weights.values()))
        fits = []
        if not len(ids):
            self._doubts[f'Nothing in the map matches "{kind}".'] = None
            return ids, scores, []
        for clause in sorted(thing.clauses, key=_turn):
            if (found := self._degrees(clause, kind, ids, scores)) is not None:
                fit, rank = found
                fit, rank = (1 - fit, 1 - fit * rank) if clause.is_denied else (fit, fit * rank)
                scores = scores * (_SLIP + rank)
                fits.append((clause, fit))
        return ids, scores / scores.max(), fits

    def _degrees(
        self, clause: Clause, kind: str, ids: Rows, scores: Values
    ) -> tuple[Values, Values] | None:
        """How well each fits by itself, and beside the others. None if the map cannot say."""
        index, ones = self._index, np.ones(len(ids))
        if clause.part == "look":
            seen = self._look(clause.value, kind, ids.tolist())
            if seen.unsure:
                self._doubts[f'Nothing says which {kind} is "{clause.value}".'] = None
            fit = [1 if i in seen.fits else _UNKNOWN * (i in seen.unsure) for i in ids.tolist()]
            return (np.array(fit, float), ones) if len(seen.unsure) < len(ids) else None
        if clause.part == "room":
            names = (index.room_names.get(index.room_of.get(i, 0)) for i in ids.tolist())
            fit = [_UNKNOWN if each is None else clause.value in each for each in names]
            return np.array(fit, float), ones
        is_placed = np.array([i in index.boxes for i in ids.tolist()])
        if not is_placed.all():
            self._doubts[f'Not every {kind} has a position to judge "{clause.value}" by.'] = None
        if not is_placed.any():
            return None
        rows, own = self._layout.rows(ids[is_placed].tolist()), scores[is_placed]
        is_likely = own >= _LIKELY * own.max()
        if clause.rank >= (count := int(is_likely.sum())):
            self._doubts[f"There are only {count} to rank."] = None
        judge = self._chosen if clause.part == "choice" else self._related
        if (found := judge(clause, rows, is_likely)) is None:
            return None
        fits, ranks = _UNKNOWN * ones, ones.copy()
        fits[is_placed], ranks[is_placed] = found
        return fits, ranks

    def _chosen(self, clause: Clause, rows: Rows, is_likely: Rows) -> tuple[Values, Values]:
        is_sided = clause.value in ("left", "right", "front", "back")
        if clause.value in ("front", "back") and not (self._said.facing or self._said.standing):
            self._doubts[f'It is not clear from where "{clause.value}" is meant.'] = None
        ahead = self._ahead(rows[is_likely]) if is_sided else np.array([0.0, 1.0])
        keys = degrees.keys_of(self._layout, clause.value, rows, rows[is_likely], ahead)
        is_absolute = clause.value in ("wall", "floor", "corner")
        fits = degrees.half_at(keys, 2) if is_absolute else np.ones(len(rows))
        least = _least(keys, is_likely, clause.rank)
        return (
            (least, np.ones(len(rows))) if clause.is_denied and not is_absolute else (fits, least)
        )

    def _related(self, clause: Clause, rows: Rows, is_likely: Rows) -> tuple[Values, Values] | None:
        layout, a, value = self._layout, rows[:, None], clause.value
        anchors = [self._anchors(thing, rows, len(clause.anchors)) for thing in clause.anchors]
        if not all(b.size for b, _ in anchors):
            return None
        (b, weights), ones = anchors[0], np.ones(len(rows))
        if value == "between" or (
            value == "middle" and (anchors[1:] or clause.anchors[0].is_plural)
        ):
            c, theirs = anchors[-1]
            fits = degrees.between(layout, a[..., None], b[..., None], c[:, None])
            return (fits * weights[..., None] * theirs[:, None]).max(axis=(1, 2)), ones
        lengths = degrees.distance(layout, a, b)
        lengths = np.where(weights >= _LIKELY * weights.max(), lengths, 1e3).min(axis=1)
        keys = lengths / (_STEP_M + _STEP_SHARE * lengths.min())
        if value in _BY_DISTANCE:
            least = _least(keys if value == "nearest" else -keys / 2, is_likely, clause.rank)
            return (least, ones) if clause.is_denied else (ones, least)
        if value == "ahead of it":
            fits = self._in_direction("front", b, a)
        elif value in degrees.TURNS:
            fits = self._in_direction(value, a, b)
        else:
            fits = degrees.RELATIONS[value](layout, a, b)
        fits = np.maximum((fits * weights).max(axis=1), self._stated(clause, rows))
        is_graded = value == "near" and not clause.is_denied
        return fits, _least(keys, is_likely, clause.rank) if is_graded else ones

    def _anchors(self, thing: Thing, rows: Rows, of_so_many: int) -> tuple[Rows, Values]:
        """(rows, k): the nearest that fit, and how well. Nothing is its own anchor."""
        those, weights = self._placed(thing)
        near = self._layout.neighbours(rows, those, max(NEIGHBOURS // of_so_many, 2))
        return those[near], weights[near] * (those[near] != rows[:, None])

    def _placed(self, thing: Thing) -> tuple[Rows, Values]:
        ids, scores, _ = self._scored(thing)
        is_placed = np.array([i in self._index.boxes for i in ids.tolist()], bool)
        if len(ids) and not is_placed.any():
            self._doubts[f"No {thing.kind} has a position."] = None
        return self._layout.rows(ids[is_placed].tolist()), scores[is_placed]

    def _stated(self, clause: Clause, rows: Rows) -> Values:
        """The supports that the map states hold, however the boxes lie."""
        if clause.value not in _STATED or not self._index.graph.relations:
            return np.zeros(len(rows))
        those, scores, _ = self._scored(clause.anchors[0])
        ids, link = self._layout.ids[rows].tolist(), self._index.links[clause.value]
        found = partners(self._index, link, ids, set(those[scores > _LIKELY].tolist()), False)
        return np.array([i in found.scores for i in ids], float)

    def _in_direction(self, value: str, a: Rows, b: Rows) -> Values:
        """A thing's front is its own. Its left is the viewer's, who faces it unless told."""
        facing, is_sided = self._said.facing, value in ("left", "right")
        rows, places = np.unique(b, return_inverse=True)
        if is_sided and (facing or self._said.standing) and not self._is_faced(rows):
            ahead = self._ahead(rows)
        else:
            fronts, are_known = zip(*map(self._layout.front, rows.tolist()), strict=True)
            ahead = -np.array(fronts)[places.reshape(b.shape)]
            if not all(are_known):
                self._doubts[f'The map has no front or view to judge "{value}" by.'] = None
        way = degrees.turned(ahead, degrees.TURNS[value])
        return degrees.towards(self._layout, a, b, way, is_near=value != "opposite")

    def _is_faced(self, rows: Rows) -> bool:
        kinds = self._index.words.kinds_like(self._said.facing.kind) if self._said.facing else ({},)
        return not self._said.standing and int(self._layout.ids[rows[0]]) in kinds[0]

    def _ahead(self, group: Rows) -> Values:
        """The way that the viewer looks: as told, or else at these from where they face."""
        layout, middle = self._layout, self._layout.centres[group, :2].mean(axis=0)
        faced, stood = (self._nearest(t, middle) for t in (self._said.facing, self._said.standing))
        if stood is not None:
            target = middle if faced is None else layout.centres[faced, :2]
            return unit(target - layout.centres[stood, :2])
        if faced is not None and faced not in group:
            front, is_known = layout.front(faced)
            if not is_known and self._is_in_the_open(faced):
                self._doubts["It is not clear from where that is seen."] = None
            return -front
        fronts, are_known = zip(*map(layout.front, group[:50].tolist()), strict=True)
        inward = np.sum(fronts, axis=0) + unit(layout.middles(group).mean(axis=0) - middle) / 2
        if len(group) > 1:  # things in a row are seen from across it
            across = np.linalg.svd(layout.centres[group, :2] - middle, False)[2][-1]
            is_across = abs(across @ unit(inward)) > 0.3
            inward = across * np.sign(across @ inward) if is_across else inward
            if not is_across or (not all(are_known) and self._is_in_the_open(group[0])):
                self._doubts["It is not clear from where that is seen."] = None
        return -unit(inward)

    def _is_in_the_open(self, row: int) -> bool:
        """What stands by a wall can be seen from one side only."""
        return bool(self._layout.to_walls(np.array([row]))[0, 0] > 0.6)

    def _nearest(self, thing: Thing | None, point: Values) -> int | None:
        if thing is None or self._is_viewing:
            return None
        self._is_viewing = True  # in "facing the left window", that is left from anywhere
        rows, scores = self._placed(thing)
        self._is_viewing = False
        apart = np.linalg.norm(self._layout.centres[rows, :2] - point, axis=1)
        return int(rows[(scores / (1 + apart)).argmax()]) if len(rows) else None


def _turn(clause: Clause) -> int:
    """What holds by itself comes first, and a choice is among those that are left."""
    is_place = clause.value in ("wall", "floor", "corner")
    return int(clause.part == "choice" and not is_place) * 2 + (clause.value in _BY_DISTANCE)


def _least(keys: Values, is_likely: Rows, rank: int) -> Values:
    """1 for the least of the likely ones, or the next after `rank` of them, and less beyond."""
    ordered = np.sort(keys[is_likely])
    off = keys - ordered[min(rank, len(ordered) - 1)]
    return degrees.half_at(np.abs(off) if rank else off, 1)
