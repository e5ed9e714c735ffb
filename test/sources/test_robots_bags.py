"""Bags as drivers, viewers and killed recorders leave them."""

import gzip
import shutil
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import camera_messages as make
from support.recordings import assert_quadrants, depth_units, level_pose, quadrants, small_frames

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import load_settings
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.bags.writing import write_bag
from sgr3_ros.sources.compression import zstd

pytestmark = pytest.mark.slow
MOUNT = level_pose(position=(0.2, 0, 0.5))


def read(path, **camera):
    settings = load_settings(overrides={f"camera.{k}": v for k, v in camera.items()})
    return list(open_recording(path, settings))


def rgbd(frames, pack=lambda image: image, suffix=""):
    yield 1, "/cam/camera_info", make.camera_info(frames[0].intrinsics)
    for t, frame in enumerate(frames, 1):
        yield t, f"/cam/depth/image{suffix}", pack(make.image(depth_units(frame), "16UC1", t))
        yield t, f"/cam/image{suffix}", pack(make.image(frame.image, "rgb8", t))


def assert_poses(found, frames, world):
    for got, frame in zip(found, frames, strict=True):
        np.testing.assert_allclose(got.world_from_camera, frame.world_from_camera, atol=1e-6)
        assert got.world_frame == world


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_zstd_images(tmp_path, compress):
    frames = small_frames()
    entries = rgbd(frames, lambda image: make.zstd_image(image, compress), "/zstd")
    for got, frame in zip(read(make.write_ros2_bag(tmp_path / "b", entries)), frames, strict=True):
        assert (got.image == frame.image).all()
        np.testing.assert_allclose(got.depth_m, frame.depth_m, atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "encoder", "word"),
    [
        (make.PACKET, "libx264", "h264_nvenc"),
        (make.PACKET, "libx265", "hevc;yuv420p;bgr8;bgr8"),
        (make.FOXGLOVE, "libx265", "h265"),
        ("CompressedImage", "libx264", "h264"),
    ],
)
def test_video_packets_keep_their_own_stamps_through_reordering(tmp_path, kind, encoder, word):
    images = [np.full((64, 64, 3), 40 + 8 * number, np.uint8) for number in range(12)]
    entries = [
        (1 + order, "/image/ffmpeg", make.packet(kind, data, word, 100 + number))
        for order, (number, data) in enumerate(make.video_packets(images, encoder, qp="10"))
    ]
    frames = read(make.write_ros2_bag(tmp_path / "b", entries))
    assert [frame.stamp_ns // 10**9 for frame in frames] == list(range(100, 112))
    np.testing.assert_allclose([f.image.mean() for f in frames], range(40, 136, 8), atol=3)


def test_a_video_stream_is_read_from_its_first_key_frame(tmp_path, caplog):
    packets = make.video_packets([quadrants()] * 8, g="4", tune="zerolatency")[1:]
    entries = [(n, "/image", make.packet(make.PACKET, data, "libx264", n)) for n, data in packets]
    frames = read(make.write_ros2_bag(tmp_path / "b", entries))
    assert [frame.stamp_ns // 10**9 for frame in frames] == [4, 5, 6, 7]
    assert_quadrants(frames[0].image)
    assert "key frame" in caplog.text or "gave no picture" in caplog.text


@pytest.mark.parametrize("child", ["base_link", None])
def test_poses_on_a_topic(tmp_path, child):
    frames = small_frames()
    entries = [*rgbd(frames), (1, "/tf_static", make.tf("base_link", "camera_optical", MOUNT))]
    for t, frame in enumerate(frames, 1):
        base = frame.world_from_camera @ np.linalg.inv(MOUNT)
        entries += [(t + 0.1, "/odom", make.posed(base, t, child=child))]
        entries += [(t, "/goal_pose", make.posed(np.eye(4), t))]
    bag = make.write_ros2_bag(tmp_path / "b", entries)
    assert_poses(read(bag), frames, "odom")
    assert read(bag, pose_topic="none")[0].world_from_camera is None
    assert read(bag, world_frame="map")[0].world_from_camera is None


def test_the_camera_s_own_pose_needs_no_tf_but_the_base_s_needs_the_mount(tmp_path, caplog):
    frames = small_frames()
    for name, child in (("own", None), ("base", "base_link")):
        poses = [
            make.posed(f.world_from_camera, t, "world", child) for t, f in enumerate(frames, 1)
        ]
        make.write_ros2_bag(
            tmp_path / name, [*rgbd(frames), *((t, "/p", m) for t, m in enumerate(poses, 1))]
        )
    assert_poses(read(tmp_path / "own"), frames, "world")
    assert read(tmp_path / "base")[0].world_from_camera is None
    assert "publish the camera's mount" in caplog.text


@pytest.mark.parametrize("has_slam", [False, True])
def test_tf_s_correction_of_odometry_is_kept_and_odometry_alone_serves(tmp_path, has_slam):
    frames, correction = small_frames(), np.eye(4)
    correction[0, 3] = 3.0 * has_slam
    entries = list(rgbd(frames))
    for t, frame in enumerate(frames, 1):
        pose = np.linalg.inv(correction) @ frame.world_from_camera
        entries += [(t, "/tf", make.tf("odom", "camera_optical", pose, t))]
        entries += [(t, "/odom", make.posed(np.eye(4), t, child="camera_optical"))]
        entries += [(t, "/tf", make.tf("map", "odom", correction, t))] * has_slam
    found = read(make.write_ros2_bag(tmp_path / "b", entries))
    assert_poses(found, frames, "map" if has_slam else "odom")
    np.testing.assert_equal(found[0].world_from_odometry, correction if has_slam else None)


def test_nan_in_tf_is_logged(tmp_path, caplog):
    link = make.tf("map", "camera_optical", np.eye(4))
    link.transforms[0].transform.translation.x = np.nan
    read(make.write_ros2_bag(tmp_path / "b", [*rgbd(small_frames(1)), (1, "/tf", link)]))
    assert any(r.levelname == "WARNING" and "NaN" in r.message for r in caplog.records)


@pytest.mark.parametrize("is_new", [False, True])
def test_a_realsense_viewer_bag(tmp_path, is_new):
    colour, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    k, wide = Intrinsics(60, 60, 31.5, 23.5, 64, 48), Intrinsics(80, 80, 79.5, 59.5, 160, 120)
    counts = np.full((120, 160), 12_000, np.uint16)
    counts[56:64, 76:84] = 4000
    beside = np.eye(4)
    beside[0, 3] = 0.2
    option = make.ROS2.types["std_msgs/msg/Float32"](0.001 if is_new else 0.00025)
    entries = [
        (0.1, f"{colour}/info/camera_info", make.camera_info(k, 0, "", "Inverse Brown Conrady")),
        (0.1, f"{depth}/info/camera_info", make.camera_info(wide, 0, "", "Brown Conrady")),
        (0.1, f"{colour}/tf/0", make.tf("", "", beside).transforms[0].transform),
        (0.1, "/device_0/sensor_0/option/Depth Units/value", option),
    ]
    for topic, image, unit in (
        (colour, make.image(quadrants(), "rgb8", 500, "1"), 0),
        (depth, make.image(counts, "mono16", 500 if is_new else 90, "1"), 0.00025),
        ("/device_0/sensor_0/Infrared_1", make.image(quadrants()[..., 0], "8UC1", 500, "1"), 0),
    ):
        entries.append((1, f"{topic}/image/data", (image, struct.pack("<f", unit) * is_new)))
    (frame,) = read(make.write_ros1_bag(tmp_path / "a.bag", entries, compression="lz4"))
    assert_quadrants(frame.image)
    view = k.resized(*frame.depth_m.shape[::-1])
    columns = np.nonzero(np.isclose(frame.depth_m, 1))[1]
    assert frame.intrinsics == k
    assert (columns.mean() - view.cx) / view.fx == pytest.approx(0.2, abs=0.015)


def viewer_db3(path, lens="width=64;height=48;fx=60;ppx=31.5;fy=60;ppy=23.5"):
    colour, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    plain = ";model=Brown Conrady;coeffs=0,0,0,0,0"
    texts = {
        f"{colour}/camera_info": lens + plain,
        f"{depth}/camera_info": f"width=160;height=120;fx=80;ppx=79.5;fy=80;ppy=59.5{plain}",
        f"{colour}/tf/ref_0": "rotation=0,1,0,-1,0,0,0,0,1;translation=0,0,0",  # x becomes y
        "/device_0/sensor_0/option/Depth_Units/value": "0.000250",
    }
    counts = np.full((120, 160), 12_000, np.uint16)
    counts[56:64, 92:100] = 4000
    entries = [(0.1, t, make.ROS2.types["std_msgs/msg/String"](s)) for t, s in texts.items()]
    entries.append((1, f"{depth}/image/data", make.image(counts, "mono16", 500, "Depth")))
    entries.append((1, f"{colour}/image/data", make.image(quadrants(), "rgb8", 500, "Color")))
    return next(make.write_ros2_bag(path, entries).glob("*.db3"))


def test_a_realsense_viewer_db3(tmp_path):
    (frame,) = read(viewer_db3(tmp_path / "a"))
    view = frame.intrinsics.resized(*frame.depth_m.shape[::-1])
    rows = np.nonzero(np.isclose(frame.depth_m, 1))[0]
    assert frame.intrinsics == Intrinsics(60, 60, 31.5, 23.5, 64, 48)
    assert (rows.mean() - view.cy) / view.fy == pytest.approx(0.2, abs=0.015)
    assert read(viewer_db3(tmp_path / "b", "width=wide"))[0].intrinsics is None


def test_the_copy_that_playing_a_compressed_bag_leaves_is_not_read(tmp_path):
    bag = make.write_ros2_bag(tmp_path / "a", rgbd(small_frames()), compression="file")
    (packed,) = bag.glob("*.zstd")
    packed.with_suffix("").write_bytes(zstd.decompress(packed.read_bytes()))
    assert len(read(bag)) == 3


@pytest.mark.parametrize("name", ["scene0000_00", "Küche #1: a/b", "1e3"])
def test_a_converted_bag_remembers_its_recording_and_the_frames_numbers(tmp_path, name):
    numbers = [2, 3, 6, 7]
    frames = [
        replace(f, source=name, index=n) for f, n in zip(small_frames(4), numbers, strict=True)
    ]
    write_bag(frames, tmp_path / "bag")
    assert [(f.source, f.index) for f in read(tmp_path / "bag")] == [(name, n) for n in numbers]


def noisy(count):
    noise = np.random.default_rng(0).integers(0, 255, (count, 200, 200, 3), np.uint8)
    return [(t, "/image", make.image(pixels, "rgb8", t)) for t, pixels in enumerate(noise, 1)]


WRITERS = {
    "b.bag": lambda path, entries: make.write_ros1_bag(path / "b.bag", entries),
    "lz4.bag": lambda path, entries: make.write_ros1_bag(
        path / "lz4.bag", entries, compression="lz4"
    ),
    "b/b.db3": lambda path, entries: make.write_ros2_bag(path / "b", entries),
    "b/b.mcap": lambda path, entries: make.write_ros2_bag(path / "b", entries, storage="mcap"),
    "z/z.mcap": lambda path, entries: make.write_ros2_bag(
        path / "z", entries, storage="mcap", compression="storage"
    ),
    "b/b.db3.zstd": lambda path, entries: make.write_ros2_bag(
        path / "b", entries, compression="file"
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_bag_that_breaks_off_gives_what_it_has(tmp_path, name, caplog):
    bag, file = WRITERS[name](tmp_path, entries := noisy(24)), tmp_path / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    frames = read(bag)
    assert 12 <= len(frames) <= 14
    for frame, (_, _, message) in zip(frames, entries, strict=False):
        assert frame.image.tobytes() == message.data.tobytes()
    assert f"{name} is cut short" in caplog.text


def test_an_active_ros1_file_with_its_chunk_still_open(tmp_path, caplog):
    entries = noisy(5)
    make.write_ros1_bag(tmp_path / "a_0.bag", entries[:2])
    content = bytearray(make.write_ros1_bag(tmp_path / "a_1.bag.active", entries[2:]).read_bytes())
    for field, length in ((b"index_pos=", 8), (b"size=", 8)):  # with the chunk's length after it
        at = content.index(field) + len(field)
        content[at : at + length] = bytes(length)
    (tmp_path / "a_1.bag.active").write_bytes(content[: content.index(b"op=\4") - 8])
    (tmp_path / "a_2.bag.active").touch()
    assert [frame.stamp_ns // 10**9 for frame in read(tmp_path)] == [1, 2, 3, 4, 5]
    assert "a_2.bag.active is cut short, damaged or no bag" in caplog.text


def test_what_a_killed_recorder_left_in_the_log_is_read_and_nothing_is_written(tmp_path):
    bag = make.write_ros2_bag(tmp_path / "b", noisy(2))
    with closing(sqlite3.connect(bag / "b.db3")) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; INSERT INTO messages (topic_id, timestamp, data)"
            " SELECT topic_id, timestamp + 5e9, data FROM messages"
        )
        killed = shutil.copytree(bag, tmp_path / "killed", ignore=lambda *_: ["metadata.yaml"])
    before = {file: file.read_bytes() for file in killed.iterdir()}
    assert len(read(killed)) == 4
    assert {file: file.read_bytes() for file in killed.iterdir()} == before


@pytest.fixture(scope="module")
def small_bags(tmp_path_factory):
    entries = list(
        rgbd([replace(f, image=quadrants(8, 6), depth_m=np.ones((6, 8))) for f in small_frames()])
    )
    folder = tmp_path_factory.mktemp("small")
    return [(WRITERS[name](folder, entries), folder / name)[1] for name in ("b.bag", "b/b.mcap")]


@given(data=st.data())
def test_a_damaged_bag_is_refused_or_read(small_bags, data):
    file = data.draw(st.sampled_from(small_bags))
    content = bytearray(file.read_bytes())
    for at in data.draw(st.lists(st.integers(0, len(content) - 1), max_size=4)):
        content[at] ^= 0xFF
    damaged = file.with_stem("damaged")
    damaged.write_bytes(content[: data.draw(st.integers(1, len(content)))])
    try:
        assert all(frame.image.ndim == 3 for frame in read(damaged))
    except InputError as error:
        assert "damaged" in str(error)
