"""Which processes to start, for the launch file and `sgr3 online` alike.

`ros2 launch` imports this with the system's Python, so it needs only the standard library.
"""

from __future__ import annotations

import ast
import contextlib
import difflib
import json
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sgr3_ros.core.errors import InputError
from sgr3_ros.graph.model import ESTIMATED_FRAME
from sgr3_ros.ros.environment import config_file


class Argument(NamedTuple):
    default: str
    help: str
    setting: str = ""
    """The setting that it stands for. Left empty, the argument leaves that setting alone."""


ARGUMENTS = {
    "image_topic": Argument("", "Colour images, raw or compressed.", "camera.image_topic"),
    "depth_topic": Argument("", "Depth images, or none.", "camera.depth_topic"),
    "camera_info_topic": Argument("", "The colour CameraInfo.", "camera.camera_info_topic"),
    "world_frame": Argument("", "The TF frame of positions; map if empty.", "camera.world_frame"),
    "pose_topic": Argument("", "Odometry or poses, where TF has none.", "camera.pose_topic"),
    "path_topic": Argument("", "An optimised nav_msgs/Path from SLAM.", "nodes.path_topic"),
    "profile": Argument("embedded", "embedded, qwen, paper or a YAML file."),
    "params_file": Argument("", "A YAML file of settings."),
    "kb": Argument("", "The knowledge base's folder.", "retrieval.kb"),
    "vlm_url": Argument("", "A VLM server's address, ending in /v1.", "vlm.url"),
    "map_dir": Argument("", "The map to start or continue.", "nodes.map_dir"),
    "bag": Argument("", "A recording to map in place of the camera.", "nodes.bag"),
    "exit_at_end": Argument("", "true stops when the bag is mapped.", "nodes.exit_at_end"),
    "again": Argument("", "true maps a bag that the map already holds.", "nodes.again"),
    "rviz": Argument("false", "true also starts RViz."),
    "nodes": Argument("all", "Some of camera,keyframes,windows,retrieval,generation."),
    "namespace": Argument("", "The namespace of all nodes and topics."),
    "use_sim_time": Argument("false", "true stamps the output with /clock."),
}
EXECUTABLES = {
    "camera": "camera_node",
    "keyframes": "keyframe_node",
    "windows": "window_node",
    "retrieval": "retrieval_node",
    "generation": "generation_node",
}
TOGETHER = "sgr3_nodes"
"""The executable that runs several of them in one process. Its arguments name their stages."""
_TYPO = 0.9
"""How alike a name must be to count as a slip: about one letter in ten."""
RESPAWN_DELAY_S = 1.0
FINISHING_S = 20.0
"""After Ctrl-C, for the views that wait and their positions: about six key frames on two cores."""
STOPPING_S = FINISHING_S + 5
FINISHED = 3
"""The exit status of a camera node whose recording is all in the map."""
FINISHED_VARIABLE = "_SGR3_FINISHED_FILE"
"""Names a file for that node to make, and to exit with 0: `ros2 launch` calls all else a death."""
CRASHED = 70
FINAL = {FINISHED: 0, 1: 1, 2: 2}
"""A node's exit statuses that end all nodes, with the whole run's. After any other it respawns."""


@dataclass(frozen=True)
class Process:
    package: str
    executable: str
    namespace: str
    parameters: dict[str, str | bool]
    arguments: tuple[str, ...] = ()

    @property
    def is_stage(self) -> bool:
        return self.package == "sgr3_ros"

    def runs(self, stage: str) -> bool:
        return self.executable == EXECUTABLES[stage] or (self.is_stage and stage in self.arguments)


def describe(given: Mapping[str, str]) -> list[Process]:
    """`given` holds launch arguments, and any settings as `section.key`."""
    for name in given:
        if name not in ARGUMENTS and "." not in name:
            nearest = difflib.get_close_matches(name, ARGUMENTS, n=1, cutoff=0)[0]
            raise InputError(f"Unknown argument {name!r}. Did you mean {nearest}?")
    values = {name: argument.default for name, argument in ARGUMENTS.items()}
    values |= {name: value for name, value in given.items() if value or "." in name}
    namespace = checked_namespace(values.pop("namespace"))
    stages = _stages(values.pop("nodes"))
    rviz = _flag("rviz", values.pop("rviz"))
    clock: dict[str, str | bool] = {
        "use_sim_time": _flag("use_sim_time", values.pop("use_sim_time"))
    }
    parameters: dict[str, str | bool] = {
        name: value for name, value in values.items() if value or "." in name
    }
    parameters["launch_id"] = new_launch_id()
    parameters["launch_has_map"] = "generation" in stages
    executable, named = (TOGETHER, stages) if stages[1:] else (EXECUTABLES[stages[0]], [])
    processes = [Process("sgr3_ros", executable, namespace, parameters | clock, tuple(named))]
    if rviz:
        layout = ("-d", str(config_file("scene_graph.rviz")), "-f", _fixed_frame(values))
        tf = ("--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static")
        processes.append(Process("rviz2", "rviz2", namespace, clock, (*layout, *tf)))
    return processes


