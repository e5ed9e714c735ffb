"""How well things that were taught from three crops are found, and at what cost.

    python -m benchmarks.teaching

It uses no generator, so every box comes from the taught pictures alone.
"""

from __future__ import annotations

import json
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import DATA
from benchmarks.photos import photos, window_of
from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.examples import Example, Examples
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Observation
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.crops import CropEncoder, crop
from sgr3_ros.models.siglip import Siglip
from sgr3_ros.perception.features import Features
from sgr3_ros.perception.few_shot import add_taught
from sgr3_ros.perception.naming import Namer
from sgr3_ros.retrieval.teaching import teach

THINGS = json.loads(Path(__file__).with_name("taught_things.json").read_bytes())["things"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        settings = Settings.model_validate({"retrieval": {"kb": str(folder / "kb")}})
        for label, pictures in THINGS.items():
            files = [folder / f"{number}.png" for number in range(len(pictures["teach"]))]
            for file, (name, box) in zip(files, pictures["teach"].items(), strict=True):
                cv2.imwrite(str(file), crop(cv2.imread(str(DATA / name)), box))
            teach(folder / "kb", label, files, settings)
        measure(settings)


def measure(settings: Settings) -> None:
    namer = Namer(settings)
    models = Siglip(settings.retrieval.model, "auto", settings.runtime), Features(settings)
    names = {name for pictures in THINGS.values() for name in pictures["find"]}
    windows = {name: window_of(cv2.imread(str(DATA / name))[..., ::-1], *models) for name in names}
    seen = {name: namer.add_taught(w, Observation()).objects for name, w in windows.items()}
    for label, pictures in THINGS.items():
        hits = 0
        for name, box in pictures["find"].items():
            boxes = np.reshape([o.boxes[0] for o in seen[name] if o.label == label], (-1, 4))
            hits += bool((overlap(boxes, np.array([box])) >= 0.5).any())
        print(f"{label}: found in {hits} of {len(pictures['find'])} other frames")
    others = [window_of(photo.image, *models) for photo in photos("reporting", ["nyu-photos"])]
    false = [o.label for w in others for o in namer.add_taught(w, Observation()).objects]
    print(f"False finds in {len(others)} photos of other rooms: {len(false)}", *false)
    encoder = CropEncoder(settings, "auto")
    for count in (100, 1000):
        print(f"{count} things: {search_seconds(others[:10], count, encoder):.3f} CPU-s a frame")


def search_seconds(windows: list[Window], count: int, encoder: CropEncoder) -> float:
    """With random vectors, which match nothing: the part of the cost that grows with the count."""
    rng, rows = np.random.default_rng(0), [Example(str(n // 3), "taught") for n in range(3 * count)]
    taught = Examples(rows, *(unit(rng.normal(size=(len(rows), size))) for size in (768, 384)))
    start = time.process_time()
    for window in windows:
        add_taught(window, Observation(), taught, encoder)
    return (time.process_time() - start) / len(windows)


if __name__ == "__main__":
    main()
