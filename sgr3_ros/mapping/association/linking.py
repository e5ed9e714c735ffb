"""What two key frames say about their boxes: the same thing, another, or one that was missed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.boxes import Boxes, area, is_cut, is_sliver, overlap, share_in_view
from sgr3_ros.localisation.correspondence import Correspondence
from sgr3_ros.mapping.derivation.labels import label_agreement
from sgr3_ros.mapping.evidence import Mark, boxes_of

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
_OTHER_NAME = 1.0
_SAME_OUTLINE = 3.0
"""The weights are fitted on things of one kind. Two kinds seldom fill the very same box."""
_MIN_FIT_UNDER_OTHER_NAME = 0.4


def link_marks(
    pair: Correspondence,
    new: Sequence[Mark],
    old: Sequence[Mark],
    *,
    in_a_row: bool,
    familiar: float,
) -> None:
    """Give the new marks their links to the old.

    `in_a_row`: no key frame came between. `familiar`: how surely both are of one place.
    """
    if not new or not old:
        return
    found = cues(pair, new, old, in_a_row=in_a_row)
    odds = weighted(found) - _ELSEWHERE * (1 - familiar)
    by_place = weighted({name: found[name] for name in _BY_PLACE})
    named_alike = label_agreement(new, old) > 0.1
    odds = np.where(named_alike, odds, odds - _OTHER_NAME + _SAME_OUTLINE * found["fit"] ** 2)
    # Under another name only a close fit counts, or a book would join its shelf.
    for i, j in np.argwhere(named_alike | (found["fit"] > _MIN_FIT_UNDER_OTHER_NAME)):
        vouched, _ = new[i].links.get(old[j].id, (0.0, 0.0))
        link = round(vouched + float(odds[i, j]), 1), round(float(by_place[i, j]), 1)
        new[i].links[old[j].id] = link


def weighted(found: Mapping[str, Boxes]) -> Boxes:
    return np.asarray(sum(WEIGHTS[name] * cue for name, cue in found.items()))


def cues(
    pair: Correspondence, new: Sequence[Mark], old: Sequence[Mark], *, in_a_row: bool
) -> dict[str, Boxes]:
    """For each new and each old mark, the signs that they are one thing."""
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
    a_kin, b_kin = (label_agreement(marks, marks) > 0.3 for marks in (new, old))
    found = {
        "prior": 1.0,
        "placed": placed,
        "near": placed * near,
        "misplaced": pair.sameness * placed * (1 - near) ** 2,
        "fit": fit,
        "fit_lead": _lead(fit, a_kin, b_kin),
        "rivals": np.log(np.outer(a_kin.sum(axis=1), b_kin.sum(axis=1))),
        "sliver": sliver,
        "in_a_row": in_a_row,
        **look_cues(new, old),
    }
    return {name: np.broadcast_to(cue, fit.shape).astype(float) for name, cue in found.items()}


def look_cues(a: Sequence[Mark], b: Sequence[Mark]) -> dict[str, Boxes]:
    """The cues that need no correspondences."""
    ours, theirs = _stack(a, "colour"), _stack(b, "colour")
    hues = [lab[:, 1:] / (lab[:, :1] + 0.16) for lab in (ours, theirs)]  # whatever the exposure
    return {
        "looks": _stack(a, "appearance") @ _stack(b, "appearance").T - 0.7,
        "context": _stack(a, "context") @ _stack(b, "context").T - 0.7,
        "hue_apart": np.linalg.norm(hues[0][:, None] - hues[1], axis=-1).clip(0, 0.6),
        "lightness_apart": np.abs(ours[:, :1] - theirs[:, 0]),
    }


def _nearness(a: Boxes, b: Boxes) -> Boxes:
    apart = (a[:, None, :2] + a[:, None, 2:] - b[:, :2] - b[:, 2:]) / 2
    reach = (a[:, None, 2:] - a[:, None, :2] + b[:, 2:] - b[:, :2]) / 2 + 0.05
    return np.asarray(np.exp(-((apart / reach) ** 2).sum(axis=-1)))


def _lead(fit: Boxes, a_kin: NDArray[np.bool_], b_kin: NDArray[np.bool_]) -> Boxes:
    """By how much a pair fits better than either mark does with a look-alike of the other."""
    a_rivals, b_rivals = (kin & ~np.eye(len(kin), dtype=bool) for kin in (a_kin, b_kin))
    best = np.maximum(
        np.where(a_rivals[:, :, None], fit, -1).max(axis=1),
        np.where(b_rivals, fit[:, None], -1).max(axis=2),
    )
    return np.where(best < 0, 0, fit - best)


def shown_there(pair: Correspondence, marks: Sequence[Mark]) -> list[Mark]:
    """The marks from here whose places are in full view there."""
    if not marks or pair.trust < 0.5:
        return []
    here = boxes_of(marks)
    there, pinned = pair.carry(here)
    on_marks = _membership(marks, len(pair.cosines))
    matched = on_marks[:, pair.here_patches].sum(axis=1) / on_marks.sum(axis=1)
    is_found = (matched >= 0.1) | (pinned >= 0.9)  # by its own patches, or those around it
    in_view = is_found & (share_in_view(there) > 0.8) & (area(there) > 0.5 * area(here))
    return [mark for mark, shown in zip(marks, in_view, strict=True) if shown]


def _membership(marks: Sequence[Mark], patches: int) -> NDArray[np.bool_]:
    table = np.zeros((len(marks), patches), bool)
    for row, mark in zip(table, marks, strict=True):
        row[mark.patches] = True
    return table


def _stack(marks: Sequence[Mark], name: str) -> Boxes:
    return np.array([getattr(mark, name) for mark in marks], np.float32)
