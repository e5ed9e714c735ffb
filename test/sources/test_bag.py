import sqlite3
from contextlib import closing
from dataclasses import astuple, replace

import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader
from support import camera_messages as make
from support.recordings import (
    assert_quadrants,
    depth_units,
    quadrants,
    small_frames,
    write_3rscan,
    write_sens,
    write_video,
)

from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.bags.writing import write_bag


def entries(frames):
    """As a robot records them: depth and TF after colour, and what is static far too late."""
    for frame in frames:
        t = 50 + frame.stamp_ns / 1e9
        yield t + 0.01, "/cam/rgb/image_raw", make.image(frame.image, "rgb8", t)
        yield t + 0.02, "/cam/depth/image_raw", make.image(depth_units(frame), "16UC1", t)
        yield t + 0.03, "/tf", make.tf("/map", "/base", frame.world_from_camera, t)
    yield 60, "/tf_static", make.tf("base", "camera_optical", np.eye(4), 0)
    yield 60, "/cam/rgb/camera_info", make.camera_info(frames[0].intrinsics)


def assert_same(path, frames):
    recording = open_recording(path, Settings())
    assert recording.length == len(frames)
    for index, (got, frame) in enumerate(zip(recording, frames, strict=True)):
        assert got.index == index
        assert_quadrants(got.image)
        np.testing.assert_allclose(got.depth_m, frame.depth_m, atol=1e-3)
        np.testing.assert_allclose(astuple(got.intrinsics), astuple(frame.intrinsics), atol=1e-4)
        np.testing.assert_allclose(got.world_from_camera, frame.world_from_camera, atol=1e-4)
        np.testing.assert_allclose(got.up, frame.up or (0, 0, 1), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("compression", ["none", "file", "message"])
@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_ros2_bags_with_and_without_their_metadata(tmp_path, storage, compression):
    frames = small_frames()
    make.write_ros2_bag(tmp_path / "b", entries(frames), storage=storage, compression=compression)
    bag = (tmp_path / "b").rename(tmp_path / "salle #2 é?")
    assert_same(bag, frames)
    assert_same(bag / "metadata.yaml", frames)
    (bag / "metadata.yaml").unlink()
    assert_same(bag, frames)
    (file,) = bag.iterdir()
    assert_same(file.rename(file.with_name(file.name.upper())), frames)


@pytest.mark.parametrize("compression", [None, "bz2", "lz4"])
def test_ros1_bags(tmp_path, compression):
    frames = small_frames()
    assert_same(
        make.write_ros1_bag(tmp_path / "a.BAG", entries(frames), compression=compression), frames
    )


def test_split_bags_are_read_as_one_and_a_missing_part_is_named(tmp_path):
    frames = small_frames(12)
    every, ros1, ros2 = list(entries(frames)), tmp_path / "ros1", tmp_path / "ros2"
    ros1.mkdir(), ros2.mkdir()
    for part in range(13):
        share = every[3 * part : 3 * part + 3]
        make.write_ros1_bag(ros1 / f"a_{part}.bag", share)
        folder = make.write_ros2_bag(tmp_path / f"a_{part}", share)
        (folder / f"a_{part}.db3").rename(ros2 / f"a_{part}.db3")
    listed = {"relative_file_paths": [f"a_{part}.db3" for part in range(13)]}
    (ros2 / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": listed}))
    assert_same(ros1, frames)
    assert_same(ros2, frames)
    (ros2 / "a_7.db3").unlink()
    with pytest.raises(InputError, match=r"a_7\.db3 is missing"):
        open_recording(ros2, Settings())


def test_a_humble_bag_has_no_message_definitions(tmp_path):
    bag = make.write_ros2_bag(tmp_path / "b", entries(small_frames()))
    with closing(sqlite3.connect(bag / "b.db3")) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version=3")
    assert_same(bag, small_frames())


def test_corrupt_frames_are_counted_and_keep_their_place(tmp_path):
    good, bad = make.image(quadrants(), "rgb8"), replace(make.image(quadrants(), "rgb8"), height=99)
    messages = [bad, good, b"\0\1\0\0junk", good]
    bag = make.write_ros2_bag(tmp_path / "b", [(i, "/image", m) for i, m in enumerate(messages)])
    recording = open_recording(bag, Settings())
    assert [frame.index for frame in recording] == [1, 3]
    assert recording.skipped == 2


def test_colour_alone(tmp_path):
    bag = make.write_ros2_bag(tmp_path / "b", entries(small_frames()))
    frame = next(iter(open_recording(bag, Settings(), rgb_only=True)))
    assert frame.depth_m is frame.world_from_camera is frame.intrinsics is None


@pytest.mark.parametrize(
    ("messages", "overrides", "words"),
    [
        ([], {}, "no image topic"),
        ([make.tf("a", "b", np.eye(4))], {}, "no image topic"),
        ([make.image(quadrants(), "rgb8")] * 2, {}, "several image topics: /t0, /t1"),
        ([make.compressed(b"\0\0\0\1", "h264")], {}, "No frame of /t0 .*h264"),
        ([make.image(quadrants(), "rgb8")], {"camera.depth_topic": "/d"}, "no image topic /d"),
    ],
)
def test_a_bag_that_gives_no_frames_is_refused_at_once(tmp_path, messages, overrides, words):
    bag = make.write_ros2_bag(tmp_path / "b", [(1, f"/t{i}", m) for i, m in enumerate(messages)])
    with pytest.raises(InputError, match=words):
        open_recording(bag, load_settings(overrides=overrides))


def test_real_bags(data):
    (frame,) = open_recording(data / "bags/aruco_images.bag", Settings())
    assert (frame.image.shape, round(frame.intrinsics.fx)) == ((960, 1280, 3), 1014)
    settings = load_settings(overrides={"camera.image_topic": "/spot/camera/hand_color/image"})
    for name in ("raw.bag", "compressed.bag"):
        (frame,) = open_recording(data / "bags" / name, settings)
        assert frame.image.shape[2] == 3 and frame.depth_m is None
    with pytest.raises(InputError, match="only depth"):
        open_recording(data / "bags/compressedDepth.bag", Settings())


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--raw"], ["--storage", "MCAP"]])
@pytest.mark.parametrize("write", [write_3rscan, write_sens])
def test_convert_gives_a_bag_that_reads_back_with_no_setting(tmp_path, write, options, capsys):
    source = write(tmp_path / ("a.sens" if write is write_sens else "scan"), small_frames())
    bag = tmp_path / "new #1" / "bag?"
    assert main(["convert", str(source), str(bag), "--rate", "4", *options]) == 0
    assert "Wrote 3 frames" in capsys.readouterr().out
    assert_same(bag, small_frames())
    assert [f.stamp_ns / 1e9 for f in open_recording(bag, Settings())] == [1, 1.25, 1.5]
    assert [path.name for path in bag.parent.iterdir()] == ["bag?"]


@pytest.mark.parametrize("up", [(0.0, -0.8, -0.6), (0.0, 0.0, -1.0)])
def test_a_bag_keeps_the_up_of_a_tilted_world(tmp_path, up):
    side = np.cross(up, (1, 0, 0))
    tilt = np.eye(4)
    tilt[:3, :3] = np.column_stack([(1, 0, 0), side, up])
    frames = [
        replace(f, world_from_camera=tilt @ f.world_from_camera, up=up) for f in small_frames()
    ]
    write_bag(frames, tmp_path / "b")
    assert_same(tmp_path / "b", frames)


def test_the_metadata_is_what_humble_parses(tmp_path):
    """The keys and types that metadata_io.cpp and qos.cpp of rosbag2's humble branch read."""
    write_bag([replace(f, up=(0.0, 0.6, 0.8)) for f in small_frames()], tmp_path / "b")
    root = yaml.safe_load((tmp_path / "b/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (root["version"], root["storage_identifier"]) == (8, "sqlite3")
    assert root["compression_format"] == root["compression_mode"] == ""
    forever = {"sec": 9223372036, "nsec": 854775807}
    for topic in (entry["topic_metadata"] for entry in root["topics_with_message_count"]):
        assert yaml.safe_load(topic["offered_qos_profiles"]) == [
            {
                "history": 1,
                "depth": 10,
                "reliability": 1,
                "durability": 1 if topic["name"] == "/tf_static" else 2,
                "liveliness": 1,
                "avoid_ros_namespace_conventions": False,
                **dict.fromkeys(("deadline", "lifespan", "liveliness_lease_duration"), forever),
            }
        ]
    with AnyReader([tmp_path / "b"]) as reader:
        assert len(reader.topics) == 6 and len(list(reader.messages())) == 16


def test_convert_overwrites_nothing_and_leaves_nothing_half_made(tmp_path, capsys):
    video = write_video(tmp_path / "a.mp4", [quadrants()] * 2)
    assert main(["convert", str(video), str(tmp_path)]) == 2
    assert "exists already" in capsys.readouterr().err
    assert main(["convert", str(video), str(tmp_path / "b"), "--rate", "0"]) == 2

    def stopped_by(error):
        yield from small_frames(2)
        raise error

    with pytest.raises(InputError):
        write_bag(stopped_by(InputError()), tmp_path / "b")
    with pytest.raises(Sgr3Error, match="Is the disk full"):
        write_bag(stopped_by(sqlite3.OperationalError("database or disk is full")), tmp_path / "b")
    assert list(tmp_path.iterdir()) == [video]
    assert write_bag(stopped_by(KeyboardInterrupt()), tmp_path / "b") == 2
    assert_same(tmp_path / "b", small_frames(2))
