import shutil
import struct
import tracemalloc
import zlib
from dataclasses import astuple, replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import recordings as made
from support.recordings import assert_quadrants, small_frames

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources import open_recording

WRITERS = {
    "3rscan": made.write_3rscan,
    "3rscan-zipped": partial(made.write_3rscan, zipped=True),
    "jpeg.sens": made.write_sens,
    "raw.SENS": partial(made.write_sens, colour_codec=0, depth_codec=0),
    "scannet-cpp": made.write_scannet_cpp_export,
    "scannet-python": made.write_scannet_python_export,
    "tum": made.write_tum,
    "seven-scenes": made.write_seven_scenes,
    "plain": made.write_plain_folders,
}
FOLDERS = [name for name in WRITERS if "." not in name and "zip" not in name]
SENS_HEADER_BYTES = 12 + 15 + 256 + 36


def read(path, rgb_only=False, **camera):
    settings = load_settings(overrides={f"camera.{k}": v for k, v in camera.items()})
    return list(open_recording(str(path), settings, rgb_only=rgb_only))


def assert_same(found, frames):
    assert [frame.index for frame in found] == list(range(len(frames)))
    for got, frame in zip(found, frames, strict=True):
        assert_quadrants(got.image)
        np.testing.assert_allclose(got.depth_m, frame.depth_m, atol=1e-3)
        np.testing.assert_allclose(astuple(got.intrinsics), astuple(frame.intrinsics), atol=1e-4)
        if frame.world_from_camera is None:
            assert got.world_from_camera is None
        else:
            np.testing.assert_allclose(got.world_from_camera, frame.world_from_camera, atol=1e-4)


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_frames_back_upright_and_keeps_one_with_a_lost_pose(tmp_path, name):
    frames = small_frames(12)
    frames[1] = replace(frames[1], world_from_camera=None)
    path = WRITERS[name](tmp_path / f"café 1 {name}", frames)
    found = read(path)
    assert_same(found, frames)
    assert (found[0].source, found[0].world_frame) == (path.name, "map")
    np.testing.assert_allclose(found[0].up, (0, 0, 1), atol=1e-4)
    assert found[2].stamp_ns - found[0].stamp_ns == 2 * 10**8
    plain = read(path, rgb_only=True)[0]
    assert_quadrants(plain.image)
    assert plain.depth_m is plain.world_from_camera is plain.intrinsics is None


@pytest.mark.parametrize("name", FOLDERS)
def test_files_as_people_save_them(tmp_path, name):
    folder = WRITERS[name](tmp_path / name, small_frames())
    for file in list(folder.rglob("*.*")):
        if file.suffix == ".txt":
            text = "\ufeff\n" + file.read_text().replace(" ", " \t").replace("\n", " \n\n")
            file.write_bytes(text.replace("\n", "\r\n").encode())
        if name != "tum" or file.suffix == ".txt":
            file = file.rename(file.with_name(file.name.upper()))  # noqa: PLW2901
        for stray in (f"._{file.name}", "Thumbs.db", "frame-000000.align.pose.txt"):
            file.with_name(stray).write_bytes(b"\0")
    assert_same(read(folder), small_frames())


@pytest.mark.parametrize("name", FOLDERS)
def test_a_zipped_folder_reads_alike(tmp_path, name):
    WRITERS[name](tmp_path / "room", small_frames())
    assert_same(
        read(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "room")), small_frames()
    )


def test_3rscan_by_its_sequence_or_archive_is_named_after_the_scan(tmp_path):
    made.write_3rscan(tmp_path / "scan", small_frames())
    made.write_3rscan(tmp_path / "scan", small_frames(), zipped=True)
    for name in ("sequence", "sequence.zip"):
        assert_same(found := read(tmp_path / "scan" / name), small_frames())
        assert found[0].source == "scan"


def test_3rscan_is_known_by_its_sizes_in_a_folder_of_any_name(tmp_path):
    frame = replace(
        small_frames(1)[0],
        image=made.quadrants(540, 960),
        depth_m=np.ones((224, 172)),
        intrinsics=Intrinsics(756.0, 756.8, 268.6, 492.9, 540, 960),
    )
    folder = (made.write_3rscan(tmp_path, [frame]) / "sequence").rename(tmp_path / "frames")
    assert_same(read(folder), [frame])
    assert read(folder, rotation=0)[0].image.shape == (540, 960, 3)


