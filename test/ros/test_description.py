"""The launch file and `sgr3 online`, before any node starts."""

import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import yaml

from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import load_settings
from sgr3_ros.ros import environment
from sgr3_ros.ros.description import (
    ARGUMENTS,
    CRASHED,
    EXECUTABLES,
    FINISHED_VARIABLE,
    describe,
    own_arguments,
)
from sgr3_ros.ros.parameters import settings_from_parameters

ROOT = Path(__file__).parents[2]


@pytest.fixture
def launch():
    """Against stand-ins, since launch has no wheel: this checks names and values, not its API."""
    stand_in = SimpleNamespace(
        LaunchDescription=list,
        GroupAction=list,
        DeclareLaunchArgument=lambda name, **fields: name,
        **dict.fromkeys(("OpaqueFunction", "Shutdown", "Node", "LogInfo"), SimpleNamespace),
    )
    names = ["launch", "launch.actions", "launch_ros.actions"]
    with mock.patch.dict(sys.modules, dict.fromkeys(names, stand_in)):
        file = runpy.run_path(str(ROOT / "launch/online.launch.py"))
    ((*declared, start),) = file["generate_launch_description"]()
    assert declared == list(ARGUMENTS)
    return lambda scope: start.function(SimpleNamespace(launch_configurations=scope))


def settings_of(node):
    pairs = (word.split(":=", 1) for word in node.ros_arguments[1::2])
    return settings_from_parameters({name: json.loads(value) for name, value in pairs})


def test_the_launch_file_passes_its_arguments_to_one_respawning_process(launch):
    nodes = launch({"map_dir": "2024", "namespace": "r1", "windows.size": "5", "camera.up": "y"})
    assert [(n.executable, n.arguments) for n in nodes] == [("sgr3_nodes", list(EXECUTABLES))]
    assert all(node.respawn and node.namespace == "/r1" for node in nodes)
    assert 'camera.up:="y"' in nodes[0].ros_arguments
    settings = settings_of(nodes[0])
    assert (settings.nodes.map_dir, settings.windows.size) == ("2024", 5)
    assert settings.camera.world_frame == "map"

    def ended(status):
        return nodes[0].on_exit(
            SimpleNamespace(returncode=status), SimpleNamespace(is_shutdown=False)
        )

    assert [ended(-9), ended(CRASHED), ended(0)] == [None, None, None]
    Path(nodes[0].additional_env[FINISHED_VARIABLE]).touch()
    assert ended(0)[0].reason
    with pytest.raises(RuntimeError):
        ended(2)


def test_other_packages_arguments_are_left_to_them(launch, tmp_path):
    nav2 = tmp_path / "nav2_params.yaml"
    nav2.write_text(
        "amcl:\n  ros__parameters:\n    size: 3\nlocal:\n  local:\n    ros__parameters:\n"
    )
    scope = {"align_depth.enable": "true", "camera.fps": "30", "slam": "", "params_file": str(nav2)}
    fps, unused, node, *_ = launch(scope)
    assert "camera.fps" in fps.msg and "nav2_params.yaml" in unused.msg
    assert settings_of(node) == load_settings()
    nav2.write_text(nav2.read_text() + "/**:\n  ros__parameters:\n    windows.size: 7\n")
    assert settings_of(launch(scope)[-1]).windows.size == 7
    with pytest.raises(InputError, match=r"Did you mean keyframes\.threshold"):
        settings_of(launch({"keyframes.treshold": "0.5"})[0])


def test_the_launch_file_knows_every_setting():
    every = dict.fromkeys(load_settings().flat(), "")
    assert own_arguments(every) == (every, [])


def test_under_a_discovery_server_the_camera_node_hears_of_all_topics():
    given = {"ROS_DISCOVERY_SERVER": "127.0.0.1:11811", "ROS_SUPER_CLIENT": "False"}
    with mock.patch.dict("os.environ", given, clear=True):
        assert environment.dds_defaults(takes_images=True)["ROS_SUPER_CLIENT"] == "TRUE"
        assert "ROS_SUPER_CLIENT" not in environment.dds_defaults()


def test_a_home_that_cannot_be_written_is_named(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "file"))
    with mock.patch("subprocess.Popen", side_effect=AssertionError("a node was started")):
        assert main(["online"]) == 1
    assert "Set ROS_HOME to a writable folder" in capsys.readouterr().err


