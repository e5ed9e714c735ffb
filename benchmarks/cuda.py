"""Checks the CUDA paths against the CPU, on small random checkpoints: python -m benchmarks.cuda

It needs only torch, transformers and FAISS, and downloads nothing.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import faiss
import numpy as np

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.models.colqwen_buffer import DeviceBuffer
from sgr3_ros.models.devices import choose_device
from sgr3_ros.models.gpu_index import gpu_index
from sgr3_ros.models.torch_modules import TorchRunner

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support import tiny_vision

_NETWORKS = {
    "dino": (tiny_vision.tiny_dino, (4, 3, 84, 112)),
    "siglip": (tiny_vision.tiny_siglip, (4, 3, 64, 64)),
    "detector": (tiny_vision.tiny_yolos, (4, 3, 96, 128)),
    "owl": (tiny_vision.tiny_owl, (4, 3, 96, 128)),
    "sam": (tiny_vision.random_sam, (1, 3, 448, 448)),
}
_TOLERANCE = 0.03
"""Of a result's length. float16 keeps about three digits."""


def errors(device: str) -> Iterator[tuple[str, float | None]]:
    """For each path, how far it is from float32 on the CPU. None if it cannot run here."""
    random = np.random.default_rng(0)
    for kind, (make, shape) in _NETWORKS.items():
        inputs = [random.standard_normal(shape, np.float32)]
        inputs += [np.float32([[[0.1, 0.2, 0.6, 0.7]]])] * (kind == "sam")
        with tempfile.TemporaryDirectory() as name:
            make(folder := Path(name))
            plain, ours = (
                TorchRunner(kind, folder, where, SimpleNamespace(threads=0, backend=backend))
                for where, backend in (("cpu", "torch"), (device, "auto"))
            )
            yield kind, max(map(_apart, plain(*inputs), ours(*inputs)))

    views, buffer = random.standard_normal((5, 40, 16), np.float32), DeviceBuffer(device)
    for slot, tokens in enumerate(views):
        buffer.put(slot, tokens)
    expected = (views @ views[0].T).max(axis=1).mean(axis=1)
    yield "the filter's buffer", _apart(expected, buffer.similarities(views[0], range(5)))

    index, expected = gpu_index(device, 16, views), faiss.knn(views[0], np.vstack(views), 5, 0)[0]
    yield "FAISS", None if index is None else _apart(expected, index.search(views[0], 5)[0])


def _apart(expected: np.ndarray, found: np.ndarray) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def main(device: str = "cuda") -> int:
    try:
        device = choose_device(device)
    except Sgr3Error as error:
        sys.exit(str(error))
    has_failed, started_s = False, time.monotonic()
    for name, error in errors(device):
        is_right = error is None or error < _TOLERANCE
        found = "not run, since it needs a GPU and faiss-gpu" if error is None else f"{error:.5f}"
        print(f"{name} on {device}: {found}{'' if is_right else ', WRONG'}", flush=True)
        has_failed |= not is_right
    print(f"That took {time.monotonic() - started_s:.0f} s.")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
