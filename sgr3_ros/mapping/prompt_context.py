"""What a generator is told about the map."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.observation import Known, KnownObject
from sgr3_ros.core.vectors import unit
from sgr3_ros.mapping.map import Map

_ALIKE = 6
"""Key frames, for each of the window's. About this many overlap a view."""
_LATEST = 0.7
"""The last window counts as this alike, which is about the cosine of overlapping views."""
_SHARPNESS = 8
"""One key frame of the same view outweighs several of rooms that only look similar."""


def whole_graph(map: Map) -> Known:
    return _known(map, sorted(map.objects), None)


def in_view(map: Map, grids: Iterable[Floats], limit: int) -> Known:
    """The objects of the key frames that look most like these, and of the latest ones."""
    likeness = dict.fromkeys(map.header.latest_keyframes, _LATEST)
    for grid in grids:
        for view, cosine in map.keyframes.alike.nearest(
            unit(grid.mean(axis=(0, 1))), _ALIKE
        ).items():
            likeness[view] = max(cosine, likeness.get(view, 0.0))
    chances: defaultdict[int, float] = defaultdict(float)
    for view, cosine in likeness.items():
        for key in map.tracks_in([view]):
            if key in map.objects:
                chances[key] += cosine**_SHARPNESS
    return _known(map, sorted(chances, key=lambda key: (-chances[key], key))[:limit], limit)


def _known(map: Map, ids: list[int], max_relations: int | None) -> Known:
    listed = set(ids)
    objects = (map.objects[key] for key in ids)
    relations = (r for key in ids for r in map.relations.outgoing(key) if r.object_id in listed)
    return Known(
        objects=tuple(
            KnownObject(id=o.id, label=o.label, description=o.description) for o in objects
        ),
        relations=tuple((r.subject_id, r.predicate, r.object_id) for r in relations)[
            :max_relations
        ],
    )
