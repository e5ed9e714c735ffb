"""Which ROS this process has, and how its DDS is set up. Needs only the standard library."""

from __future__ import annotations

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

from sgr3_ros.core.errors import Sgr3Error

_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_PROFILES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")


def why_no_ros() -> str | None:
    """What keeps the nodes from running with this interpreter, and the fix. None if nothing."""
    if find_spec("rclpy") is None:
        return (
            f"{sys.executable} has no rclpy. Source your ROS 2 or, on x86-64 Linux without ROS, "
            "install this package with its `ros` extra. `sgr3 run` needs no ROS."
        )
    if find_spec("sgr3_ros.msg") is None:
        if os.environ.get("ROS_DISTRO"):
            return "The messages are not built. Run `colcon build` and source install/setup.bash."
        return "The messages are not built. Install g++, then install this package again."
    return None


def uses_wheels() -> bool:
    """The wheels' rclpy lies beside their bootstrapper; a sourced ROS has its own elsewhere."""
    rclpy, hook = find_spec("rclpy"), find_spec("ros_wheels_bootstrapper")
    return bool(rclpy and hook and Path(str(rclpy.origin)).is_relative_to(sys.prefix))


def dds_defaults(*, takes_images: bool = False) -> dict[str, str]:
    """Variables to set before rclpy starts. A transport or a range that the user chose stays."""
    given = os.environ
    variables: dict[str, str] = {}
    has_server = bool(given.get("ROS_DISCOVERY_SERVER"))
    if has_server and takes_images:
        # A plain client hears only of topics that it has subscribed to, and so finds no camera.
        # A TurtleBot 4 sets this to False outside terminals, which is no choice of the user's.
        variables["ROS_SUPER_CLIENT"] = "TRUE"
    if given.get("ROS_LOCALHOST_ONLY") == "1":  # Humble would leave a profile's UDP open
        return variables
    if uses_wheels() and not given.get(_RANGE) and not has_server:
        # The wheels are Kilted, and discovery alone can crash the nodes of another distribution.
        variables[_RANGE] = "LOCALHOST"
    if any(map(given.get, (*_PROFILES, "FASTDDS_BUILTIN_TRANSPORTS"))):
        return variables
    profile = "fastdds_camera.xml" if takes_images else "fastdds.xml"
    is_local = variables.get(_RANGE, given.get(_RANGE)) == "LOCALHOST"
    is_fast_dds = "fastrtps" in given.get("RMW_IMPLEMENTATION", "fastrtps")
    if (
        takes_images
        and is_local
        and is_fast_dds
        and not (given.get("ROS_STATIC_PEERS") or has_server)
    ):
        # LOCALHOST would add shared memory, so the profile keeps to this host by itself.
        variables[_RANGE], profile = "SYSTEM_DEFAULT", "fastdds_camera_localhost.xml"
    return variables | {profile_variable(): str(config_file(profile))}


def profile_variable() -> str:
    return _PROFILES[os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy")]


def config_file(name: str) -> Path:
    return _shared_file(f"config/{name}")


def version() -> str:
    """A colcon build has no Python metadata, and a plain wheel no manifest."""
    from importlib import metadata

    manifest = _shared_file("package.xml")
    if not manifest.is_file():
        return metadata.version("sgr3_ros")
    return str(re.findall(r"<version>(.*?)</version>", manifest.read_text(encoding="utf-8"))[0])


def _shared_file(name: str) -> Path:
    """A file of the checkout, or its copy in the prefix that this package was installed to."""
    here = Path(__file__).resolve()
    places = [here.parents[2], *(top / "share/sgr3_ros" for top in here.parents)]
    return next((place / name for place in places if (place / name).is_file()), places[0] / name)


def home() -> Path:
    """Where the nodes keep their spool, and maps that were given no folder."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "sgr3_ros"


def check_writable(*, state: bool) -> None:
    """ROS cannot start without its log folder, nor the nodes without their `state`."""
    logs = os.environ.get("ROS_LOG_DIR")
    folders = {"ROS_HOME": home()} if state else {}
    folders["ROS_LOG_DIR"] = Path(logs).expanduser() if logs else home().with_name("log")
    for variable, folder in folders.items():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise Sgr3Error(
                f"Cannot write in {folder}: {error.strerror}. Set {variable} to a writable folder."
            ) from error
