import json
import subprocess
import sys

import numpy as np
import pytest
from support import camera_messages as make
from support.exports import write_polycam, y_up
from support.recordings import depth_units, small_frames

from sgr3_ros.cli.main import main


def test_a_bag_s_topics_are_all_accounted_for(tmp_path, capsys):
    (frame,) = small_frames(1)
    colour = make.image(frame.image, "rgb8")
    messages = {
        "/cam/color/image_raw": colour,
        "/cam/color/camera_info": make.camera_info(frame.intrinsics),
        "/cam/infra1/image_rect_raw": colour,
        "/cam/depth/image_raw": make.image(depth_units(frame), "16UC1"),
        "/tf": make.tf("base_link", "camera_optical", np.eye(4)),
        "/battery": make.ROS2.types["std_msgs/msg/Float32"](1.0),
    }
    bag = make.write_ros2_bag(tmp_path / "b", [(1, *pair) for pair in messages.items()])
    assert main(["inspect", str(bag), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["frames"], found["depth"]["origin"]) == (1, "/cam/depth/image_raw")
    assert not found["poses"]["origin"] and "not to map" in found["poses"]["remark"]
    assert list(found["ignored"]) == ["/battery", "/cam/infra1/image_rect_raw"]
    assert "camera.image_topic" in found["ignored"]["/cam/infra1/image_rect_raw"]


@pytest.mark.slow
def test_it_loads_no_model_and_names_the_settings(tmp_path):
    write_polycam(tmp_path, y_up(small_frames()))
    command = [sys.executable, "-X", "importtime", "-m", "sgr3_ros", "inspect", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    for words in (
        "Polycam, 3 frames",
        "corrected_cameras/N.json",
        "camera.depth_unit",
        "thumbnail.jpg",
    ):
        assert words in done.stdout
    assert "torch" not in done.stderr and "onnxruntime" not in done.stderr


@pytest.mark.parametrize(
    ("name", "words"), [("a.svo2", "ZED"), ("a.ply", "3D model"), ("a.DNG", "JPEG")]
)
def test_what_cannot_be_read_is_named_with_the_way_out(tmp_path, name, words, capsys):
    (tmp_path / name).write_bytes(b"\x89MCAP0\r\n")
    assert main(["inspect", str(tmp_path / name)]) == 2
    assert words in capsys.readouterr().err


def test_the_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("sgr3_ros 0.")


def test_ctrl_c_during_the_imports_is_quiet(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("pkgutil.iter_modules", interrupted)
    assert main(["--version"]) == 130
