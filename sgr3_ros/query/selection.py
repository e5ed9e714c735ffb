"""Runs the filters of one query."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial

from sgr3_ros.core.text import coordinates
from sgr3_ros.graph.names import counted, listed, name_of, room_name
from sgr3_ros.query import distances
from sgr3_ros.query.history import History
from sgr3_ros.query.index import Index
from sgr3_ros.query.naming import Finder, Naming
from sgr3_ros.query.relations import Partners, partners
from sgr3_ros.query.rooms import RoomSelection
from sgr3_ros.query.space import along_segment
from sgr3_ros.query.structured import (
    Distance,
    Filter,
    Order,
    Point,
    Range,
    Relation,
    RoomFilter,
    Size,
)
from sgr3_ros.query.times import in_time
from sgr3_ros.query.verdict import Fit, Test, Verdict, all_of, any_of, judged, none_of, ranked, ties
from sgr3_ros.query.words import plain

NO_POSITION = "no position"
_LACKS = {"elevation": NO_POSITION, "first_seen": "no date", "last_seen": "no date"}
_BETWEEN = 0.25
"""How far off the line a thing may lie, as a share of the line's length."""
_MAX_LINES = 64


class Selection:
    """`remarks` gathers what the answer must say about how it was reached."""

    def __init__(
        self, index: Index, history: History, looks: Finder, origin: Sequence[float] | None
    ) -> None:
        self.index, self._history, self._origin = index, history, origin
        self.remarks: dict[str, None] = {}
        self.distances: dict[int, float] = {}
        """Of the objects that the query itself is about."""
        self.rooms_left: list[tuple[int, int | None]] = []
        """Objects and the rooms that they moved out of, which changed those rooms too."""
        self._naming = Naming(index, looks, self.remark)
        self.rooms = RoomSelection(index, self.others, lambda: self.robot, self.remark)
        self._depth = 0

    def remark(self, sentence: str) -> None:
        self.remarks[sentence] = None

    def objects(self, where: Filter | None) -> Verdict:
        where = where or Filter()
        among: Collection[int] = self.index.graph.objects.keys()
        if self.index.structure and self._is_measured(where) and not _is_named(where):
            # Or the floor would always be the nearest thing, and the biggest.
            among = self.index.graph.objects.keys() - self.index.structure
        verdict = all_of(self._tests(where), among)
        return self._order(verdict, where.order) if where.order else verdict

    def _part(self, where: Filter, among: Collection[int]) -> Verdict:
        if not where.order:
            return all_of(self._tests(where), among)
        best = self.objects(where)  # the nearest chair is the same, whatever else is asked of it
        best.why_none = "Another one ranks there." if best.fits else best.why_none
        best.fits = {i: fit for i, fit in best.fits.items() if i in among}
        best.unsure = {i: lack for i, lack in best.unsure.items() if i in among}
        return best

    def _is_measured(self, where: Filter) -> bool:
        link = where.relation and self.index.links.get(plain(where.relation.predicate))
        if where.order or where.distance or where.size or where.between or (link and link.rule):
            return True
        return any(map(self._is_measured, (*(where.all or ()), *(where.any or ()))))

    def others(self, where: Filter | None) -> Verdict:
        """The objects at the far end of a relation, a distance or a room's contents."""
        self._depth += 1
        verdict = self.objects(where)
        self._depth -= 1
        if not verdict.possible():
            self.remark(verdict.why_none)
        return verdict

    @cached_property
    def robot(self) -> Sequence[float] | None:
        """On the plan. Its height serves only to tell floors apart."""
        if self._origin is not None:
            return self._on_plan(self._origin)
        keyframes = self.index.graph.keyframes
        if keyframes and (pose := keyframes[max(keyframes)].pose):
            self.remark(
                f"The robot is taken to be at the latest key frame, {coordinates(pose.position)}."
            )
            return self.index.plan.place(pose.position)
        if self.index.boxes:
            self.remark("The map does not say where the robot is: give that, as with --from X,Y.")
        return None

    def _on_plan(self, point: Sequence[float]) -> Sequence[float]:
        if len(point) == 3:
            return self.index.plan.place(point)
        if self.index.plan.place((0, 0, 1))[2] < 0.99:
            self.remark("z is not up in this map, so X,Y is read on its floor plan. Give X,Y,Z.")
        return point

    def _tests(self, where: Filter) -> Iterator[Test]:
        """The cheap and narrow ones first."""
        naming = self._naming
        if where.id is not None:
            yield partial(naming.by_id, where.id)
        if where.label:
            yield partial(naming.by_label, where.label)
        if where.category:
            yield partial(naming.by_category, where.category)
        if where.look:
            yield partial(naming.by_look, where.look, where.label or "thing")
        yield from (partial(self._part, part) for part in where.all or ())
        if alternatives := where.any:
            yield lambda among: any_of([self._part(part, among) for part in alternatives])
        tests: list[tuple[object, Callable[..., Verdict]]] = [
            (where.room, self._in_room),
            (where.confidence, self._sure),
            (where.size, self._sized),
            (where.time, partial(in_time, self.index, self._history, self.remark)),
            (where.relation, self._related),
            (where.distance, self._distant),
            (where.between, self._between),
        ]
        yield from (partial(test, part) for part, test in tests if part is not None)
        if excluded := where.not_:
            yield partial(self._except, excluded)

    def _except(self, excluded: Filter, among: Collection[int]) -> Verdict:
        verdict = self._part(excluded, among)
        if excluded.label and not self.objects(Filter(label=excluded.label)).possible():
            self.remark(f'Nothing in the map matches "{excluded.label}".')
        return none_of(verdict, among)

    def _in_room(self, room: RoomFilter | int | str, among: Collection[int]) -> Verdict:
        if not isinstance(room, RoomFilter):
            room = RoomFilter(id=room) if isinstance(room, int) else RoomFilter(name=room)
        rooms, room_of, fit = self.rooms.select(room), self.index.room_of, Fit(1.0, "room")
        verdict = Verdict({i: fit for i in among if room_of.get(i) in rooms.fits})
        verdict.fits |= {i: fit for i, left in self.rooms_left if i in among and left in rooms.fits}
        if rooms.unsure or len(room_of) < len(self.index.graph.objects):
            lacks: dict[int | None, str] = {None: "no known room"}
            lacks.update(rooms.unsure.items())
            verdict.unsure = {
                i: lacks[room_of.get(i)]
                for i in among
                if room_of.get(i) in lacks and i not in verdict.fits
            }
        if not rooms.possible():
            self.remark(rooms.why_none)
        if not verdict.fits:
            ids = sorted({room_of[i] for i in among if i in room_of})
            places = listed([room_name(self.index.rooms[i]) for i in ids]) or "no known room"
            there = f"in the {room.name}" if room.name else "there"
            verdict.why_none = (
                f"None is {there}. Elsewhere: {counted(len(among), 'object')} ({places})."
            )
        return verdict

    def _sure(self, bounds: Range, among: Collection[int]) -> Verdict:
        objects = self.index.graph.objects
        truths = {i: bounds.has(objects[i].confidence) for i in among}
        return judged(truths, "", "None has that confidence.")

    def _sized(self, size: Size, among: Collection[int]) -> Verdict:
        values, lack = self.index.measure(size.measure), _LACKS.get(size.measure, "no size")
        verdict = self._within(size, values, among, lack, 3 if size.measure == "volume" else 1)
        verdict.why_none = f"None has that {size.measure}."
        return verdict

    def _within(
        self,
        bounds: Range,
        values: Mapping[int, float],
        among: Collection[int],
        lack: str,
        power: int,
    ) -> Verdict:
        low = -math.inf if bounds.min is None else bounds.min
        high = math.inf if bounds.max is None else bounds.max
        verdict = judged(
            {i: low <= values[i] <= high if i in values else None for i in among}, lack, ""
        )
        if error := self.index.graph.geometry.scale_error:
            self.remark(f"The scale is estimated, so lengths may be {error:.0%} off.")
            slack = (1 + error) ** power
            for i in among:
                if (
                    i in values
                    and i not in verdict.fits
                    and low / slack <= values[i] <= high * slack
                ):
                    verdict.unsure[i] = "too near the limit for an estimated scale"
        return verdict

    def _partners(self, relation: Relation, among: Collection[int]) -> tuple[Partners, Verdict]:
        link = self.index.links[plain(relation.predicate)]
        targets = self.others(relation.to)
        if link.rule in ("left", "right", "front", "behind"):
            self.remark("Directions are as the camera saw them.")
        return partners(self.index, link, among, targets.possible(), relation.inverse), targets

    def _related(self, relation: Relation, among: Collection[int]) -> Verdict:
        found, targets = self._partners(relation, among)
        wanted = relation.count or Range(min=1)
        verdict = Verdict(why_none="The map has such objects, but not in that relation.")
        if not targets.possible():
            verdict.why_none = targets.why_none
        for i in among if wanted.has(0) else found.scores.keys() | found.unsure:
            scores = found.scores.get(i, {})
            sure = [
                score * targets.fits[j].score for j, score in scores.items() if j in targets.fits
            ]
            open_ended = i in found.unsure or len(sure) < len(scores)
            if wanted.has(len(sure)) and not (open_ended and wanted.max is not None):
                verdict.fits[i] = Fit(max(sure, default=1), "relation", (*found.stated.get(i, ()),))
            elif open_ended and (wanted.max is None or len(sure) <= wanted.max):
                lacks = (targets.unsure[j] for j in scores if j in targets.unsure)
                verdict.unsure[i] = next(lacks, "no position to judge that relation by")
        return verdict

    def _lengths(
        self, to: Filter | Point | None, among: Collection[int]
    ) -> tuple[dict[int, float], Verdict | None]:
        """Also the objects that they were measured to, if any."""
        if isinstance(to, Filter):
            targets = self.others(to)
            lengths = distances.from_objects(self.index, among, targets.fits.keys())
            if len(targets.fits) > 1:
                self.remark(f"Distances are to the nearest of {self._names(targets.fits)}.")
            if left_out := [
                j for j in targets.possible() if j not in self.index.boxes or j in targets.unsure
            ]:
                self.remark(f"Distances to {self._names(left_out)} could not be considered.")
        else:
            targets, point = None, self._on_plan(to) if to else self.robot and self.robot[:2]
            lengths = distances.from_point(self.index, among, point) if point else {}
        if not self._depth:
            self.distances |= lengths
        return lengths, targets

    def _measurable(self, among: Collection[int], targets: Verdict | None) -> Collection[int]:
        """Nothing is at any distance from what is not there, or from itself."""
        ids = targets.possible() if targets else None
        return among if ids is None or len(ids) > 1 else [i for i in among if ids and i not in ids]

    def _distant(self, distance: Distance, among: Collection[int]) -> Verdict:
        lengths, targets = self._lengths(distance.to, among)
        among = self._measurable(among, targets)
        verdict = self._within(distance, lengths, among, self._lack(lengths), 1)
        verdict.why_none = "None is at that distance."
        if targets and not targets.possible():
            verdict.why_none = targets.why_none
        elif targets and distance.max is not None:
            beyond = [i for i, length in lengths.items() if length > distance.max]
            if close := distances.within_by_edges(self.index, beyond, targets.fits, distance.max):
                self.remark(
                    f"That is between centres. By edges, {self._names(close)} would be too."
                )
        return verdict

    def _lack(self, lengths: Mapping[int, float]) -> str:
        lost = not lengths and self.index.boxes
        return "no position to measure from or to" if lost else NO_POSITION

    def _between(self, ends: tuple[Filter, Filter], among: Collection[int]) -> Verdict:
        centres, sides = self.index.centres, [self.others(end) for end in ends]
        if missing := [side.why_none for side in sides if not side.possible()]:
            return Verdict(why_none=missing[0])
        these, those = ([i for i in side.fits if i in centres] for side in sides)
        if not 0 < len(these) * len(those) <= _MAX_LINES:
            lack = "too many pairs to lie between" if these and those else NO_POSITION
            return Verdict(unsure=dict.fromkeys(among, lack))

        def lies_between(i: int, a: int, b: int) -> bool:
            share, off = along_segment(centres[i], centres[a], centres[b])
            length = along_segment(centres[a], centres[b], centres[b])[1]
            return i not in (a, b) and 0 < share < 1 and off <= _BETWEEN * length

        pairs = [(a, b) for a in these for b in those if a != b]
        truths = {
            i: any(lies_between(i, *p) for p in pairs) if i in centres else None for i in among
        }
        return judged(truths, NO_POSITION, "None lies between them.")

    def _order(self, verdict: Verdict, order: Order) -> Verdict:
        lack = _LACKS.get(order.by, "no size")
        values: Mapping[int, float]
        if not verdict.fits:
            return verdict
        if order.by == "distance":
            values, targets = self._lengths(order.to, verdict.fits.keys())
            if targets and not targets.possible():
                return Verdict(why_none=targets.why_none)
            verdict.fits = {i: verdict.fits[i] for i in self._measurable(verdict.fits, targets)}
            lack = self._lack(values)
        elif order.of:
            found, targets = self._partners(order.of, verdict.fits.keys())
            counts = {i: len(targets.fits.keys() & found.scores.get(i, ())) for i in verdict.fits}
            values, lack = {i: n for i, n in counts.items() if i not in found.unsure}, NO_POSITION
            if order.descending and values and not any(values.values()):
                return Verdict(why_none="None has any.")
        else:
            values = self.index.measure(order.by)
        keep = slice(order.skip, order.skip + order.take if order.take else None)
        best = ranked(verdict, values, lack, order.descending, keep)
        if order.take and (tied := ties(best, verdict, values)):
            self.remark(f"There is a tie with {self._names(tied)}.")
        return best

    def _names(self, ids: Collection[int]) -> str:
        return listed([name_of(self.index.graph.objects[i]) for i in sorted(ids)])


def _is_named(where: Filter) -> bool:
    parts = (*(where.all or ()), *(where.any or ()))
    return bool(where.id is not None or where.label or where.category or any(map(_is_named, parts)))