def test_the_description_needs_only_the_standard_library():
    """`ros2 launch` imports it with the system's Python."""
    code = "from sgr3_ros.ros.description import describe; assert len(describe({})) == 1"
    subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT, check=True)


def test_arguments_win_over_the_file_and_empty_ones_leave_it_alone(tmp_path):
    file = tmp_path / "params.yaml"
    file.write_bytes(
        b"\xef\xbb\xbf/**:\r\n  ros__parameters:\r\n"
        b"    camera: {world_frame: odom, image_topic: a}\r\n"
    )
    given = {"params_file": str(file), "image_topic": "b", "world_frame": ""}
    camera = settings_from_parameters(describe(given)[0].parameters).camera
    assert (camera.world_frame, camera.image_topic) == ("odom", "b")


@pytest.mark.parametrize(
    "text", ["camera,keyframes", "[Keyframe, camera_node]", "camera keyframes"]
)
def test_nodes_are_chosen_as_people_type_them(text):
    assert [p.arguments for p in describe({"nodes": text})] == [("camera", "keyframes")]
    assert [p.executable for p in describe({"nodes": "window"})] == ["window_node"]


def test_rviz_opens_the_layout_in_a_saved_map_s_frame(tmp_path):
    (tmp_path / "graph.json").write_text('{"frame_id": "world"}')
    _, layout, _, frame, *_ = describe({"rviz": "True", "map_dir": str(tmp_path)})[-1].arguments
    displays = yaml.safe_load(Path(layout).read_text())["Visualization Manager"]["Displays"]
    assert (frame, displays[0]["Topic"]["Value"]) == ("world", "scene_graph/markers")


@pytest.mark.parametrize("name", ["world_frame", "camera.world_frame", "params_file", "profile"])
def test_rviz_s_frame_is_that_of_a_colour_map_s_markers(tmp_path, name):
    (tmp_path / "graph.json").write_text('{"frame_id": "sgr3_map"}')
    (tmp_path / "own.yaml").write_text("camera:\n  # world_frame: old\n  world_frame: 'odom'\n")
    given = {"rviz": "true", "map_dir": str(tmp_path)}
    assert describe(given)[-1].arguments[3] == "map"
    given[name] = "odom" if "frame" in name else str(tmp_path / "own.yaml")
    assert describe(given)[-1].arguments[3] == "odom"


@pytest.mark.parametrize(
    ("word", "told"),
    [
        ("image_topc:=x", "Did you mean image_topic"),
        ("map_dir=x", "name:=value"),
        ("nodes:=cam", "camera,keyframes"),
        ("rviz:=maybe", "neither true nor false"),
        ("namespace:=my-robot", "not a ROS name"),
        ("keyframes.treshold:=0.5", "Did you mean keyframes.threshold"),
        ("profile:=nope", "no profile"),
        ("bag:=missing.mp4", "missing.mp4"),
        ("kb:=missing", "missing"),
        ("exit_at_end:=true", "needs a recording"),
    ],
)
def test_bad_arguments_start_nothing(word, told, capsys):
    with mock.patch("subprocess.Popen", side_effect=AssertionError("a node was started")):
        assert main(["online", word]) == 2
    assert told in capsys.readouterr().err


def test_the_wheels_stay_on_this_host_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr(environment, "uses_wheels", lambda: True)
    with mock.patch.dict("os.environ", clear=True):
        assert environment.dds_defaults()["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
        profile = environment.dds_defaults(takes_images=True)["FASTDDS_DEFAULT_PROFILES_FILE"]
        assert "<interfaceWhiteList><address>127.0.0.1<" in Path(profile).read_text()
    chosen = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "FASTRTPS_DEFAULT_PROFILES_FILE": "own"}
    with mock.patch.dict("os.environ", chosen, clear=True):
        assert environment.dds_defaults(takes_images=True) == {}


def test_a_node_whose_interpreter_lacks_a_package_names_the_interpreter():
    code = "import sys; sys.modules['cv2'] = None; from sgr3_ros.ros.main import *; window_node()"
    ended = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert ended.returncode == 1
    assert f"{sys.executable} cannot import cv2" in ended.stderr
    assert "Traceback" not in ended.stderr
