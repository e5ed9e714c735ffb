"""Runs a filter of rooms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

from sgr3_ros.graph.names import listed, room_name
from sgr3_ros.query.history import room_at
from sgr3_ros.query.index import Index
from sgr3_ros.query.space import area_of, distance_to
from sgr3_ros.query.structured import Filter, Range, RoomFilter, RoomOrder
from sgr3_ros.query.verdict import Test, Verdict, all_of, any_of, judged, none_of, ranked, ties
from sgr3_ros.query.words import plain

_UNDIVIDED = "the map has types of room only, and no layout"
_BORDERS_UNKNOWN = "it borders a room whose type is unknown"


class RoomSelection:
    def __init__(
        self,
        index: Index,
        objects: Callable[[Filter | None], Verdict],
        robot: Callable[[], Sequence[float] | None],
        remark: Callable[[str], None],
    ) -> None:
        self._index, self._objects, self._robot, self._remark = index, objects, robot, remark
        self.contents = Verdict()
        """The objects that the outermost filter asked its rooms to contain."""

    def select(self, where: RoomFilter, among: Collection[int] | None = None) -> Verdict:
        pool = self._index.rooms.keys() if among is None or where.order else among
        verdict = all_of(self._tests(where), pool)
        if where.order and verdict.fits:
            verdict = self._order(verdict, where.order)
            verdict.fits = {i: f for i, f in verdict.fits.items() if among is None or i in among}
            verdict.unsure = {
                i: w for i, w in verdict.unsure.items() if among is None or i in among
            }
        if not self._index.rooms:
            verdict.why_none = "The map knows no rooms."
        return verdict

    def _tests(self, where: RoomFilter) -> Iterator[Test]:
        rooms = self._index.rooms
        if where.id is not None:
            absent = f"The map has no room {where.id}."
            yield lambda among: judged({i: i == where.id for i in among}, "", absent)
        if where.name:
            yield partial(self._called, where.name)
        if where.floor is not None:
            yield lambda among: judged(
                {i: None if i < 0 else rooms[i].floor == where.floor for i in among},
                _UNDIVIDED,
                "No such room is on that floor.",
            )
        if where.here:
            yield self._here
        yield from (partial(self.select, part) for part in where.all or ())
        if alternatives := where.any:
            yield lambda among: any_of([self.select(part, among) for part in alternatives])
        if where.next_to:
            yield partial(self._beside, where.next_to)
        if where.contains or where.count:
            yield partial(self._containing, where.contains, where.count or Range(min=1))
        if excluded := where.not_:
            yield lambda among: none_of(self.select(excluded, among), among)

    def _called(self, name: str, among: Collection[int]) -> Verdict:
        wanted, names = self._index.room_words.get(plain(name)), self._index.room_names
        truths = {i: wanted in names[i] if names[i] else None for i in among}
        called = [room_name(room) for i, room in self._index.rooms.items() if wanted in names[i]]
        if len(called) > 1:
            self._remark(f'"{name}" is ambiguous, and all are taken: {listed(called)}.')
        return judged(truths, "a room of unknown type", f'The map has no room that is "{name}".')

    def _here(self, among: Collection[int]) -> Verdict:
        robot = self._robot()
        room = room_at(self._index, robot) if robot else None
        truths = {i: None if room is None else i == room for i in among}
        return judged(truths, "the robot's room is unknown", "The robot is in another room.")

    def _beside(self, other: RoomFilter, among: Collection[int]) -> Verdict:
        others, rooms = self.select(other), self._index.rooms
        if not others.possible():
            return others
        if not self._index.graph.rooms:
            return Verdict(unsure=dict.fromkeys(among, _UNDIVIDED))

        def borders(i: int) -> bool | None:
            beside = rooms[i].neighbours
            unknown = others.unsure.keys() & beside
            return bool(others.fits.keys() & beside) or (None if unknown else False)

        return judged({i: borders(i) for i in among}, _BORDERS_UNKNOWN, "None borders it.")

    def _containing(self, what: Filter | None, wanted: Range, among: Collection[int]) -> Verdict:
        contents = self._objects(what)
        room_of = self._index.room_of
        sure, unsure = self._tally(contents.fits), self._tally(contents.unsure)
        # A thing whose room is unknown could be in any.
        stray = sum(i not in room_of for i in contents.possible())
        self.contents.fits |= contents.fits
        self.contents.unsure |= contents.unsure
        truths: dict[int, bool | None] = {}
        for i in among:
            least, most = sure[i], sure[i] + unsure[i] + stray
            agreed = wanted.has(least) == wanted.has(most) and not least < (wanted.min or 0) <= most
            truths[i] = wanted.has(least) if agreed else None
        lack = next(iter(contents.unsure.values()), "an object with no known room")
        why_none = "No such room has that." if contents.possible() else contents.why_none
        return judged(truths, lack, why_none)

    def _tally(self, ids: Collection[int]) -> Counter[int | None]:
        return Counter(map(self._index.room_of.get, ids))

    def _order(self, verdict: Verdict, order: RoomOrder) -> Verdict:
        outlines = self._index.outlines
        values: Mapping[int, float]
        if order.by == "area":
            values = {i: area_of(outline) for i, outline in outlines.items()}
        elif order.by == "distance":
            robot = self._robot()
            values = {i: distance_to(line, robot) for i, line in outlines.items()} if robot else {}
        else:
            contents = self._objects(order.of)
            self.contents.fits |= contents.fits
            self.contents.unsure |= contents.unsure
            counts = self._tally(contents.fits)
            values = {i: counts[i] for i in verdict.fits}
            if order.descending and not any(values.values()):
                lacks = dict.fromkeys(verdict.fits, next(iter(contents.unsure.values()), ""))
                return Verdict({}, lacks if contents.unsure else {}, "None has any.")
        keep = slice(order.skip, order.skip + order.take if order.take else None)
        best = ranked(verdict, values, "no position", order.descending, keep)
        if order.take and (tied := ties(best, verdict, values)):
            names = [room_name(self._index.rooms[i]) for i in tied]
            self._remark(f"There is a tie with {listed(names)}.")
        return best
