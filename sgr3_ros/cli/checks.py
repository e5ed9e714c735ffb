"""What `sgr3 doctor` checks. Each check imports its own needs, which may be what is broken."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import TYPE_CHECKING

from sgr3_ros.cli.findings import Finding, first_line
from sgr3_ros.core.errors import Sgr3Error

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings

_PACKAGES = {
    "numpy": "numpy",
    "scipy.spatial": "scipy",
    "cv2": "opencv-python-headless",
    "PIL.Image": "pillow",
    "pillow_heif": "pillow-heif",
    "av": "av",
    "lzfse": "lzfse",
    "yaml": "pyyaml",
    "pydantic": "pydantic",
    "rosbags.rosbag2": "rosbags",
    "rosbags.image": "rosbags-image",
    "faiss": "faiss-cpu",
    "openai": "openai",
    "torch": "torch",
    "torchvision": "torchvision",
    "transformers": "transformers",
    "timm": "timm",
}
_SET_UP = "Run ./sgr3 setup in the checkout, or install sgr3_ros again with this interpreter."


def interpreter() -> Iterator[Finding]:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    yield Finding("ok", f"{platform.python_version()} at {sys.executable}; {machine}.")


def packages(settings: Settings | None) -> Iterator[Finding]:
    problems = [problem for pair in _PACKAGES.items() if (problem := _import_problem(*pair))]
    problems = [f"{problem} {_SET_UP}" for problem in problems or _version_problems()]
    needs_colqwen = settings and settings.keyframes.encoder == "colqwen"
    if needs_colqwen and (problem := _import_problem("colpali_engine", "colpali-engine")):
        problems.append(f"{problem} Run ./sgr3 setup colqwen, or install sgr3_ros[colqwen].")
    installed = {str(package.name).lower() for package in metadata.distributions()}
    if len(builds := sorted(name for name in installed if name.startswith("faiss-"))) > 1:
        problems.append(f"{' and '.join(builds)} overwrite each other. Remove both; install one.")
    yield from (Finding("FAIL", problem) for problem in problems)
    if not problems:
        shown = ("torch", "transformers", "numpy", "faiss")
        yield Finding("ok", ", ".join(f"{n} {sys.modules[n].__version__}" for n in shown) + ".")
    # Not imported here: onnxruntime's telemetry has to be switched off first.
    if absent := [name for name in ("onnx", "onnxruntime") if not find_spec(name)]:
        yield Finding("note", f"Without {' and '.join(absent)}, models are slower on a CPU.")


def _import_problem(module: str, package: str) -> str:
    try:
        imported = import_module(module)
        if module == "torch":
            imported.zeros(1).numpy()  # fails if torch was built for the other NumPy generation
    except Exception as error:  # a mismatched binary raises anything
        return f"{package} does not work in {sys.executable}: {first_line(error)}"
    return ""


def _version_problems() -> Iterator[str]:
    from packaging.requirements import Requirement

    # A colcon build has no metadata, and a Jetson's or conda's package may have another name.
    for ours in metadata.distributions(name="sgr3_ros"):
        for wanted in (Requirement(line) for line in ours.requires or () if ";" not in line):
            found = next(iter(metadata.distributions(name=wanted.name)), None)
            if found and not wanted.specifier.contains(found.version, prereleases=True):
                yield f"{wanted} is needed, but {found.version} is installed."
        return


def ros() -> Iterator[Finding]:
    from sgr3_ros.ros.environment import uses_wheels, why_no_ros

    distro = os.environ.get("ROS_DISTRO")
    if problem := why_no_ros():
        yield Finding("FAIL" if distro else "note", problem)
    elif distro and uses_wheels():
        yield Finding(
            "FAIL",
            f"ROS {distro} is sourced, but this environment has the ROS wheels. Use a shell without"
            " ROS, or run ./sgr3 setup in this one for an environment without the wheels.",
        )
    else:
        import_module("rclpy.node")
        kind = "The Kilted wheels" if uses_wheels() else f"ROS {distro or 2}"
        yield Finding("ok", f"{kind}, domain {os.environ.get('ROS_DOMAIN_ID') or 0}.")


def gpu(settings: Settings) -> Iterator[Finding]:
    from sgr3_ros.models.devices import choose_device, describe_gpu

    sections = settings.keyframes, settings.retrieval, settings.generation
    devices = {choose_device(section.device) for section in sections} - {"cpu"}
    for device in sorted(devices):
        yield Finding("ok", f"{device}: {describe_gpu(device)}.")
    if devices:
        return
    if shutil.which("nvidia-smi") and any(section.device == "auto" for section in sections):
        fix = "To use it, install a CUDA build of torch that suits the driver."
        yield Finding("note", f"There is an NVIDIA driver, but torch can use no GPU. {fix}")
    elif settings.keyframes.encoder == "colqwen":
        yield Finding("note", "None, and ColQwen is slow on a CPU. Use the embedded profile.")
    else:
        yield Finding("ok", "None in use; the models run on the CPU.")


def models(settings: Settings, *, fetch: bool) -> Iterator[Finding]:
    from sgr3_ros.models.download import download, is_cached, needed_models

    offline = os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")
    for name in needed_models(settings):
        try:
            if fetch:
                download(name)
            if is_cached(name):
                yield Finding("ok", f"{name} is on this machine.")
            else:
                fix = "With a network, sgr3 doctor --download or the first run fetches it."
                yield Finding("FAIL" if offline else "note", f"{name} is not downloaded. {fix}")
        except Sgr3Error as error:
            yield Finding("FAIL", str(error))


def base(settings: Settings) -> Iterator[Finding]:
    from sgr3_ros.retrieval import check_base

    check_base(settings)
    retrieval = settings.retrieval
    if retrieval.retriever != "faiss":
        yield Finding("ok", f"Not checked, as retrieval.retriever is {retrieval.retriever}.")
    elif retrieval.kb and retrieval.fraction:
        yield Finding("ok", f"{retrieval.kb} is whole, and suits the encoder.")
    else:
        yield Finding("ok", "None in use; mapping goes without reference edges (retrieval.kb).")


def server(settings: Settings) -> Iterator[Finding]:
    generator = settings.generation.generator
    if settings.vlm.url:
        from sgr3_ros.perception.vlm.trial import try_server

        for will_do, text in try_server(settings):
            yield Finding("ok" if will_do else "FAIL", text)
    elif generator == "vlm":
        fix = "Start one with sgr3 serve, and set vlm.url."
        yield Finding("FAIL", f"The generator is vlm, but no server is named. {fix}")
    else:
        yield Finding("ok", "None in use (vlm.url).")


def camera(settings: Settings, namespace: str, seconds: float) -> Iterator[Finding]:
    from sgr3_ros.ros.environment import why_no_ros

    named = bool(settings.camera.image_topic)
    if why_no_ros():
        yield Finding("FAIL" if named else "note", "Not checked, since that needs ROS.")
        return
    from sgr3_ros.ros.probe import probe_camera

    for found in probe_camera(settings, seconds, namespace):
        # Whoever names no topic may have no camera, and only recordings to map.
        optional = found.what == "camera topics" and not named and "several" not in found.text
        yield Finding("ok" if found.ok else "note" if optional else "FAIL", found.text)
