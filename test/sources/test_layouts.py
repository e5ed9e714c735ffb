"""The folders of other tools and of phone apps, and folders that people put together."""

import json
import shutil
import struct
import zipfile
from dataclasses import astuple, replace
from functools import partial

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import exports
from support import recordings as made
from support.recordings import assert_quadrants, encoded, quadrants, small_frames

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import load_settings
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.datasets import tree
from sgr3_ros.sources.orientation import AXES

PHONES = {
    "Polycam": exports.write_polycam,
    "3D Scanner App": exports.write_scanner_app,
    "Stray Scanner": exports.write_stray_scanner,
    "Stray Scanner, old": partial(exports.write_stray_scanner, is_old=True),
    "Record3D": exports.write_r3d,
    "Record3D, old": partial(exports.write_r3d, is_old=True),
    "Record3D, EXR": exports.write_record3d_exr,
}
TOOLS = {
    "Replica": exports.write_replica,
    "ETH3D": exports.write_eth3d,
    "nerfstudio": exports.write_nerfstudio,
    "COLMAP model": exports.write_colmap,
    "COLMAP model, text": partial(exports.write_colmap, text=True),
}


def opened(path, **camera):
    return open_recording(
        path, load_settings(overrides={f"camera.{k}": v for k, v in camera.items()})
    )


def assert_same(recording, frames):
    for got, frame in zip(recording, frames, strict=True):
        assert_quadrants(got.image)
        np.testing.assert_allclose(got.depth_m, frame.depth_m, atol=1e-3)
        np.testing.assert_allclose(astuple(got.intrinsics), astuple(frame.intrinsics), atol=1e-4)
        np.testing.assert_allclose(got.world_from_camera, frame.world_from_camera, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", TOOLS)
def test_each_tool_s_folder_gives_its_depth_and_poses(tmp_path, name):
    frames = small_frames(12)
    recording = opened(TOOLS[name](tmp_path / "scene", frames))
    assert recording.report.kind == name.partition(",")[0]
    assert_same(recording, frames)
    np.testing.assert_allclose(recording.frame(0).up, (0, 0, 1), atol=1e-4)
    assert recording.frame(0).is_metric == (name in ("Replica", "ETH3D"))
    assert_same(opened(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "scene")), frames)


@pytest.mark.parametrize("is_upright_phone", [False, True])
@pytest.mark.parametrize("name", PHONES)
def test_each_app_s_export_gives_upright_frames(tmp_path, name, is_upright_phone):
    frames = exports.y_up(small_frames(11))
    stored = [made._on_its_side(frame) for frame in frames] if is_upright_phone else frames
    path = PHONES[name](tmp_path / "scan", stored)
    recording = opened(path)
    assert recording.report.kind == name.partition(",")[0]
    assert_same(recording, frames)
    assert recording.frame(2).up == (0, 1, 0)
    assert recording.frame(2).stamp_ns - recording.frame(0).stamp_ns == 2 * 10**8
    assert_quadrants(open_recording(path, load_settings(), rgb_only=True).frame(0).image)


def test_arkit_scenes_gives_one_tour_with_a_pose_for_each_picture(tmp_path):
    frames = small_frames(12)
    recording = opened(exports.write_arkit_scenes(tmp_path, frames))
    *posed, last = recording
    assert (recording.report.kind, recording.report.colour.origin[:9]) == (
        "ARKitScenes",
        "vga_wide/",
    )
    assert_same(posed, frames[:-1])
    assert last.world_from_camera is None


def test_stray_scanner_zipped_and_cut_short(tmp_path):
    frames = exports.y_up(small_frames(5))
    folder = exports.write_stray_scanner(tmp_path / "scan", frames)
    assert_same(opened(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "scan")), frames)
    (folder / "rgb.mp4").write_bytes((folder / "rgb.mp4").read_bytes()[:300])
    with pytest.raises(InputError, match=r"rgb\.mp4 is cut short"):
        opened(folder)


