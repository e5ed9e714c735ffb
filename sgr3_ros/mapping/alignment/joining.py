"""Ties sessions and joins pieces, once pictures prove how they lie."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, fit_transform, moved, scale_of, transform
from sgr3_ros.mapping.alignment.overlap import (
    MIN_POINTS,
    MOST,
    Spots,
    confirms,
    contradiction,
    shared_spots,
)
from sgr3_ros.mapping.association.regrouping import regroup_keyframes
from sgr3_ros.mapping.evidence import MapKeyFrame, Piece
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.surfaces import rescale_depth

log = logging.getLogger(__name__)

SAME_PLACE = 0.9
"""The `same_place` that proves a link by itself. Rooms that are furnished alike stay below it."""
_LIKELY = 0.5
"""The `same_place` that proves a link together with depth."""
_TYING_SHARE = 0.1
"""The share of a key frame's patches that its proven links need to tie two sessions. The same chair
on the same flooring in another room gave up to 0.08."""
_SAME_FRAME = 2.0
"""Two frames are one if no transform is needed to within this many tolerances: a robot's
localisation is about that good, and the pictures know no better."""
_SENIORITY = 5
"""An estimated piece keeps its frame, so that positions last, unless a newer one is this many
times its size and so knows scale and up better."""
_CONTRADICTED = 0.4
"""Furniture that has moved makes a view see through less than this share of another."""
_DOUBTS = 2
"""This many such views end the presumption that two pieces share a frame."""
_NEAR_M, _COMPARED = 3.0, 6
"""A view is checked against this many of the nearest key frames within a room's breadth."""


class _Bridge(NamedTuple):
    """A link between two pieces, with its spots in the frame of each."""

    ours: MapKeyFrame
    theirs: MapKeyFrame
    here: Points
    there: Points
    tolerances: Points


