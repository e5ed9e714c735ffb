"""One part of a stored recording, such as its depth: where it lies, and which picture has which."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from sgr3_ros.core.errors import InputError
from sgr3_ros.sources.datasets.stored_files import File
from sgr3_ros.sources.datasets.tree import Tree, shapes

T = TypeVar("T")

# Seconds with a fraction, or Unix time in milli-, micro- or nanoseconds.
_TIME = re.compile(r"\D*(?:(\d{1,10})\.(\d{3,9})|(\d{9,10})\.(\d+)|(1\d{9})((?:\d{3}){1,3}))\D*")
_LAST_NUMBER = re.compile(r"(\d+)\D*$")
LATEST_S = 2**31


@dataclass(frozen=True)
class Stream(Generic[T]):
    read: Callable[[int], T]
    """Raises InputError if that entry is damaged."""
    count: int
    keys: Sequence[str] = ()
    """Each entry's name, without what all share. Without keys or times, one entry is for every
    picture, and several are in the pictures' order."""
    listed_ns: Sequence[int] = ()
    """Times that a file lists, in order."""
    origin: str = ""
    is_for_all: bool = False

    @cached_property
    def times_ns(self) -> Sequence[int]:
        """The listed times, or else those that all names spell."""
        times = []
        for key in () if self.listed_ns else self.keys:
            if not (match := _TIME.fullmatch(key)):
                return ()
            seconds, fraction = filter(None, match.groups())
            times.append(int(seconds) * 10**9 + int(fraction[:9].ljust(9, "0")))
        return self.listed_ns or (times if max(times, default=0) < LATEST_S * 10**9 else ())


Find = Callable[[Tree], Stream[T] | None]


def nothing(tree: Tree) -> None:
    return None


def each(pattern: str, parse: Callable[[File], T]) -> Find[T]:
    """A file for each frame."""

    def find(tree: Tree) -> Stream[T] | None:
        if not (match := tree.take(pattern)):
            return None
        folder, names, keys = match
        origin = shapes(folder, names)
        return Stream(lambda i: parse(tree.file(folder, names[i])), len(names), keys, (), origin)

    return find


def table(pattern: str, parse: Callable[[Tree, File], Stream[T] | None]) -> Find[T]:
    """One file that lists all frames."""

    def find(tree: Tree) -> Stream[T] | None:
        if not (match := tree.take(pattern)):
            return None
        stream = parse(tree, tree.file(match.folder, match.names[0]))
        return stream and replace(stream, origin=shapes(match.folder, match.names[:1]))

    return find


def one(pattern: str, parse: Callable[[File], T]) -> Find[T]:
    """One file that holds for all frames."""
    return table(pattern, lambda _, file: constant(parse(file)))


def constant(value: T, origin: str = "") -> Stream[T]:
    return Stream(lambda _: value, 1, origin=origin, is_for_all=True)


def first(*choices: Find[T]) -> Find[T]:
    return lambda tree: next(filter(None, (find(tree) for find in choices)), None)


def paired(colour: Stream[Any], other: Stream[Any], max_gap_s: float) -> Sequence[int | None]:
    """For each picture, its entry in `other`: by name, else by time, else by number or order."""
    if other.is_for_all:
        return [0] * colour.count
    if other.keys and other.keys == colour.keys:
        return range(colour.count)
    if colour.times_ns and other.times_ns:
        return _by_time(colour.times_ns, other.times_ns, max_gap_s * 1e9)
    if other.keys:
        by_name = _by_key(colour.keys, other.keys)
        if any(index is not None for index in by_name):
            return by_name
        return _by_key(*([_number(key) for key in s.keys] for s in (colour, other)))
    if other.count != colour.count:
        raise InputError(
            f"has {other.count} lines for {colour.count} images. It needs one line for each image;"
            " or use --rgb-only."
        )
    return range(colour.count)


def _by_key(wanted: Sequence[str], keys: Sequence[str]) -> list[int | None]:
    places: dict[str, int | None] = {}
    for index, key in enumerate(keys):
        places[key] = None if key in places or not key else index  # no guess between two
    return [places.get(key) for key in wanted]


def _number(key: str) -> str:
    match = _LAST_NUMBER.search(key)
    return match[1].lstrip("0") or "0" if match else ""


def _by_time(wanted: Sequence[int], times: Sequence[int], max_gap_ns: float) -> list[int | None]:
    order = sorted(range(len(times)), key=times.__getitem__)
    rising = [times[index] for index in order]

    def nearest(time_ns: int) -> int | None:
        at = min(bisect_left(rising, time_ns), len(rising) - 1)
        at -= at > 0 and time_ns - rising[at - 1] <= abs(rising[at] - time_ns)
        return order[at] if abs(rising[at] - time_ns) <= max_gap_ns else None

    return list(map(nearest, wanted))
