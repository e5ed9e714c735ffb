"""The optimiser, and the measurements that go into it."""

import gtsam
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sgr3_ros.core.geometry import project, rays, transform
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.slam.drift import adjoint
from sgr3_ros.slam.loops import Described, by_features
from sgr3_ros.slam.pose_graph import GATE, Edge, Forecast, Solution, held, weights_of

CAMERA = Intrinsics(400, 400, 239.5, 179.5, 480, 360)


def step(degrees, shift=(0.5, 0, 0), axis="z"):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler(axis, degrees, degrees=True).as_matrix(), shift
    return pose


def ring(drift_deg, growth):
    """The true poses, and a tracker's, whose unit shrinks at each step."""
    true = [np.linalg.matrix_power(step(10), n) for n in range(37)]
    steps = [step(10 + drift_deg, (0.5 * growth**n, 0, 0)) for n in range(36)]
    poses = dict(enumerate(np.linalg.multi_dot([np.eye(4)] * 2 + steps[:n]) for n in range(37)))
    weights = np.diag([100.0] * 6 + [50])
    return true, poses, [Edge(n, n + 1, each, 1.0, weights) for n, each in enumerate(steps)]


def test_a_loop_is_closed_all_along_its_way_in_heading_and_in_scale():
    true, poses, edges = ring(1.0, 1.02)
    loop = Edge(0, 36, np.eye(4), 1.02**-36, 1000 * np.eye(7))
    solved = Solution(poses, [*edges, loop], [held(0, poses[0])])
    assert np.linalg.norm(poses[36][:3, 3]) > 2
    assert max(np.linalg.norm((solved.poses[n] - true[n])[:3, 3]) for n in poses) < 0.25
    assert solved.misfit(loop) < 1
    sigmas = solved.scale_sigmas([18, 36])
    assert sigmas[36] < 0.01 < sigmas[18]


@pytest.mark.parametrize(("end", "is_true"), [(36, True), (12, False)])
def test_a_forecast_tells_a_drifted_loop_from_a_look_alike(end, is_true):
    _, poses, edges = ring(1.0, 1.0)
    loop = Edge(0, end, np.eye(4), 1.0, 1000 * np.eye(7))
    factors = poses, [*edges, loop], [held(0, poses[0])]
    strain = Forecast(*factors).added_strain(loop)
    assert 0 < strain < 1.5 * Solution(*factors).strain
    assert (strain < 200) == is_true


def test_wheels_give_metres_whatever_the_camera_makes_of_its_unit():
    poses = {n: step(0, (n, 0, 0)) for n in range(5)}
    weights = np.diag([100.0] * 6 + [0])
    wheels = [Edge(n, n + 1, step(0, (1, 0, 0)), 1.0, weights, is_metric=True) for n in range(4)]
    too_small = [held(n, poses[n], place=False)._replace(growth=1.3) for n in poses]
    solved = Solution(poses, wheels, [held(0, poses[0], scale=False), *too_small])
    assert solved.growths[2] == pytest.approx(1.3)
    assert solved.poses[4][0, 3] == pytest.approx(4, abs=0.01)


def test_a_false_loop_strains_the_path_or_gives_way():
    true, poses, edges = ring(0, 1)
    firm, doubted = (Edge(0, 18, np.eye(4), 1.0, 100 * np.eye(7), wrong) for wrong in (False, True))
    assert Solution(poses, [*edges, firm], [held(0, poses[0])]).strain > 100 * GATE
    solved = Solution(poses, [*edges, doubted], [held(0, poses[0])])
    assert solved.poses[18] == pytest.approx(true[18], abs=0.05)


def test_the_adjoint_is_that_of_gtsam():
    pose, scale = step(40, (1, -2, 3), "x"), 1.7
    similarity = gtsam.Similarity3(gtsam.Rot3(pose[:3, :3]), pose[:3, 3] / scale, scale)
    assert adjoint(pose, scale) == pytest.approx(similarity.AdjointMap())


def pair(seed, sigmas, unit):
    """Two key frames of the same points. The second's unit is so many of the first's."""
    dice = np.random.default_rng(seed)
    a_from_b = step(dice.uniform(-15, 15), dice.normal(0, 0.3, 3), "y")
    points = rays(CAMERA, dice.uniform(0.05, 0.95, (150, 2))) * dice.uniform(2, 4, (150, 1))
    descriptors, views = dice.integers(0, 256, (150, 64), np.uint8), []
    for own, sigma in zip(
        (points, transform(np.linalg.inv(a_from_b), points) / unit), sigmas, strict=True
    ):
        xy = project(CAMERA, own) + dice.normal(0, 0.8 / 480, (150, 2))
        xy[:20] = dice.uniform(0, 1, (20, 2))
        inverse = np.exp(dice.normal(0, sigma, 150)) / own[:, 2]
        views.append(Described(CAMERA, xy, inverse, sigma * inverse, descriptors, None))
    return views, a_from_b


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sigmas", [(0.05, 0.05), (0.05, 0.6), (0.6, 0.05)])
def test_a_loop_lies_within_its_own_covariance(seed, sigmas):
    views, true = pair(seed, sigmas, unit=3)
    found = by_features(*views)
    edge = Edge(0, 1, found.a_from_b, found.ratio, weights_of(found.covariance))
    assert edge.misfit(np.eye(4), true, growth=3) < GATE
    assert edge.misfit(np.eye(4), true @ step(5, (0, 0, 0), "y"), growth=3) > GATE
    assert (found.covariance[6, 6] < 0.1**2) == (max(sigmas) < 0.1)


def test_matches_on_one_small_thing_or_on_the_robot_make_no_loop():
    (a, b), _ = pair(0, (0.05, 0.05), unit=1)
    assert by_features(*(view._replace(xy=0.4 + view.xy / 5) for view in (a, b))) is None
    deck = a._replace(xy=a.xy * (1, 0.3) + (0, 0.7))
    assert by_features(deck, deck) is None
    assert by_features(a, a).a_from_b == pytest.approx(np.eye(4), abs=1e-3)
