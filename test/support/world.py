"""A scripted corridor: things before a wall, a camera that slides along it, and a generator.

No model is involved, so it shows what fusion does with given evidence and nothing about vision.
Places are in cells of 16 pixels. At each step the wall moves one cell and the nearer things two.
"""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from sgr3_ros.core.frame import Frame, FrameKey, KeyFrame, Window
from sgr3_ros.core.observation import Observation, ObservedObject, ObservedRelation
from sgr3_ros.core.settings import load_settings
from sgr3_ros.core.values import Intrinsics

COLUMNS, ROWS, CELL = 20, 12, 16
THINGS_M, WALL_M = 2.0, 4.0
CELL_M = 0.125
CAMERA = Intrinsics(256, 256, 159.5, 95.5, COLUMNS * CELL, ROWS * CELL)
UP = (0.0, -1.0, 0.0)


class ColourEncoder:
    """A token for each cell, from its four colours. Name it as `support.world:ColourEncoder`."""

    def __init__(self, settings=None):
        self._waves = np.random.default_rng(0).normal(0, 1 / 90, (12, 64))

    def encode(self, images):
        return [self._grid(image) for image in images]

    def _grid(self, image):
        small = cv2.resize(image, (2 * COLUMNS, 2 * ROWS), interpolation=cv2.INTER_AREA)
        cells = small.reshape(ROWS, 2, COLUMNS, 2, 3).swapaxes(1, 2).reshape(ROWS, COLUMNS, 12)
        phases = cells @ self._waves
        return (np.concatenate([np.cos(phases), np.sin(phases)], axis=-1) / 8).astype(np.float32)


def world_settings(**overrides):
    """Settings that load no model. Write `section__key=value`."""
    values = {
        "keyframes.encoder": "support.stages:PixelEncoder",
        "retrieval.encoder": "none",
        "geometry.estimate": "false",
        "fusion.masks": "",
        "fusion.encoder": "support.world:ColourEncoder",
    }
    return load_settings(overrides=values | {k.replace("__", "."): v for k, v in overrides.items()})


@dataclass(eq=False)
class Thing:
    label: str
    x: int
    y: int
    width: int = 2
    height: int = 2
    look: int | None = None
    """Things with the same look are identical."""
    on: "Thing | None" = None
    score: float = 0.95


class World:
    """Also the generator for its own key frames, which carry their truth in `index`."""

    def __init__(self, things, *, seed=0, depth=False, run="run"):
        self.things, self.seed, self.depth, self.run = list(things), seed, depth, run
        self.origin = np.eye(4)
        self.seconds = 0.0
        self.observations = {}
        self._numbers = itertools.count()
        for number, thing in enumerate(self.things):
            thing.look = 1000 + number if thing.look is None else thing.look

    def frame(self, step):
        columns = [_noise((self.seed, 0, x + 10**6), ROWS, 1) for x in range(step, step + COLUMNS)]
        image, depth = np.hstack(columns), np.full((2 * ROWS, 2 * COLUMNS), WALL_M, np.float32)
        shown = [t for t in self.things if 0 <= t.x - 2 * step <= COLUMNS - t.width]
        boxes = []
        for thing in shown:
            left, right, bottom = (
                thing.x - 2 * step,
                thing.x - 2 * step + thing.width,
                thing.y + thing.height,
            )
            area = np.s_[2 * thing.y : 2 * bottom, 2 * left : 2 * right]
            tint = np.tile(_noise((1, thing.look), 1, 1), (thing.height, thing.width, 1))
            image[area] = 0.8 * tint + 0.2 * _noise((2, thing.look), thing.height, thing.width)
            depth[area] = THINGS_M
            boxes.append((left / COLUMNS, thing.y / ROWS, right / COLUMNS, bottom / ROWS))
        number = next(self._numbers)
        self.observations[number] = (
            [
                ObservedObject(label=t.label, boxes={0: b}, score=t.score)
                for t, b in zip(shown, boxes, strict=True)
            ],
            [(i, "standing on", shown.index(t.on)) for i, t in enumerate(shown) if t.on in shown],
        )
        pose = np.eye(4)
        pose[0, 3] = 2 * step * CELL_M
        self.seconds += 0.5
        geometry = {"intrinsics": CAMERA, "depth_m": depth, "world_from_camera": self.origin @ pose}
        return Frame(
            image=cv2.resize(image, (CAMERA.width, CAMERA.height), interpolation=cv2.INTER_NEAREST),
            stamp_ns=round(self.seconds * 1e9),
            index=number,
            **(geometry | {"world_frame": "map", "up": UP} if self.depth else {}),
        )

    def keyframe(self, step, **fields):
        capture = dict(vars(self.frame(step)))
        jpeg = cv2.imencode(".jpg", capture.pop("image")[..., ::-1])[1].tobytes()
        return KeyFrame(key=FrameKey(self.run, capture["index"]), jpeg=jpeg, **capture, **fields)

    def window(self, *steps):
        return Window(keyframes=tuple(self.keyframe(step) for step in steps))

    def position(self, thing):
        x, y = thing.x + (thing.width - COLUMNS) / 2, thing.y + (thing.height - ROWS) / 2
        return (self.origin @ (x * CELL_M, y * CELL_M, THINGS_M, 1))[:3]

    def observe(self, window, known):
        objects, relations = [], []
        for place, keyframe in enumerate(window.keyframes):
            seen, related = self.observations[keyframe.index]
            first = len(objects)
            objects += [ObservedObject(**vars(o) | {"boxes": {place: o.boxes[0]}}) for o in seen]
            relations += [
                ObservedRelation(
                    subject=first + a, predicate=predicate, object=first + b, score=0.9
                )
                for a, predicate, b in related
            ]
        return Observation(objects=tuple(objects), relations=tuple(relations))


def _noise(seed, rows, columns):
    return np.random.default_rng(seed).integers(20, 236, (2 * rows, 2 * columns, 3), dtype=np.uint8)


def dining_room(x=0):
    """A table with a cup on it, between two identical chairs."""
    table = Thing("table", x + 10, 6, 4, 3)
    return [
        table,
        Thing("cup", x + 11, 4, on=table),
        Thing("chair", x + 6, 6, 2, 3, look=1),
        Thing("chair", x + 16, 6, 2, 3, look=1),
    ]


def labels(graph):
    return sorted(thing.label for thing in graph.objects.values())


def triplets(graph):
    return sorted(
        (graph.objects[r.subject_id].label, r.predicate, graph.objects[r.object_id].label)
        for r in graph.relations.values()
    )


def named(graph, label):
    (found,) = (thing for thing in graph.objects.values() if thing.label == label)
    return found
