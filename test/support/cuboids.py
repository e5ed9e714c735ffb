"""A scripted room of upright cuboids, with exact depth and poses. z is up, and the floor is at 0.

It is also the generator for its own key frames. No model is involved, so it shows what mapping does
with given boxes, and nothing about vision.
"""

import itertools
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sgr3_ros.core.frame import FrameKey, KeyFrame, Window
from sgr3_ros.core.geometry import rays, turned
from sgr3_ros.core.observation import Observation, ObservedObject, ObservedRelation
from sgr3_ros.core.patches import patch_centres
from sgr3_ros.core.values import Intrinsics

CAMERA = Intrinsics(230, 230, 159.5, 95.5, 320, 192)
HALF_M = 3.0


@dataclass(eq=False)
class Body:
    label: str
    """Empty if the generator does not report it."""
    parts: list
    """Each is (x, y, bottom, length, width, height)."""
    heading: float = 0.0
    """In degrees, about the first part's middle."""
    score: float = 0.9


def table(x=0.0, y=0.0, heading=0.0):
    legs = [(x + a, y + b, 0, 0.06, 0.06, 0.7) for a in (-0.6, 0.6) for b in (-0.3, 0.3)]
    return Body("table", [(x, y, 0.7, 1.4, 0.8, 0.05), *legs], heading)


def around(count=8, radius=2.2, at=(0, 0, 0.6), degrees=(0, 360)):
    """Cameras that look at a point."""
    angles = np.radians(np.linspace(*degrees, count, endpoint=False))
    return [
        looking((at[0] + radius * np.cos(a), at[1] + radius * np.sin(a), 1.5), at) for a in angles
    ]


def looking(camera, at):
    ahead = np.subtract(at, camera) / np.linalg.norm(np.subtract(at, camera))
    right = np.cross(ahead, (0, 0, 1))
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3] = np.c_[right, np.cross(ahead, right), ahead, camera]
    return pose


class Room:
    def __init__(self, *bodies, run="run", claims=()):
        """`claims` are of subject, predicate and object, and are made in every view."""
        side = 2 * HALF_M
        walls = [
            part
            for way in (-1, 1)
            for part in (
                (way * (HALF_M + 0.5), 0, 0, 1, side, 2.6),
                (0, way * (HALF_M + 0.5), 0, side, 1, 2.6),
            )
        ]
        self.bodies = [Body("floor", [(0, 0, -1, side, side, 1)]), Body("wall", walls), *bodies]
        self.run, self.claims, self.seconds, self.light = run, claims, 0.0, 1.0
        self.masks, self.images, self._numbers = {}, {}, itertools.count()

    def keyframe(self, pose):
        shape = CAMERA.height, CAMERA.width
        ways = rays(CAMERA, patch_centres(shape)) @ pose[:3, :3].T
        depth, shown = np.full(len(ways), np.inf), np.zeros(len(ways), int)
        for number, body in enumerate(self.bodies):
            pivot, turn = np.array([*body.parts[0][:2], 0]), turned(np.radians(body.heading))
            start, local = (pose[:3, 3] - pivot) @ turn + pivot, ways @ turn + 1e-12
            for x, y, bottom, *size in body.parts:
                low = np.array([x - size[0] / 2, y - size[1] / 2, bottom])
                a, b = (low - start) / local, (low + size - start) / local
                near = np.minimum(a, b).max(axis=1)
                is_hit = (near > 0) & (near < np.maximum(a, b).min(axis=1)) & (near < depth)
                depth[is_hit], shown[is_hit] = near[is_hit], number
        depth[np.isinf(depth)] = 0
        spots = np.floor((pose[:3, 3] + ways * depth[:, None]) / 0.15 + 0.01).astype(int)
        grain = np.random.default_rng(0).integers(-12, 13, (997, 3))[spots @ (1, 31, 577) % 997]
        tints = np.random.default_rng(1).integers(30, 225, (len(self.bodies), 3))
        image = (self.light * (tints[shown] + grain)).astype(np.uint8).reshape(*shape, 3)
        number, self.seconds = next(self._numbers), self.seconds + 0.5
        self.images[number] = image
        self.masks[number] = [
            (body, mask)
            for place, body in enumerate(self.bodies)
            if body.label and (mask := (shown == place).reshape(shape)).sum() > 30
        ]
        return KeyFrame(
            key=FrameKey(self.run, number),
            jpeg=cv2.imencode(".jpg", image[..., ::-1])[1].tobytes(),
            stamp_ns=round(self.seconds * 1e9),
            index=number,
            intrinsics=CAMERA,
            depth_m=depth.reshape(shape).astype(np.float32),
            world_from_camera=pose,
            world_frame="map",
            up=(0, 0, 1),
        )

    def tour(self, mapper, poses, **changes):
        for pose in poses:
            mapper.process(Window(keyframes=(replace(self.keyframe(pose), **changes),)))

    def observe(self, window, known):
        objects, relations = [], []
        for place, keyframe in enumerate(window.keyframes):
            numbers = {}
            for body, mask in self.masks[keyframe.key.seq]:
                numbers[body] = len(objects)
                objects.append(
                    ObservedObject(label=body.label, boxes={place: box_of(mask)}, score=body.score)
                )
            relations += [
                ObservedRelation(subject=numbers[a], predicate=word, object=numbers[b])
                for a, word, b in self.claims
                if a in numbers and b in numbers
            ]
        return Observation(objects=tuple(objects), relations=tuple(relations))


def box_of(mask):
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    rows, columns = mask.shape
    return left / columns, top / rows, (left + width) / columns, (top + height) / rows
