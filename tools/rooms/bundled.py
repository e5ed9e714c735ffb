"""Make the committed renderings: python -m tools.rooms.bundled [tour] [starter] [fixture]"""

from __future__ import annotations

import csv
import json
import sys
from pathlib import Path

import av
import cv2
import numpy as np

from sgr3_ros.core.values import Intrinsics
from sgr3_ros.demo import STARTER, TOUR
from sgr3_ros.retrieval.build.folder_source import ANNOTATIONS
from sgr3_ros.retrieval.build.scan_source import read_scans
from tools.rooms import dataset, flat, layouts, relations, scan_files

FIXTURE = Path(__file__).parents[2] / "test/fixtures/rooms"
_TOUR_SEED = 404
_TOUR_FRAMES = 96
_TOUR_HZ = 5
_TOUR_CAMERA = Intrinsics(460, 460, 319.5, 239.5, 640, 480)


def tour() -> None:
    """A flat of two rooms of its own, as a video: colour and nothing else."""
    with av.open(str(TOUR), "w") as file:
        stream = file.add_stream("libx264", rate=_TOUR_HZ, options={"crf": "23"})
        stream.width, stream.height = _TOUR_CAMERA.width, _TOUR_CAMERA.height
        for shot in flat.film(_TOUR_SEED, _TOUR_CAMERA, _TOUR_FRAMES):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(shot.image, "rgb24")))
        file.mux(stream.encode())


def starter() -> None:
    """From each base room, the three frames that show the most, well apart."""
    dataset.make_rooms("base")
    names = {scan.id: scan.name.removeprefix("base-") for scan in dataset.SCANS}
    rows = [("image", "subject", "predicate", "object")]
    for scene in read_scans(dataset.default_root(), None, None, every=1).scenes:
        frames = list(scene.frames())
        (STARTER / names[scene.id]).mkdir(parents=True, exist_ok=True)
        for number, third in enumerate(np.array_split(range(len(frames)), 3), start=1):
            _, image, edges = max((frames[i] for i in third), key=lambda frame: len(set(frame[2])))
            name = f"{names[scene.id]}/{number}.jpg"
            small = cv2.resize(image, (225, 400), interpolation=cv2.INTER_AREA)
            (STARTER / name).write_bytes(scan_files.jpeg(small, 85))
            rows += [(name, *edge) for edge in dict.fromkeys(edges)]
    with (STARTER / ANNOTATIONS).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def fixture() -> None:
    """Six frames of a kitchen, with the renderer's own instance images at a third of their size."""
    scan = dataset.Scan("fixture", "base", "kitchen", seed=402, frames=6, laps=0.2)
    room, folder = layouts.furnish(scan.kind, scan.seed, 0), FIXTURE / "3RScan" / scan.id
    folder.mkdir(parents=True, exist_ok=True)
    shots = list(scan_files.film(room, scan_files.CAMERA, scan.frames, scan.laps))
    shown = scan_files.write_sequence(folder / "sequence.zip", iter(shots), room.rng)
    room.things = [thing for thing in room.things if thing.id in shown]
    scan_files.write_labels(folder, scan.id, room, room.things, cell_m=0.025)
    instances = np.hstack([shot.instances[1::3, 1::3] for shot in shots])
    cv2.imwrite(str(FIXTURE / "instances.png"), instances.astype(np.uint8))
    entry = {"reference": scan.id, "type": "train", "ambiguity": [], "scans": []}
    (FIXTURE / "3RScan/3RScan.json").write_text(json.dumps([entry]))
    graph = relations.graph_of(scan.id, room.things)
    relations.write_3dssg(FIXTURE / "3DSSG", {"train": [graph], "validation": []})


if __name__ == "__main__":
    makers = {"tour": tour, "starter": starter, "fixture": fixture}
    for wanted in sys.argv[1:] or makers:
        makers[wanted]()