@pytest.mark.parametrize(("old", "new"), [(".", ","), ("5500.0", "5,500.0"), ("5500.0", "")])
def test_stray_scanner_s_columns_never_shift(tmp_path, old, new):
    file = exports.write_stray_scanner(tmp_path, exports.y_up(small_frames(3))) / "odometry.csv"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match="line 2, should hold 13 numbers with decimal points"):
        opened(tmp_path)


def test_exr_depth_in_a_folder_of_one_s_own(tmp_path):
    frames = small_frames(2)
    (exports.write_record3d_exr(tmp_path, frames) / "metadata.json").unlink()
    np.testing.assert_allclose(opened(tmp_path, focal_px=60).frame(1).depth_m, frames[1].depth_m)


def test_poses_that_contradict_their_format_s_up_win(tmp_path):
    tilt = np.eye(4)
    tilt[:3, :3] = cv2.Rodrigues(np.array([-0.4, 0, 0]))[0]
    frames = [replace(f, world_from_camera=f.world_from_camera @ tilt) for f in small_frames(12)]
    recording = opened(exports.write_polycam(tmp_path, frames))
    assert recording.frame(0).up == (0, 0, 1)
    assert_same(recording, frames)


def test_depth_of_no_confidence_is_dropped(tmp_path):
    exports.write_scanner_app(tmp_path, exports.y_up(small_frames(1)))
    cv2.imwrite(str(tmp_path / "conf_00000.png"), np.array([[0, 1], [2, 2]], np.uint8))
    assert opened(tmp_path).frame(0).depth_m[12::24, 16::32].tolist() == [[0, 2], [3, 4]]


def test_replica_by_its_results_and_with_only_some_frames(tmp_path):
    room = exports.write_replica(tmp_path, small_frames(5))
    for number in (1, 3):
        (room / f"results/frame00000{number}.jpg").unlink()
    for path in (room / "results", room / "traj.txt", tmp_path):
        assert_same(opened(path), small_frames(5)[::2])


@pytest.mark.parametrize(
    ("colour", "depth"),
    [
        ("images/160000000{}.722988.png", "depth/160000000{}.703020.png"),
        ("rgb/160000000{}722988000.png", "depth/160000000{}733020000.png"),
        ("color/rgb_{}.png", "depth/d_000{}.png"),
        ("rgb_{}.png", "depth_{}.png"),
    ],
)
def test_depth_is_paired_by_time_or_number(tmp_path, colour, depth):
    frames = small_frames()
    made.write_plain_folders(tmp_path, frames)
    for name in ("images", "depth"):
        shutil.rmtree(tmp_path / name)
    for i, frame in enumerate(frames):
        units = encoded(made.depth_units(frame), ".png")
        made._write(tmp_path, {colour.format(i): encoded(frame.image), depth.format(i): units})
    assert_same(opened(tmp_path), frames)


def test_depth_that_fits_no_picture_is_named(tmp_path, caplog):
    made.write_plain_folders(tmp_path, small_frames())
    for name, file in zip("abc", list((tmp_path / "depth").iterdir()), strict=True):
        file.rename(file.with_stem(name))
    assert opened(tmp_path).frame(0).depth_m is None
    assert "no file has a colour image's name" in caplog.text


@pytest.mark.parametrize("is_inverse", [False, True])
@pytest.mark.parametrize("axes", AXES)
def test_the_settings_state_the_poses_convention_and_the_depth_unit(tmp_path, axes, is_inverse):
    def as_given(frame):
        right, down, forward, at = frame.world_from_camera.T
        columns = {"opengl": (right, -down, -forward), "ros": (forward, -right, -down)}
        pose = np.array([*columns.get(axes, (right, down, forward)), at]).T
        pose = np.linalg.inv(pose) if is_inverse else pose
        return replace(frame, world_from_camera=pose, depth_m=4 * frame.depth_m)

    made.write_plain_folders(tmp_path, list(map(as_given, small_frames(9))))
    convention = axes + "_inverse" * is_inverse
    assert_same(opened(tmp_path, pose_convention=convention, depth_unit=0.00025), small_frames(9))
    for frame in opened(tmp_path, up="z"):  # poses that are misread must not turn the pictures
        assert_quadrants(frame.image)


