"""The colcon route, with the ROS wheels standing in for an installed ROS."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.building_messages import build_environment
from support.node_parts import SCRIPTED, views, write_numbered

ROOT = Path(__file__).parents[2]
COLCON = ["core", "cmake", "ros", "bash", "recursive-crawl", "library-path"]


@pytest.mark.heavy
@pytest.mark.timeout(1500)
def test_a_colcon_workspace_runs_the_nodes(rig):
    ros, workspace = rig.folder / "ros", rig.folder / "workspace"
    environment = build_environment(ros, *(f"colcon-{name}" for name in COLCON))
    (workspace / "src").mkdir(parents=True)
    (workspace / "src/sgr3_ros").symlink_to(ROOT)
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
