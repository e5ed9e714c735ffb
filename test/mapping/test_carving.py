import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sgr3_ros.core.geometry import Extent, project, transform
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.mapping.carving import Outline, carved

CAMERA = Intrinsics(400, 400, 319.5, 239.5, 640, 480)


def outline(points, degrees):
    """From 3 m away, level, at the height of the seat."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xz", (-90, degrees), degrees=True).as_matrix()
    pose[:3, 3] = (0, 0, 0.5) - 3 * pose[:3, 2]
    xy = project(CAMERA, transform(np.linalg.inv(pose), points))
    return Outline(CAMERA, pose, (*xy.min(axis=0), *xy.max(axis=0)))


def test_a_neighbour_is_carved_off_and_hidden_legs_are_not():
    random = np.random.default_rng(0)
    chair = random.uniform((-0.25, -0.25, 0), (0.25, 0.25, 0.9), (400, 3))
    behind = random.uniform((-0.2, 0.7, 0.3), (0.2, 1.1, 0.7), (80, 3))
    outlines = [outline(chair[chair[:, 2] > 0.4], turn) for turn in (60, 90, 120, 270)]
    outlines.append(outline(chair, 0))
    both = Extent(np.vstack([chair, behind]))
    assert both.size.max() > 1.2
    assert carved(both, outlines).size == pytest.approx(Extent(chair).size, abs=0.04)
    assert carved(both, outlines[:2]) is both
