"""Whether a robot could plan on a graph: each thing once, named by its kind, on what holds it.

Unlike the benchmark's recalls, synonyms are right, only what the recording shows has to be found,
and a room's walls are one thing, as are its floors and its ceilings.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from sgr3_ros.core.ontology import normalise
from sgr3_ros.evaluation.matching import Matching
from sgr3_ros.evaluation.tally import Tally
from sgr3_ros.evaluation.words import STRUCTURE, SUPPORTS, kind_of
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph

MIXED_SHARE = 0.2
"""An object mixes two real ones if the second has this share of the sightings that hit any."""


@dataclass(frozen=True)
class Findings:
    """Real things go by their instance ids, and a room's walls by the lowest of theirs."""

    things: dict[int, int | None]
    """The thing that each object of the graph stands for, if any."""
    right: set[int]
    """The objects that stand for a thing and name its kind."""
    mixed: set[int]
    duplicates: dict[int, int]
    """By thing, how many objects too many stand for it."""
    shown: set[int]
    missed: set[int]
    supports: dict[int, bool]
    """Whether each support relation of the graph is right."""
    true_supports: dict[tuple[int, int], bool]
    """Whether each true support between shown things was found."""

    def tally(self) -> Tally:
        matched = [thing for thing in self.things.values() if thing is not None]
        distinct = len(set(matched))
        return Tally(
            {
                "kind_recall": (len(self.shown - self.missed), len(self.shown)),
                "kind_precision": (len(self.right), len(self.things)),
                "kind_redundancy": (distinct + sum(self.duplicates.values()), distinct),
                "mixed": (len(self.mixed), len(matched)),
                "support_recall": (sum(self.true_supports.values()), len(self.true_supports)),
                "support_precision": (sum(self.supports.values()), len(self.supports)),
            }
        )


def examine(
    graph: SceneGraph, truth: ScanGraph, matching: Matching, shown: Collection[int]
) -> Findings:
    """Objects on instances that the truth does not list are neither right nor wrong."""
    thing_of = _things(truth)
    things: dict[int, int | None] = {}
    right, mixed = {}, set()
    for number, match in matching.items():
        if match.instance is None:
            things[number] = None
        elif match.instance in thing_of:
            thing = things[number] = thing_of[match.instance]
            if kind_of(graph.objects[number].label) == kind_of(truth.objects[thing]):
                right[number] = thing
            others = (n for other, n in match.hits.items() if thing_of.get(other) != thing)
            if any(n >= MIXED_SHARE * sum(match.hits.values()) for n in others):
                mixed.add(number)
    # Four walls may be told as one wall or as four; only a fifth is a duplicate.
    allowed = Counter(thing_of.values())
    counts = Counter(thing for thing in things.values() if thing is not None)
    visible = {thing_of[instance] for instance in shown if instance in thing_of}
    true = {
        (thing_of[subject], thing_of[target])
        for subject, predicate, target in truth.triplets
        if predicate in SUPPORTS and thing_of[subject] != thing_of[target]
    }
    stated = {
        relation.id: (right.get(relation.subject_id), right.get(relation.object_id))
        for relation in graph.relations.values()
        if normalise(relation.predicate) in SUPPORTS
        and {relation.subject_id, relation.object_id} <= things.keys()
        and _is_described(truth, matching[relation.subject_id].instance,
                          matching[relation.object_id].instance)
    }  # fmt: skip
    found = set(stated.values())
    return Findings(
        things=things,
        right=set(right),
        mixed=mixed,
        duplicates=dict(counts - allowed),
        shown=visible,
        missed=visible - set(right.values()),
        supports={number: pair in true for number, pair in stated.items()},
        true_supports={pair: pair in found for pair in sorted(true) if set(pair) <= visible},
    )


def explain(graph: SceneGraph, truth: ScanGraph, findings: Findings) -> list[str]:
    """A line for each fault."""

    def real(thing: int) -> str:
        return f"true {truth.objects[thing]} {thing}"

    def ours(number: int) -> str:
        return f"{graph.objects[number].label} {number}"

    lines = [f"missed: {real(thing)}" for thing in sorted(findings.missed)]
    for number, thing in findings.things.items():
        if thing is None:
            lines.append(f"matches nothing: {ours(number)}")
        elif number not in findings.right:
            lines.append(f"misnamed: {ours(number)} is {real(thing)}")
    for thing in findings.duplicates:
        twins = [ours(number) for number, other in findings.things.items() if other == thing]
        lines.append(f"duplicates: {', '.join(twins)} are {real(thing)}")
    lines += [f"mixes two things: {ours(number)}" for number in sorted(findings.mixed)]
    for relation in (graph.relations[n] for n, right in findings.supports.items() if not right):
        subject, target = ours(relation.subject_id), ours(relation.object_id)
        lines.append(f"wrong support: {subject} {relation.predicate} {target}")
    for (held, holder), found in findings.true_supports.items():
        if not found and not {held, holder} & findings.missed:
            lines.append(f"missed support: {real(held)} on {real(holder)}")
    return lines


def _things(truth: ScanGraph) -> dict[int, int]:
    first: dict[str, int] = {}
    return {
        instance: first.setdefault(label, instance) if label in STRUCTURE else instance
        for instance, label in sorted(truth.objects.items())
    }


def _is_described(truth: ScanGraph, subject: int | None, target: int | None) -> bool:
    """Subset truth says nothing about two real objects that share no group."""
    if not truth.subsets or subject is None or target is None:
        return True
    return any({subject, target} <= group for group in truth.subsets)
