"""What two key frames say about their boxes: the same thing, another, or one that was missed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.boxes import Boxes, area, inside, is_cut, is_sliver, overlap, share_in_view
from sgr3_ros.core.vectors import unit
from sgr3_ros.mapping.derivation.labels import label_agreement
from sgr3_ros.mapping.evidence import Detection, boxes_of
from sgr3_ros.slam.correspondence import Correspondence

WEIGHTS = {
    "prior": 1.1,
    "placed": -1.1,
    "near": 1.1,
    "misplaced": -1.6,
    "fit": -0.6,
    "fit_lead": 3.6,
    "rivals": -0.8,
    "sliver": 0.9,
    "in_a_row": 1.4,
    "looks": 2.4,
    "context": 5.3,
    "hue_apart": -5.8,
    "lightness_apart": -3.7,
}
"""Log-odds for each cue. `python -m tools.fit_links` fits them on the rendered tuning rooms."""

_BY_PLACE = ("placed", "near", "misplaced", "fit", "fit_lead")
_ELSEWHERE = 4.0
"""Taken off where nothing says that two key frames are of one place: more than looks can give."""
_OTHER_NAME = 1.0
"""Taken off between two names. It is small, since a detector often names one thing twice over."""
_SAME_OUTLINE = 3.0
"""The weights are fitted on things of one kind. Two kinds seldom fill the very same box."""
_MIN_FIT_UNDER_OTHER_NAME = 0.4
"""Under another name only a close fit counts, or a book would join its shelf."""
NAMED_ALIKE, _RIVALS = 0.1, 0.3
"""The share of their votes that two detections need in common to be named alike, and to be
mistaken for each other."""
# These only shape the cues. The weights are fitted around them.
_USUAL_COSINE, _DARKEST, _OTHER_HUE, _CARRY_ERROR = 0.7, 0.16, 0.6, 0.05
_MIN_TRUST, _OWN_MATCHES, _PINNED, _IN_VIEW, _MIN_SIZE = 0.5, 0.1, 0.9, 0.8, 0.5
"""A miss counts only where the spot was surely found, and a detector had a fair view of it: nearly
whole, and with at least half the area."""


def link_detections(
    pair: Correspondence,
    new: Sequence[Detection],
    old: Sequence[Detection],
    *,
    in_a_row: bool,
    familiar: float,
) -> None:
    """Give the new detections their links to the old.

    `in_a_row`: no key frame came between. `familiar`: how surely both are of one place.
    """
    if not new or not old:
        return
    found = cues(pair, new, old, in_a_row=in_a_row)
    odds = weighted(found) - _ELSEWHERE * (1 - familiar)
    by_place = weighted({name: found[name] for name in _BY_PLACE})
    named_alike = label_agreement(new, old) > NAMED_ALIKE
    odds = np.where(named_alike, odds, odds - _OTHER_NAME + _SAME_OUTLINE * found["fit"] ** 2)
    for i, j in np.argwhere(named_alike | (found["fit"] > _MIN_FIT_UNDER_OTHER_NAME)):
        vouched, _ = new[i].links.get(old[j].id, (0.0, 0.0))
        link = round(vouched + float(odds[i, j]), 1), round(float(by_place[i, j]), 1)
        new[i].links = {**new[i].links, old[j].id: link}


def weighted(found: Mapping[str, Boxes]) -> Boxes:
    return np.asarray(sum(WEIGHTS[name] * cue for name, cue in found.items()))


def cues(
    pair: Correspondence, new: Sequence[Detection], old: Sequence[Detection], *, in_a_row: bool
) -> dict[str, Boxes]:
    """For each new and each old detection, the signs that they are one thing."""
    a, b = boxes_of(new), boxes_of(old)
    (a_there, a_pinned), (b_here, b_pinned) = pair.carry(a), pair.reversed().carry(b)
    # A box that the border cuts may go on outside, so landing outside proves nothing about it.
    a_placed = a_pinned * np.where(is_cut(a), share_in_view(a_there), 1)
    b_placed = b_pinned * np.where(is_cut(b), share_in_view(b_here), 1)
    placed = pair.trust * np.maximum(a_placed[:, None], b_placed)
    a_there, b_here = a_there.clip(0, 1), b_here.clip(0, 1)
    fit = placed * np.maximum(overlap(a_there, b), overlap(a, b_here))
    near = np.maximum(_nearness(a_there, b), _nearness(a, b_here))
    sliver = is_sliver(a)[:, None] | is_sliver(b)
    a_kin, b_kin = (label_agreement(detections, detections) > _RIVALS for detections in (new, old))
    found = {
        "prior": 1.0,
        "placed": placed,
        "near": placed * near,
        "misplaced": pair.same_place * placed * (1 - near) ** 2,
        "fit": fit,
        "fit_lead": _lead(fit, a_kin, b_kin),
        "rivals": np.log(np.outer(a_kin.sum(axis=1), b_kin.sum(axis=1))),
        "sliver": sliver,
        "in_a_row": in_a_row,
        **look_cues(new, old),
    }
    return {name: np.broadcast_to(cue, fit.shape).astype(float) for name, cue in found.items()}


def look_cues(a: Sequence[Detection], b: Sequence[Detection]) -> dict[str, Boxes]:
    """The cues that need no correspondences."""
    ours, theirs = _stack(a, "colour"), _stack(b, "colour")
    hues = [lab[:, 1:] / (lab[:, :1] + _DARKEST) for lab in (ours, theirs)]  # whatever the exposure
    return {
        "looks": unit(_stack(a, "appearance")) @ unit(_stack(b, "appearance")).T - _USUAL_COSINE,
        "context": unit(_stack(a, "context")) @ unit(_stack(b, "context")).T - _USUAL_COSINE,
        "hue_apart": np.linalg.norm(hues[0][:, None] - hues[1], axis=-1).clip(0, _OTHER_HUE),
        "lightness_apart": np.abs(ours[:, :1] - theirs[:, 0]),
    }


def _nearness(a: Boxes, b: Boxes) -> Boxes:
    apart = (a[:, None, :2] + a[:, None, 2:] - b[:, :2] - b[:, 2:]) / 2
    reach = (a[:, None, 2:] - a[:, None, :2] + b[:, 2:] - b[:, :2]) / 2 + _CARRY_ERROR
    return np.asarray(np.exp(-((apart / reach) ** 2).sum(axis=-1)))


def _lead(fit: Boxes, a_kin: NDArray[np.bool_], b_kin: NDArray[np.bool_]) -> Boxes:
    """By how much a pair fits better than either detection does with a look-alike of the other."""
    a_rivals, b_rivals = (kin & ~np.eye(len(kin), dtype=bool) for kin in (a_kin, b_kin))
    best = np.maximum(
        np.where(a_rivals[:, :, None], fit, -1).max(axis=1),
        np.where(b_rivals, fit[:, None], -1).max(axis=2),
    )
    return np.where(best < 0, 0, fit - best)


def shown_there(
    pair: Correspondence, detections: Sequence[Detection], in_the_way: Sequence[Detection]
) -> list[Detection]:
    """The detections from here whose places are in full view there, and behind none of these."""
    if not detections or pair.trust < _MIN_TRUST:
        return []
    here = boxes_of(detections)
    there, pinned = pair.carry(here)
    on_them = _membership(detections, len(pair.cosines))
    matched = on_them[:, pair.here_patches].sum(axis=1) / on_them.sum(axis=1)
    # By its own patches, or by those around it.
    is_found = (matched >= _OWN_MATCHES) | (pinned >= _PINNED)
    in_view = is_found & (share_in_view(there) > _IN_VIEW) & (area(there) > _MIN_SIZE * area(here))
    in_view &= ~(inside(there, boxes_of(in_the_way)) > 1 - _IN_VIEW).any(axis=1)
    return [detection for detection, shown in zip(detections, in_view, strict=True) if shown]


def _membership(detections: Sequence[Detection], patches: int) -> NDArray[np.bool_]:
    table = np.zeros((len(detections), patches), bool)
    for row, detection in zip(table, detections, strict=True):
        row[detection.patches] = True
    return table


def _stack(detections: Sequence[Detection], name: str) -> Boxes:
    return np.array([getattr(detection, name) for detection in detections], np.float32)
