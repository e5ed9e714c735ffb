"""The recalls of the 3DSSG benchmark (Wu et al., 2023), with precision and redundancy.

Labels and predicates are compared exactly, and every true object counts, seen or not. A triplet
ranks within its pair by the product of its three scores, and a missing object or edge is a miss.
Duplicates' scores are averaged. Subset truth knows nothing of pairs across its groups, so they are
left out of the old recall and of precision.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.ontology import normalise
from sgr3_ros.core.values import Ranking
from sgr3_ros.evaluation.matching import Matching
from sgr3_ros.evaluation.tally import Tally
from sgr3_ros.graph.model import SceneGraph, SceneRelation
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, Triplet

OBJECT_KS = (1, 5, 10)
PREDICATE_KS = (1, 3, 5)
RELATION_KS = (1, 3, 10)
SILENCE = 0.5
"""Under this product of scores, the old recall takes a pair as having no relation."""

Pair = tuple[int, int]
Scores = dict[str, float]
"""Best first. Of two equal scores, the one that the graph listed first ranks higher."""


class RightTriplet(NamedTuple):
    """A true triplet found at rank 1, and what the references behind it held."""

    triplet: Triplet
    triplet_retrieved: bool
    pair_retrieved: bool


class Prediction:
    """A graph's scores, carried over to the true instances of one scan."""

    def __init__(self, graph: SceneGraph, truth: ScanGraph, matching: Matching) -> None:
        self._graph, self._truth, self._matching = graph, truth, matching
        self._true: dict[Pair, list[str]] = defaultdict(list)
        for subject, predicate, target in truth.triplets:
            self._true[subject, target].append(predicate)
        groups = truth.subsets or (frozenset(truth.objects),)
        self._pairs = {pair for group in groups for pair in permutations(group, 2)}
        self._rankings: dict[int, list[Scores]] = defaultdict(list)
        for item in graph.objects.values():
            if (instance := matching[item.id].instance) in truth.objects:
                scores = _scores(item.label, item.labels, item.confidence)
                self._rankings[instance].append(scores)
        self._labels = {instance: _mean(found) for instance, found in self._rankings.items()}
        self._relations: dict[Pair, list[SceneRelation]] = defaultdict(list)
        for relation in graph.relations.values():
            ends = matching[relation.subject_id].instance, matching[relation.object_id].instance
            if ends[0] is not None and ends[1] is not None:
                self._relations[ends[0], ends[1]].append(relation)

    def tally(self) -> Tally:
        tally = Tally()
        for instance, label in self._truth.objects.items():
            rank = _rank(self._labels.get(instance, {}), label)
            _count(tally, "object_recall", rank, OBJECT_KS)
            tally.add(f"object_mean_recall/{label}", rank <= 1)
            tally.add(f"object_mean_recall@10/{label}", rank <= 10)
        for triplet, plain_rank, rank in self._ranks():
            _count(tally, "plain_predicate_recall", plain_rank, PREDICATE_KS)
            predicate_rank = self._shared(plain_rank, triplet)
            _count(tally, "predicate_recall", predicate_rank, PREDICATE_KS)
            tally.add(f"predicate_mean_recall/{triplet.predicate}", predicate_rank <= 1)
            _count(tally, "relation_recall", rank, RELATION_KS)
            tally.add(f"relation_mean_recall@1/{triplet.predicate}", rank <= 1)
            _count(tally, "old_relation_recall", rank, RELATION_KS)
        for pair in self._pairs - self._true.keys():
            claims = int((self._products(pair) >= SILENCE).sum()) if pair in self._relations else 0
            _count(tally, "old_relation_recall", 1 + claims, RELATION_KS)
        tally.add("redundancy", sum(map(len, self._rankings.values())), len(self._rankings))
        self._count_precision(tally)
        return tally

    def right_triplets(self) -> list[RightTriplet]:
        found = []
        for triplet in (triplet for triplet, _, rank in self._ranks() if rank <= 1):
            subject, target = (self._truth.objects[end] for end in triplet[::2])
            retrieved = {
                tuple(map(normalise, edge))
                for relation in self._relations[triplet.subject, triplet.object]
                for keyframe in relation.keyframes
                if keyframe in self._graph.keyframes
                for edge in self._graph.keyframes[keyframe].references
            }
            whole = (subject, triplet.predicate, target) in retrieved
            pair = any(edge[::2] == (subject, target) for edge in retrieved)
            found.append(RightTriplet(triplet, whole, pair))
        return found

    def _ranks(self) -> Iterator[tuple[Triplet, float, float]]:
        """Each true triplet, with its predicate's plain rank and its own shared rank."""
        for (subject, target), true in self._true.items():
            predicates = self._predicates((subject, target))
            products = self._products((subject, target))
            ends = [
                _rank(self._labels.get(end, {}), self._truth.objects[end])
                for end in (subject, target)
            ]
            for predicate in true:
                places = [*ends, _rank(predicates, predicate)]
                rank = math.inf
                if all(place <= size for place, size in zip(places, products.shape, strict=True)):
                    at = np.ravel_multi_index([int(place) - 1 for place in places], products.shape)
                    flat = products.ravel()
                    rank = 1 + int((flat > flat[at]).sum() + (flat[:at] == flat[at]).sum())
                triplet = Triplet(subject, predicate, target)
                yield triplet, places[2], self._shared(rank, triplet)

    def _shared(self, rank: float, triplet: Triplet) -> float:
        """The benchmark lets a pair's n true predicates share each place: ceil(rank / n) <= k."""
        return rank / len(self._true[triplet.subject, triplet.object])

    def _predicates(self, pair: Pair) -> Scores:
        """A relation's own predicate scores its confidence, and its alternatives in proportion."""
        best: Scores = {}
        for relation in self._relations.get(pair, ()):
            scores = _scores(relation.predicate, relation.predicates, relation.confidence)
            scale = relation.confidence / (max(scores.values()) or 1)
            for word, score in scores.items():
                best[word] = max(best.get(word, 0), score * scale)
        return _best_first(best)

    def _products(self, pair: Pair) -> NDArray[np.float64]:
        """(subject labels, object labels, predicates), as deep as any counted rank reaches."""
        depth = max(RELATION_KS) * max(len(self._true.get(pair, ())), 1)
        parts = (*(self._labels.get(end, {}) for end in pair), self._predicates(pair))
        subjects, targets, predicates = (np.array([*part.values()][:depth]) for part in parts)
        return np.asarray(np.multiply.outer(np.outer(subjects, targets), predicates))

    def _count_precision(self, tally: Tally) -> None:
        """What the truth says nothing about is left out. Duplicates count in redundancy only."""
        right = {}
        for item in self._graph.objects.values():
            instance = self._matching[item.id].instance
            if instance is None or instance in self._truth.objects:
                label = None if instance is None else self._truth.objects[instance]
                right[item.id] = normalise(item.label) == label
        tally.add("object_precision", sum(right.values()), len(right))
        for relation in self._graph.relations.values():
            ends = relation.subject_id, relation.object_id
            subject, target = (self._matching[end].instance for end in ends)
            if not all(end in right for end in ends):
                continue
            if subject is None or target is None:
                tally.add("relation_precision", False)
            elif subject == target or (subject, target) in self._pairs:
                true = normalise(relation.predicate) in self._true.get((subject, target), ())
                tally.add("relation_precision", true and all(right[end] for end in ends))


def _scores(stated: str, ranking: Ranking, confidence: float) -> Scores:
    """The word that the graph states comes first, whatever its ranking says."""
    scores = {normalise(stated): max((score for _, score in ranking), default=confidence)}
    for word, score in ranking:
        scores.setdefault(normalise(word), score)
    return scores


def _mean(rankings: list[Scores]) -> Scores:
    total: Scores = defaultdict(float)
    for scores in rankings:
        for word, score in scores.items():
            total[word] += score / len(rankings)
    return _best_first(total)


def _best_first(scores: Scores) -> Scores:
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def _rank(scores: Scores, word: str) -> float:
    return list(scores).index(word) + 1 if word in scores else math.inf


def _count(tally: Tally, name: str, rank: float, ks: tuple[int, ...]) -> None:
    for k in ks:
        tally.add(f"{name}@{k}", rank <= k)
