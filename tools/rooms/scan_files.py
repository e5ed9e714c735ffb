"""Films a room, and writes it as a 3RScan scan folder."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources.datasets.scan_labels import MESH_NAME
from tools.rooms import tour
from tools.rooms.room import Room, Thing, turn
from tools.rooms.shapes import bounds, joined

CAMERA = Intrinsics(700, 700, 269.5, 479.5, 540, 960)
"""Upright. The files hold it lying on its side."""
_DEPTH_SIZE = (224, 172)
_UPRIGHT_FROM_STORED = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
_SHOWN_SHARE = 0.0003
_MESH_CELL_M = 0.012


class Shot(NamedTuple):
    image: np.ndarray
    depth_m: np.ndarray
    instances: np.ndarray
    world_from_camera: Pose


def film(room: Room, camera: Intrinsics, frames: int, laps: float) -> Iterator[Shot]:
    from tools.rooms.render import Renderer  # Finding rooms that exist needs no OpenGL.

    poses = tour.walk(room.rng, room.extent_m, frames, laps)
    with closing(Renderer(room, camera)) as renderer:
        for pose, following in zip(poses, [*poses[1:], poses[-1]], strict=True):
            image, depth_m, instances = renderer.draw(pose)
            image = tour.photograph(room.rng, image, camera, np.linalg.inv(pose) @ following)
            yield Shot(image, depth_m, instances, pose)


def shown_ids(shot: Shot) -> set[int]:
    shares = np.bincount(shot.instances.ravel()) / shot.instances.size
    return set(np.flatnonzero(shares > _SHOWN_SHARE).tolist())


def jpeg(image: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def millimetres(depth_m: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    small = cv2.resize(depth_m, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.rint(small * 1000).astype(np.uint16)


def write_sequence(path: Path, shots: Iterator[Shot], rng: np.random.Generator) -> set[int]:
    """Gives the ids of the things that the frames show."""
    shown: set[int] = set()
    with zipfile.ZipFile(path, "w") as archive:

        def store(name: str, content: bytes | str) -> None:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

        for index, shot in enumerate(shots):
            name = f"frame-{index:06}"
            depth = millimetres(np.rot90(shot.depth_m), _DEPTH_SIZE)
            depth = (depth * rng.normal(1, 0.003, depth.shape)).astype(np.uint16)
            store(f"{name}.color.jpg", jpeg(np.rot90(shot.image), 85))
            store(f"{name}.depth.pgm", cv2.imencode(".pgm", depth)[1].tobytes())
            store(f"{name}.pose.txt", table(shot.world_from_camera @ _UPRIGHT_FROM_STORED, "%.6f"))
            shown |= shown_ids(shot)
        store("_info.txt", _info(index + 1))
    return shown


def table(rows: np.ndarray, form: str) -> str:
    text = io.StringIO()
    np.savetxt(text, rows, form)
    return text.getvalue()


def _info(frames: int) -> str:
    fx, fy, cx, cy, width, height, _ = astuple(CAMERA)
    colour = Intrinsics(fy, fx, cy, width - 1 - cx, height, width)
    cameras = {"Color": colour, "Depth": colour.resized(*_DEPTH_SIZE)}
    lines = ["m_versionNumber = 4", "m_sensorName = rendered"]
    for name, c in cameras.items():
        lines += [f"m_{name.lower()}Width = {c.width}", f"m_{name.lower()}Height = {c.height}"]
    lines.append("m_depthShift = 1000")
    for name, c in cameras.items():
        lens = f"{c.fx:g} 0 {c.cx:g} 0 0 {c.fy:g} {c.cy:g} 0 0 0 1 0 0 0 0 1"
        lines.append(f"m_calibration{name}Intrinsic = {lens}")
        lines.append(f"m_calibration{name}Extrinsic = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1")
    return "\n".join([*lines, f"m_frames.size = {frames}", ""])


def _thinned(thing: Thing, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """With one vertex to a cell, which is about the detail of a real scan."""
    vertices, faces = joined(thing.placed)
    cells = np.rint(vertices / cell_m).astype(int)
    _, kept, merged = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    faces = np.unique(merged.ravel()[faces], axis=0)
    return vertices[kept], faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def write_labels(
    folder: Path, scan: str, room: Room, labelled: Sequence[Thing], cell_m: float = _MESH_CELL_M
) -> None:
    """The mesh has all of the room, with the id 0 for things that are not `labelled`."""
    vertex_rows, face_rows, count = [], [], 0
    for thing in room.things:
        vertices, faces = _thinned(thing, cell_m)
        number = thing.id if thing in labelled else 0
        labels = [*(number * np.array([67, 131, 199]) % 256), number, 0, 0, 0, 0]
        vertex_rows.append(np.c_[vertices, np.tile(labels, (len(vertices), 1))])
        face_rows.append(faces + count)
        count += len(vertices)
    properties = (
        "float x, float y, float z, uchar red, uchar green, uchar blue, ushort objectId, "
        "ushort globalId, uchar NYU40, uchar Eigen13, uchar RIO27"
    )
    header = ["ply", "format ascii 1.0", f"element vertex {count}"]
    header += [f"property {entry}" for entry in properties.split(", ")]
    header += [
        f"element face {sum(map(len, face_rows))}",
        "property list uchar uint vertex_indices",
    ]
    body = table(np.vstack(vertex_rows), "%.3f %.3f %.3f" + " %d" * 8)
    body += table(np.vstack(face_rows), "3 %d %d %d")
    (folder / MESH_NAME).write_text("\n".join([*header, "end_header", body]))
    groups = [_group(thing) for thing in labelled]
    (folder / "semseg.v2.json").write_text(json.dumps({"scan_id": scan, "segGroups": groups}))


def _group(thing: Thing) -> dict[str, object]:
    local = bounds(thing.shape)
    box = {
        "centroid": thing.to_world(local.mean(axis=0)),
        "axesLengths": np.ptp(local, axis=0),
        "normalizedAxes": turn(thing.yaw).T.ravel(),
    }
    obb = {key: value.round(4).tolist() for key, value in box.items()}
    return {"objectId": thing.id, "id": thing.id, "label": thing.label, "segments": [], "obb": obb}
