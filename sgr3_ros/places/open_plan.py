"""Divides an open plan by use: a kitchen, a dining area and a living area under one ceiling."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import watershed

from sgr3_ros.core.geometry import Points
from sgr3_ros.core.values import Ranking
from sgr3_ros.graph.model import SceneObject
from sgr3_ros.places.grid import Grid, Labels, Mask, at, borders
from sgr3_ros.places.uses import TELLING, Votes, telling_word

_OPEN_PLAN_M2 = 25.0
"""A smaller space has one use, however mixed: a kitchen with a table is a kitchen."""
_MIN_ZONE_M2 = 6.0
_MIN_SUPPORT = 0.9
"""A zone needs about one telling thing of its own. Pictures alone change their minds too often."""
_ALCOVE_VIEWS = 2.0
"""A small part behind a wide opening is an alcove, unless this many pictures give it a use."""
_REACH_M = 1.0
"""How far round itself a thing, or a spot in a picture, speaks for the floor."""
_COARSE_M = 0.25
_OBJECT_WEIGHT = 0.5
"""A telling thing, where it stands, counts as much as half of the views there."""


@dataclass(frozen=True, eq=False)
class Clues:
    """What was seen on one floor, and in which cells."""

    views: Sequence[tuple[Ranking, NDArray[np.intp]]]
    objects: Sequence[tuple[SceneObject, NDArray[np.intp]]]

    def votes(self, labels: Labels) -> dict[int, Votes]:
        found = {number: Votes() for number in np.unique(labels).tolist()}
        for chances, cells in self.views:
            for number, count in Counter(at(labels, cells).tolist()).items():
                found.setdefault(number, Votes()).add_view(chances, count / len(cells))
        for thing, cell in self.objects:
            found.setdefault(int(at(labels, cell)), Votes()).add_objects([thing])
        return found


def zones(spaces: Labels, open_pairs: set[tuple[int, int]], grid: Grid, clues: Clues) -> Labels:
    """The rooms within spaces. Only spaces in `open_pairs`, the lower first, may share one."""
    parts, space_of = spaces.copy(), {number: number for number in range(int(spaces.max()) + 1)}
    for number, window in enumerate(ndimage.find_objects(spaces), 1):
        if window and (inside := spaces[window] == number).sum() * grid.cell_m**2 >= _OPEN_PLAN_M2:
            first = np.array([window[0].start, window[1].start])
            uses = _likeliest_uses(inside, first, grid.cell_m, clues)
            parts[window][inside] = uses[inside] + len(space_of) - 1
            space_of |= dict.fromkeys(range(len(space_of), len(space_of) + uses.max()), number)
    return _merged(parts, space_of, open_pairs, grid.cell_m, clues)


def _likeliest_uses(inside: Mask, first: NDArray[np.intp], cell_m: float, clues: Clues) -> Labels:
    """A number for each patch of floor on which one use leads."""
    step = max(round(_COARSE_M / cell_m), 1)
    shape, sigma = inside[::step, ::step].shape, _REACH_M / (step * cell_m)
    seen: dict[str, Points] = {}
    furnished: dict[str, Points] = {}

    def add(fields: dict[str, Points], use: str, cells: NDArray[np.intp], weight: float) -> None:
        cells = (cells - first).reshape(-1, 2)
        if len(cells := cells[at(inside, cells)]):
            np.add.at(fields.setdefault(use, np.zeros(shape)), tuple((cells // step).T), weight)

    for chances, cells in clues.views:
        for use, chance in chances:
            add(seen, use, cells, chance / len(cells))
    for thing, cell in clues.objects:
        for use, weights in TELLING.items():
            if weight := weights.get(telling_word(thing)):
                add(furnished, use, cell, weight * _OBJECT_WEIGHT * 2 * np.pi * sigma**2)
    if not (uses := sorted({*seen, *furnished})):
        return inside.astype(np.int32)
    views, objects = (
        ndimage.gaussian_filter([f.get(use, np.zeros(shape)) for use in uses], (0, sigma, sigma))
        for f in (seen, furnished)
    )
    scores = views / views.sum(axis=0).clip(1e-9) + objects
    fine = [ndimage.zoom(score, np.divide(inside.shape, shape), order=1) for score in scores]
    leading = np.where(inside & (np.max(fine, axis=0) > 0), np.argmax(fine, axis=0) + 1, 0)
    patches = label(leading, connectivity=2) if leading.any() else inside.astype(np.int32)
    return np.asarray(watershed(np.zeros(inside.shape), patches, mask=inside, connectivity=2))


def _merged(
    parts: Labels,
    space_of: Mapping[int, int],
    open_pairs: set[tuple[int, int]],
    cell_m: float,
    clues: Clues,
) -> Labels:
    """Joins neighbours of one use, and gives each weak zone to its neighbour, smallest first."""
    areas, votes = np.bincount(parts.ravel()) * cell_m**2, clues.votes(parts)
    lengths = Counter(map(tuple, borders(parts)[0].tolist()))
    owner = np.arange(len(areas), dtype=np.int32)
    spaces = {part: {space_of[part]} for part in votes}

    def is_open(a: int, b: int) -> bool:
        pairs = {(min(x, y), max(x, y)) for x in spaces[a] for y in spaces[b]}
        return bool(spaces[a] & spaces[b] or pairs & open_pairs)

    def next_merge() -> tuple[int, int] | None:
        touching: Counter[tuple[int, int]] = Counter()
        for (x, y), length in lengths.items():
            if (a := int(owner[x])) != (b := int(owner[y])) and is_open(a, b):
                touching.update({(a, b): length, (b, a): length})
        use = {a: votes[a].use() for a, _ in touching}
        order = sorted(touching, key=lambda pair: (areas[pair[0]], -touching[pair]))
        for a, b in order:
            is_weak = votes[a].support(use[a]) < _MIN_SUPPORT or areas[a] < _MIN_ZONE_M2
            is_alcove = areas[a] < _MIN_ZONE_M2 and (not use[a] or votes[a].views < _ALCOVE_VIEWS)
            # A wide opening parts two rooms by itself, unless they are known to be of one use.
            if is_alcove or (is_weak and spaces[a] & spaces[b]) or (use[a] and use[a] == use[b]):
                return a, b
        return None

    while merge := next_merge():
        part, into = merge
        owner[owner == part] = into
        areas[into] += areas[part]
        spaces[into] |= spaces[part]
        votes[into].add(votes[part])
    return np.asarray(owner[parts])
