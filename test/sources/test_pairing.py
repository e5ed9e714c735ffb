import logging
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import camera_messages as make
from support.recordings import assert_quadrants, level_pose, quadrants

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import load_settings
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources.camera.pairing import FramePairer
from sgr3_ros.sources.camera.topics import Topics

K = Intrinsics(60.0, 60.0, 31.5, 23.5, 64, 48)
RGBD = Topics("/colour", "/info", "/depth")


class Camera:
    """Feeds a pairer as a node does, polling after each message."""

    def __init__(self, topics=RGBD, accept=lambda *_: True, **camera):
        settings = load_settings(overrides={f"camera.{k}": v for k, v in camera.items()})
        self.pairer = FramePairer(settings, topics, accept=accept)
        self.pairer.add_info(make.camera_info(K))
        self.now_ns, self.frames = 500 * 10**9, []

    def wait(self, seconds):
        self.now_ns += round(seconds * 1e9)
        self.frames += self.pairer.poll(self.now_ns)

    def colour(self, time_s, pixels=None):
        pixels = quadrants() if pixels is None else pixels
        self.pairer.add_image(make.image(pixels, "rgb8", time_s), self.now_ns)
        self.wait(0.001)

    def depth(self, time_s, metres, frame="camera_optical"):
        pixels = np.broadcast_to(np.float32(metres), np.shape(metres) or (24, 32))
        self.pairer.add_depth(make.image(pixels, "32FC1", time_s, frame), self.now_ns)
        self.wait(0.001)

    def tf(self, time_s, pose, parent="map", child="camera_optical", static=False):
        self.pairer.add_tf(make.tf(parent, child, pose, time_s), static=static)
        self.wait(0.001)

    def shot(self, time_s, x=0.0, metres=2.0):
        self.colour(time_s)
        self.depth(time_s, metres)
        self.tf(time_s, at(x))
        self.wait(0.1)


def at(x, yaw_deg=0):
    return level_pose(yaw_deg, (x, 0, 1))


def rolled(pose, degrees):
    roll = np.eye(4)
    roll[:3, :3] = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    return pose @ roll


def test_a_frame_waits_for_late_depth_and_tf_and_no_longer():
    camera = Camera()
    camera.tf(9.9, at(0, 0))
    camera.depth(9.97, 1.0)
    camera.colour(10.0)
    camera.wait(0.3)
    camera.depth(10.004, 2.0)
    assert not camera.frames
    camera.tf(10.1, at(1, 40))
    (frame,) = camera.frames
    assert (frame.stamp_ns, frame.index, frame.source) == (10**10, None, "/colour")
    assert (frame.intrinsics, frame.world_frame, frame.up) == (K, "map", (0, 0, 1))
    assert frame.depth_m.mean() == 2
    np.testing.assert_allclose(frame.world_from_camera, at(0.5, 20), atol=1e-9)
    assert camera.pairer.status == "The input gives colour, calibration, depth, poses in map."


def test_without_tf_only_the_first_frames_wait():
    camera = Camera(Topics("/colour"))
    camera.colour(1.0)
    camera.wait(1.0)
    camera.colour(2.0)
    assert [frame.world_from_camera for frame in camera.frames] == [None, None]
    assert "no depth topic (depth_topic). It lacks poses: there is no TF" in camera.pairer.status


def test_another_world_frame_is_suggested_and_can_be_chosen():
    for world, up in (("map", "auto"), ("/odom", "0, -2, 0")):
        camera = Camera(world_frame=world, up=up, rotation=0)
        camera.tf(0, level_pose(), "base_link", static=True)
        camera.tf(5, np.eye(4), "odom", "base_link")
        camera.depth(5, 1.0)
        camera.colour(5)
        camera.wait(1)
        if world == "map":
            assert "to odom, but not to map (set world_frame)" in camera.pairer.status
            assert camera.frames[0].world_from_camera is None
    assert (camera.frames[0].world_frame, camera.frames[0].up) == ("odom", (0, -1, 0))


