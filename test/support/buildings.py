"""A small building as a depth camera sees it, by casting rays at boxes. No networks are involved.

y 4 +-----------+-----------+-----------+
    |  kitchen  d  bedroom  d  bedroom  |      d: a door 0.9 m wide, at y = 2
  0 +-----------+-----------+-----------+
    0           4           8          12  x
"""

from dataclasses import replace

import numpy as np
import yaml
from PIL import Image
from scipy.spatial.transform import Rotation
from support.stages import picture
from support.world import world_settings

from sgr3_ros.core.frame import Frame
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.graph.model import SceneGraph, SceneKeyFrame, SceneObject, Sighting, ViewPose
from sgr3_ros.runtime.offline import map_recording

STOREY_M = 3.0
WALLS = [(-0.1, -0.1, 12.1, 0), (-0.1, 4, 12.1, 4.1), (-0.1, 0, 0, 4), (12, 0, 12.1, 4)]
WALLS += [(x - 0.05, y, x + 0.05, y + 1.55) for x in (4, 8) for y in (0, 2.45)]
THINGS = {
    1: ("refrigerator", (0.4, 3.6, 0.5), (0.7, 0.7, 1.0)),
    2: ("bed", (6.0, 3.4, 0.25), (2.0, 1.0, 0.5)),
    3: ("bed", (10.5, 0.6, 0.25), (2.0, 1.0, 0.5)),
    4: ("picture", (3.97, 0.8, 1.5), (0.02, 0.5, 0.4)),
}
_BOXES = [((a, b, 0), (c, d, 2.6)) for a, b, c, d in WALLS]
_BOXES += [((-1, -1, z), (13, 5, z + 0.1)) for z in (-0.1, 2.6)]
_BOXES += [
    (np.subtract(c, np.divide(s, 2)), np.add(c, np.divide(s, 2))) for _, c, s in THINGS.values()
]


def _rays(columns, rows):
    x, y = ((np.arange(n) + 0.5 - n / 2) / columns * 2 for n in (columns, rows))
    return np.stack(np.meshgrid(x, y, [1.0]), -1).reshape(-1, 3)


def _cast(position, turn, rays):
    with np.errstate(divide="ignore", invalid="ignore"):
        hits = (np.array(_BOXES)[:, :, None] - position) / (rays @ turn.T)
    near, far = hits.min(axis=1).max(axis=-1), hits.max(axis=1).min(axis=-1)
    return rays * np.where((near <= far) & (near > 0), near, np.inf).min(axis=0)[:, None]


class Walk:
    """It is both the source of graphs and their evidence."""

    def __init__(self):
        self.views = {}

    def look(self, x, y, degrees, rise=0.0):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turn = np.array([[sin, 0, cos], [-cos, 0, sin], [0, -1, 0]])
        use = "kitchen" if x < 4 else "bedroom"
        view = (np.array([x, y, 1.2 + rise]), turn, _cast((x, y, 1.2), turn, _rays(32, 24)), use)
        self.views[max(self.views, default=0) + 1] = view
        return self

    def visit(self, room, rise=0.0):
        """Come in by the door, and look round from two spots."""
        for x, headings in ((0.7, (0, 60, 300)), (2.0, (0, 90, 180, 270)), (3.2, (120, 240, 0))):
            for degrees in headings:
                self.look(4 * room + x, 2.0, degrees, rise)
        return self

    def graph(self, turn=None, shift=(0, 0, 0), scale=1.0, *, poses=True):
        """In a world frame that may be turned, shifted and scaled."""
        turn, self._scale = turn or Rotation.identity(), scale

        def place(point):
            return tuple((turn.apply(point) * scale + shift).tolist())

        keyframes = {
            key: SceneKeyFrame(
                id=key,
                pose=ViewPose(
                    position=place(position),
                    orientation=tuple((turn * Rotation.from_matrix(axes)).as_quat().tolist()),
                ),
            )
            for key, (position, axes, _, _) in self.views.items()
        }
        objects = {}
        for key, (label, centre, size) in THINGS.items():
            near = [
                number
                for number, (position, axes, _, _) in self.views.items()
                if position[0] // 4 == centre[0] // 4 and (centre - position) @ axes[:, 2] > 0.5
            ]
            if near:
                objects[key] = SceneObject(
                    id=key,
                    label=label,
                    position=place(centre) if poses else None,
                    size=tuple(scale * side for side in size),
                    orientation=tuple(turn.as_quat().tolist()),
                    view_pose=keyframes[near[0]].pose if poses else None,
                    sightings=tuple(Sighting(keyframe=n, box=(0, 0, 1, 1)) for n in near),
                )
        if not poses:
            keyframes = {key: replace(frame, pose=None) for key, frame in keyframes.items()}
        up, frame_id = (tuple(turn.apply((0, 0, 1)).tolist()), "map") if poses else (None, None)
        return SceneGraph(frame_id=frame_id, up=up, keyframes=keyframes, objects=objects)

    def points(self, keyframe_id):
        return self.views[keyframe_id][2] * self._scale

    dense_points = points

    def room_chances(self, keyframe_id):
        return ((self.views[keyframe_id][3], 0.8), ("office", 0.2))

    def links(self, keyframe_id):
        return []


