"""Two buildings, and a robot's bags of two days in each: python -m tools.rooms.drives [SPLIT ...]

    buildings/tuning/day-1/        a ROS 2 bag: colour, depth, CameraInfo, and TF from odom
    buildings/tuning/day-1.json    the true poses, the odometry's, and the room of each frame

On day 1 the robot goes round the ring once and a little further, and into every room. On day 2 it
starts in the corridor a third of the way round, visits the next rooms, and turns back.
"""

from __future__ import annotations

import json
import logging
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.frame import Frame, Pose
from sgr3_ros.sources.bags.writing import write_bag
from sgr3_ros.sources.camera.outgoing import CAMERA_FRAME, CameraMessages, tf_message
from tools.rooms import building, robot
from tools.rooms.dataset import default_root

log = logging.getLogger(__name__)

PLANS = {
    "tuning": building.Plan(
        501,
        1,
        "carpet",
        (
            "office",
            "kitchen",
            "living",
            "",
            "bedroom",
            "dining",
            "office",
            "",
            "bathroom",
            "dining 2",
        ),
    ),
    "reporting": building.Plan(
        601,
        2,
        "planks",
        (
            "living",
            "bedroom",
            "",
            "office",
            "kitchen",
            "bathroom",
            "",
            "bedroom",
            "dining",
            "office 2",
        ),
    ),
}
"""The reporting building is for final scores. Never change its seed, nor tune on it."""
_FAR_M = 30.0
_DAY_NS = 86_400 * 10**9


@dataclass(frozen=True)
class Drive:
    bag: Path
    poses: np.ndarray
    """(frames, 4, 4): the camera's, in the building."""
    odometry: np.ndarray
    """The same as the wheels have it."""
    rooms: list[int]
    """Each frame's room, by its place in `Plan.kinds`; -1 in the corridor."""

    @property
    def driven_m(self) -> np.ndarray:
        """By the base, up to each frame."""
        base = (self.poses @ np.linalg.inv(robot.BASE_FROM_CAMERA))[:, :2, 3]
        return np.r_[0, np.linalg.norm(np.diff(base, axis=0), axis=1).cumsum()]


def make_drive(split: str, day: int, root: Path | None = None) -> Drive:
    """Rendered first if it is absent, which takes some minutes."""
    bag = (root or default_root()) / "buildings" / split / f"day-{day}"
    if not (record := bag.with_suffix(".json")).exists():
        shutil.rmtree(bag, ignore_errors=True)
        write_atomically(record, json.dumps(_render(split, day, bag)).encode())
    truth = json.loads(record.read_bytes())
    return Drive(bag, np.array(truth["poses"]), np.array(truth["odometry"]), truth["rooms"])


def way_through(spaces: list[building.Space], day: int) -> list[building.Space]:
    bays = [number for number, space in enumerate(spaces) if space.kind == "bay"]
    if day == 1:
        return [*spaces, spaces[0], spaces[bays[1]]]
    return [*spaces[bays[3] : bays[7]], spaces[bays[5]]]


def _render(split: str, day: int, bag: Path) -> dict[str, Any]:
    from tools.rooms.render import Renderer  # Finding drives that exist needs no OpenGL.

    spaces, rng = building.build(PLANS[split]), np.random.default_rng([PLANS[split].seed, day])
    states = robot.drive(robot.route(way_through(spaces, day), rng))
    poses, bases, sensor = (
        robot.camera_poses(states, rng),
        robot.odometry(states, rng),
        robot.Sensor(rng),
    )
    log.info("Rendering day %d in the %s building (%d frames)", day, split, len(poses))

    def frames(renderer: Renderer) -> Iterator[Frame]:
        for index, (pose, following) in enumerate(zip(poses, [*poses[1:], poses[-1]], strict=True)):
            image, depth_m, _ = renderer.draw(pose, building.in_sight(spaces, pose))
            yield Frame(
                image=sensor.colour(image, np.linalg.inv(pose) @ following),
                stamp_ns=day * _DAY_NS + index * 10**9 // robot.RATE_HZ,
                intrinsics=robot.CAMERA,
                depth_m=sensor.depth(depth_m),
                world_from_camera=bases[index],
            )

    with closing(Renderer([(s.room, s.pose) for s in spaces], robot.PINHOLE, _FAR_M)) as renderer:
        write_bag(frames(renderer), bag, messages=_RobotMessages(compressed=True))
    return {
        "poses": np.round(poses, 6).tolist(),
        "odometry": np.round(np.array(bases) @ robot.BASE_FROM_CAMERA, 6).tolist(),
        "rooms": [_room_at(spaces, pose) for pose in poses],
    }


def _room_at(spaces: list[building.Space], camera: Pose) -> int:
    bay = -1
    for space in spaces:
        bay += space.kind == "bay"
        if not space.is_corridor and space.holds(camera[:3, 3]):
            return bay
    return -1


class _RobotMessages(CameraMessages):
    """A frame's pose is that of the base, and its picture is not rectified."""

    _has_mount = False

    def messages(self, frame: Frame, stamp_ns: int) -> Iterator[tuple[str, Any]]:
        if not self._has_mount:
            yield (
                "tf_static",
                tf_message("base_link", CAMERA_FRAME, robot.BASE_FROM_CAMERA, stamp_ns),
            )
            self._has_mount = True
        yield "tf", tf_message("odom", "base_link", frame.world_from_camera, stamp_ns)
        for topic, message in super().messages(replace(frame, world_from_camera=None), stamp_ns):
            if topic.endswith("camera_info"):
                message.d = np.array(robot.DISTORTION)
            yield topic, message


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    for name in sys.argv[1:] or PLANS:
        for number in (1, 2):
            print(make_drive(name, number).bag)
