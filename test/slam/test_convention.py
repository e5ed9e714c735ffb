from itertools import pairwise

import gtsam
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sgr3_ros.core.geometry import fit_transform, scale_of, transform
from sgr3_ros.slam.convention import Convention, Given, SharedView, check

OPENGL = np.diag([1.0, -1, -1, 1])
LINK = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
SIDEWAYS = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


def pose(dice, turn=0.25, shift=0.3):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(dice.normal(0, turn, 3)).as_matrix()
    matrix[:3, 3] = dice.normal(0, shift, 3)
    return matrix


def views(seed, spoil=lambda pose: pose, depth=1.0):
    """Also the true poses."""
    dice = np.random.default_rng(seed)
    world = pose(dice, 1, 3)
    poses = [world @ pose(dice) for _ in range(7)]
    spots = transform(world, dice.uniform((-1, -1, 1.5), (1, 1, 3), (80, 3)))
    seen = [
        depth * (transform(np.linalg.inv(p), spots) + dice.normal(0, 0.02, (80, 3))) for p in poses
    ]
    given = [Given(spoil(each)) for each in poses]
    return [SharedView(seen[n], seen[n + 1], given[n], given[n + 1]) for n in range(6)], poses


def in_millimetres(pose):
    return np.diag([1000, 1000, 1000, 1]) @ pose @ np.diag([1e-3, 1e-3, 1e-3, 1])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("spoil", "depth"),
    [
        (lambda p: p @ OPENGL, 1), (lambda p: p @ LINK, 1), (lambda p: p @ SIDEWAYS, 1),
        (np.linalg.inv, 1), (lambda p: np.linalg.inv(p @ OPENGL), 4), (lambda p: p, 10),
        (lambda p: p, 0.2), (in_millimetres, 1),
    ],
)  # fmt: skip
def test_a_wrong_convention_or_unit_is_mended(seed, spoil, depth):
    shared, true = views(seed, spoil, depth)
    reading = check(shared)
    assert reading.pose(shared[0].here_pose) == pytest.approx(true[0], abs=1e-6)
    assert reading.depth_scale == pytest.approx(1 / depth)
    assert str(reading)


@pytest.mark.parametrize("seed", range(3))
def test_right_poses_are_left_alone_and_senseless_ones_are_dropped(seed):
    dice = np.random.default_rng(seed)
    assert check(views(seed)[0]) == Convention()
    assert check(views(seed, lambda _: pose(dice, 1, 2))[0]) is None


@pytest.mark.parametrize("seed", range(5))
def test_a_similarity_is_found_among_outliers(seed):
    dice = np.random.default_rng(seed)
    true, source = pose(dice, 1, 3), dice.uniform(-2, 2, (100, 3))
    true[:3, :3] *= 1.7
    target = transform(true, source)
    target[:25] += dice.normal(0, 1, (25, 3))
    fit, fitting = fit_transform(source, target, 0.05, scaled=True)
    assert (scale_of(fit), fitting.sum()) == (pytest.approx(1.7, abs=0.01), 75)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_depth", [True, False])
def test_a_tilted_mount_is_mended_and_named(seed, has_depth):
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_euler("x", 15, degrees=True).as_matrix()
    shared, true = views(seed, lambda pose: pose @ tilt)
    if not has_depth:
        ways = [np.linalg.norm((a - b)[:3, 3]) for a, b in pairwise(true)]
        shared = [
            SharedView(7 * v.here, 7 * v.there, *v[2:4], 7 * way)
            for v, way in zip(shared, ways, strict=True)
        ]
    reading = check(shared)
    assert reading.pose(shared[0].here_pose) == pytest.approx(true[0], abs=0.02)
    assert "further down" in str(reading) and not reading.lag_s


@pytest.mark.parametrize("seed", range(3))
def test_stamps_that_lag_are_mended_and_named(seed):
    shared, true = views(seed)
    speeds = np.random.default_rng(seed).normal(0, 0.3, (7, 6))
    late = [
        Given(gtsam.Pose3.Expmap(0.2 * v).matrix() @ p, v)
        for p, v in zip(true, speeds, strict=True)
    ]
    reading = check([SharedView(v.here, v.there, *late[n : n + 2]) for n, v in enumerate(shared)])
    assert reading.lag_s == pytest.approx(0.2, abs=0.01) and not any(reading.mount)
    assert "camera.time_offset_s" in str(reading)
