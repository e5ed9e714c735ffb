"""Depth from the pictures, for key frames whose poses are known: at once from tracked points and
matched patches, and later from dense flow."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sgr3_ros.core.boxes import holds
from sgr3_ros.core.depth_image import CELLS_A_PATCH, DepthImage
from sgr3_ros.core.frame import Floats, Image, Mask
from sgr3_ros.core.geometry import (
    Points,
    depth_at,
    project,
    rays,
    transform,
)
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.patches import cell_of, patch_centres
from sgr3_ros.mapping.alignment.tracking import sure_points
from sgr3_ros.mapping.association.covisibility import SAME_PLACE, relative_pose
from sgr3_ros.mapping.evidence import UNSCALED, MapKeyFrame
from sgr3_ros.mapping.lifting import mask_of
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.body import on_grid
from sgr3_ros.slam.depth import meet, spread, with_floor
from sgr3_ros.slam.flow import Partner, choose_partners, flow_depth
from sgr3_ros.slam.scale import STOREY_M

_FITTING = 0.5
"""The share of a link's matches that right poses explain. Wrong ones explain next to none."""
_ROUGH = 0.25
"""A patch takes the median of many points, so each may have this sigma, as a share."""
_LENDERS, _SAME_THING = 10, 0.6
"""So many neighbours lend points, where the patches have this cosine. A hidden point has less."""
_NEAREST = 0.1
"""Rays that meet within this share of the usual depth come from one spot, and meet there."""
_MEASURED_CELLS = 4
"""Of a patch's 25. With fewer it has no depth of its own."""
_IN_COMMON = 20
"""Points that stored flow needs in common with newer ones, to take their scale."""
_OF_THE_FLOOR = 0.07
"""The error of depth that comes from the floor's level."""
_HOLES = 0.5
"""A depth camera's holes are filled if they take this share of some thing."""
_CANDIDATES = 40


def _meetings(map: Map, keyframe: MapKeyFrame) -> Iterator[tuple[Points, Points, float]]:
    """For each of its links: the matches' places in it, their depths, and the share that fits."""
    for other in (map.keyframes[key] for key in sorted(map.keyframes.linked[keyframe.id])):
        link = keyframe.links.get(other.id) or other.links[keyframe.id]
        if (pose := relative_pose(other, keyframe)) is None:
            continue
        if keyframe.intrinsics and other.intrinsics and link.same_place >= SAME_PLACE:
            here, there = (
                (link.here, link.there) if other.id < keyframe.id else (link.there, link.here)
            )
            ours, theirs = patch_centres(keyframe.shape)[here], patch_centres(other.shape)[there]
            depth, fitting = meet(
                rays(keyframe.intrinsics, ours), rays(other.intrinsics, theirs), pose
            )
            yield ours, depth, float(fitting.mean())


def own_points(map: Map, keyframe: MapKeyFrame) -> Points:
    """x, y and depth: of tracked points, and of matched patches, which plain surfaces have too.

    Those need no scale of its own where the robot's poses hold it."""
    is_usable = keyframe.scale_sigma <= UNSCALED or not keyframe.is_held
    tracked = sure_points(map, keyframe, _ROUGH * is_usable)
    return np.concatenate([tracked * (1, 1, keyframe.scale), *_by_patches(map, keyframe)])


def _known_points(map: Map, keyframe: MapKeyFrame) -> Points:
    known = own_points(map, keyframe)
    lent = np.concatenate([known[:0], *_lent(map, keyframe)])
    cells, first = np.unique(cell_of(lent[:, :2], keyframe.shape), return_index=True)
    return np.concatenate(
        [known, lent[first[~np.isin(cells, cell_of(known[:, :2], keyframe.shape))]]]
    )


def _lent(map: Map, keyframe: MapKeyFrame) -> Iterator[Points]:
    """Its neighbours' tracked points, where it shows the same as they do. It may have been taken in
    a turn, without parallax."""
    linked = sorted(map.keyframes.linked[keyframe.id], key=lambda key: abs(key - keyframe.id))
    for other in (map.keyframes[key] for key in linked[:_LENDERS]):
        pose = relative_pose(other, keyframe)
        if (
            pose is None
            or not (other.intrinsics and keyframe.intrinsics)
            or other.scale_sigma > UNSCALED
            or other.is_misscaled
        ):
            continue
        theirs = sure_points(map, other)
        points = transform(
            pose, rays(other.intrinsics, theirs[:, :2]) * theirs[:, 2:] * other.scale
        )
        xy = project(keyframe.intrinsics, points)
        inside = (points[:, 2] > 0) & ((xy > 0) & (xy < 1)).all(axis=1)
        here, there = (
            map.patches(view.id).tokens[cell_of(at[inside, :2], view.shape)]
            for view, at in ((keyframe, xy), (other, theirs))
        )
        yield np.c_[xy, points[:, 2]][inside][(here * there).sum(axis=1) > _SAME_THING]


def _by_patches(map: Map, keyframe: MapKeyFrame) -> Iterator[Points]:
    nearest = _NEAREST * keyframe.usual_depth * keyframe.scale
    for xy, depth, share in _meetings(map, keyframe):
        if share >= _FITTING:
            yield np.c_[xy, depth][depth > nearest]


def floor_patches(map: Map, keyframe: MapKeyFrame) -> Mask:
    """For each patch. What lies in the box of another thing may be that."""
    centres, is_floor = patch_centres(keyframe.shape), np.zeros(np.prod(keyframe.shape), bool)
    for detection in sorted(map.detections_in(keyframe.id), key=lambda d: d.label != "floor"):
        if detection.label == "floor":
            is_floor[detection.patches] = True
        elif detection.label not in ("carpet", *STRUCTURE) and not detection.is_weak:
            is_floor &= ~holds(detection.box, centres)
    return is_floor


