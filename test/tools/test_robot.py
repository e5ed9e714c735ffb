"""The rendered robot's motion, and the figures that judge a path by it. Nothing is drawn."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.quality.building import path_figures
from sgr3_ros.graph.model import SceneGraph, SceneKeyFrame, ViewPose
from tools.rooms import robot
from tools.rooms.drives import Drive

RING = np.array([(0, 0), (20, 0), (20, 14), (0, 14), (0, 0)], float)


@pytest.fixture(scope="module")
def ring():
    states, dice = robot.drive(RING), np.random.default_rng(0)
    wheels = np.array(robot.odometry(states, dice)) @ robot.BASE_FROM_CAMERA
    rooms = [0 if y < 1 else 1 if y > 13 else -1 for y in states[:, 1]]
    return Drive(Path(), np.array(robot.camera_poses(states, dice)), wheels, rooms)


def test_it_turns_on_the_spot_and_its_wheels_drift(ring):
    assert ring.driven_m[-1] == pytest.approx(68, abs=0.1)
    assert ring.poses[:, 2, 3] == pytest.approx(0.4, abs=0.01)
    ahead = ring.poses[:, :3, 2]
    is_turning = (ahead[1:] * ahead[:-1]).sum(axis=1) < np.cos(np.radians(7))
    assert is_turning.sum() > 20 and np.diff(ring.driven_m)[is_turning].max() < 0.01
    assert 0.5 < np.linalg.norm(ring.odometry[-1, :3, 3] - ring.poses[-1, :3, 3]) < 5


def test_the_figures_tell_a_true_path_from_a_drifted_or_folded_one(ring):
    def figures(positions):
        keyframes = {
            n: SceneKeyFrame(
                id=n,
                index=n,
                piece=1,
                pose=ViewPose(position=tuple(positions[n].tolist()), orientation=(0, 0, 0, 1)),
            )
            for n in range(0, len(positions), 10)
        }
        graph = replace(SceneGraph(), keyframes=keyframes)
        return [f.value for f in path_figures(graph, ring, len(keyframes), ("office", "office"))]

    true = ring.poses[:, :3, 3]
    assert figures(true[:, [1, 2, 0]] + 5) == pytest.approx([1, 0, 1], abs=1e-6)
    assert figures(ring.odometry[:, :3, 3])[1] > 0.15
    assert figures(true * (1, 0.1, 1))[2] < 0.2
