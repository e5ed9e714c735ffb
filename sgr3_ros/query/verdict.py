"""Three-valued logic over sets: a thing fits, does not fit, or the map cannot say."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Fit(NamedTuple):
    """How well an object fits a part of a question, by what, and through which relations."""

    score: float
    by: str
    relations: tuple[int, ...] = ()


ANY = Fit(1.0, "any")
_VAGUE = ("any", "room", "relation")
"""A later part of the question may say better what a match was by."""


@dataclass
class Verdict:
    fits: dict[int, Fit] = field(default_factory=dict)
    unsure: dict[int, str] = field(default_factory=dict)
    """With what the map lacks, in words that follow "because"."""
    why_none: str = ""

    def possible(self) -> Collection[int]:
        return self.fits.keys() | self.unsure.keys() if self.unsure else self.fits.keys()


Test = Callable[[Collection[int]], Verdict]
"""Judges the given ids, and no others."""


def all_of(tests: Iterable[Test], among: Collection[int]) -> Verdict:
    """Each test sees only what the earlier ones left."""
    so_far = None
    for test in tests:
        now = test(among)
        if so_far:
            before = so_far.fits
            fits = {i: _both(before[i], fit) for i, fit in now.fits.items() if i in before}
            unsure = now.unsure | {i: why for i, why in so_far.unsure.items() if i in now.fits}
            now = Verdict(fits, unsure, now.why_none)
        so_far = now
        if not (among := now.possible()):
            break
    return so_far or Verdict(dict.fromkeys(among, ANY))


def any_of(verdicts: Collection[Verdict]) -> Verdict:
    fits: dict[int, Fit] = {}
    for verdict in verdicts:
        fits |= {i: fit for i, fit in verdict.fits.items() if i not in fits or fit > fits[i]}
    unsure = {i: why for v in verdicts for i, why in v.unsure.items() if i not in fits}
    reasons = dict.fromkeys(verdict.why_none for verdict in verdicts if not verdict.fits)
    return Verdict(fits, unsure, " ".join(reasons))


def none_of(verdict: Verdict, among: Collection[int]) -> Verdict:
    possible = verdict.possible()
    fits = {i: ANY for i in among if i not in possible}
    return Verdict(fits, verdict.unsure, "The question rules out all that would fit.")


def judged(truths: Mapping[int, bool | None], lack: str, why_none: str, fit: Fit = ANY) -> Verdict:
    """None stands for "cannot say"."""
    unsure = {i: lack for i, truth in truths.items() if truth is None}
    return Verdict({i: fit for i, truth in truths.items() if truth}, unsure, why_none)


def ranked(
    verdict: Verdict, values: Mapping[int, float], lack: str, descending: bool, keep: slice
) -> Verdict:
    """What has no value cannot be ranked, and so might belong anywhere."""
    order = sorted((i for i in verdict.fits if i in values), key=values.__getitem__)
    if descending:
        order.sort(key=values.__getitem__, reverse=True)
    unsure = verdict.unsure | {i: lack for i in verdict.fits if i not in values}
    why_none = f"There are only {len(order)} to rank." if order else verdict.why_none
    return Verdict({i: verdict.fits[i] for i in order[keep]}, unsure, why_none)


def ties(best: Verdict, ranked: Verdict, values: Mapping[int, float]) -> list[int]:
    """Those that were left out, although they equal the last that was kept."""
    last = values[next(reversed(best.fits))] if best.fits else math.nan
    return [i for i in ranked.fits if values.get(i) == last and i not in best.fits]


def _both(first: Fit, second: Fit) -> Fit:
    if second is ANY:
        return first
    keeps = first.by != "any" and second.by in _VAGUE
    by = first.by if keeps or first.by == "id" else second.by
    return Fit(first.score * second.score, by, first.relations + second.relations)
