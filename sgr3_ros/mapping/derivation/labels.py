"""Settles what a thing is called, by the vote of its detections."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.ontology import kind_of
from sgr3_ros.core.values import Ranking
from sgr3_ros.mapping.evidence import Detection, Track
from sgr3_ros.mapping.map import Map

_MAX_RANKED = 10


def vote(rankings: Iterable[Ranking]) -> Ranking:
    """Shares that add up to 1. Near-synonyms pool their votes, and their best word leads."""
    words: defaultdict[str, float] = defaultdict(float)
    kinds: defaultdict[str, float] = defaultdict(float)
    for ranking in rankings:
        for word, score in ranking:
            words[word] += score
            kinds[kind_of(word)] += score
    if not words:
        return ()
    winner = max(words, key=lambda word: (kinds[kind_of(word)], words[word]))
    order = sorted(words, key=lambda word: (word != winner, -words[word]))[:_MAX_RANKED]
    total = sum(words.values()) or 1.0
    return tuple((word, round(words[word] / total, 4)) for word in order)


def kind_shares(detections: Sequence[Detection]) -> dict[str, float]:
    shares: defaultdict[str, float] = defaultdict(float)
    for detection in detections:
        for word, score in detection.labels:
            shares[kind_of(word)] += score
    total = sum(shares.values()) or 1.0
    return {kind: score / total for kind, score in shares.items()}


def perceived(map: Map, track: Track) -> Ranking:
    """What the models call it. Reasoning goes by this, so a user's name changes nothing else."""
    detections = map.sightings_of(track)
    if not map.header.checked:
        return detections[0].labels
    return track.second_look or vote(detection.labels for detection in detections)


def kind_table(detections: Sequence[Detection]) -> NDArray[np.float64]:
    """(detections, kinds): the shares of each one's votes."""
    shares = [kind_shares([detection]) for detection in detections]
    columns = {kind: n for n, kind in enumerate(sorted(set[str]().union(*shares)))}
    table = np.zeros((len(shares), len(columns)))
    for row, own in zip(table, shares, strict=True):
        row[[columns[kind] for kind in own]] = list(own.values())
    return table


def label_agreement(a: Sequence[Detection], b: Sequence[Detection]) -> NDArray[np.float64]:
    """(len(a), len(b)), from 0 to 1: how much of their votes two detections have in common."""
    table = kind_table([*a, *b])
    return np.asarray(np.minimum(table[: len(a), None], table[len(a) :]).sum(axis=-1))
