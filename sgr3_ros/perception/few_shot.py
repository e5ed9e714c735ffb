"""Finds taught things in a key frame, whether or not any detector knows them.

The frame's DINOv2 patches say cheaply where each thing might be. Only the few best places are cut
out and compared with the taught pictures, so the cost hardly grows with the number of things.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sgr3_ros.core.boxes import coverage, inside, overlap
from sgr3_ros.core.examples import Examples
from sgr3_ros.core.frame import Floats, Image, Window
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.crops import CropEncoder, crop
from sgr3_ros.perception.examples import MIN_LOOK, likeness, recognised

_MIN_PEAK = 0.45
"""A taught thing's best patch has a cosine of 0.5 to 0.8 with one of its pictures."""
_MAX_PLACES = 10
"""In one key frame. Each costs two or three small crops."""
_OUTLINES = (0.5, 0.65, 0.8)
"""A thing's patches stand out from the frame's median by about this share of its best patch."""
_SURE_LOOK = 0.82
"""Under this, DINOv2 alone cannot tell, and SigLIP2 is asked too."""
_SAME_BOX = 0.45
_PART = 0.8
_SCORE = 0.9


class _Spot(NamedTuple):
    label: str
    box: Floats
    look: float


def add_taught(
    window: Window, seen: Observation, taught: Examples, encoder: CropEncoder
) -> Observation:
    """A thing that the generator has outlined takes the taught word, and any other is added."""
    objects = list(seen.objects)
    for place, (keyframe, grid) in enumerate(zip(window.keyframes, window.grids, strict=True)):
        here = [n for n, o in enumerate(objects) if place in o.boxes and o.label not in STRUCTURE]
        boxes = np.array([objects[n].boxes[place] for n in here], np.float32).reshape(-1, 4)
        for label, box, _ in _spots(keyframe.image, grid, boxes, taught, encoder):
            fits = overlap(box[None], boxes)[0]
            if fits.max(initial=0) > _SAME_BOX:
                objects[here[fits.argmax()]] = _renamed(objects[here[fits.argmax()]], label)
            else:
                left, top, right, bottom = (round(float(side), 4) for side in box)
                outline = {place: (left, top, right, bottom)}
                objects.append(ObservedObject(label=label, boxes=outline, score=_SCORE))
    return replace(seen, objects=tuple(objects))


def _renamed(item: ObservedObject, label: str) -> ObservedObject:
    """Its old label stays an alternative, so that views in which it was not spotted still link."""
    if item.label == label:
        return replace(item, score=max(item.score, _SCORE))
    return replace(
        item,
        label=label,
        score=max(item.score, _SCORE),
        alternatives=((item.label, item.score / 2), *item.alternatives),
        description=item.description.replace(item.label, label),
    )


def _spots(
    image: Image, grid: Floats, outlined: Floats, taught: Examples, encoder: CropEncoder
) -> list[_Spot]:
    spots = []
    for boxes in _places(grid, outlined, taught):
        crops = [crop(image, box) for box in boxes]
        looks = encoder.looks(crops)
        cosines = looks @ taught.looks.T
        best, example = np.unravel_index(cosines.argmax(), cosines.shape)
        look, label = float(cosines.max()), taught.rows[int(example)].label
        if MIN_LOOK <= look < _SURE_LOOK:
            alike = likeness(taught, encoder.meanings([crops[best]]), looks[best, None])[0]
            label = recognised(taught, alike)
        if label and look >= MIN_LOOK:
            spots.append(_Spot(label, boxes[best], look))
    kept: list[_Spot] = []
    for spot in sorted(spots, key=lambda spot: -spot.look):
        if not any(_is_repeat(spot, other) for other in kept):
            kept.append(spot)
    return kept


def _is_repeat(a: _Spot, b: _Spot) -> bool:
    pair = a.box[None], b.box[None]
    nested = max(inside(*pair).item(), inside(*pair[::-1]).item()) > _PART
    return overlap(*pair).item() > _SAME_BOX or (nested and a.label == b.label)


def _places(grid: Floats, outlined: Floats, taught: Examples) -> Iterator[Floats]:
    """For each of the likeliest places, a few boxes that may outline the thing there."""
    rows, columns = grid.shape[:2]
    patches = grid.reshape(rows * columns, -1)
    cosines = patches @ taught.looks.T
    examples, peaks = cosines.argmax(1), cosines.max(1)
    pooled = unit(coverage(outlined, rows, columns) @ patches)
    for _ in range(_MAX_PLACES):
        if peaks[peak := peaks.argmax()] < _MIN_PEAK:
            return
        label = taught.rows[examples[peak]].label
        own = [row.label == label for row in taught.rows]
        heat = cosines[:, own].max(1)
        usual = float(np.median(heat))
        masks = [
            _region(
                (heat >= usual + share * (heat[peak] - usual)).reshape(rows, columns), int(peak)
            )
            for share in _OUTLINES
        ]
        boxes = np.unique([_box(mask) for mask in masks], axis=0)
        near = overlap(outlined, boxes).max(1) > _SAME_BOX / 2
        likeliest = np.argsort(-(pooled[near] @ taught.looks[own].T).max(1))[:1]
        yield np.vstack([outlined[near][likeliest], boxes])
        peaks[masks[0].ravel() & np.take(own, examples) | masks[-1].ravel()] = 0


def _region(mask: NDArray[np.bool_], patch: int) -> NDArray[np.bool_]:
    """The part of a mask that is connected to a patch, and that patch."""
    mask.flat[patch] = True
    numbers = ndimage.label(mask)[0]
    return np.asarray(numbers == numbers.flat[patch])


def _box(mask: NDArray[np.bool_]) -> Floats:
    y, x = mask.nonzero()
    corners = np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])
    return np.asarray(corners / (mask.shape[::-1] * 2), np.float32)
