from dataclasses import replace

import cv2
import numpy as np
import pytest

from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings import load_settings
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.keyframes.framing import Framing


@pytest.fixture
def pictures(data):
    files = [*sorted((data / "kitchen").glob("*.color.*")), *sorted(data.glob("lounge/**/*.jpg"))]
    return [cv2.imread(str(file))[..., ::-1] for file in files[:: len(files) // 12]]


def framed(image, crop="", **fields):
    framing = Framing(load_settings(overrides={"camera.crop": crop}).camera)
    return framing.apply(Frame(image=np.ascontiguousarray(image), stamp_ns=0, **fields))


def two_eyes(image):
    """The right one is a little off its rows, and sees the picture's foot as nearer."""
    shear = np.float32([[1, -0.06, -8], [0, 1, 4]])
    return np.hstack([image, cv2.warpAffine(image, shear, image.shape[1::-1])])


def test_one_eye_of_two_is_mapped(pictures, caplog):
    for image in pictures:
        assert np.array_equal(framed(two_eyes(image)).image, image)
    assert "side by side" in caplog.text
    lens = Intrinsics(500, 500, 640, 240, 1280, 480)
    double = cv2.resize(two_eyes(pictures[0]), (1280, 480))
    assert framed(double, intrinsics=lens).intrinsics == replace(lens, cx=320, width=640)
    assert np.array_equal(framed(double, "0.5,0,1,1").image, double[:, 640:])


def test_a_wide_picture_stays_whole(pictures):
    for image in pictures:
        for strip in np.array_split(image, 2):
            assert framed(strip).image.shape == strip.shape


def test_a_projector_s_dots_go_and_a_grey_picture_stays(pictures, caplog):
    for image in pictures:
        grey = 0.7 * cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
        lit = np.random.default_rng(0).random(grey.shape) < 0.012
        dots = cv2.GaussianBlur(lit * np.float32(350), (0, 0), 1)
        plain, dotted = (
            np.dstack([g.clip(0, 255).astype(np.uint8)] * 3) for g in (grey, grey + dots)
        )
        assert np.array_equal(framed(plain).image, plain)
        assert np.mean(framed(dotted).image[..., 0] > grey + 20) < 0.3 * np.mean(dots > 20)
    assert "projector" in caplog.text
