import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sgr3_ros.core.geometry import fit_transform, scale_of, transform
from sgr3_ros.localisation.given import Reading, SharedView, check
from sgr3_ros.localisation.pose_graph import Edge, optimise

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
    given = list(map(spoil, poses))
    return [SharedView(seen[n], seen[n + 1], given[n], given[n + 1]) for n in range(6)], poses


def in_millimetres(pose):
    return np.diag([1000, 1000, 1000, 1]) @ pose @ np.diag([1e-3, 1e-3, 1e-3, 1])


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
    assert check(views(seed)[0]) == Reading()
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


def test_a_loop_is_closed_all_along_its_way():
    step, drift = np.eye(4), np.eye(4)
    step[:3, :3], step[0, 3] = Rotation.from_euler("z", 10, degrees=True).as_matrix(), 0.5
    drift[:3, :3] = Rotation.from_euler("z", 0.7, degrees=True).as_matrix()
    true = [np.linalg.matrix_power(step, n) for n in range(37)]
    poses = {n: np.linalg.matrix_power(step @ drift, n) for n in range(37)}
    edges = [Edge(n, n + 1, step @ drift, 0.05) for n in range(36)]
    closed = optimise(poses, [*edges, Edge(0, 36, np.eye(4), 0.005)], fixed=0)
    assert np.linalg.norm(poses[36][:3, 3]) > 1
    assert max(np.linalg.norm((closed[n] - true[n])[:3, 3]) for n in closed) < 0.03
