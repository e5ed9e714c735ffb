"""Converts a model to int8 ONNX, and checks the result. `onnx_runner` runs this as a program."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import torch

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.models.onnx_runner import open_session
from sgr3_ros.models.pixels import Preprocessor
from sgr3_ros.models.quantising import quantise
from sgr3_ros.models.torch_modules import MODULES

_EXPORTED = 0.999
_QUANTISED = 0.85
"""The least agreement with torch. Synthetic pictures are hard on int8: real ones agree better."""
_PROMPTS = np.sort(np.random.default_rng(0).random((1, 8, 2, 2), np.float32), 2).reshape(1, 8, 4)


def convert(kind: str, folder: Path, target: Path, threads: int) -> None:
    """The caller holds the lock. `target` appears whole or not at all."""
    scratch = target.with_suffix(".partial")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        result = _convert(kind, folder, scratch, threads)
        with result.open("rb") as file:
            os.fsync(file.fileno())
        result.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _convert(kind: str, folder: Path, scratch: Path, threads: int) -> Path:
    torch.set_num_threads(threads)
    module, preprocessor = MODULES[kind](folder).eval(), Preprocessor(kind, folder)
    fixed = preprocessor.fixed_size
    size = fixed or ((448, 352) if kind == "detector" else (224, 224))
    boxes = {"boxes": _PROMPTS} if kind == "sam" else {}
    samples = [
        {"pixels": preprocessor(dead_leaves(seed, *size), size)[None], **boxes} for seed in range(4)
    ]
    # Another aspect, and fewer boxes, show whether tracing has frozen a size into the graph.
    other = fixed or (448, 224)
    probe = {"pixels": preprocessor(dead_leaves(99, *other), other)[None]}
    probe |= {name: array[:, 1:] for name, array in boxes.items()}
    free = {name: {1: "count"} for name in boxes}
    exported, small = scratch / "float.onnx", scratch / "int8.onnx"
    with torch.no_grad():
        expected = module(*map(torch.from_numpy, probe.values()))[0].numpy()
        torch.onnx.export(
            module,
            tuple(map(torch.from_numpy, samples[0].values())),
            str(exported),
            input_names=list(probe),
            dynamic_axes=free if fixed else {"pixels": {2: "height", 3: "width"}},
            opset_version=20,
            dynamo=False,
        )
    del module

    def agreement(model: Path, save_to: Path | None = None) -> float:
        result = open_session(model, threads, save_to=save_to).run(None, probe)[0]
        return _correlation(result[0], expected[0])

    if not agreement(exported, save_to=small) >= _EXPORTED:
        raise ValueError("its ONNX graph gives other results than torch")
    quantise(small, samples, threads)
    return small if agreement(small) >= _QUANTISED else exported


def _correlation(a: Floats, b: Floats) -> float:
    """For a typical row of two (rows, channels) results, without what all rows share."""
    a, b = a - b.mean(0), b - b.mean(0)
    norms = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return float(np.median((a * b).sum(1) / np.maximum(norms, 1e-30)))


def dead_leaves(seed: int, width: int, height: int) -> Image:
    """Overlapping shapes of all sizes, which have much the same statistics as photographs."""
    random = np.random.default_rng(seed)
    image = np.zeros((height, width, 3), np.uint8)
    for side in np.sort(random.uniform(0.006, 1, 600) ** -0.9)[::-1] * width / 250:
        colour = (random.uniform(0, 255) + random.normal(0, 35, 3)).clip(0, 255)
        centre, sides = random.uniform(0, [width, height]), side * random.uniform(0.3, 3, 2)
        corners = cv2.boxPoints((tuple(centre), tuple(sides), random.normal(0, 15)))
        cv2.fillConvexPoly(image, corners.astype(np.int32), colour.tolist(), cv2.LINE_AA)
    noisy = cv2.GaussianBlur(image, (0, 0), 0.4 + 0.3 * (seed % 3)) + random.normal(
        0, 3, image.shape
    )
    return np.asarray(noisy.clip(0, 255), np.uint8)


if __name__ == "__main__":
    try:
        convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
    except Exception as error:
        print((str(error).strip() or repr(error)).splitlines()[0])
        raise