def own_arguments(scope: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Those of a launch's arguments that are meant for us, and what to say about the rest.

    Included launch files share one scope, which also holds RealSense's `align_depth.enable` and
    Nav2's `params_file`. A near miss of a setting is kept, to be refused with its right spelling.
    """
    settings = _setting_names()
    sections = {name.partition(".")[0] for name in settings}
    given, notes = {}, []
    for name, value in scope.items():
        near = "." in name and difflib.get_close_matches(name.lower(), settings, 1, _TYPO)
        if name in ARGUMENTS or near:
            given[name] = value
        elif "." in name and name.partition(".")[0] in sections:
            notes.append(f"{name} is no setting of sgr3_ros, and is left to other packages.")
    with contextlib.suppress(OSError):  # the nodes explain a file that cannot be read
        text = Path(given.get("params_file", "")).expanduser().read_text("utf-8", "replace")
        if "ros__parameters" in text and not _holds_settings(text, settings):
            notes.append(f"{given.pop('params_file')} holds no setting of sgr3_ros, and is unused.")
    return given, notes


def _holds_settings(text: str, settings: list[str]) -> bool:
    """Whether a parameter file names our nodes, or has one of our keys in a part for all nodes."""
    if re.search(rf"(?m)^[^#\n]*?\b({'|'.join(EXECUTABLES.values())})['\"]?:", text):
        return True
    words = set(re.findall(r"\w+", text))
    return "*" in text and any(set(name.split(".")) <= words for name in settings)


def _setting_names() -> list[str]:
    """Read from the source, since importing the settings needs pydantic."""
    fields = {
        kind.name: {
            ast.unparse(line.target): ast.unparse(line.annotation)
            for line in kind.body
            if isinstance(line, ast.AnnAssign)
        }
        for file in (Path(__file__).parents[1] / "core/settings").glob("*.py")
        for kind in ast.parse(file.read_bytes()).body
        if isinstance(kind, ast.ClassDef)
    }
    return [f"{name}.{key}" for name, kind in fields["Settings"].items() for key in fields[kind]]


def new_launch_id() -> str:
    """What a respawned node needs to find its map, and its place in the recording."""
    return time.strftime("%Y-%m-%d_%H-%M-%S_") + secrets.token_hex(2)


def _stages(text: str) -> list[str]:
    names = {"all": list(EXECUTABLES)}
    for stage, executable in EXECUTABLES.items():
        names |= {word: [stage] for word in (stage, executable, executable.removesuffix("_node"))}
    words = re.findall(r"[^\s,\[\]'\"]+", text.lower())
    if not words or not set(words) <= names.keys():
        raise InputError(f"nodes:={text} is not all, nor some of {','.join(EXECUTABLES)}.")
    return [stage for stage in EXECUTABLES if any(stage in names[word] for word in words)]


def checked_namespace(text: str) -> str:
    name = text.strip("/")
    if not re.fullmatch(r"([A-Za-z_]\w*(/|$))*", name, re.ASCII):
        raise InputError(f"namespace:={text} is not a ROS name. Use letters, digits, _ and /.")
    return f"/{name}" if name else ""


def _flag(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise InputError(f"{name}:={text} is neither true nor false.")
    return text.lower() in ("true", "1")


def _fixed_frame(values: Mapping[str, str]) -> str:
    """The frame of the markers, since no TF may be running to relate it to another. That is a
    saved map's own, unless its poses were estimated."""
    if values["map_dir"]:
        with contextlib.suppress(OSError, ValueError, KeyError):
            saved = json.loads(Path(values["map_dir"], "graph.json").expanduser().read_bytes())
            if saved["frame_id"] not in (None, "", ESTIMATED_FRAME):
                return str(saved["frame_id"])
    named = [values.get("camera.world_frame"), values["world_frame"]]
    for file in (values["params_file"], values["profile"]):
        with contextlib.suppress(OSError):
            text = Path(file).expanduser().read_text("utf-8", "replace")
            named += re.findall(r"(?m)^[^#\n]*\bworld_frame['\"]?: *['\"]?([\w/]+)", text)
    return next(filter(None, named), "map")
