"""How well boxes fit each relation and each choice. A degree runs from 0 to 1."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sgr3_ros.query.description.layout import Layout, Rows, Values, unit

_BESIDE_M = 1.0
"""The gap at which "near" has half its degree."""
_TOUCH_M = 0.15
_OF_CENTRES = 0.2
"""Of two things that touch a third, the one whose centre is nearer is the nearer."""
_LOOSELY_M = 3.0
"""The gap at which a direction has half its degree."""
_SAME_SIZE, _SAME_PLACE_M = 0.15, 0.2
"""Differences that tell little: in the logarithm of a length, and in metres."""


def half_at(values: Values, half: float | Values) -> Values:
    return np.asarray(1 / (1 + (values.clip(0) / half) ** 2))


def _rising(values: Values, width: float | Values) -> Values:
    return np.asarray((1 + np.tanh(values / width)) / 2)


def distance(layout: Layout, a: Rows, b: Rows) -> Values:
    apart = np.linalg.norm(layout.centres[a] - layout.centres[b], axis=-1)
    return np.asarray(layout.gaps(a, b) + _OF_CENTRES * apart)


def _near(layout: Layout, a: Rows, b: Rows) -> Values:
    return half_at(layout.gaps(a, b), _BESIDE_M)


def _over(layout: Layout, a: Rows, b: Rows) -> Values:
    beside = half_at(layout.outside(a, b).max(-1), 2 * _TOUCH_M)
    return np.asarray(beside * (0.6 + 0.4 * layout.overlap(a, b)))


def _above(layout: Layout, a: Rows, b: Rows) -> Values:
    rise = (layout.centres[a, 2] - layout.centres[b, 2] + layout.tops[a] - layout.tops[b]) / 2
    return np.asarray(_over(layout, a, b) * _rising(rise - 0.05, 0.1))


def _on(layout: Layout, a: Rows, b: Rows) -> Values:
    """A seat or a shelf holds things below its top, and a wall on its side."""
    is_tall = layout.halves[b, 2] > 3 * layout.halves[b, :2].min(-1)
    lowest = np.where(is_tall, layout.bottoms[b], (layout.bottoms[b] + layout.centres[b, 2]) / 2)
    is_up = _rising(layout.bottoms[a] - lowest + 0.05, 0.1)
    is_over = np.where(is_tall, 1, 0.15 + 0.85 * layout.overlap(a, b))
    return np.asarray(half_at(layout.gaps(a, b), _TOUCH_M) * is_over * is_up)


def _in(layout: Layout, a: Rows, b: Rows) -> Values:
    return np.asarray(half_at(layout.gaps(a, b), 2 * _TOUCH_M) * (0.3 + 0.7 * layout.overlap(a, b)))


def _along(layout: Layout, a: Rows, b: Rows) -> Values:
    """From 0 at b's middle to 1 at its ends."""
    along = np.abs((layout.offsets(a, b) * layout.lengthways(b)).sum(-1))
    return np.asarray((along / layout.halves[b, :2].max(-1)).clip(0, 1.2) / 1.2)


RELATIONS: dict[str, Callable[[Layout, Rows, Rows], Values]] = {
    "near": _near,
    "with": _near,
    "on": _on,
    "in": _in,
    "holding": lambda layout, a, b: _on(layout, b, a),
    "above": _above,
    "under": lambda layout, a, b: _above(layout, b, a),
    "end": lambda layout, a, b: _near(layout, a, b) * _along(layout, a, b) ** 2,
    "middle": lambda layout, a, b: _near(layout, a, b) * (1 - _along(layout, a, b)) ** 2,
}
"""Those that hold from any viewpoint."""
TURNS = {"left": 90, "right": -90, "front": 180, "opposite": 180, "behind": 0}
"""From the way that the viewer looks at the second thing, in degrees."""


def turned(ahead: Values, degrees: float) -> Values:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray(ahead @ np.array([[cos, sin], [-sin, cos]]))


