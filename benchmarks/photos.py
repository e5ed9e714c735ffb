"""What the embedded generator finds in single photos, against COCO's panoptic labels.

    python -m benchmarks.photos [section.key=value ...]

The labels are reduced to boxes. COCO gives all of a photo's cabinets, doors or lamps one box, so
for these a photo counts once for each kind, and a box is right if half of it lies in that one.
"""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from benchmarks.footage import DATA
from sgr3_ros.core.boxes import inside, overlap
from sgr3_ros.core.frame import FrameKey, Image, KeyFrame, Window
from sgr3_ros.core.observation import Known, ObservedObject
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.settings.loading import load_settings, parse_assignments
from sgr3_ros.evaluation.words import STRUCTURE, kind_of
from sgr3_ros.models.siglip import Siglip
from sgr3_ros.perception.embedded import EmbeddedGenerator
from sgr3_ros.perception.features import Features

GROUPS = {
    "COCO's objects": {
        "person", "cat", "chair", "sofa", "bed", "plant", "toilet", "tv", "laptop", "mouse",
        "remote", "keyboard", "telephone", "microwave", "oven", "sink", "refrigerator", "book",
        "clock", "vase", "stuffed animal", "cup", "bottle", "bowl",
    },
    "Furniture and fittings": {
        "table", "cabinet", "counter", "shelf", "door", "window", "blinds", "curtain", "mirror",
        "lamp", "carpet", "towel", "blanket",
    },
    "Floor, wall, ceiling": STRUCTURE,
}  # fmt: skip
"""Pictures and bins have no labels here, and pillows and boxes hardly any."""
_THEIR_WORDS = {"window-blind": "blinds", "wine glass": "cup"}


def window_of(image: Image, siglip: Siglip, features: Features) -> Window:
    jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
    keyframe = KeyFrame(stamp_ns=0, key=FrameKey("photo", 0), jpeg=jpeg)
    tokens = tuple(siglip.encode([keyframe.image]))
    return features.encode(Window(keyframes=(keyframe,), tokens=tokens))


def tally(found: Sequence[ObservedObject], truth: Sequence[Mapping[str, Any]]) -> Counter[Any]:
    """Counts by group of `true`, `found`, `said` and `right`, for scores of a half or more."""
    counts: Counter[Any] = Counter()
    kinds = [kind_of(_THEIR_WORDS.get(t["label"], t["label"].split("-")[0])) for t in truth]
    for group, members in GROUPS.items():
        for kind in members:
            true = [t["box"] for t, other in zip(truth, kinds, strict=True) if other == kind]
            ours = [o.boxes[0] for o in found if kind_of(o.label) == kind and o.score >= 0.5]
            boxes = np.reshape(ours, (-1, 4)), np.reshape(true, (-1, 4))
            if group == "COCO's objects":
                right = int((overlap(*boxes) >= 0.5).any(0).sum())
                hits, total = min(right, len(ours)), len(true)
            else:
                right = int((inside(*boxes) >= 0.5).any(1).sum())
                hits, total = min(right, 1), min(len(true), 1)
            counts.update({(group, "true"): total, (group, "found"): hits})
            counts.update({(group, "said"): len(ours), (group, "right"): min(right, len(ours))})
    return counts


def report(counts: Counter[Any]) -> Iterator[str]:
    yield "| Labels | True | Recall | Precision |\n|---|---|---|---|"
    for group in GROUPS:
        true, found, said, right = (
            counts[group, key] for key in ("true", "found", "said", "right")
        )
        yield f"| {group} | {true} | {found / true:.2f} | {right / max(said, 1):.2f} |"


def score(settings: Settings) -> Counter[Any]:
    generator = EmbeddedGenerator(settings)
    siglip = Siglip(settings.retrieval.model, settings.retrieval.device, settings.runtime)
    features = Features(settings)
    counts: Counter[Any] = Counter()
    for name, truth in json.loads((DATA / "photos-labels.json").read_bytes()).items():
        window = window_of(cv2.imread(str(DATA / "photos" / name))[..., ::-1], siglip, features)
        counts.update(tally(generator.observe(window, Known()).objects, truth))
    return counts


if __name__ == "__main__":
    print(*report(score(load_settings(overrides=parse_assignments(sys.argv[1:])))), sep="\n")
