"""The scripted corridor as a 3RScan download with 3DSSG graphs, and a generator for it."""

import json

import cv2
import numpy as np
from support.world import CAMERA, CELL_M, Thing, World

from sgr3_ros.core.frame import ReferenceEdge, References
from sgr3_ros.core.observation import Observation, ObservedRelation
from sgr3_ros.sources.datasets.scan_labels import MESH_NAME

STEPS = (0, 1, 2)
_UPRIGHT_FROM_STORED = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def corridor():
    """Instances 1 to 4: a table, a cup on it, a chair, and a lamp that no frame shows."""
    table = Thing("table", 10, 6, 4, 3)
    cup, chair = Thing("cup", 11, 4, on=table), Thing("chair", 6, 6, 2, 3)
    return World([table, cup, chair, Thing("lamp", 90, 2)], depth=True)


def write_download(root, scans=("room-a",)):
    """With `relationships.json`, `objects.json` and `split.txt` beside the scans."""
    objects = [{"id": str(n), "label": t.label} for n, t in enumerate(corridor().things, start=1)]
    relations = [[2, 1, 15, "standing on"], [3, 1, 6, "close by"]]
    for scan in scans:
        write_scan(root / scan, corridor(), STEPS)
    for name, items in (("objects", objects), ("relationships", relations)):
        entries = [{"scan": scan, name: items} for scan in scans]
        (root / f"{name}.json").write_text(json.dumps({"scans": entries}))
    (root / "split.txt").write_text("\n".join(scans))
    return root


class Copyist:
    """Sees every thing and that the chair is by the table; for the cup it needs a reference."""

    def __init__(self, settings=None):
        self._world = corridor()
        for step in STEPS:
            self._world.frame(step)

    def observe(self, window, known):
        seen = self._world.observe(window, known)
        told = ("cup", "standing on", "table") in window.references.edges
        near = ObservedRelation(subject=2, predicate="close by", object=0)
        return Observation(objects=seen.objects, relations=(near, *seen.relations * told))


class OneEdge:
    """A retriever."""

    def __init__(self, settings):
        pass

    def retrieve(self, window):
        return References(edges=(ReferenceEdge("cup", "standing on", "table"),))


def write_scan(folder, world, steps):
    _write_sequence(folder / "sequence", world, steps)
    _write_mesh(folder / MESH_NAME, world)


def _write_sequence(folder, world, steps):
    folder.mkdir(parents=True)
    for step in steps:
        frame, name = world.frame(step), f"frame-{step:06}"
        cv2.imwrite(str(folder / f"{name}.color.jpg"), np.rot90(frame.image)[..., ::-1])
        depth = cv2.resize(frame.depth_m, frame.image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        cv2.imwrite(str(folder / f"{name}.depth.pgm"), np.rot90(depth * 1000).astype(np.uint16))
        np.savetxt(folder / f"{name}.pose.txt", frame.world_from_camera @ _UPRIGHT_FROM_STORED)
    lens = f"{CAMERA.fy} 0 {CAMERA.cy} 0 0 {CAMERA.fx} {CAMERA.cx} 0 0 0 1 0 0 0 0 1"
    lines = [f"m_calibration{camera}Intrinsic = {lens}" for camera in ("Color", "Depth")]
    for camera in ("color", "depth"):
        lines += [f"m_{camera}Width = {CAMERA.height}", f"m_{camera}Height = {CAMERA.width}"]
    (folder / "_info.txt").write_text("\n".join(lines))


def _write_mesh(path, world):
    vertices, faces = [], []
    for number, thing in enumerate(world.things, start=1):
        first, half = len(vertices), np.array([thing.width, thing.height, 0]) * CELL_M / 2
        corners = world.position(thing) + half * [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]
        vertices += [f"{x} {y} {z} {number}" for x, y, z in corners]
        faces += [f"3 {first} {first + corner} {first + corner + 1}" for corner in (1, 2)]
    header = ["ply", "format ascii 1.0", f"element vertex {len(vertices)}"]
    header += [
        f"property {entry}" for entry in ("float x", "float y", "float z", "ushort objectId")
    ]
    header += [
        f"element face {len(faces)}",
        "property list uchar uint vertex_indices",
        "end_header",
    ]
    path.write_text("\n".join([*header, *vertices, *faces, ""]))
