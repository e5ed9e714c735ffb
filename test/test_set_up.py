"""The README's set-up in a fresh copy, on the Pythons of Ubuntu 22.04 and 26.04."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.recordings import small_frames, write_tum

ROOT = Path(__file__).parents[1]
JAMMY = ["pip==22.0.2", "setuptools==59.6.0"]


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "sgr3_ros"
    left_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "test", "docs")
    shutil.copytree(ROOT, copy, ignore=left_out)
    yield copy
    shutil.rmtree(tmp_path)  # pytest would keep three runs' environments


def interpreter(version, folder):
    if not shutil.which("micromamba"):
        pytest.fail("The set-up tests take their interpreters from conda-forge, with micromamba.")
    create = ["micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge"]
    subprocess.run([*create, f"python={version}"], check=True, stdout=subprocess.DEVNULL)
    return folder / "bin/python"


def uv_install(python, *packages):
    command = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", python, *packages]
    subprocess.run(command, check=True)


def run(*command, **variables):
    inherited = ("_ROS_WHEELS", "LD_LIBRARY_PATH", "PYTHON", "ROS_", "VIRTUAL_ENV")
    own = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    own |= {"SGR3_TORCH": "default", **variables}
    return subprocess.run(command, env=own, capture_output=True, text=True, check=False, cwd="/")


def assert_works(python, checkout, **variables):
    done = run(python, checkout / "sgr3", "setup", **variables)
    assert done.returncode == 0, done.stderr[-4000:]
    assert "ok    Packages" in done.stderr
    assert run(python, checkout / "sgr3", "--version", **variables).stdout.startswith("sgr3_ros 0.")
    recording = write_tum(checkout.parent / "tum", small_frames())
    done = run(python, checkout / "sgr3", "convert", recording, checkout / "bag", **variables)
    assert "Wrote 3 frames" in done.stdout, done.stderr
    done = run(python, checkout / "sgr3", "inspect", checkout / "bag", **variables)
    assert "/camera/depth/image_raw/compressedDepth" in done.stdout, done.stderr


@pytest.mark.heavy
@pytest.mark.timeout(1500)
def test_humble_on_ubuntu_22_04(checkout):
    python = interpreter("3.10", checkout.parent / "system")
    uv_install(python, *JAMMY, "numpy==1.21.5")
    venv = checkout / ".venv-humble"
    subprocess.run(
        [python, "-m", "venv", "--system-site-packages", "--without-pip", venv], check=True
    )
    uv_install(venv / "bin/python", *JAMMY)  # as Ubuntu's python3-venv seeds it

    by_hand = run(venv / "bin/pip", "install", "--no-deps", checkout, ROS_DISTRO="humble")
    assert by_hand.returncode and "install --upgrade pip" in by_hand.stdout + by_hand.stderr

    assert_works(python, checkout, ROS_DISTRO="humble")
    numpy = run(venv / "bin/python", "-c", "import numpy; print(numpy.__version__)")
    assert numpy.stdout.startswith("1.")


@pytest.mark.heavy
@pytest.mark.timeout(1500)
def test_python_3_14_without_ros(checkout):
    assert_works(interpreter("3.14", checkout.parent / "system"), checkout)
    done = run(checkout / ".venv/bin/python", "-c", "import rclpy, sgr3_ros.msg, tf2_msgs.msg")
    assert done.returncode == 0, done.stderr


@pytest.mark.heavy
@pytest.mark.parametrize("python", ["3.10", "3.12", "3.14"])
def test_the_dependencies_have_wheels_for_linux_on_arm(python, tmp_path):
    wanted = (
        (ROOT / "pyproject.toml").read_text().partition("dependencies = [")[2].partition("\n]")[0]
    )
    (tmp_path / "wanted.txt").write_text("\n".join(re.findall(r'(?m)^  "(.*)",', wanted)))
    target = ["--python-version", python, "--python-platform", "aarch64-manylinux_2_35"]
    command = [sys.executable, "-m", "uv", "pip", "compile", "--only-binary", ":all:", *target]
    done = subprocess.run(
        [*command, tmp_path / "wanted.txt"], capture_output=True, text=True, check=False
    )
    assert "gtsam==" in done.stdout, done.stderr


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    """The launcher's functions, with scripts in place of the programs that it runs."""
    for name in ("SGR3_TORCH", "UV_TORCH_BACKEND", "ROS_DISTRO"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("sgr3", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    for name, text in {"pip": "", "uv": "", "python": "exit 1"}.items():
        program(tmp_path / ".venv/bin" / name, text)
    return runpy.run_path(str(tmp_path / "sgr3"))


@pytest.mark.parametrize(
    ("card", "is_reachable", "build"),
    [
        (None, True, "cpu"),
        (None, False, None),
        ("580.65.06, 8.6", True, None),
        ("535.183.01, 8.6", True, "cu126"),
        ("580.65.06, 6.1", True, "cu126"),
        ("470.256.02, 3.5", True, "cpu"),
    ],
)
def test_torch_s_build_suits_the_machine(launcher, tmp_path, card, is_reachable, build):
    if card:
        program(tmp_path / "nvidia-smi", f"echo '{card}'")
    program(tmp_path / ".venv/bin/uv", f"exit {int(not is_reachable)}")
    assert launcher["torch_options"]() == (["--torch-backend", build] if build else [])
    program(tmp_path / ".venv/bin/python", f"echo 2.14.0{f'+{build}' if build else ''}")
    program(tmp_path / "nvidia-smi", "exit 1")  # adding an extra keeps the build that is there
    assert launcher["torch_options"]() == (["--torch-backend", build] if build else [])


def test_a_system_s_torch_gets_the_torchvision_that_suits_it(launcher, monkeypatch):
    torch = SimpleNamespace(name="torch", version="2.6.0+cu124")
    monkeypatch.setattr("importlib.metadata.distributions", lambda: [torch])
    (_, constraints), left_out = launcher["system_options"]()
    assert "torchvision==0.21.*" in constraints.read_text() and left_out == ["torch"]


def test_a_set_up_that_installs_nothing_usable_fails_and_is_tried_again(launcher, tmp_path):
    program(tmp_path / ".venv/bin/sgr3", "exit 1")
    with pytest.raises(SystemExit, match="set-up failed"):
        launcher["set_up"]([])
    assert not launcher["STAMP"].exists()
    program(tmp_path / ".venv/bin/sgr3", "")
    launcher["set_up"]([])
    assert launcher["STAMP"].exists()
