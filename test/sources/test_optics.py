"""Lenses, calibrations for another size and depth units. The truth comes from OpenCV and COLMAP."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import camera_messages as make
from support import exports
from support.recordings import _write, encoded, small_frames

from sgr3_ros.core.settings import load_settings
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.camera.pairing import FramePairer
from sgr3_ros.sources.camera.topics import Topics

K = Intrinsics(150.0, 152.0, 161.0, 118.0, 320, 240)
MATRIX = np.array([[K.fx, 0, K.cx], [0, K.fy, K.cy], [0, 0, 1]])
POINT = np.array([0.8, -0.5, 1.0]) * 2


def spot_at(pixel):
    """A bright spot 2 m away, before a wall at 3 m."""
    rows, columns = np.mgrid[:240, :320]
    is_spot = np.hypot(columns - pixel[0], rows - pixel[1]) < 4
    return np.dstack([is_spot * np.uint8(255)] * 3), np.where(is_spot, 2, 3).astype(np.float32)


def assert_sees_the_point(frame):
    for is_spot in (frame.image[..., 0] > 127, np.isclose(frame.depth_m, 2)):
        k = frame.intrinsics.resized(*is_spot.shape[::-1])
        rows, columns = np.nonzero(is_spot)
        seen = [2 * (columns.mean() - k.cx) / k.fx, 2 * (rows.mean() - k.cy) / k.fy]
        np.testing.assert_allclose(seen, POINT[:2], atol=0.015)


def paired(image, depth_m, info, topic="/image_raw", **camera):
    settings = load_settings(overrides={f"camera.{k}": v for k, v in camera.items()})
    pairer = FramePairer(settings, Topics(topic, "/info", topic.replace("image", "depth")))
    pairer.add_info(info)
    pairer.add_depth(make.image(depth_m, "32FC1" if depth_m.dtype.kind == "f" else "16UC1"), 0)
    pairer.add_image(make.image(image, "rgb8"), 0)
    (frame,) = pairer.poll(None)
    return frame, pairer.status


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ("plumb_bob", (-0.25, 0.06, 0.004, -0.003, -0.005)),
        ("plumb_bob", (0.03, 0, 0, 0, 0)),
        ("rational_polynomial", (0.5, -0.1, 0.002, 0.001, 0.01, 0.8, -0.05, 0.02)),
        ("equidistant", (0, 0, 0, 0)),
        ("Kannala Brandt4", (-0.02, 0.04, -0.03, 0.005)),
    ],
)
def test_a_ros_lens_becomes_a_pinhole(model, terms):
    project = cv2.fisheye.projectPoints if len(terms) == 4 else cv2.projectPoints
    pixel = project(POINT[None, None], np.zeros(3), np.zeros(3), MATRIX, np.array(terms, float))[0]
    image, depth_m = spot_at(pixel.ravel())
    info = make.camera_info(K, model=model, d=terms)
    frame, _ = paired(image, depth_m, info)
    assert_sees_the_point(frame)
    assert (frame.depth_m > 0).mean() > 0.9
    assert (paired(image, depth_m, info, "/image_rect")[0].image == image).all()


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ("SIMPLE_RADIAL", [-0.08]),
        ("RADIAL", [-0.2, 0.04]),
        ("OPENCV", [-0.2, 0.04, 0.01, -0.02]),
        ("FULL_OPENCV", [0.5, -0.1, 0.002, 0.001, 0.01, 0.8, -0.05, 0.02]),
        ("FOV", [0.9]),
        ("OPENCV_FISHEYE", [-0.02, 0.04, -0.03, 0.005]),
        ("SIMPLE_RADIAL_FISHEYE", [0.05]),
        ("RADIAL_FISHEYE", [0.05, 0.02]),
        ("THIN_PRISM_FISHEYE", [0.1, 0.05, 0.01, -0.02, 0.01, 0.01, 0.03, -0.02]),
    ],
)
def test_a_colmap_lens_becomes_a_pinhole(tmp_path, model, terms):
    import pycolmap

    params = [*[150.0] * (1 if "RADIAL" in model else 2), K.cx + 0.5, K.cy + 0.5, *terms]
    camera = pycolmap.Camera(model=model, width=320, height=240, params=params)
    image, depth_m = spot_at(camera.img_from_cam(POINT[None])[0] - 0.5)
    files = {
        "sparse/cameras.txt": f"1 {model} 320 240 {' '.join(map(str, params))}".encode(),
        "sparse/images.txt": b"1 1 0 0 0 0 0 0 1 a b.png\n\n",
        "images/a b.png": encoded(image, ".png"),
        "depth/a b.png": encoded(np.uint16(depth_m * 1000), ".png"),
    }
    assert_sees_the_point(open_recording(_write(tmp_path, files), load_settings()).frame(0))
    if model in ("OPENCV", "OPENCV_FISHEYE"):
        names = ("k1", "k2", "p1", "p2") if model == "OPENCV" else ("k1", "k2", "k3", "k4")
        frame = replace(
            small_frames(1)[0], image=image, depth_m=depth_m, intrinsics=replace(K, fy=150)
        )
        lens = dict(zip(names, terms, strict=True), camera_model=model)
        folder = exports.write_nerfstudio(tmp_path / "nerf", [frame], **lens)
        assert_sees_the_point(open_recording(folder, load_settings()).frame(0))


def test_an_unknown_lens_gives_no_depth_and_says_so():
    frame, status = paired(*spot_at((9, 9)), make.camera_info(K, model="omni", d=(1, 0, 0, 0)))
    assert frame.intrinsics is frame.depth_m is None
    assert "'omni' is unknown" in status


@pytest.mark.parametrize("size", [(160, 120), (640, 480), (1280, 960)])
def test_a_camera_matrix_for_another_size_is_scaled(size, caplog):
    info = make.camera_info(replace(K.resized(*size), width=320, height=240))
    assert_sees_the_point(paired(*spot_at((MATRIX @ POINT / 2)[:2]), info)[0])
    assert "principal point" in caplog.text and "for {}×{}".format(*size) in caplog.text


def test_a_principal_point_outside_the_picture_is_not_used_unless_it_is_cropped(caplog):
    info = make.camera_info(replace(K, cx=400))
    assert paired(*spot_at((9, 9)), info)[0].intrinsics is None
    assert "principal point" in caplog.text
    info.roi.x_offset, info.roi.width, info.roi.height = 10, 320, 240
    assert paired(*spot_at((9, 9)), info)[0].intrinsics.cx == 390


def test_depth_units(caplog):
    image, depth_m = spot_at((16, 16))
    info = make.camera_info(K)
    for counts, unit in ((depth_m, 0), (np.uint16(depth_m * 4000), 0.00025), (depth_m * 100, 0.01)):
        np.testing.assert_allclose(paired(image, counts, info, depth_unit=unit)[0].depth_m, depth_m)
    assert "not believable" not in caplog.text
    np.testing.assert_allclose(paired(image, depth_m * 1000, info)[0].depth_m, depth_m, rtol=1e-6)
    assert "about 3000 m is not believable" in caplog.text


def test_depth_of_another_shape_needs_its_own_calibration():
    frame, status = paired(spot_at((9, 9))[0], np.ones((240, 424), np.float32), make.camera_info(K))
    assert frame.depth_m is None and "calibration of /depth_raw is missing" in status