def test_an_upright_phone_s_plain_folder_is_turned(tmp_path):
    made.write_seven_scenes(tmp_path, [made._on_its_side(frame) for frame in small_frames(5)])
    (tmp_path / "gravity-direction.txt").write_text("0 0 -1")
    assert_same(opened(tmp_path), small_frames(5))


def test_tum_s_camera_is_not_assumed_for_pictures_of_another_shape(tmp_path, caplog):
    frames = [replace(frame, image=quadrants(74, 46)) for frame in small_frames()]
    (made.write_tum(tmp_path, frames) / "K.txt").unlink()
    assert opened(tmp_path).frame(0).intrinsics is None
    assert "no calibration" in caplog.text


def test_a_lost_pose_is_logged(tmp_path, caplog):
    made.write_seven_scenes(tmp_path, [replace(small_frames(1)[0], world_from_camera=None)])
    assert opened(tmp_path).frame(0).world_from_camera is None
    assert "Tracking was lost at frame-000000" in caplog.text


def test_heic_mixed_formats_and_sub_folders(tmp_path):
    import pillow_heif

    names = ["cover.png", "hall/2.HEIC", "hall/10.jpg", "up/stairs/1.heic"]
    strays = ["hall/conf_1.png", "hall/depth/1.png", "hall/raw.dng", "map/keyframes/1.jpg"]
    made._write(tmp_path, dict.fromkeys([*names, *strays, "map/map.sqlite"], encoded(quadrants())))
    for number, name in enumerate(names):
        picture = PIL.Image.fromarray(quadrants(64 + 16 * number, 64))
        (pillow_heif.from_pillow(picture) if "hei" in name.lower() else picture).save(
            tmp_path / name
        )
    recording = opened(tmp_path)
    assert [frame.image.shape[1] for frame in recording] == [64, 80, 96, 112]
    assert_quadrants(recording.frame(1).image)
    assert set(recording.report.ignored) == {"map/", "hall/depth/", *strays[:3:2]}
    assert "JPEG" in recording.report.ignored["hall/raw.dng"]


def test_several_recordings_in_one_folder_need_a_choice(tmp_path):
    for name in ("seq-01", "seq-02"):
        made.write_seven_scenes(tmp_path / name, small_frames())
    with pytest.raises(InputError, match="several recordings: seq-01, seq-02"):
        opened(tmp_path)


def test_a_sens_file_that_breaks_off_gives_what_it_has(tmp_path, caplog):
    path = made.write_sens(tmp_path / "a.sens", small_frames())
    path.write_bytes(path.read_bytes()[:-30])
    assert_same(opened(path), small_frames(2))
    assert "cut short in frame 2 of 3" in caplog.text


def test_archives_past_the_limits_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number in range(2):
            archive.writestr(f"{number}.jpg", b"x")
            archive.filelist[-1].file_size = tree.MAX_ARCHIVE_BYTES
    with pytest.raises(InputError, match="unpacks to over the limit"):
        opened(tmp_path / "a.zip")
    size = tree.MAX_ARCHIVE_LIST_BYTES + 1
    with (tmp_path / "b.zip").open("wb") as file:
        file.seek(size)
        file.write(struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 9, 9, size, 0, 0))
    with pytest.raises(InputError, match="list of entries"):
        opened(tmp_path / "b.zip")


JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.mark.slow
@given(data=st.data())
def test_json_with_a_wrong_value_is_refused_or_read_soundly(tmp_path_factory, data):
    write, name = data.draw(
        st.sampled_from(
            [
                (exports.write_nerfstudio, "transforms.json"),
                (exports.write_record3d_exr, "metadata.json"),
            ]
        )
    )
    file = write(tmp_path_factory.mktemp("json"), small_frames(1)) / name
    top = json.loads(file.read_text())
    place = data.draw(st.sampled_from([top, *top.get("frames", [])]))
    place[data.draw(st.sampled_from(sorted(place)))] = data.draw(JSON)
    file.write_text(json.dumps(top))
    try:
        frames = list(opened(file.parent))
    except InputError:
        return
    for part in (part for f in frames for part in (f.depth_m, f.world_from_camera)):
        assert part is None or np.isfinite(part).all()
