"""The colcon route, with the ROS wheels standing in for an installed ROS."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.node_parts import SCRIPTED, views, write_numbered

ROOT = Path(__file__).parents[2]
COLCON = ["core", "cmake", "ros", "bash", "recursive-crawl", "library-path"]


def build_requirements():
    tree = ast.parse((ROOT / "setup.py").read_text())
    assignments = {
        node.targets[0].id: node.value for node in tree.body if isinstance(node, ast.Assign)
    }
    return ast.literal_eval(assignments["BUILD_REQUIREMENTS"])


@pytest.mark.heavy
@pytest.mark.timeout(1500)
def test_a_colcon_workspace_runs_the_nodes(rig):
    ros, workspace = rig.folder / "ros", rig.folder / "workspace"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, ros], check=True)
    packages = [*build_requirements(), *(f"colcon-{name}" for name in COLCON)]
    subprocess.run([*uv, "pip", "install", "--python", ros, *packages], check=True)
    (workspace / "src").mkdir(parents=True)
    (workspace / "src/sgr3_ros").symlink_to(ROOT)
    inherited = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "LD_LIBRARY_PATH", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    environment |= dict.fromkeys(("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH"), str(ros))
    build = f". {ros}/bin/activate && colcon build --cmake-args -DBUILD_TESTING=OFF"
    subprocess.run(["bash", "-c", build], cwd=workspace, env=environment, check=True)

    installed = workspace / "install/sgr3_ros"
    assert (installed / "share/sgr3_ros/launch/online.launch.py").is_file()
    assert (installed / "share/ament_index/resource_index/packages/sgr3_ros").is_file()
    source = f'. {workspace}/install/local_setup.bash && cd / && exec "$@"'
    shell = ["env", f"SGR3_PYTHON={sys.executable}", "bash", "-c", source, "bash"]
    code = "from sgr3_ros.ros.environment import *; print(config_file('scene_graph.rviz'))"
    layout = subprocess.check_output([*shell, sys.executable, "-c", code], text=True)
    assert layout.strip() == str(installed / "share/sgr3_ros/config/scene_graph.rviz")

    words = [f"{name}:={value}" for name, value in SCRIPTED.items()] + [f"map_dir:={rig.map_dir}"]
    bag = write_numbered(rig.folder / "bag", 3)
    rig.run(*shell, "sgr3", "online", "nodes:=keyframes,windows,retrieval,generation", *words)
    camera = installed / "lib/sgr3_ros/camera_node"
    rig.finish(
        rig.run(*shell, camera, "--ros-args", "-p", f"bag:={bag}", "-p", "exit_at_end:=true"), 3
    )
    assert views(rig.graphs[-1].objects) == [0, 1, 2]
