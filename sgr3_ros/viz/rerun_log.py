"""A map as a recording for the Rerun viewer, on a timeline of its key frames."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.text import one_line
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.graph.model import SceneGraph, SceneKeyFrame, SceneObject
from sgr3_ros.graph.names import name_of, room_name
from sgr3_ros.graph.support import is_support
from sgr3_ros.query.reports import event_sentence
from sgr3_ros.viz.colours import colour_of
from sgr3_ros.viz.pictures import jpeg, read_picture

_TIMELINE = "key_frame"
_SUPPORT, _OTHER, _PATH = (224, 138, 0), (76, 139, 224), (43, 111, 214)


def to_rerun(graph: SceneGraph, folder: Path, lenses: Mapping[int, Intrinsics]) -> bytes:
    """Each thing appears, as it is now, at the first key frame that the graph has of it."""
    try:
        import rerun
    except ImportError as error:
        raise Sgr3Error("This format needs rerun-sdk: install the `rerun` extra.") from error
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "map.rrd")
        stream = rerun.RecordingStream("sgr3", recording_id=f"{graph.map_id}-{graph.revision}")
        stream.save(file)
        _Log(rerun, stream, graph).all(folder, lenses)
        stream.disconnect()
        return file.read_bytes()


class _Log:
    def __init__(self, rerun: Any, stream: Any, graph: SceneGraph) -> None:
        self._rr, self._stream, self._graph = rerun, stream, graph
        self._start = min(graph.keyframes, default=0)
        self._since = {
            id_: min((view.keyframe for view in item.sightings), default=self._start)
            for id_, item in graph.objects.items()
        }

    def all(self, folder: Path, lenses: Mapping[int, Intrinsics]) -> None:
        graph, rr = self._graph, self._rr
        up = graph.up or (0, 0, 1)
        axis = max(range(3), key=lambda i: abs(up[i]))
        name = f"RIGHT_HAND_{'XYZ'[axis]}_{'UP' if up[axis] > 0 else 'DOWN'}"
        self._stream.log("world", getattr(rr.ViewCoordinates, name), static=True)
        shown: dict[int, list[tuple[SceneObject, Any]]] = {}
        for item in graph.objects.values():
            self._object(item)
            for view in item.sightings:
                shown.setdefault(view.keyframe, []).append((item, view.box))
        latest: dict[int, SceneKeyFrame] = {}
        for id_, keyframe in sorted(graph.keyframes.items()):
            self._keyframe(keyframe, folder, lenses.get(id_), shown.get(id_, []))
            if (before := latest.get(keyframe.session)) and before.pose and keyframe.pose:
                step = [[before.pose.position, keyframe.pose.position]]
                self._at(id_, f"world/path/{id_}", rr.LineStrips3D(step, colors=_PATH))
            latest[keyframe.session] = keyframe
        self._relations()
        self._rooms()
        starts = {k.session: id_ for id_, k in sorted(graph.keyframes.items(), reverse=True)}
        for event in graph.events:
            last = max(graph.keyframes, default=0)
            when = last if event.session is None else starts.get(event.session, last)
            self._at(when, "events", rr.TextLog(event_sentence(event)))

    def _at(self, keyframe: int, path: str, *parts: Any) -> None:
        self._stream.set_time(_TIMELINE, sequence=keyframe)
        self._stream.log(path, *parts)

    def _object(self, item: SceneObject) -> None:
        if item.position is None:
            return
        box = self._rr.Boxes3D(
            centers=[item.position],
            sizes=[item.size or (0.1, 0.1, 0.1)],
            quaternions=[item.orientation or (0, 0, 0, 1)],
            colors=[_colour(item)],
            labels=[name_of(item)],
        )
        group = "structure" if item.label in STRUCTURE else "objects"
        self._at(self._since[item.id], f"world/{group}/{item.id}", box)

    def _keyframe(
        self,
        keyframe: SceneKeyFrame,
        folder: Path,
        lens: Intrinsics | None,
        shown: list[tuple[SceneObject, Any]],
    ) -> None:
        rr, id_, pose = self._rr, keyframe.id, keyframe.pose
        picture = read_picture(folder, keyframe.image)
        if pose:
            placed = rr.Transform3D(
                translation=pose.position, quaternion=rr.Quaternion(xyzw=pose.orientation)
            )
            self._at(id_, "world/camera", placed)
        # A picture without a pose or a lens must not hang in the room where another was taken.
        paths = ["world/camera/image", "picture"]
        path, other = paths if pose and lens and picture else paths[::-1]
        self._at(id_, other, rr.Clear(recursive=True))
        if picture is None:
            return self._at(id_, path, rr.Clear(recursive=True))
        width, height = picture.size
        if pose and lens:
            lens = lens.resized(width, height)
            matrix = [[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]
            self._at(
                id_,
                path,
                rr.Pinhole(
                    image_from_camera=matrix, width=width, height=height, image_plane_distance=0.3
                ),
            )
        self._at(id_, path, rr.EncodedImage(contents=jpeg(picture, 80), media_type="image/jpeg"))
        boxes = rr.Boxes2D(
            mins=[(box[0] * width, box[1] * height) for _, box in shown],
            sizes=[((box[2] - box[0]) * width, (box[3] - box[1]) * height) for _, box in shown],
            labels=[name_of(item) for item, _ in shown],
            colors=[_colour(item) for item, _ in shown],
        )
        return self._at(id_, f"{path}/boxes", boxes if shown else rr.Clear(recursive=False))

    def _relations(self) -> None:
        """In space where both ends have a place, and all of them as a graph."""
        rr, objects = self._rr, self._graph.objects
        for r in self._graph.relations.values():
            start, end = objects[r.subject_id].position, objects[r.object_id].position
            if start and end:
                arrow = rr.Arrows3D(
                    origins=[start],
                    vectors=[[b - a for a, b in zip(start, end, strict=True)]],
                    colors=[_SUPPORT if is_support(r) else _OTHER],
                    labels=[one_line(r.predicate)],
                    show_labels=False,
                )
                when = max(self._since[r.subject_id], self._since[r.object_id])
                self._at(when, f"world/relations/{r.id}", arrow)
        if objects:
            items, ends = objects.values(), self._graph.relations.values()
            nodes = rr.GraphNodes(
                list(map(str, objects)),
                labels=list(map(name_of, items)),
                colors=list(map(_colour, items)),
            )
            edges = rr.GraphEdges(
                [(str(r.subject_id), str(r.object_id)) for r in ends], graph_type="directed"
            )
            self._stream.log("graph", nodes, *[edges] * bool(ends), static=True)

    def _rooms(self) -> None:
        since: dict[int | None, int] = {}
        for item in self._graph.objects.values():
            since[item.room_id] = min(self._since[item.id], since.get(item.room_id, 1 << 62))
        for room in self._graph.rooms.values():
            if room.outline:
                outline = self._rr.LineStrips3D(
                    [[*room.outline, room.outline[0]]], labels=[room_name(room)]
                )
                self._at(since.get(room.id, self._start), f"world/rooms/{room.id}", outline)
        for door in self._graph.doorways.values():
            if door.position:
                when = max(since.get(room, self._start) for room in door.rooms)
                self._at(
                    when,
                    f"world/doorways/{door.id}",
                    self._rr.Points3D([door.position], radii=0.15),
                )


def _colour(item: SceneObject) -> list[int]:
    return [round(255 * part) for part in colour_of(item.label)]