def join(map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
    """Use these key frames' links to other sessions and pieces."""
    for keyframe in keyframes:
        matches: Counter[int] = Counter()
        for key, link in keyframe.links.items():
            group, earlier = map.group_of(key), map.keyframes[key]
            if group != map.group_of(keyframe.id) and _is_proven(map, keyframe, earlier):
                matches[group] += len(link.here)
                if matches[group] >= _TYING_SHARE * np.prod(keyframe.shape):
                    tie(map, keyframe, earlier)
    failed: set[tuple[int, int]] = set()
    while found := {pair: b for pair, b in _bridges(map, keyframes).items() if pair not in failed}:
        pair = max(found, key=lambda pair: len(found[pair]))
        if not _join_pieces(map, map.pieces[pair[0]], map.pieces[pair[1]], found[pair]):
            failed.add(pair)


def doubt_presumed_frame(map: Map, keyframe: MapKeyFrame) -> None:
    """Where an older piece is presumed to lie, this key frame may show another room."""
    if keyframe.pose is None or not (piece := map.pieces[keyframe.piece]).frame:
        return
    for other in [p for p in map.pieces.values() if p is not piece and p.frame == piece.frame]:
        posed = [(k, k.pose) for k in map.keyframes.of_piece(other.id) if k.pose is not None]
        away = np.linalg.norm([pose[:3, 3] - keyframe.pose[:3, 3] for _, pose in posed], axis=1)
        near = [posed[i] for i in np.argsort(away)[:_COMPARED] if away[i] < _NEAR_M]
        shares = [
            contradiction(keyframe, k, np.linalg.inv(pose) @ keyframe.pose) for k, pose in near
        ]
        other.doubts += max(shares, default=0) > _CONTRADICTED
        if other.doubts >= _DOUBTS:
            other.frame = ""
            map.history.tell(
                f"the pictures show that {piece.frame!r} is another frame than it was, so the "
                "earlier map has no positions until a place of it is seen again"
            )


def _is_proven(map: Map, keyframe: MapKeyFrame, earlier: MapKeyFrame) -> bool:
    """Where both have depth, the matches must fit one motion, which the rest must bear out."""
    link = keyframe.links[earlier.id]
    if not (spots := shared_spots(keyframe, earlier, link)):
        return link.same_place >= SAME_PLACE
    scaled = keyframe.depth_is_estimated or earlier.depth_is_estimated
    pose, fitting = fit_transform(*spots, scaled=scaled)
    if fitting.mean() < MOST:
        return False
    if link.same_place >= SAME_PLACE:
        return contradiction(keyframe, earlier, pose) <= _CONTRADICTED
    return link.same_place >= _LIKELY and confirms(map, keyframe, earlier, pose)


def proven_spots(map: Map, ours: MapKeyFrame, theirs: MapKeyFrame) -> Spots | None:
    """Of two linked key frames, in either order. `here` is in the camera of `ours`."""
    new, old = (ours, theirs) if ours.id > theirs.id else (theirs, ours)
    spots = shared_spots(new, old, new.links[old.id])
    if not (spots and _is_proven(map, new, old)):
        return None
    return spots if new is ours else Spots(spots.there, spots.here, spots.tolerances)


def tie(map: Map, a: MapKeyFrame, b: MapKeyFrame) -> None:
    old, new = sorted((map.group_of(a.id), map.group_of(b.id)))
    if old != new:
        log.info(
            "Session %d shows a place of session %d: they are one map now.",
            *sorted((a.session, b.session), reverse=True),
        )
        sessions = [session for session in map.sessions.values() if session.group == new]
        for session in sessions:
            session.group = old
        if not (a.piece and b.piece):  # else when the pieces join, which tells look-alikes apart
            regroup_keyframes(map, (k for s in sessions for k in map.keyframes.in_session[s.id]))


def _bridges(map: Map, keyframes: Iterable[MapKeyFrame]) -> dict[tuple[int, int], list[_Bridge]]:
    found: defaultdict[tuple[int, int], list[_Bridge]] = defaultdict(list)
    for ours in keyframes:
        for theirs in (map.keyframes[key] for key in sorted(map.keyframes.linked[ours.id])):
            if ours.pose is None or theirs.pose is None or ours.piece == theirs.piece:
                continue
            is_tied = map.group_of(ours.id) == map.group_of(theirs.id)
            if is_tied and (spots := proven_spots(map, ours, theirs)):
                placed = transform(ours.pose, spots.here), transform(theirs.pose, spots.there)
                found[ours.piece, theirs.piece].append(
                    _Bridge(ours, theirs, *placed, spots.tolerances)
                )
    return found


def _join_pieces(map: Map, ours: Piece, theirs: Piece, bridges: Sequence[_Bridge]) -> bool:
    here, there, tolerances = (np.concatenate([b[i] for b in bridges]) for i in (2, 3, 4))
    scaled = ours.scale_error is not None or theirs.scale_error is not None
    ours_from_theirs, fitting = fit_transform(there, here, tolerances, scaled=scaled)
    if fitting.mean() < MOST or fitting.sum() < MIN_POINTS:
        return False
    members = map.keyframes.in_piece
    elder = min(ours, theirs, key=lambda piece: min(members[piece.id]))

    def rank(piece: Piece) -> tuple[int, bool, int]:
        weight = len(members[piece.id]) * (_SENIORITY if piece is elder else 1)
        return piece.given_by, piece.scale_error is None, weight

    go, stay = sorted((ours, theirs), key=rank)
    motion = ours_from_theirs if stay is ours else np.linalg.inv(ours_from_theirs)
    if stay.given_by and go.given_by:
        off = np.linalg.norm(here - there, axis=1)
        is_one_frame = (off <= _SAME_FRAME * tolerances).mean() >= MOST
        if is_one_frame:
            motion = np.eye(4)
        else:
            _announce_new_origin(map, stay, go, float(np.median(off)))
    smaller = set(members[min(stay.id, go.id, key=lambda key: len(members[key]))])
    move_piece(map, go, motion, into=stay)
    regroup_keyframes(map, smaller)
    return True


def _announce_new_origin(map: Map, stay: Piece, go: Piece, shift_m: float) -> None:
    map.history.tell(
        f"the world's origin has moved: a known place lay {shift_m:.1f} m off, so the earlier map "
        f"was moved into today's frame {stay.frame!r}"
    )
    if go.frame in ("", stay.frame):  # then that name says nothing about the other pieces either
        for piece in map.pieces.values():
            if piece is not stay and piece.frame == stay.frame:
                piece.frame = ""


def move_piece(map: Map, piece: Piece, motion: Pose, into: Piece) -> None:
    scale = scale_of(motion)
    for keyframe in map.keyframes.of_piece(piece.id):
        if keyframe.depth_is_estimated:
            rescale_depth(map, keyframe, scale)
        map.space.place(keyframe, into.id, moved(motion, np.asarray(keyframe.pose)))
    if into.up is None and piece.up:
        x, y, z = (motion[:3, :3] @ piece.up / scale).tolist()
        set_up(map, into, (x, y, z))
    for session in map.sessions.values():
        if session.piece == piece.id and into is not piece:
            session.piece = into.id if np.allclose(motion, np.eye(4)) else 0


def set_up(map: Map, piece: Piece, up: tuple[float, float, float]) -> None:
    """Boxes stand upright, so all of the piece's are fitted again."""
    x, y, z = (round(float(axis), 4) for axis in up)
    if (x, y, z) != piece.up:
        piece.up = x, y, z
        for keyframe in map.keyframes.of_piece(piece.id):
            map.space.place(keyframe, piece.id, keyframe.pose)