def whole_walk():
    return Walk().visit(0).visit(1).visit(2)


def picture_of_plan():
    """The building as map_saver writes it, at 5 cm with a margin of 0.5 m."""
    pixels = np.full((100, 260), 205, np.uint8)
    pixels[10:90, 10:250] = 254
    for wall in WALLS:
        left, bottom, right, top = (round(20 * value) + 10 for value in wall)
        pixels[bottom:top, left:right] = 0
    return pixels[::-1]


def save_grid(folder, pixels=None, name="plan.pgm", **fields):
    Image.fromarray(picture_of_plan() if pixels is None else pixels).save(folder / name)
    usual = {"image": name, "resolution": 0.05, "origin": [-0.5, -0.5, 0.0], "negate": 0}
    usual |= {"occupied_thresh": 0.65, "free_thresh": 0.196}
    (folder / "plan.yaml").write_text(yaml.safe_dump(usual | fields))
    return folder / "plan.yaml"


class _TrueBoxes:
    """A generator that reports each thing whose points a key frame has."""

    def observe(self, window, known):
        objects = []
        for place, frame in enumerate(window.keyframes):
            pose = frame.world_from_camera
            points = (_rays(120, 90) * frame.depth_m.reshape(-1, 1)) @ pose[:3, :3].T + pose[:3, 3]
            for label, centre, size in THINGS.values():
                on_it = (abs(points - centre) <= np.divide(size, 2) + 0.01).all(axis=1)
                if len(cells := np.argwhere(on_it.reshape(90, 120))[:, ::-1]) > 100:
                    box = (*cells.min(axis=0) / (120, 90), *(cells.max(axis=0) + 1) / (120, 90))
                    objects.append(ObservedObject(label=label, boxes={place: box}, score=0.95))
        return Observation(objects=tuple(objects))


def map_building(folder):
    """Through the real pipeline, with pictures of noise and no model."""
    frames = []
    for key, (position, turn, _, _) in whole_walk().views.items():
        pose = np.eye(4)
        pose[:3] = np.c_[turn, position]
        frames.append(
            Frame(
                image=picture(key),
                stamp_ns=key * 10**9,
                intrinsics=Intrinsics(160, 160, 159.5, 119.5, 320, 240),
                depth_m=np.float32(_cast(position, turn, _rays(120, 90))[:, 2].reshape(90, 120)),
                world_from_camera=pose,
                world_frame="map",
                up=(0.0, 0.0, 1.0),
            )
        )
    return map_recording(frames, world_settings(), folder, _TrueBoxes())
