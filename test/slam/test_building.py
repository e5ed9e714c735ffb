"""Up, scale and depth on made-up geometry."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sgr3_ros.core.geometry import project, transform
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.slam.depth import meet
from sgr3_ros.slam.gravity import find_up, planes_of, wall_direction
from sgr3_ros.slam.scale import Measured, find_scale, floor_level, presumed_floor

CAMERA = Intrinsics(500, 500, 319.5, 239.5, 640, 480)


@pytest.mark.parametrize("pitch", [0, -25, -45])
def test_up_is_found_from_edges_though_the_camera_looks_down(pitch):
    dice, world = np.random.default_rng(0), Rotation.random(random_state=1)
    poses, planes = [], []
    for heading in (-20, 0, 20):
        pose = np.eye(4)
        turn = Rotation.from_euler("ZX", [heading, pitch - 90], degrees=True)
        pose[:3, :3] = (world * turn).as_matrix()
        starts = transform(pose, dice.uniform((-1, -1, 2), (1, 1, 3), (30, 3)))
        ends = starts + 0.4 * world.apply(np.eye(3)[dice.integers(3, size=30)])
        lines = np.hstack(
            [project(CAMERA, transform(np.linalg.inv(pose), p)) for p in (starts, ends)]
        )
        poses.append(pose)
        planes.append(planes_of(lines, CAMERA))
    up = find_up(np.array(poses), planes, np.empty((0, 3)))
    assert up @ world.apply([0, 0, 1]) > np.cos(np.radians(1))


def test_the_floor_is_the_lowest_level_that_holds_points():
    dice = np.random.default_rng(0)
    mistaken = np.r_[dice.normal(0, 0.02, 60), dice.normal(0.45, 0.02, 70), dice.uniform(0, 1, 40)]
    assert floor_level(mistaken, np.r_[mistaken, -0.8], 2) == pytest.approx(0, abs=0.02)
    assert floor_level(mistaken[:5], mistaken, 2) is None


def test_scale_follows_the_furniture_and_says_how_sure_it_is():
    unit_m = 0.2
    kinds = [
        ("table", 0.74, None),
        ("counter", 0.9, None),
        ("chair", 0.5, 0.86),
        ("desk", 0.4, None),
    ]
    seen = [
        Measured(kind, np.array([z / unit_m]), top and top / unit_m, None) for kind, z, top in kinds
    ] * 9
    furnished, bare = (
        find_scale(things, 0.0, 0.5 / unit_m, 2 / unit_m, 0) for things in (seen, [])
    )
    assert furnished.metres == pytest.approx(unit_m, rel=0.06)
    assert furnished.error < 0.12 < 0.25 < bare.error
    assert find_scale([], 0.0, 0.5 / unit_m, 2 / unit_m, 0.5).metres == pytest.approx(unit_m)


def test_rays_give_depth_only_where_they_meet_at_an_angle():
    spots, pose = np.array([[0.2, 0.1, 2], [0, 0, 40], [0.5, 0, 3]]), np.eye(4)
    pose[0, 3] = 0.5
    theirs = transform(np.linalg.inv(pose), spots) + np.outer([0, 0, 1], [0, 0.5, 0])
    depth, fitting = meet(spots / spots[:, 2:], theirs / theirs[:, 2:], pose)
    assert depth == pytest.approx([2, np.nan, np.nan], nan_ok=True)
    assert fitting.tolist() == [True, True, False]


def test_the_walls_direction_is_told_only_where_edges_agree():
    dice, up = np.random.default_rng(0), np.array([0, -1.0, 0])
    starts = dice.uniform((-1, 0.5, 2), (1, 1, 3), (20, 3))

    def found(degrees):
        ways = Rotation.from_euler("y", np.c_[degrees], degrees=True).apply([0.5, 0, 0])
        lines = np.hstack([project(CAMERA, each) for each in (starts, starts + ways)])
        return wall_direction(planes_of(lines, CAMERA), up)

    x, _, z = found(20 + 90 * dice.integers(2, size=20))
    assert np.degrees(np.arctan2(-z, x)) % 90 == pytest.approx(20, abs=0.5)
    assert found(dice.uniform(0, 180, 20)) is None


def test_a_low_robot_does_not_claim_the_scale_of_a_person():
    scale = find_scale([], 0.0, 0.25, 1.5, 0, on_wheels=True)
    assert abs(np.log(scale.metres)) < 2 * scale.error


def test_an_unseen_floor_lies_under_the_table():
    table = Measured("table", np.array([-0.6]), None, None)
    assert presumed_floor([table], lowest=-0.7, camera_z=0, metres=1) == pytest.approx(-1.34)
