"""What two overlapping key frames say about their boxes: the same thing, another, or missed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sgr3_ros.frame import Floats
from sgr3_ros.fusion.correspondence import Boxes, Correspondence, area, overlap
from sgr3_ros.fusion.evidence import Mark
from sgr3_ros.fusion.labels import label_agreement
from sgr3_ros.fusion.patches import Indexes

_EVEN = 0.3
"""The agreement at which two boxes are as likely one thing as two."""
_BORDER = 0.02


def boxes_of(marks: Sequence[Mark]) -> Boxes:
    return np.array([mark.box for mark in marks]).reshape(-1, 4)


def is_cut(boxes: Boxes) -> Boxes:
    """Whether each box touches the image's border."""
    return np.asarray(((boxes < _BORDER) | (boxes > 1 - _BORDER)).any(axis=-1))


def link_marks(pair: Correspondence, new: Sequence[Mark], old: Sequence[Mark]) -> None:
    """Give the new marks their links to the old ones."""
    if not new or not old:
        return
    a, b = boxes_of(new), boxes_of(old)
    (a_there, a_pinned), (b_here, b_pinned) = pair.carry(a), pair.reversed().carry(b)
    fit = np.maximum(overlap(a_there.clip(0, 1), b), overlap(a, b_here.clip(0, 1)))

    on_a, on_b = _holds(new, pair.here_patches), _holds(old, pair.there_patches)
    counts = np.sqrt(np.outer(on_a.sum(axis=1), on_b.sum(axis=1)))
    shared = on_a @ on_b.T / counts.clip(1)
    say = counts / (counts + 3)
    agreement = (fit + say * shared) / (1 + say)

    # A box that the border cuts may go on outside, so landing outside proves nothing about it.
    a_tells = a_pinned * np.where(is_cut(a), _inside(a_there), 1)
    b_tells = b_pinned * np.where(is_cut(b), _inside(b_here), 1)
    weight = pair.trust * np.maximum(a_tells[:, None], b_tells)
    weight = np.where(np.outer(is_cut(a), is_cut(b)) & (agreement < _EVEN), weight * 0.3, weight)
    value = ((agreement - _EVEN) / _EVEN).clip(-1, 1)

    for i, mark in enumerate(new):
        for j, other in enumerate(old):
            if weight[i, j] < 0.02:
                continue
            if label_agreement([mark], [other]) > 0.1:
                mark.links[other.id] = (round(float(value[i, j]), 2), round(float(weight[i, j]), 2))
            elif agreement[i, j] > _EVEN:
                # Under another name only a close fit counts, or a book would join its shelf.
                strict = np.clip((agreement[i, j] - 0.5) / 0.2, -1, 1)
                mark.links[other.id] = (round(float(strict), 2), round(float(weight[i, j]), 2))


def shown_there(pair: Correspondence, marks: Sequence[Mark]) -> list[Mark]:
    """The marks from here whose very patches are in full view there."""
    if not marks or pair.trust < 0.5:
        return []
    there, _ = pair.carry(boxes_of(marks))
    matched = _holds(marks, pair.here_patches).sum(axis=1) / [len(m.patches) for m in marks]
    in_view = (
        (_inside(there) > 0.8) & (matched >= 0.3) & (area(there) > 0.5 * area(boxes_of(marks)))
    )
    return [mark for mark, shown in zip(marks, in_view, strict=True) if shown]


def _holds(marks: Sequence[Mark], patches: Indexes) -> Floats:
    """(marks, matches): 1 where the match lies on the mark."""
    table = np.zeros((len(marks), max(patches.max(), *(m.patches.max() for m in marks)) + 1))
    for row, mark in zip(table, marks, strict=True):
        row[mark.patches] = 1
    return table[:, patches].astype(np.float32)


def _inside(boxes: Boxes) -> Boxes:
    return np.asarray(area(boxes.clip(0, 1)) / area(boxes).clip(1e-9))
