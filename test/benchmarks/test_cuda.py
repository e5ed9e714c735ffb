import subprocess
import sys
from pathlib import Path

import pytest

BARE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["cv2", "pydantic", "gtsam", "onnxruntime", "av", "rclpy"]))
runpy.run_module("benchmarks.cuda", run_name="__main__")
"""


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_check_of_the_cuda_paths_needs_few_packages(device):
    command, root = [sys.executable, "-c", BARE, device], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(f" on {device}: 0.0") >= 6