def test_mapping_goes_on_from_colour_when_depth_and_tf_stop(caplog):
    camera = Camera()
    for i in range(3):
        camera.shot(1 + i / 10, x=i / 10)
    for i in range(3, 60):
        camera.colour(1 + i / 10)
        camera.wait(0.1)
    camera.wait(1)
    assert [frame.depth_m is not None for frame in camera.frames] == [True] * 3 + [False] * 57
    assert sum(frame.world_from_camera is not None for frame in camera.frames) == 3
    (warning,) = (r.message for r in caplog.records if r.levelno == logging.WARNING)
    assert "/depth has no image within 0.05 s" in warning


def test_a_slow_correction_of_odometry_is_held_but_lost_tracking_is_not_bridged():
    camera = Camera(Topics("/colour"))
    for second in (1, 2):
        camera.tf(second, np.eye(4), "map", "odom")
    for tenth in (26, 27, 28, 36, 37):
        camera.tf(tenth / 10, at(tenth / 10), "odom")
    camera.colour(2.75)
    camera.colour(3.2)
    camera.wait(1)
    np.testing.assert_allclose(camera.frames[0].world_from_camera, at(2.75), atol=1e-9)
    assert camera.frames[1].world_from_camera is None


@pytest.mark.parametrize(
    "stamps", [(7, 8, 9, 7, 8, 9), (100, 100.1, 3, 3.1), (0, 0, 0, 0), (5, 5, 5, 5)]
)
def test_backward_zero_and_repeated_stamps_get_their_own_depth(stamps):
    camera = Camera()
    for i, stamp in enumerate(stamps):
        camera.tf(stamp, at(i))
        camera.depth(stamp, i + 1.0)
        camera.colour(stamp)
        camera.wait(0.1)
    assert [f.depth_m.mean() - 1 for f in camera.frames] == list(range(len(stamps)))
    assert [f.world_from_camera[0, 3] for f in camera.frames] == list(range(len(stamps)))


def test_after_a_loop_a_frame_waits_for_the_new_lap():
    camera = Camera()
    for i, stamp in enumerate((7, 8, 9, 7, 8)):
        camera.shot(stamp, x=i, metres=i + 1.0)
    assert [f.depth_m.mean() for f in camera.frames] == [1, 2, 3, 4, 5]


def test_depth_from_another_camera_is_moved_into_the_colour_view():
    camera = Camera(replace(RGBD, depth_info="/depth_info"))
    camera.pairer.add_depth_info(make.camera_info(Intrinsics(80, 80, 79.5, 59.5, 160, 120)))
    beside = np.eye(4)
    beside[0, 3] = 0.2
    camera.tf(0, beside, "camera_optical", "depth_optical", static=True)
    seen = np.full((120, 160), 3.0)
    seen[56:64, 76:84] = 1.0  # a box on the depth camera's axis, and so 0.2 m right of colour's
    camera.depth(1, seen, "depth_optical")
    camera.colour(1)
    camera.wait(1)
    depth_m = camera.frames[0].depth_m
    k = K.resized(*depth_m.shape[::-1])
    rows, columns = np.nonzero(depth_m == 1)
    assert (columns.mean() - k.cx) / k.fx == pytest.approx(0.2, abs=0.015)
    assert (rows.mean() - k.cy) / k.fy == pytest.approx(0, abs=0.015)
    assert (depth_m > 0).mean() > 0.97


def test_depth_in_a_frame_that_tf_does_not_know_is_not_guessed_at():
    camera = Camera()
    camera.depth(1, 2.0, "other")
    camera.colour(1)
    camera.wait(1)
    assert camera.frames[0].depth_m is None
    assert "depth frame other" in camera.pairer.status


