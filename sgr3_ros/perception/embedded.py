"""Runs the models on a window, and reads each key frame's objects and relations from them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Image, Window
from sgr3_ros.core.observation import WEAK, Known, Observation, ObservedObject, ObservedRelation
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.detectors import Detections, Detector, OpenDetector
from sgr3_ros.models.regions import Regions
from sgr3_ros.models.siglip import SiglipText, siglip_head
from sgr3_ros.perception.detectors.colours import colour_name
from sgr3_ros.perception.detectors.evidence import Evidence, fitted_weights
from sgr3_ros.perception.detectors.label_map import LabelMap
from sgr3_ros.perception.detectors.labels import Labels
from sgr3_ros.perception.detectors.objects import Found, find_objects
from sgr3_ros.perception.examples import Exemplars, recalled_supports
from sgr3_ros.perception.relations.layout import Layout
from sgr3_ros.perception.relations.relater import Relater


class EmbeddedGenerator:
    """Each key frame is read on its own; fusion links the views."""

    def __init__(self, settings: Settings) -> None:
        if settings.retrieval.encoder != "siglip":
            raise InputError(
                "The embedded generator names things by SigLIP2's tokens, so it needs "
                "retrieval.encoder=siglip."
            )
        own, device, runtime = settings.embedded, settings.generation.device, settings.runtime
        self._min_score = own.min_score
        labels = Labels.of(settings.generation)
        self._relater = Relater(settings.generation.predicates)
        self._shelf = Exemplars(settings)
        pixels, self._open_model = own.detector_pixels, own.open_detector
        self._detector = Detector(own.detector, device, runtime, pixels)
        if not self._detector.trained_on_coco:  # of COCO's classes, the indoor ones are built in
            labels = Labels.of(settings.generation, self._detector.classes)
        self._labels = labels
        self._translation = labels.translation(self._detector.classes)
        self._open_detector = None
        if own.open_detector:
            self._open_detector = OpenDetector(
                own.open_detector, device, runtime, pixels, labels.phrases
            )
        self._head = siglip_head(settings.retrieval.model)
        self._phrases = SiglipText(settings.retrieval.model).embed(labels.prompts)

    def observe(self, window: Window, known: Known) -> Observation:
        objects: list[ObservedObject] = []
        relations: list[ObservedRelation] = []
        regions = {}
        for place, evidence in enumerate(self.look(window)):
            if evidence.regions:
                regions[place] = evidence.regions.pack(self._open_model)
            boxed = find_objects(evidence, fitted_weights(), self._min_score)
            found = [item for item in boxed if item.score >= WEAK]
            weak = [item for item in boxed if item.score < WEAK and item.kind not in STRUCTURE]
            first, label_map = len(objects), evidence.label_map
            recalled = None
            if examples := self._shelf.examples("corrected", "annotated", "mapped"):
                boxes = np.array([item.box for item in found], np.float32).reshape(-1, 4)
                kinds = [item.kind for item in found]
                recalled = recalled_supports(examples, window.grids[place], boxes, kinds)
            relations += [
                replace(relation, subject=first + relation.subject, object=first + relation.object)
                for relation in self._relater.relate(
                    found, Layout(found, label_map), window.references.edges, recalled
                )
            ]
            image = window.keyframes[place].image
            objects += [_observed(item, place, image, label_map) for item in (*found, *weak)]
        return Observation(objects=tuple(objects), relations=tuple(relations), regions=regions)

    def look(self, window: Window) -> list[Evidence]:
        """What the models say about each key frame."""
        images = [keyframe.image for keyframe in window.keyframes]
        named: list[tuple[Detections | None, Regions | None]] = [(None, None)] * len(images)
        if self._open_detector:
            found = self._open_detector.detect(images)
            named = [(Detections(d.boxes, self._labels.by_name(d.scores)), r) for d, r in found]
        return [
            Evidence(
                LabelMap(self._labels, self._head.each(tokens) @ self._phrases.T, grid),
                Detections(boxes, scores @ self._translation),
                self._translation.sum(0) > 0,
                *by_name,
            )
            for tokens, grid, (boxes, scores), by_name in zip(
                window.tokens, window.grids, self._detector.detect(images), named, strict=True
            )
        ]


def _observed(item: Found, place: int, image: Image, label_map: LabelMap) -> ObservedObject:
    (label, score), *alternatives = item.labels
    colour = colour_name(image, item.box, label_map.of_kind(item.kind).reshape(label_map.shape))
    left, top, right, bottom = (round(float(side), 4) for side in item.box)
    return ObservedObject(
        label=label,
        boxes={place: (left, top, right, bottom)},
        score=score,
        alternatives=tuple(alternatives),
        description=f"{colour} {label}",
    )