def test_a_shrunken_scannet_export_keeps_its_field_of_view(tmp_path):
    full = Intrinsics(1170.0, 1170.0, 647.5, 483.5, 1296, 968)
    made.write_scannet_python_export(tmp_path, [replace(small_frames(1)[0], intrinsics=full)])
    assert read(tmp_path)[0].intrinsics == full.resized(64, 48)


def test_one_intrinsics_file_serves_the_sequences_below_it(tmp_path):
    folder = made.write_seven_scenes(tmp_path / "seq-01", small_frames())
    (folder / "camera-intrinsics.txt").rename(tmp_path / "camera-intrinsics.txt")
    assert_same(read(folder), small_frames())


def test_tum_has_default_intrinsics(tmp_path):
    (made.write_tum(tmp_path, small_frames()) / "K.txt").unlink()
    assert read(tmp_path)[0].intrinsics == Intrinsics(52.5, 52.5, 31.5, 23.5, 64, 48)


def test_sens_times_count_when_they_are_times(tmp_path):
    path = made.write_sens(tmp_path / "a.sens", small_frames(), times_us=[5, 40_005, 80_005])
    assert [frame.stamp_ns for frame in read(tmp_path)] == [5000, 40_005_000, 80_005_000]
    made.write_sens(path, small_frames())
    assert [frame.stamp_ns for frame in read(path, rate_hz=2)] == [0, 5 * 10**8, 10**9]


def test_the_kitchen_has_gravity_and_unregistered_depth(data, tmp_path):
    recording = open_recording(data / "kitchen", Settings())
    plain = recording.frame(0)
    assert recording.length == 250 and 1 < plain.depth_m.max() < 5
    np.testing.assert_allclose(plain.up, (0.0089, -0.9044, -0.4265), atol=1e-4)
    settings = load_settings(overrides={"camera.focal_px": 525})
    lined_up = open_recording(data / "kitchen", settings).frame(0)
    assert lined_up.intrinsics.fx == 525
    assert lined_up.depth_m[240, 320 + 210] == plain.depth_m[240, 320 + 234] > 0
    assert not lined_up.depth_m[:, :30].any()

    for file in (data / "kitchen").glob("frame-*"):
        (tmp_path / file.name).symlink_to(file)
    estimate = open_recording(tmp_path, Settings()).frame(0).up
    assert np.degrees(np.arccos(np.dot(estimate, plain.up))) < 8


def test_up_is_unknown_for_a_camera_that_never_pans(tmp_path):
    made.write_plain_folders(tmp_path, small_frames(1) * 12)
    assert read(tmp_path)[0].up is None
    assert read(tmp_path, up="-Y")[0].up == (0, -1, 0)


def test_damaged_files_are_named_and_cost_only_their_own_part(tmp_path, caplog):
    sequence = made.write_3rscan(tmp_path, small_frames(5)) / "sequence"
    names = ["frame-000000.color.jpg", "frame-000001.depth.pgm", "frame-000002.pose.txt"]
    for file in map(sequence.joinpath, names):
        file.write_bytes(file.read_bytes()[:-20])
    (sequence / "frame-000003.pose.txt").unlink()
    (sequence / "frame-000004.color.jpg").unlink()
    recording = open_recording(tmp_path, Settings())
    found = [(f.index, f.depth_m is not None, f.world_from_camera is not None) for f in recording]
    assert found == [(1, False, True), (2, True, False), (3, True, False)]
    assert recording.skipped == 1
    for words in (*names, "first being frame-000003", "4 of the 5 frames"):
        assert words in caplog.text