def estimate_depths(map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
    """Of key frames that are in the map, with their detections' points."""
    for keyframe in (k for k in keyframes if not k.has_depth_camera):
        is_of_format_2 = keyframe.lines is None and keyframe.depth is not None
        if keyframe.intrinsics and keyframe.pose is not None and not is_of_format_2:
            known = _known_points(map, keyframe)
            _fill(map, keyframe, known, _stored_flow(map, keyframe, known))
        else:
            map.space.place(keyframe, keyframe.piece, keyframe.pose)


def depth_from(map: Map, keyframe: MapKeyFrame, known: Points) -> tuple[Floats, Floats]:
    """With its error, for each patch of a key frame that has a pose: from points and the floor."""
    assert keyframe.intrinsics
    pose, centres = np.asarray(map.level_from_camera(keyframe)), patch_centres(keyframe.shape)
    (depth, error), floor = (
        spread(map.patches(keyframe.id), known),
        map.submaps[keyframe.piece].floor,
    )
    if floor is not None and 0 < (height := pose[2, 3] - floor) < STOREY_M:
        downward = -rays(keyframe.intrinsics, centres) @ pose[2, :3]
        loose, depth = depth, with_floor(depth, downward, height, floor_patches(map, keyframe))
        error = np.where(depth == loose, error, np.float32(_OF_THE_FLOOR))
    depth[on_grid(map.sessions[keyframe.session].body, depth.shape)] = np.nan
    return depth, error


def measure_depth(map: Map, keyframe: MapKeyFrame, picture: Callable[[int], Image | None]) -> bool:
    """By flow. Glass, black and far things give even a depth camera no reading. True if its depth
    has changed."""
    camera, before = keyframe.intrinsics, map.volume.image(keyframe)
    if not camera or keyframe.pose is None or (before is None and keyframe.is_unscaled):
        return False
    if before and keyframe.has_depth_camera and not _has_holes(map, keyframe, before):
        return False
    presumed = np.full(keyframe.shape, keyframe.usual_depth * keyframe.scale, np.float32)
    if keyframe.depth is not None:
        presumed = np.nan_to_num(keyframe.depth, nan=np.nanmedian(keyframe.depth)).astype(
            np.float32
        )
    near = {
        *map.keyframes.linked[keyframe.id],
        *map.keyframes.alike.nearest(keyframe.summary, _CANDIDATES),
    }
    others = [
        (key, lens, pose)
        for key in sorted(near - {keyframe.id})
        if (other := map.keyframes[key]).session == keyframe.session  # or things may have moved
        and (lens := other.intrinsics)
        and (pose := relative_pose(keyframe, other)) is not None
    ]
    chosen = (others[n] for n in choose_partners(camera, presumed, [each[1:] for each in others]))
    partners = [Partner(p, a, b) for key, a, b in chosen if (p := picture(key)) is not None]
    if not partners or (image := picture(keyframe.id)) is None:
        return False
    flow = flow_depth(image, camera, presumed, partners)
    flow = flow.only(~on_grid(map.sessions[keyframe.session].body, flow.shape))
    if before and keyframe.has_depth_camera:
        measured = before.over(flow)
        depth, error = depth_from(map, keyframe, _medians(measured))
        map.volume.put(keyframe, measured.over(DepthImage.of(depth, keyframe.shape, error)))
        map.space.lift(keyframe)
    else:
        _fill(map, keyframe, _known_points(map, keyframe), flow)
    return True


def _has_holes(map: Map, keyframe: MapKeyFrame, image: DepthImage) -> bool:
    things = (d for d in map.detections_in(keyframe.id) if d.label not in STRUCTURE)
    masks = (mask_of(detection, keyframe.shape) for detection in things if not detection.is_weak)
    return any(np.isnan(image.depth_m[mask]).sum() > _HOLES * mask.sum() for mask in masks)


def _stored_flow(map: Map, keyframe: MapKeyFrame, known: Points) -> DepthImage | None:
    if keyframe.awaits_flow or not (image := map.volume.image(keyframe)):
        return None
    image = image.only(image.is_measured)
    ratios = known[:, 2] / depth_at(image.depth_m, known[:, :2])
    is_enough = np.isfinite(ratios).sum() >= _IN_COMMON
    return image.scaled(float(np.nanmedian(ratios))) if is_enough else image


def _medians(image: DepthImage) -> Points:
    """x, y and depth, for each patch that has enough cells."""
    rows, columns = (side // CELLS_A_PATCH for side in image.shape)
    cells = image.depth_m.reshape(rows, CELLS_A_PATCH, columns, CELLS_A_PATCH).swapaxes(1, 2)
    cells = np.sort(cells.reshape(rows * columns, -1), axis=1)
    counts = np.isfinite(cells).sum(axis=1)
    medians = cells[np.arange(len(cells)), counts // 2]
    return np.asarray(np.c_[patch_centres((rows, columns)), medians][counts >= _MEASURED_CELLS])


def _fill(map: Map, keyframe: MapKeyFrame, known: Points, flow: DepthImage | None) -> None:
    depth, image = np.full(keyframe.shape, np.nan, np.float32), None
    if not keyframe.is_unscaled:
        depth, error = depth_from(map, keyframe, np.r_[known, _medians(flow)] if flow else known)
        image = DepthImage.of(depth, keyframe.shape, error)
        image = flow.only(flow.is_measured).over(image) if flow else image
    keyframe.depth_is_estimated = bool(np.isfinite(depth).any())
    keyframe.depth = depth if keyframe.depth_is_estimated else None
    map.volume.put(keyframe, image if keyframe.depth_is_estimated else None)
    map.space.lift(keyframe)
