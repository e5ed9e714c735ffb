"""Runs a model with ONNX Runtime, converting it first if the cache lacks it."""

from __future__ import annotations

import logging
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import Floats
from sgr3_ros.models.cache import cache_dir, fingerprint

log = logging.getLogger(__name__)

_FORMAT = 1
"""Raise this when a conversion would give another file."""
_MAX_AUTO_THREADS = 4
INPUTS = ("pixels", "boxes")
"""Only SAM takes the second."""


class ConversionError(Sgr3Error):
    """The model has to run in torch."""


class OnnxRunner:
    def __init__(self, kind: str, name: str, folder: Path, threads: int) -> None:
        self._threads = threads or _auto_threads()
        self._path = cache_dir() / "models" / f"{kind}-v{_FORMAT}-{fingerprint(folder)}.onnx"
        self._ready: tuple[tuple[int, ...], Any] | None = None
        if not self._path.exists():
            self._convert(kind, name, folder)

    def __call__(self, *inputs: Floats) -> list[Floats]:
        feed = dict(zip(INPUTS, inputs, strict=False))
        return list(self.prepare(inputs[0].shape[2:]).run(None, feed))

    def prepare(self, shape: tuple[int, ...]) -> Any:
        """One file serves every (height, width), but a session that knows it is a tenth faster."""
        ready = self._ready
        if ready is None or ready[0] != shape:
            ready = self._ready = None  # so that two are never in memory
            try:
                ready = self._ready = shape, open_session(self._path, self._threads, shape)
            except Exception as error:
                raise ConversionError(f"{self._path} is unusable; delete it. {error}") from error
        return ready[1]

    def _convert(self, kind: str, name: str, folder: Path) -> None:
        """In a process of its own, which takes torch and gigabytes of scratch memory with it."""
        command = [sys.executable, "-m", "sgr3_ros.models.conversion", kind, str(folder)]
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # One lock for all models, so that nodes that start together don't add up their peaks.
            with FileLock(self._path.with_name("conversion.lock")):
                if self._path.exists():
                    return
                log.info("Converting %s for this CPU, once. It takes up to a minute.", name)
                subprocess.run(
                    [*command, str(self._path), str(self._threads)],
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                    capture_output=True,
                    text=True,
                    check=True,
                )
        except OSError as error:
            raise ConversionError(str(error)) from error
        except subprocess.CalledProcessError as error:
            raise ConversionError(error.stdout.strip() or str(error)) from error


def import_runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def _share_scratch_memory() -> None:
    """Else each model keeps all that it has ever needed."""
    runtime = import_runtime()
    kind, place = runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, runtime.OrtMemType.DEFAULT
    defaults = runtime.OrtArenaCfg(0, -1, -1, -1)
    runtime.create_and_register_allocator(runtime.OrtMemoryInfo("Cpu", kind, 0, place), defaults)


def open_session(
    model: Path | bytes, threads: int, shape: tuple[int, ...] = (), save_to: Path | None = None
) -> Any:
    """`save_to` gets the graph with its constants folded, which any machine can run."""
    runtime = import_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Several nodes share a few cores, so a thread with nothing to do must sleep.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    _share_scratch_memory()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.enable_mem_pattern = False  # SAM would reserve a block for each number of boxes
    for axis, size in zip(("height", "width"), shape, strict=False):
        options.add_free_dimension_override_by_name(axis, size)
    if save_to:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(save_to)
    return runtime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )


def _auto_threads() -> int:
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MAX_AUTO_THREADS)