def towards(layout: Layout, a: Rows, b: Rows, way: Values, *, is_near: bool) -> Values:
    """That a lies in this direction from b. What is level with b's own ends lies straight so."""
    offsets, across = layout.offsets(a, b), turned(way, 90)
    along = (offsets * way).sum(-1)
    aside = (np.abs((offsets * across).sum(-1)) - layout.reach(b, across)).clip(0)
    straight = np.cos(np.arctan2(aside, along.clip(1e-3))) ** 2
    nearness = half_at(layout.gaps(a, b), _LOOSELY_M) if is_near else 1
    return np.asarray(_rising(along - 0.05, 0.15) * (0.3 + 0.7 * straight) * nearness)


def between(layout: Layout, a: Rows, b: Rows, c: Rows) -> Values:
    line, offsets = layout.offsets(c, b), layout.offsets(a, b)
    length, way = np.linalg.norm(line, axis=-1).clip(1e-3), unit(line)
    share, across = (offsets * way).sum(-1) / length, turned(way, 90)
    width = layout.reach(b, across) * (1 - share) + layout.reach(c, across) * share
    aside = np.abs((offsets * across).sum(-1)) - width.clip(0) / 2
    within = _rising(np.minimum(share, 1 - share) * length - 0.1, 0.15)
    short = half_at(length, 4 * _LOOSELY_M)
    return np.asarray(within * half_at(aside, 0.3 + 0.1 * length) * short * (b != c))


def keys_of(layout: Layout, choice: str, rows: Rows, group: Rows, ahead: Values) -> Values:
    """What a choice takes the least of, in steps that tell. `group` are the likely ones."""
    sides, centres = np.sort(layout.halves[rows, :2], axis=1), layout.centres[rows]
    sizes = {
        ("small", "big"): np.log(np.sort(layout.halves[rows], axis=1).clip(0.05)) @ (0.2, 0.5, 0.5),
        ("short", "tall"): np.log(layout.halves[rows, 2]) * 1.5 + np.log(sides[:, 1]) / 4,
        ("narrow", "long"): np.log(sides[:, 1]),
        ("square", "oblong"): np.log(sides[:, 1] / sides[:, 0]) / 1.5,
    }
    places = {
        ("bottom", "top"): 2 * centres[:, 2],
        ("right", "left"): centres[:, :2] @ turned(ahead, 90),
        ("front", "back"): centres[:, :2] @ ahead / 2,
    }
    for table, step in ((sizes, _SAME_SIZE), (places, _SAME_PLACE_M)):
        for (least, most), values in table.items():
            if choice in (least, most):
                return np.asarray(values / step * (1 if choice == least else -1))
    return _PLACES[choice](layout, rows, group) / _SAME_PLACE_M


def _from_the_middle(layout: Layout, rows: Rows, group: Rows) -> Values:
    """Of three or more, the middle one. Of fewer, the one in the middle of the room."""
    middle = layout.centres[group].mean(axis=0)[:2] if len(group) > 2 else layout.middles(rows)
    return np.asarray(np.linalg.norm(layout.centres[rows, :2] - middle, axis=1))


def _loneliness(layout: Layout, rows: Rows, _: Rows) -> Values:
    others = rows[layout.neighbours(rows, rows)]
    gaps = np.where(others == rows[:, None], np.inf, distance(layout, rows[:, None], others))
    return np.asarray(np.minimum(gaps.min(axis=1), 2 * _LOOSELY_M))


_PLACES: dict[str, Callable[[Layout, Rows, Rows], Values]] = {
    "middle": _from_the_middle,
    "end": lambda layout, rows, group: -_from_the_middle(layout, rows, group) / 2,
    "room's middle": lambda layout, rows, _: _from_the_middle(layout, rows, rows[:0]) / 2,
    "corner": lambda layout, rows, _: layout.to_walls(rows).sum(axis=1) / 2,
    "wall": lambda layout, rows, _: layout.to_walls(rows)[:, 0] / 2,
    "floor": lambda layout, rows, _: layout.bottoms[rows] - layout.rooms[rows, 0, 2],
    "alone": lambda layout, rows, group: -_loneliness(layout, rows, group) / 2,
}
