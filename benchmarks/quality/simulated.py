"""A simulated VLM that answers from the truth, with a real one's faults, under both merges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random

from benchmarks.quality.bench import Bench, emptied, fill
from benchmarks.quality.figures import Section
from benchmarks.quality.rooms import by_kind, protocol, score
from sgr3_ros.core.frame import Frame, Window
from sgr3_ros.core.observation import Known, Observation, ObservedObject, ObservedRelation
from sgr3_ros.core.ontology import VIEW_DEPENDENT, labels_3dssg
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Box
from sgr3_ros.evaluation.matching import match_by_boxes
from sgr3_ros.evaluation.tally import pool
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.perception.vlm.reply import SCORE
from sgr3_ros.runtime.offline import Pipeline

FORGETS, MISUSES = 1 / 3, 0.1
"""Of the objects that it could name by a known id."""
INVENTS = 0.5
"""Objects for each key frame."""
_JITTER = 0.03
"""The spread of each side of a box, in parts of the box's size."""

_MERGES = {
    "Fusion": ({"fusion.merge": "evidence"}, {"kind_redundancy": "≤ 1.10"}),
    "The paper's merge": ({"fusion.merge": "model_ids", "generation.known": "whole_graph"}, {}),
}


class SimulatedVlm:
    """Its dice depend on the seed and the frames alone, so every merge gets the same replies.

    Only the ids' values differ, since each map numbers its own objects.
    """

    def __init__(self, truth: Truth, graph: Callable[[], SceneGraph], seed: int = 0) -> None:
        """`graph` gives the map so far, from which it learns what each known id stands for."""
        self._truth, self._graph, self._seed = truth, graph, seed
        self._vocabulary = labels_3dssg()

    def observe(self, window: Window, known: Known) -> Observation:
        indices = [keyframe.index or 0 for keyframe in window.keyframes]
        dice = Random(f"{self._seed} {self._truth.graph.scan} {indices}")
        labels = self._truth.graph.objects
        boxes: dict[int, dict[int, Box]] = defaultdict(dict)
        for place, index in enumerate(indices):
            for instance, box in self._truth.shown_in(index).items():
                if instance in labels:
                    boxes[instance][place] = _jittered(box, dice)
        ids = self._known_ids(known, window.keyframes[0].source)
        objects = [
            ObservedObject(
                label=labels[n], score=SCORE, boxes=seen, known_id=self._claim(n, ids, dice)
            )
            for n, seen in boxes.items()
        ]
        objects += [self._invented(p, dice) for p in range(len(indices)) if dice.random() < INVENTS]
        places = {instance: place for place, instance in enumerate(boxes)}
        relations = [
            ObservedRelation(
                subject=places[subject], predicate=predicate, object=places[target], score=SCORE
            )
            for subject, predicate, target in self._truth.graph.triplets
            if subject in places and target in places and predicate not in VIEW_DEPENDENT
        ]
        return Observation(objects=tuple(objects), relations=tuple(relations))

    def _known_ids(self, known: Known, source: str) -> dict[int, int]:
        """By instance, the oldest of the offered objects that stands for it."""
        graph = self._graph()
        if all(keyframe.source != source for keyframe in graph.keyframes.values()):
            return {}  # the map holds only other rooms so far
        matching = match_by_boxes(graph, self._truth.graph.objects, self._truth.boxes(graph))
        offered = sorted({item.id for item in known.objects} & matching.keys(), reverse=True)
        return {real: n for n in offered if (real := matching[n].instance) is not None}

    def _claim(self, instance: int, ids: dict[int, int], dice: Random) -> int | None:
        roll, pick = dice.random(), dice.random()
        if roll < FORGETS:
            return None
        if roll >= FORGETS + MISUSES:
            return ids.get(instance)
        labels = self._truth.graph.objects
        others = sorted(ids.keys() - {instance})
        confusable = [n for n in others if labels.get(n) == labels[instance]] or others
        return ids[confusable[int(pick * len(confusable))]] if confusable else None

    def _invented(self, place: int, dice: Random) -> ObservedObject:
        width, height = dice.uniform(0.08, 0.3), dice.uniform(0.08, 0.3)
        left, top = dice.uniform(0, 1 - width), dice.uniform(0, 1 - height)
        box = (left, top, left + width, top + height)
        return ObservedObject(label=dice.choice(self._vocabulary), boxes={place: box}, score=SCORE)


def measure(bench: Bench) -> list[Section]:
    columns = {}
    for title, (overrides, targets) in _MERGES.items():
        settings, tallies = bench.changed(overrides), []
        for scan in bench.scans:
            truth = bench.truth(scan)
            folder = bench.folder(f"{scan.name}-simulated-{settings.fusion.merge}", "colour")
            graph = _map(truth, settings, emptied(folder), bench.frames(truth.folder, "colour"))
            tallies.append(score(graph, truth, folder))
        columns[title] = by_kind(pool(tallies), targets)
    note = (
        f"{protocol(bench)} Colour only. No model wrote these replies: they come from the truth, "
        f"with {FORGETS:.0%} of the known ids forgotten, {MISUSES:.0%} swapped for another "
        f"object's, and {INVENTS} invented objects a key frame."
    )
    return [Section("Rooms, a simulated VLM", note, columns)]


def _map(truth: Truth, settings: Settings, folder: Path, frames: Iterable[Frame]) -> SceneGraph:
    pipeline: Pipeline = Pipeline(settings, folder, SimulatedVlm(truth, lambda: pipeline.graph))
    return fill(pipeline, frames)


def _jittered(box: Box, dice: Random) -> Box:
    sizes = (box[2] - box[0], box[3] - box[1]) * 2
    left, top, right, bottom = (
        min(max(dice.gauss(side, _JITTER * size), 0), 1)
        for side, size in zip(box, sizes, strict=True)
    )
    return left, top, right, bottom
