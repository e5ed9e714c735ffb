"""Answers a search. The open detector proposes, other views must agree, and SigLIP2 checks."""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, decode_jpeg
from sgr3_ros.core.geometry import as_quaternion, as_vector, level_axes
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import SceneGraph, SceneObject, Sighting
from sgr3_ros.graph.names import counted, name_of
from sgr3_ros.mapping.saved.pictures import Pictures
from sgr3_ros.mapping.saved.volume import StoredVolume
from sgr3_ros.models.crops import CropEncoder, crop
from sgr3_ros.models.detectors import phrase_vectors
from sgr3_ros.models.siglip import SiglipText
from sgr3_ros.perception.detectors.labels import Labels
from sgr3_ros.query.answer import Answer, Match
from sgr3_ros.query.search.catalogue import Catalogue
from sgr3_ros.query.search.finds import Find, finds_of
from sgr3_ros.query.search.keeping import phrase_of

_HITS, _FAINT = 40, 0.03
"""The most that are followed up, and the least score that one needs."""
_CHECKED = 4
"""The best finds, whose crops cost 0.15 s each."""
_LEAST, _A_LEAD = 0.16, 20.0
"""The score that a find needs, and the rise of its logarithm for each unit of its crop's lead.
Both were chosen on the phrases of `benchmarks/search.py`."""
_WORTH_A_LOOK = 0.1
"""Between this score and that one, a third of the best finds were right."""
_USUAL_LEAD = -0.01
"""A true thing's phrase trails the best of all other words by about this."""
_SAME_THING = 0.5


