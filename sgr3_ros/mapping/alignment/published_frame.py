"""Which frame the graph is published in."""

from __future__ import annotations

from sgr3_ros.mapping.evidence import Piece
from sgr3_ros.mapping.map import Map


def choose_frame(map: Map) -> None:
    """That of the latest given poses, so that a goal suits today's robot; else `sgr3_map`.

    That is the largest piece's in the first session that has one, and no later piece takes it over.
    Pieces whose given frames have the published one's name are presumed to share it.
    """
    pieces, members = map.pieces.values(), map.keyframes.in_piece

    def rank(piece: Piece) -> tuple[int, int, bool, int]:
        is_settled = piece.id in map.header.published_pieces[:1] and any(
            map.keyframes[key].session != map.current_session for key in members[piece.id]
        )
        return piece.given_by, piece.given_by and piece.id, is_settled, len(members[piece.id])

    main = max(pieces, key=rank, default=None)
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
