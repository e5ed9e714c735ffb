"""What a generator is told about the map."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.observation import Known, KnownObject
from sgr3_ros.core.vectors import unit
from sgr3_ros.mapping.derivation.revision import outgoing
from sgr3_ros.mapping.map import MapState

_VIEWS = 6


def whole_graph(state: MapState) -> Known:
    return _known(state, sorted(state.objects), None)


def in_view(state: MapState, grids: Iterable[Floats], limit: int) -> Known:
    """The objects of the key frames that look most like these, and of the latest ones."""
    likeness = dict.fromkeys(state.header.latest_views, 0.7)
    for grid in grids:
        for view, cosine in state.view_index.nearest(unit(grid.mean(axis=(0, 1))), _VIEWS).items():
            likeness[view] = max(cosine, likeness.get(view, 0.0))
    chances: defaultdict[int, float] = defaultdict(float)
    for view, cosine in likeness.items():
        for key in state.tracks_in([view]):
            if key in state.objects:
                chances[key] += cosine**8
    return _known(state, sorted(chances, key=lambda key: (-chances[key], key))[:limit], limit)


def _known(state: MapState, ids: list[int], max_relations: int | None) -> Known:
    listed = set(ids)
    objects = (state.objects[key] for key in ids)
    relations = (r for key in ids for r in outgoing(state, key) if r.object_id in listed)
    return Known(
        objects=tuple(
            KnownObject(id=o.id, label=o.label, description=o.description) for o in objects
        ),
        relations=tuple((r.subject_id, r.predicate, r.object_id) for r in relations)[
            :max_relations
        ],
    )
