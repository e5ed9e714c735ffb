"""A finished map as a scene of the knowledge base."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.examples import Example, Specimen
from sgr3_ros.core.frame import FrameKey, Image, KeyFrame, ReferenceEdge
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.graph.support import support_forest
from sgr3_ros.models.crops import crop

_VIEWS = {"corrected": 6, "mapped": 1}
"""A correction must be recognised from any side. The rest mostly speak of holders."""


class MapScene:
    """Reads the published graph, so the labels and predicates are as the user corrected them."""

    def __init__(self, path: Path) -> None:
        self._graph = read_graph(path)
        self._folder = (path if path.is_dir() else path.parent).resolve()
        self._edges = _edges_by_keyframe(self._graph)
        if not self._edges and not any(map(_is_corrected, self._graph.objects.values())):
            raise InputError(
                f"The map {path} has no relations and no corrections, so a base can learn nothing "
                "from it."
            )
        if self._edges and not any(self._graph.keyframes[key].image for key in self._edges):
            raise InputError(f"All pictures of the relations in {path} are missing or damaged.")
        self.id = f"map:{self._graph.map_id or self._folder}"
        self.relations = len(self._graph.relations)

    def frames(self) -> Iterator[tuple[str, Image, list[ReferenceEdge]]]:
        """The key frames that show a relation."""
        for keyframe_id, edges in sorted(self._edges.items()):
            if name := self._graph.keyframes[keyframe_id].image:
                yield name, self._image(name), edges

    def specimens(self) -> list[Specimen]:
        """The best views of each thing, and more of those that a user has named."""
        graph, supports, found = self._graph, support_forest(self._graph), []
        for item in graph.objects.values():
            example = Example(item.label, "corrected" if _is_corrected(item) else "mapped")
            if support := supports.get(item.id):
                holder = graph.objects[support.object_id].label
                example = example._replace(predicate=support.predicate, holder=holder)
            views = [
                s for s in item.sightings if (k := graph.keyframes.get(s.keyframe)) and k.image
            ]
            found += [
                Specimen(example, crop(self._image(graph.keyframes[view.keyframe].image), view.box))
                for view in views[: _VIEWS[example.origin]]
                if item.label not in STRUCTURE
            ]
        return found

    def _image(self, name: str) -> Image:
        file = (self._folder / name).resolve()
        problem = InputError(
            f"The map's key frame {self._folder / name} is missing or damaged. Give the map's "
            "whole folder, as it was written."
        )
        if not (file.is_relative_to(self._folder) and file.is_file() and file.stat().st_size):
            raise problem
        try:
            return KeyFrame(key=FrameKey("", 0), stamp_ns=0, jpeg=file.read_bytes()).image
        except ValueError as error:
            raise problem from error


def _is_corrected(item: SceneObject) -> bool:
    return item.attributes.get("corrected") == "true"


def _edges_by_keyframe(graph: SceneGraph) -> dict[int, list[ReferenceEdge]]:
    """A frame's subgraph: the relations among the objects in it, corrected and surest first."""
    seen = {
        item.id: {sighting.keyframe for sighting in item.sightings} & graph.keyframes.keys()
        for item in graph.objects.values()
    }
    edges = defaultdict(list)
    for relation in sorted(
        graph.relations.values(),
        key=lambda relation: (relation.attributes.get("corrected") != "true", -relation.confidence),
    ):
        subject, object_ = graph.objects[relation.subject_id], graph.objects[relation.object_id]
        shown = seen[subject.id] & seen[object_.id] | graph.keyframes.keys() & relation.keyframes
        # A user may relate two things that no frame shows together.
        for keyframe_id in shown or seen[subject.id]:
            edges[keyframe_id].append(
                ReferenceEdge(subject.label, relation.predicate, object_.label)
            )
    return edges
