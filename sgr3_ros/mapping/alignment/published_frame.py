"""Which frame the graph is published in."""

from __future__ import annotations

from sgr3_ros.mapping.evidence import Submap
from sgr3_ros.mapping.map import Map


def choose_frame(map: Map) -> None:
    """That of the latest given poses, so that a goal suits today's robot; else `sgr3_map`.

    That is the largest submap's in the first session that has one, and no later one takes it over.
    Submaps whose given frames have the published one's name are presumed to share it.
    """
    submaps, members = map.submaps.values(), map.keyframes.in_submap

    def rank(submap: Submap) -> tuple[int, int, bool, int]:
        is_settled = submap.id in map.header.published_pieces[:1] and any(
            map.keyframes[key].session != map.current_session for key in members[submap.id]
        )
        return submap.given_by, submap.given_by and submap.id, is_settled, len(members[submap.id])

    main = max(submaps, key=rank, default=None)
    chosen: tuple[int, ...] = ()
    if main:
        if main.given_by and not main.frame:  # the session that took its name has been dropped
            main.frame = map.keyframes.of_submap(main.id)[-1].given_frame or "map"
        alike = (p.id for p in submaps if p is not main and main.frame and p.frame == main.frame)
        chosen = (main.id, *alike)
    for submap in {*chosen} ^ {*map.header.published_pieces}:
        for key in members[submap]:
            map.keyframes.mark(key)
        for key in map.tracks_in(members[submap]):
            map.tracks.mark(key)
    map.header.published_pieces = chosen
