"""The factor of a window's features, on exact points."""

from dataclasses import replace

import gtsam
import numpy as np
import pytest
from support import hall

from sgr3_ros.core.geometry import project, transform
from sgr3_ros.slam.reprojection import LENS, Features, Reprojection, changed

LENS_TRUE = replace(hall.CAMERA, k1=-0.1)


def window(poses, seed, *, depth=False):
    dice = np.random.default_rng(seed)
    points = transform(
        poses[0],
        dice.uniform((-0.4, -0.3, 1), (0.4, 0.3, 1), (60, 3)) * dice.uniform(2, 5, (60, 1)),
    )
    seen = np.stack([transform(np.linalg.inv(pose), points) for pose in poses], 1).reshape(-1, 3)
    point, view = np.divmod(np.arange(len(seen)), len(poses))
    xy = project(LENS_TRUE, seen) + dice.normal(0, 1e-4, (len(seen), 2))
    depth_m = np.where(depth & (point % 2 == 0), seen[:, 2], np.nan)
    return Features(point, view, xy, depth_m, 1 / seen[:, 2])


def solved(features, start, lens):
    graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
    graph.add(Reprojection(features, start, 2, lens, calibrates=True).factor())
    graph.add(gtsam.PriorFactorVector(LENS, np.zeros(2), gtsam.noiseModel.Isotropic.Sigma(2, 0.3)))
    values.insert(LENS, np.zeros(2))
    for place in range(2, len(start)):
        values.insert(place, gtsam.Pose3(start[place]))
    values = gtsam.LevenbergMarquardtOptimizer(graph, values).optimize()
    sigma = np.linalg.inv(graph.linearize(values).hessian()[0])[-2, -2] ** 0.5
    poses = [values.atPose3(place).matrix() for place in range(2, len(start))]
    return poses, changed(lens, values.atVector(LENS)), sigma


@pytest.mark.parametrize("depth", [False, True], ids=["colour", "depth"])
@pytest.mark.parametrize("seed", range(3))
def test_poses_and_a_lens_are_found_from_a_rough_start(seed, depth):
    poses, dice = hall.walk(6, 35), np.random.default_rng(seed)
    nudges = [gtsam.Pose3.Expmap(dice.normal(0, 0.005, 6)).matrix() for _ in poses[2:]]
    start = poses[:2] + [pose @ nudge for pose, nudge in zip(poses[2:], nudges, strict=True)]
    found, lens, _ = solved(
        window(poses, seed, depth=depth), start, changed(LENS_TRUE, (0.05, 0.03))
    )
    assert np.allclose(found, poses[2:], atol=0.005)
    assert (lens.fx, lens.k1) == (pytest.approx(220, rel=0.01), pytest.approx(-0.1, abs=0.015))


def test_a_straight_run_leaves_the_focal_length_open():
    poses = [hall.pose(x, 0, 0, pitch_deg=0) for x in np.arange(0, 0.6, 0.1)]
    _, lens, sigma = solved(window(poses, 0), poses, LENS_TRUE)
    assert sigma > 0.1 and abs(np.log(lens.fx / 220)) < 2 * sigma
