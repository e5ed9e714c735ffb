import struct
import tracemalloc
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from rosbags.highlevel import AnyReader
from support.camera_messages import camera_info, compressed, image, rvl
from support.recordings import COLOURS, assert_quadrants, encoded, quadrants

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources.camera.messages import decode_image, depth_counts, intrinsics_of
from sgr3_ros.sources.optics import readings
from sgr3_ros.sources.pictures import to_metres

RGB = quadrants()
GREY = RGB[..., 1]
AS_GREY = COLOURS[..., 1:2].repeat(3, axis=2)
DEPTH_MM = np.array([[0, 500, 1500], [65535, 4000, 0]], np.uint16)
DEPTH_M = [[0, 0.5, 1.5], [0, 4, 0]]


def decode_depth(message):
    counts = depth_counts(message)
    return to_metres(counts) if counts.dtype == np.uint16 else readings(counts)


def mosaic(pattern):
    out = np.zeros(RGB.shape[:2], np.uint8)
    for i, letter in enumerate(pattern):
        out[i // 2 :: 2, i % 2 :: 2] = RGB[i // 2 :: 2, i % 2 :: 2, "rgb".index(letter)]
    return out


def planes():
    flat = cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_I420).ravel()
    y, u, v = np.split(flat, [64 * 48, 64 * 60])
    return y.reshape(48, 64), u.reshape(24, 32), v.reshape(24, 32)


def packed_422(luma_first):
    y, u, v = planes()
    chroma = np.dstack([u, v]).reshape(24, 64).repeat(2, axis=0)
    return np.dstack([y, chroma] if luma_first else [chroma, y])


def semi_planar(u_first):
    y, u, v = planes()
    return np.vstack([y, np.dstack([u, v] if u_first else [v, u]).reshape(24, 64)])


COLOUR = {
    "rgb8": RGB,
    "RGB8": RGB,
    "bgr8": RGB[..., ::-1],
    "8UC3": RGB[..., ::-1],
    "rgba8": np.dstack([RGB, GREY]),
    "bgra8": np.dstack([RGB[..., ::-1], GREY]),
    "rgb16": RGB.astype(">u2").astype("<u2") * 257,
    **{f"bayer_{p}8": mosaic(p) for p in ("rggb", "bggr", "gbrg", "grbg")},
    "bayer_grbg16": mosaic("grbg").astype(np.uint16) * 257,
    **dict.fromkeys(("yuyv", "yuv422_yuy2", "YUY2"), packed_422(True)),
    **dict.fromkeys(("uyvy", "yuv422"), packed_422(False)),
}


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("encoding", COLOUR)
def test_colour_encodings(encoding, padding):
    decoded = decode_image(image(COLOUR[encoding], encoding, padding=padding))
    assert decoded.shape == RGB.shape and decoded.flags.writeable
    assert_quadrants(decoded, tolerance=3)


@pytest.mark.parametrize("height", [48, 72])
@pytest.mark.parametrize("padding", [0, 32])
@pytest.mark.parametrize("encoding", ["nv12", "nv21"])
def test_semi_planar_whether_or_not_the_height_counts_chroma(encoding, padding, height):
    message = image(semi_planar(encoding == "nv12"), encoding, padding=padding, height=height)
    if (padding, height) == (32, 72):  # the same numbers as a step that counts chroma
        message = image(semi_planar(encoding == "nv12"), encoding, padding=16, height=height)
    assert decode_image(message).shape == RGB.shape
    assert_quadrants(decode_image(message), tolerance=3)


def test_semi_planar_with_a_step_that_counts_chroma():
    message = replace(image(semi_planar(True), "nv12", height=48), step=96)
    assert_quadrants(decode_image(message), tolerance=3)


@pytest.mark.parametrize(
    ("pixels", "encoding"),
    [
        (GREY, "mono8"),
        (GREY.astype(np.uint16) << 8, "mono16"),
        ((GREY.astype(np.uint16) << 8).astype(">u2"), "mono16"),
        (GREY.astype(np.uint16) << 4, "mono16"),
        (GREY.astype(np.uint16) << 2, "mono16"),
    ],
)
def test_grey_of_8_10_12_and_16_bits(pixels, encoding):
    assert_quadrants(decode_image(image(pixels, encoding)), AS_GREY, 0)


@pytest.mark.parametrize("form", ["jpg", "jpeg", "png", "", "rgb8; jpeg compressed bgr8"])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff"])
def test_compressed_colour_goes_by_its_content(form, suffix):
    assert_quadrants(decode_image(compressed(encoded(RGB, suffix), form)))


def test_a_compressed_mosaic_becomes_colour():
    message = compressed(encoded(mosaic("rggb"), ".png"), "bayer_rggb8; png compressed ")
    assert_quadrants(decode_image(message))