@pytest.mark.parametrize("parent", ["map", "base_link"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_tf_tells_how_the_camera_is_mounted(degrees, parent):
    camera = Camera(Topics("/colour"))
    camera.tf(0, rolled(at(0), degrees), parent, static=True)
    camera.colour(1, np.rot90(quadrants(), degrees // 90))
    camera.wait(1)
    assert_quadrants(camera.frames[0].image)
    if parent == "map":
        np.testing.assert_allclose(camera.frames[0].world_from_camera, at(0), atol=1e-9)


def test_a_camera_that_looks_down_keeps_its_turn_and_the_setting_wins():
    down = np.diag([1.0, -1, -1, 1])
    for rotation, shape in (("auto", (64, 48)), (0, (48, 64))):
        camera = Camera(Topics("/colour"), rotation=rotation)
        for second, pose in enumerate((rolled(at(0), 90), down), start=1):
            camera.tf(second, pose)
            camera.colour(second)
        assert [frame.image.shape[:2] for frame in camera.frames] == [shape, shape]


def test_a_world_with_the_first_cameras_axes_causes_no_turn(caplog):
    camera = Camera(Topics("/colour"))
    for second, yaw_deg in enumerate((0, 90), start=1):
        camera.tf(second, np.linalg.inv(at(0)) @ at(0, yaw_deg))
        camera.colour(second)
    assert_quadrants(camera.frames[1].image)
    assert "set camera.up" in caplog.text


def test_a_change_of_resolution_scales_the_intrinsics():
    camera = Camera(Topics("/colour", "/info"), max_wait_s=0)
    camera.colour(1)
    camera.colour(2, quadrants(128, 96))
    assert [frame.intrinsics for frame in camera.frames] == [K, K.resized(128, 96)]


def test_corrupt_messages_are_counted_and_the_rest_goes_on():
    camera = Camera(max_wait_s=0)
    camera.pairer.add_image(make.compressed(b"junk", "jpeg"), 0)
    camera.pairer.add_depth(make.compressed(b"junk", "16UC1; compressedDepth", 2), 0)
    nonsense = make.tf("map", "camera_optical", at(0), 2)
    nonsense.transforms[0].transform.translation.x = np.nan
    camera.pairer.add_tf(nonsense)
    camera.colour(2)
    assert (camera.frames[0].depth_m, camera.frames[0].world_from_camera) == (None, None)
    assert +camera.pairer.counts == {"images": 2, "frames": 1, "corrupt": 1, "corrupt_depth": 1}


def test_depth_is_not_decoded_for_a_refused_image():
    camera = Camera(accept=lambda image, stamp_ns: False, max_wait_s=0)
    camera.pairer.add_depth(make.compressed(b"junk", "16UC1; compressedDepth", 2), 0)
    camera.colour(2)
    assert +camera.pairer.counts == {"images": 1}


def test_a_paused_clock_holds_only_so_many_images():
    camera = Camera()
    for _ in range(100):
        camera.pairer.add_image(make.image(quadrants(), "rgb8"), camera.now_ns)
        camera.wait(0)
    assert len(camera.frames) == 60


def test_a_cycle_in_tf_ends():
    camera = Camera(Topics("/colour"), max_wait_s=0)
    camera.tf(1, np.eye(4), "a")
    camera.tf(1, np.eye(4), "camera_optical", "a")
    camera.colour(1)
    assert camera.frames[0].world_from_camera is None


@pytest.mark.parametrize(("key", "value"), [("up", "0,0,0"), ("up", "w"), ("rotation", 45)])
def test_bad_camera_settings_are_named(key, value):
    with pytest.raises(InputError, match=f"camera.{key}"):
        load_settings(overrides={f"camera.{key}": value})


@pytest.mark.parametrize(
    ("world", "linked", "x"), [("map", True, 0), ("map", False, 0), ("odom", True, 1)]
)
def test_of_two_parents_the_one_nearer_the_world_is_followed(caplog, world, linked, x):
    camera = Camera(Topics("/colour"), world_frame=world)
    camera.tf(0, at(0), "base_link", static=True)
    if linked:
        camera.tf(0, np.eye(4), "map", "odom", static=True)
    drifted = np.eye(4)
    drifted[0, 3] = 1
    for tick in range(30):
        parent, pose = ("odom", drifted) if tick % 2 else ("map", np.eye(4))
        camera.tf(10 + tick / 50, pose, parent, "base_link")
        if tick % 10 == 5:
            camera.colour(10.001 + tick / 50)
    camera.wait(1)
    assert [frame.world_from_camera[0, 3] for frame in camera.frames] == [x] * 3
    assert caplog.text.count(f"base_link has two parents in turn: {world}, which is") == 1


def test_a_frame_that_changes_its_parent_once_follows_the_new_one(caplog):
    camera = Camera(Topics("/colour"))
    camera.tf(0, np.eye(4), "map", "odom", static=True)
    for tick in range(50):
        camera.tf(10 + tick / 10, at(tick >= 10), "odom" if tick >= 10 else "map")
    camera.colour(14.5)
    camera.wait(1)
    assert camera.frames[0].world_from_camera[0, 3] == 1 and "parents" not in caplog.text
