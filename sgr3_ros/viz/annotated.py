"""A key frame with its objects' boxes, labels and ids."""

from __future__ import annotations

import cv2

from sgr3_ros.core.frame import Image
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.graph.names import name_of
from sgr3_ros.viz.colours import colour_of

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_Rectangle = tuple[int, int, int, int]


def annotate(graph: SceneGraph, keyframe_id: int, image: Image) -> Image:
    """A copy of `image`, which is that key frame's picture at any size."""
    canvas = image.copy()
    height, width = canvas.shape[:2]
    zoom = max(height, width, 480) / 640
    stroke = max(1, round(zoom))
    seen = []
    for item in graph.objects.values():
        for sighting in item.sightings:
            if sighting.keyframe == keyframe_id:
                box = [
                    round(v * s)
                    for v, s in zip(sighting.box, (width - 1, height - 1) * 2, strict=True)
                ]
                colour = [round(255 * part) for part in colour_of(item.label)]
                cv2.rectangle(canvas, box[:2], box[2:], colour, 2 * stroke)
                seen.append((name_of(item)[-40:], box, colour))
    tags: list[_Rectangle] = []
    # Small things choose first, since their tags have the fewest places to go.
    for name, box, colour in sorted(seen, key=lambda s: (s[1][2] - s[1][0]) * (s[1][3] - s[1][1])):
        (across, tall), below = cv2.getTextSize(name, _FONT, 0.45 * zoom, stroke)
        tag = _free_place(box, across + 4, tall + below + 2, width, tags)
        tags.append(tag)
        cv2.rectangle(canvas, tag[:2], tag[2:], colour, cv2.FILLED)
        corner = (tag[0] + 2, tag[3] - below)
        cv2.putText(canvas, name, corner, _FONT, 0.45 * zoom, (0, 0, 0), stroke, cv2.LINE_AA)
    return canvas


def _free_place(
    box: list[int], across: int, tall: int, width: int, taken: list[_Rectangle]
) -> _Rectangle:
    """On the box's top edge, or as far down its side as it takes to cover no other tag."""
    left = max(0, min(box[0], width - across))
    first = max(0, box[1] - tall)
    for top in range(first, box[3], tall):
        if not any(
            left < x1 and x0 < left + across and top < y1 and y0 < top + tall
            for x0, y0, x1, y1 in taken
        ):
            return left, top, left + across, top + tall
    return left, first, left + across, first + tall