def test_every_image_of_the_real_bags(data):
    seen = {}
    for name in ("raw", "compressed", "compressedDepth", "aruco_images"):
        with AnyReader([data / "bags" / f"{name}.bag"]) as reader:
            for link, _, raw in reader.messages():
                message = reader.deserialize(raw, link.msgtype)
                if "/depth/" in link.topic:
                    seen[link.topic] = depth_m = decode_depth(message)
                    assert depth_m.shape == (240, 424)
                    assert 0.3 < np.median(depth_m[depth_m > 0]) < 5
                elif "Image" in link.msgtype:
                    seen[link.topic] = picture = decode_image(message)
                    assert picture.shape[2] == 3 and picture.std() > 5
    assert len(seen) == 10


@pytest.mark.parametrize(
    "message",
    [
        image(DEPTH_MM, "16UC1"),
        image(DEPTH_MM.astype(">u2"), "16UC1", padding=3),
        image(DEPTH_MM, "mono16"),
        image(np.array([[np.nan, 0.5, 1.5], [np.inf, 4, -np.inf]], np.float32), "32FC1"),
        compressed(encoded(DEPTH_MM, ".png"), "16UC1; png compressed "),
        compressed(bytes(12) + encoded(DEPTH_MM, ".png"), "16UC1; compressedDepth"),
        compressed(bytes(12) + encoded(DEPTH_MM, ".png"), "16UC1; compressedDepth png"),
        compressed(bytes(12) + rvl(DEPTH_MM), "16UC1; compressedDepth rvl"),
    ],
)
def test_depth_encodings(message):
    depth_m = decode_depth(message)
    assert depth_m.dtype == np.float32
    np.testing.assert_allclose(depth_m, DEPTH_M)


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_compressed_float_depth_is_inverse_depth(codec):
    a, b = 10100.0, -1009.0
    units = np.array([[0, a / 0.5 + b, a / 1.5 + b], [0, a / 4 + b, 0]]).astype(np.uint16)
    payload = rvl(units) if codec == "rvl" else encoded(units, ".png")
    message = compressed(struct.pack("<iff", 0, a, b) + payload, f"32FC1; compressedDepth {codec}")
    np.testing.assert_allclose(decode_depth(message), DEPTH_M, atol=0.002)


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 65534)))
def test_rvl_round_trip(units):
    depth_m = decode_depth(compressed(bytes(12) + rvl(units), "16UC1; compressedDepth rvl"))
    np.testing.assert_array_equal(np.rint(depth_m * 1000), units)


@given(st.sampled_from(["png", "rvl"]), st.sampled_from(["16UC1", "32FC1"]), st.data())
def test_damaged_compressed_depth_is_refused_or_finite(codec, encoding, data):
    payload = bytearray(
        bytes(12) + (rvl(DEPTH_MM) if codec == "rvl" else encoded(DEPTH_MM, ".png"))
    )
    for at, value in data.draw(st.lists(st.tuples(st.integers(0, 31), st.integers(0, 255)))):
        payload[at % len(payload)] = value
    try:
        depth_m = decode_depth(compressed(bytes(payload), f"{encoding}; compressedDepth {codec}"))
    except InputError:
        return
    assert np.isfinite(depth_m).all() and depth_m.min() >= 0


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (replace(image(RGB, "rgb8"), height=49), "cannot be made of"),
        (replace(image(RGB, "rgb8"), step=64), "cannot be made of"),
        (replace(image(RGB, "rgb8"), width=0), "no pixels"),
        (image(RGB, "h264"), "h264"),
        (image(np.ones((4, 4), np.float32), "32FC1"), "32FC1"),
        (image(np.ones((4, 5), np.uint8), "nv12"), "nv12"),
        (compressed(b"", "jpeg"), "not a JPEG"),
        (compressed(encoded(RGB)[:-60], "jpeg"), "cut short"),
    ],
)
def test_a_corrupt_image_is_refused_with_the_cause(message, words):
    with pytest.raises(InputError, match=words):
        decode_image(message)


@pytest.mark.parametrize("side", [9000, 30_000, 2**31 - 1])
def test_huge_sizes_are_refused_before_they_take_memory(side):
    png = bytearray(encoded(DEPTH_MM, ".png"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    sized_rvl = struct.pack("<II", side, side) + bytes(8)
    cases = [
        (decode_image, compressed(bytes(png), "png")),
        (decode_image, replace(image(RGB, "rgb8"), width=side, height=side)),
        (decode_depth, compressed(bytes(12) + png, "16UC1; compressedDepth")),
        (decode_depth, compressed(bytes(12) + sized_rvl, "16UC1; compressedDepth rvl")),
    ]
    tracemalloc.start()
    for decode, message in cases:
        with pytest.raises(InputError, match="over the limit"):
            decode(message)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


def test_intrinsics_of_raw_rectified_cropped_and_uncalibrated_images():
    k = Intrinsics(500.0, 510.0, 320.0, 240.0, 640, 480)
    info = camera_info(k)
    info.p[0] = 450
    assert intrinsics_of(info) == k
    assert intrinsics_of(info, rectified=True) == replace(k, fx=450)
    info.roi = replace(info.roi, x_offset=20, y_offset=10, width=100, height=50)
    assert intrinsics_of(info) == Intrinsics(500, 510, 300, 230, 100, 50)
    assert intrinsics_of(camera_info(Intrinsics(0, 0, 0, 0, 640, 480))) is None
