import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rendered import ROOMS, SCAN

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Capture
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.datasets.scan_labels import MESH_NAME, LabelledMesh

VIEW = Capture(
    stamp_ns=0, intrinsics=Intrinsics(120, 120, 119.5, 59.5, 240, 120), world_from_camera=np.eye(4)
)


def mesh_of(*quads):
    """Each quad is an id and four corners."""
    vertices = np.array([corners for _, corners in quads], np.float32).reshape(-1, 3)
    faces = [np.add(face, 4 * n) for n in range(len(quads)) for face in ([0, 1, 2], [0, 2, 3])]
    return LabelledMesh(vertices, np.array(faces), np.repeat([id_ for id_, _ in quads], 2))


def panel(id_, left, right, z):
    return id_, [(left, -0.5, z), (right, -0.5, z), (right, 0.5, z), (left, 0.5, z)]


def test_boxes_and_shares_are_of_the_part_that_shows():
    visible = mesh_of(panel(7, -1, 1, 2), panel(3, 0, 1, 1)).visible_objects(VIEW)
    assert visible[3] == ((0.5, 0, 1, 1), 0.5)
    assert visible[7] == ((0.25, 0.25, 0.5, 0.75), 0.125)


def test_unlabelled_surfaces_hide_things_and_nothing_behind_the_camera_shows():
    mesh = mesh_of(panel(0, -1, 1, 1), panel(2, -1, 1, 2), panel(5, -1, 1, -1))
    assert mesh.visible_objects(VIEW) == {}


def test_a_floor_that_reaches_behind_the_camera_fills_the_view_below_its_far_edge():
    floor = (1, [(-50, 1, -5), (50, 1, -5), (50, 1, 4), (-50, 1, 4)])
    assert mesh_of(floor).visible_objects(VIEW) == {1: ((0, 0.75, 1, 1), 0.25)}


def test_a_frame_without_a_pose_shows_nothing():
    assert mesh_of(panel(1, -1, 1, 1)).visible_objects(Capture(stamp_ns=0)) == {}


@given(st.integers(0, 10**6))
def test_random_triangles_agree_with_casting_rays(seed):
    corners = np.random.default_rng(seed).uniform([-2, -2, -1], [2, 2, 3], (8, 3, 3))
    corners[0, 1] = corners[0, 0]  # one has no area
    mesh = LabelledMesh(corners.reshape(-1, 3), np.arange(24).reshape(8, 3), np.arange(1, 9))
    x, y = np.meshgrid(np.arange(24) - 11.5, np.arange(12) - 5.5)
    rays = np.dstack([x / 12, y / 12, np.ones_like(x)])
    nearest, expected = np.full(x.shape, np.inf), np.zeros(x.shape, int)
    for id_, (a, b, c) in enumerate(corners[1:], start=2):
        system = np.stack(np.broadcast_arrays(a - b, a - c, rays), axis=-1)
        u, v, z = np.moveaxis(np.linalg.inv(system) @ a, -1, 0)
        hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (z > 0) & (z < nearest)
        nearest[hit], expected[hit] = z[hit], id_
    assert (mesh.instance_image(VIEW, longer_side=24) == expected).all()


def test_a_scan_agrees_with_the_instance_images_of_the_renderer_that_made_it():
    mesh, frames = LabelledMesh.read(SCAN), open_recording(SCAN, Settings())
    ours = np.hstack([mesh.instance_image(frame, longer_side=320) for frame in frames])
    theirs = cv2.imread(str(ROOMS / "instances.png"), cv2.IMREAD_UNCHANGED)
    assert (ours == theirs).mean() > 0.98
    for id_ in np.flatnonzero(np.bincount(theirs.ravel()) > 500):
        # The stored mesh is thinned to 2.5 cm, which costs a cup some of its outline.
        assert ((ours == id_) & (theirs == id_)).sum() > 0.6 * (
            (ours == id_) | (theirs == id_)
        ).sum()


def test_a_binary_mesh_reads_like_a_text_one(tmp_path):
    header = (
        "ply\nformat binary_little_endian 1.0\nelement vertex 3\nproperty float x\n"
        "property float y\nproperty float z\nproperty ushort objectId\nelement face 1\n"
        "property list uchar uint vertex_indices\nend_header\n"
    )
    vertices = np.array([(0, 0, 1, 5), (9, 0, 1, 300), (0, 9, 1, 300)], "<f4,<f4,<f4,<u2")
    face = b"\3" + np.arange(3, dtype="<u4").tobytes()
    (tmp_path / MESH_NAME).write_bytes(header.encode() + vertices.tobytes() + face)
    assert LabelledMesh.read(tmp_path).visible_objects(VIEW) == {300: ((0.5, 0.5, 1, 1), 0.25)}


@pytest.mark.parametrize(
    "damage",
    [
        *(lambda data, s=s: data[: int(len(data) * s)] for s in (0, 0.0003, 0.2, 0.9, 0.9999)),
        lambda data: data.replace(b"objectId", b"label"),
        lambda data: b"<html>403 Forbidden</html>",
        lambda data: data[: data.rindex(b"\n3 ")] + b"\n3 0 1 999999\n",
    ],
)
def test_a_damaged_mesh_is_named(tmp_path, damage):
    (tmp_path / MESH_NAME).write_bytes(damage((SCAN / MESH_NAME).read_bytes()))
    with pytest.raises(InputError, match=MESH_NAME):
        LabelledMesh.read(tmp_path)
