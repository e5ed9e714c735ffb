"""What two key frames say about their boxes: the same thing, another, or one that was missed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.fusion.boxes import Boxes, area, boxes_of, is_cut, is_sliver, overlap, share_in_view
from sgr3_ros.fusion.correspondence import Correspondence
from sgr3_ros.fusion.evidence import Mark
from sgr3_ros.fusion.labels import label_agreement

WEIGHTS = {
    "prior": 0.7,
    "fit": 4.1,
    "placed": -2.0,
    "lands": -0.1,
    "lands_both_ways": 0.7,
    "looks": 2.8,
    "colour_apart": -14.8,
    "sliver": 0.5,
    "rivals": -0.7,
    "in_a_row": 1.2,
    "views_overlap": -0.1,
    "views_alike": 3.3,
}
"""Log-odds for each cue. `python -m tools.fit_links` fits them on the rendered tuning rooms."""

_OTHER_NAME = 1.0
_MIN_FIT_UNDER_OTHER_NAME = 0.4


def link_marks(
    pair: Correspondence, new: Sequence[Mark], old: Sequence[Mark], *, in_a_row: bool
) -> None:
    """Give the new marks their links to the old. `in_a_row`: no key frame came between."""
    if not new or not old:
        return
    named_alike = label_agreement(new, old) > 0.1
    found = cues(pair, new, old, in_a_row=in_a_row)
    odds = sum(weight * found[name] for name, weight in WEIGHTS.items())
    # Under another name only a close fit counts, or a book would join its shelf.
    in_place = found["fit"] > _MIN_FIT_UNDER_OTHER_NAME
    odds = np.where(named_alike, odds, odds - _OTHER_NAME)
    for i, j in np.argwhere(named_alike | in_place):
        new[i].links[old[j].id] = round(new[i].links.get(old[j].id, 0) + float(odds[i, j]), 1)


def cues(
    pair: Correspondence, new: Sequence[Mark], old: Sequence[Mark], *, in_a_row: bool
) -> dict[str, Boxes]:
    """For each new and each old mark, the signs that they are one thing."""
    a, b, back = boxes_of(new), boxes_of(old), pair.reversed()
    (a_there, a_pinned), (b_here, b_pinned) = pair.carry(a), back.carry(b)
    fit = np.maximum(overlap(a_there.clip(0, 1), b), overlap(a, b_here.clip(0, 1)))
    # A box that the border cuts may go on outside, so landing outside proves nothing about it.
    a_tells = a_pinned * np.where(is_cut(a), share_in_view(a_there), 1)
    b_tells = b_pinned * np.where(is_cut(b), share_in_view(b_here), 1)
    tells = pair.trust * np.maximum(a_tells[:, None], b_tells)
    a_lands, b_lands = _landing(pair, new, old), _landing(back, old, new).T
    looks = _stack(new, "appearance") @ _stack(old, "appearance").T
    colours = (_stack(new, "colour")[:, None] - _stack(old, "colour")) * (0.5, 1, 1)
    sliver = is_sliver(a)[:, None] | is_sliver(b)
    alike_a, alike_b = (label_agreement(m, m) > 0.3 for m in (new, old))
    found = {
        "prior": 1.0,
        "fit": tells * fit,
        "placed": tells,
        "lands": np.maximum(a_lands, b_lands),
        "lands_both_ways": np.minimum(a_lands, b_lands),
        "looks": np.where(sliver, 0.0, looks - 0.7),
        "colour_apart": np.linalg.norm(colours, axis=-1).clip(0, 0.4),
        "sliver": sliver,
        "rivals": np.log(np.outer(alike_a.sum(axis=1), alike_b.sum(axis=1))),
        "in_a_row": in_a_row,
        "views_overlap": pair.trust,
        "views_alike": float(pair.here.mean() @ pair.there.mean()) - 0.7,
    }
    return {name: np.broadcast_to(cue, fit.shape).astype(float) for name, cue in found.items()}


def _landing(pair: Correspondence, marks: Sequence[Mark], others: Sequence[Mark]) -> Boxes:
    """The share of each mark's patches whose nearest patch there lies on each of the others."""
    on_others = _membership(others, pair.cosines.shape[1])
    nearest = pair.cosines.argmax(axis=1)
    return np.stack([on_others[:, nearest[mark.patches]].mean(axis=1) for mark in marks])


def shown_there(pair: Correspondence, marks: Sequence[Mark]) -> list[Mark]:
    """The marks from here whose very patches are in full view there."""
    if not marks or pair.trust < 0.5:
        return []
    here = boxes_of(marks)
    there, _ = pair.carry(here)
    on_marks = _membership(marks, len(pair.cosines))
    matched = on_marks[:, pair.here_patches].sum(axis=1) / on_marks.sum(axis=1)
    in_view = (share_in_view(there) > 0.8) & (matched >= 0.2) & (area(there) > 0.5 * area(here))
    return [mark for mark, shown in zip(marks, in_view, strict=True) if shown]


def _membership(marks: Sequence[Mark], patches: int) -> NDArray[np.bool_]:
    table = np.zeros((len(marks), patches), bool)
    for row, mark in zip(table, marks, strict=True):
        row[mark.patches] = True
    return table


def _stack(marks: Sequence[Mark], name: str) -> Boxes:
    return np.array([getattr(mark, name) for mark in marks], np.float32)