class Lookout:
    def __init__(
        self, graph: SceneGraph, folder: Path, volume: StoredVolume, settings: Settings
    ) -> None:
        self._graph, self._folder, self._volume, self._settings = graph, folder, volume, settings
        self._catalogue: Catalogue | None = None
        self._lock = threading.Lock()

    def search(self, words: str) -> Answer:
        graph, model = self._graph, self._settings.embedded.open_detector
        phrase = phrase_of(words)
        if not model:
            raise InputError("A search needs a model in the setting embedded.open_detector.")
        answer = Answer(
            text=words,
            map_id=graph.map_id,
            revision=graph.revision,
            frame_id=graph.frame_id,
            understood_as=f'Search the pictures for "{phrase}".',
        )
        with self._lock:
            (vector,) = phrase_vectors(model, [phrase])
            catalogue = self._catalogue or Catalogue(
                graph, self._folder, self._settings, len(vector)
            )
            self._catalogue = catalogue
            hits = [hit for hit in catalogue.best(vector, _HITS) if hit.score >= _FAINT]
            finds = [find for find in finds_of(hits, self._volume) if not self._has_gone(find)]
            scored = self._checked(phrase, finds[:_CHECKED])
        if not catalogue.keyframes:
            return replace(answer, status="cannot_tell", note="The map has no pictures to search.")
        if scored and scored[0][0] < _LEAST:
            faint = self._match(phrase, scored[0][1], scored[0][0])
            note = f"Only a faint likeness was seen, in the box {faint.box} of {faint.image}."
            return replace(answer, status="cannot_tell", note=note)
        each = [self._match(phrase, find, score) for score, find in scored if score >= _LEAST]
        ids = [match.object.id for match in each]
        matches = [m for n, m in enumerate(each) if not m.object.id or m.object.id not in ids[:n]]
        if not matches:
            pictures = counted(catalogue.keyframes, "key frame")
            note = f"It was not seen in {pictures}. A small or hidden thing may be missed."
            return replace(answer, status="not_found", note=note)
        known = (m.object for m in matches if m.object.id and m.object.label != phrase)
        note = " ".join(f"The map has it as {name_of(item)}." for item in known)
        return replace(answer, matches=tuple(matches), count=len(matches), note=note)

    def _checked(self, phrase: str, finds: list[Find]) -> list[tuple[float, Find]]:
        """With their scores, the best first. On its crop, the phrase competes with all others.
        The best needs only its score, and any further one the crop's word too."""
        pictures = Pictures(self._folder)
        shown = ((f, decode_jpeg(pictures.read_unchecked(f.hits[0].keyframe))) for f in finds)
        crops = {find: crop(image, find.hits[0].box) for find, image in shown if image is not None}
        if not crops:
            return []
        (asked,) = SiglipText(self._settings.retrieval.model).embed([f"a photo of a {phrase}."])
        meanings = self._encoder.meanings(list(crops.values()))
        leads = meanings @ asked - (meanings @ self._rivals.T).max(axis=1)
        scores = [find.score for find in crops] * np.exp(_A_LEAD * (leads - _USUAL_LEAD))
        is_kept = scores >= _WORTH_A_LOOK
        is_kept &= (scores == scores.max()) | (
            (leads > 2 * _USUAL_LEAD) & (2 * scores > scores.max())
        )
        return [(float(scores[n]), list(crops)[n]) for n in np.argsort(-scores) if is_kept[n]]

    def _has_gone(self, find: Find) -> bool:
        """A later session sees through its place."""
        sessions = [self._graph.keyframes[hit.keyframe].session for hit in find.hits]
        if find.centre is None or find.size is None or max(sessions) >= max(self._graph.sessions):
            return False
        radius_m = float(find.size.max() / 2 + (find.error_m or 0) / 2)
        occupied = self._volume.occupied(find.centre, radius_m)
        return not (np.abs(occupied[:, 2] - find.centre[2]) < radius_m).any()

    def _match(self, phrase: str, find: Find, score: float) -> Match:
        hit, axes, chance = find.hits[0], level_axes(self._graph.up), score / (score + _LEAST)
        keyframe = self._graph.keyframes[hit.keyframe]
        last = max((self._graph.keyframes[each.keyframe] for each in find.hits), key=lambda k: k.id)
        session = self._graph.sessions.get(last.session)
        item = self._known(find) or SceneObject(
            id=0,
            label=phrase,
            confidence=round(chance, 3),
            doubt="" if find.centre is not None else "No second view bears it out.",
            last_seen=session.started if session else "",
            last_seen_ns=last.stamp_ns,
            position=None if find.centre is None else as_vector(axes @ find.centre),
            position_error=find.error_m and round(find.error_m, 2),
            orientation=None if find.size is None else as_quaternion(axes),
            size=None if find.size is None else as_vector(find.size),
            view_pose=keyframe.pose,
            sightings=tuple(Sighting(keyframe=each.keyframe, box=each.box) for each in find.hits),
        )
        return Match(
            object=item,
            score=round(chance, 3),
            matched_by="appearance",
            keyframe=hit.keyframe,
            box=hit.box,
            image=str(self._folder / keyframe.image),
        )

    def _known(self, find: Find) -> SceneObject | None:
        """The object that has its box in one of its best views."""
        fits = [
            (overlap(np.array([hit.box]), np.array([sighting.box])).item(), item.id)
            for hit in find.hits[:3]
            for item, sighting in self._shown.get(hit.keyframe, ())
        ]
        fit, id_ = max(fits, default=(0, 0))
        return self._graph.objects[id_] if fit > _SAME_THING else None

    @cached_property
    def _shown(self) -> dict[int, list[tuple[SceneObject, Sighting]]]:
        shown: dict[int, list[tuple[SceneObject, Sighting]]] = {}
        for item in (o for o in self._graph.objects.values() if o.label not in STRUCTURE):
            for sighting in item.sightings:
                shown.setdefault(sighting.keyframe, []).append((item, sighting))
        return shown

    @cached_property
    def _encoder(self) -> CropEncoder:
        return CropEncoder(self._settings, self._settings.generation.device)

    @cached_property
    def _rivals(self) -> Floats:
        prompts = Labels.of(self._settings.generation).prompts
        return SiglipText(self._settings.retrieval.model).embed(prompts)