@pytest.mark.parametrize(
    ("name", "file", "damage", "words"),
    [
        ("3rscan-zipped", "sequence.zip", lambda b: b[: len(b) // 2], "cut short"),
        ("3rscan", "sequence/_info.txt", lambda b: b[:90], "has no line"),
        ("3rscan", "sequence/_info.txt", lambda b: b.replace(b"= 1000", b"= 0"), "positive"),
        ("plain", "poses.txt", lambda b: b.split(b"\n", 1)[1], "2 lines for 3 images"),
        ("plain", "poses.txt", lambda b: b[:-20], "line 3, should hold 16"),
        ("plain", "K.txt", lambda b: b.replace(b".", b","), "decimal points"),
        ("plain", "K.txt", lambda b: b"60 0 0 0 62 0 30 22 1", "not a camera matrix"),
        ("plain", "K.txt", lambda b: b.decode().encode("utf-16"), "UTF-8"),
        ("seven-scenes", "camera-intrinsics.txt", lambda b: b"<html>", "'<html>'"),
        ("tum", "rgb.txt", lambda b: b + b"1341847981.0", "line 5"),
        ("tum", "rgb.txt", lambda b: b + b"1 ../x.png", "outside"),
        ("tum", "groundtruth.txt", lambda b: b"", "lists nothing"),
        ("tum", "groundtruth.txt", lambda b: b.replace(b"13418", b"13053"), "no time within"),
        ("jpeg.sens", "", lambda b: b[:100], "cut short"),
        ("jpeg.sens", "", lambda b: b"<!DOCTYPE html>", "not a .sens file"),
    ],
)
def test_a_broken_data_set_is_refused_at_once_by_name(tmp_path, name, file, damage, words):
    path = WRITERS[name](tmp_path / name, small_frames())
    (path / file).write_bytes(damage((path / file).read_bytes()))
    with pytest.raises(InputError, match=words) as refusal:
        open_recording(path, Settings())
    assert str(path / file) in str(refusal.value)


def test_colour_alone_needs_no_calibration(tmp_path):
    made.write_plain_folders(tmp_path, small_frames())
    for name in ("K.txt", "poses.txt"):
        (tmp_path / name).write_text("broken")
    assert len(read(tmp_path, rgb_only=True)) == 3


@pytest.mark.parametrize("offset", [4, *(SENS_HEADER_BYTES + n for n in (-28, -20, -8, 80, 88))])
@pytest.mark.parametrize("value", [2**32 + 2**29, 2**64 - 1])
def test_sens_length_fields_past_the_limits_take_no_memory(tmp_path, offset, value):
    path = made.write_sens(tmp_path / "a.sens", small_frames())
    content = bytearray(path.read_bytes())
    struct.pack_into("<Q", content, offset, value)
    path.write_bytes(content)
    settings = Settings()
    tracemalloc.start()
    with pytest.raises(InputError, match=r"a\.sens"):
        open_recording(path, settings)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


def test_sens_depth_is_inflated_no_further_than_its_image(tmp_path):
    path = made.write_sens(tmp_path / "a.sens", small_frames(1))
    content, bomb = path.read_bytes(), zlib.compress(bytes(30_000_000), 1)
    colour_bytes, depth_bytes = struct.unpack_from("<2Q", content, SENS_HEADER_BYTES + 80)
    content = bytearray(content[: -8 - depth_bytes] + bomb)
    struct.pack_into("<2Q", content, SENS_HEADER_BYTES + 80, colour_bytes, len(bomb))
    path.write_bytes(content)
    recording = open_recording(path, Settings())
    tracemalloc.start()
    assert recording.frame(0).depth_m is None
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3e6


@given(changes=st.lists(st.tuples(st.integers(0, 450), st.integers(0, 255)), max_size=6))
def test_a_sens_file_with_damaged_headers_is_refused_or_sound(tmp_path_factory, changes):
    path = made.write_sens(tmp_path_factory.getbasetemp() / "damaged.sens", small_frames(2))
    content = bytearray(path.read_bytes())
    for at, value in changes:
        content[at] = value
    path.write_bytes(content)
    try:
        frames = read(path)
    except InputError as error:
        assert "damaged.sens" in str(error)
        return
    assert frames and all(0 <= frame.stamp_ns < 2**63 for frame in frames)
    for part in (part for f in frames for part in (f.depth_m, f.world_from_camera)):
        assert part is None or np.isfinite(part).all()
