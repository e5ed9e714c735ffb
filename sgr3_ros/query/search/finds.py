"""Groups a search's hits into things, by whether their views agree in 3D."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.boxes import holds, inside
from sgr3_ros.core.geometry import Points, rays
from sgr3_ros.core.patches import cell_of
from sgr3_ros.mapping.saved.volume import StoredVolume
from sgr3_ros.query.search.catalogue import Hit

_INNER = np.stack(np.meshgrid(*[np.linspace(0.25, 0.75, 7)] * 2), -1).reshape(-1, 2)
"""The middle of a box, where the thing is rather than its background."""
_FRONT = 0.35
"""The quantile of those depths that lies on the thing, which hides the rest."""
_POSE_ERROR, _SIGMAS = 0.03, 3
"""Of the picture: how far beside its box one view's point may fall in another."""
_NESTED = 0.7
_VIEWS = (1, 0.6, 0.4)
"""What the best views add to a find's score. They share their mistakes."""


class _Spot(NamedTuple):
    point: Points
    span_m: Points
    """Its width and height in the picture."""
    sigma_m: float


@dataclass(eq=False)
class Find:
    hits: list[Hit]
    """One a key frame, the best first."""
    centre: Points | None = None
    """In the level frame, if two views agree on it."""
    size: Points | None = None
    error_m: float | None = None

    @property
    def score(self) -> float:
        return sum(weight * hit.score for weight, hit in zip(_VIEWS, self.hits, strict=False))


def finds_of(hits: Sequence[Hit], volume: StoredVolume) -> list[Find]:
    """The best first."""
    spots = {hit: _spot(hit, volume) for hit in hits}
    left, finds = sorted(hits, key=lambda hit: (spots[hit] is None, -hit.score)), []
    while left:
        own = [left[0], *_agreeing(left[0], left[1:], spots, volume)]
        left = [hit for hit in left if hit not in own]
        best = {hit.keyframe: hit for hit in sorted(own, key=lambda hit: hit.score)}
        find = Find(sorted(best.values(), key=lambda hit: -hit.score))
        if len(best) > 1 and (placed := [spot for hit in find.hits if (spot := spots[hit])]):
            points, spans_m, sigmas_m = map(np.array, zip(*placed, strict=True))
            find.centre, find.size = (
                np.median(points, axis=0),
                np.median(spans_m, axis=0)[[0, 0, 1]],
            )
            scatter_m = np.linalg.norm(points - find.centre, axis=1).max()
            find.error_m = float(max(scatter_m, 2 * np.median(sigmas_m)) + find.size[0] / 2)
        finds.append(find)
    return sorted(finds, key=lambda find: -find.score)


def _spot(hit: Hit, volume: StoredVolume) -> _Spot | None:
    if (view := volume.view(hit.keyframe)) is None:
        return None
    corners = np.reshape(hit.box, (2, 2))
    cells = cell_of(corners[0] + _INNER * np.ptp(corners, axis=0), view.image.shape)
    cells = cells[np.isfinite(view.image.depth_m.ravel()[cells])]
    if 3 * len(cells) < len(_INNER):
        return None
    depth_m = float(np.quantile(view.image.depth_m.ravel()[cells], _FRONT))
    ends = rays(view.camera, corners) * depth_m
    point = view.pose[:3, :3] @ ends.mean(axis=0) + view.pose[:3, 3]
    return _Spot(point, np.ptp(ends, axis=0)[:2], float(np.median(view.points(cells)[1])))


def _agreeing(
    first: Hit, others: Sequence[Hit], spots: dict[Hit, _Spot | None], volume: StoredVolume
) -> Iterator[Hit]:
    for hit in others:
        ours, theirs, view = spots[first], spots[hit], volume.view(hit.keyframe)
        if hit.keyframe == first.keyframe:
            a, b = np.array([first.box]), np.array([hit.box])
            if max(inside(a, b).item(), inside(b, a).item()) > _NESTED:
                yield hit
        elif ours and view and (look := view.look(ours.point[None])).in_view[0]:
            left, top, right, bottom = np.add(hit.box, np.repeat((-_POSE_ERROR, _POSE_ERROR), 2))
            slack_m = ours.span_m.max() / 2 + _SIGMAS * np.hypot(ours.sigma_m, look.sigma_m[0])
            is_near = theirs is None or np.linalg.norm(ours.point - theirs.point) < slack_m
            if is_near and holds((left, top, right, bottom), look.xy)[0]:
                yield hit
