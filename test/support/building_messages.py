"""An environment in which ROS packages can be built, from the ROS wheels."""

import ast
import os
import subprocess
import sys
from pathlib import Path


def build_environment(folder, *more_packages):
    """Makes it in that folder, and gives the variables to build with."""
    tree = ast.parse((Path(__file__).parents[2] / "setup.py").read_text())
    assignments = {
        node.targets[0].id: node.value for node in tree.body if isinstance(node, ast.Assign)
    }
    packages = [*ast.literal_eval(assignments["BUILD_REQUIREMENTS"]), *more_packages]
    uv = [sys.executable, "-m", "uv", "--quiet", "--directory", folder.parent]  # not our project
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder, *packages], check=True)
    inherited = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "LD_LIBRARY_PATH", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    return environment | dict.fromkeys(("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH"), str(folder))
