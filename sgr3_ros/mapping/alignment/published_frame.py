"""Which frame the graph is published in."""

from __future__ import annotations

from sgr3_ros.mapping.map import Map


def choose_frame(map: Map) -> None:
    """That of the latest given poses, so that a goal suits today's robot; else the largest piece's.

    Pieces whose given frames have its name are presumed to share it.
    """
    pieces, members = map.pieces.values(), map.keyframes.in_piece
    main = max(
        pieces, key=lambda p: (p.given_by, p.given_by and p.id, len(members[p.id])), default=None
    )
    chosen: tuple[int, ...] = ()
    if main:
        if main.given_by and not main.frame:  # the session that took its name has been dropped
            main.frame = map.keyframes.of_piece(main.id)[-1].given_frame or "map"
        alike = (p.id for p in pieces if p is not main and main.frame and p.frame == main.frame)
        chosen = (main.id, *alike)
    for piece in {*chosen} ^ {*map.header.published_pieces}:
        for key in members[piece]:
            map.keyframes.mark(key)
        for key in map.tracks_in(members[piece]):
            map.tracks.mark(key)
    map.header.published_pieces = chosen
