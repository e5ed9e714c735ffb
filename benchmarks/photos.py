"""What the embedded generator finds in single real photos.

    python -m benchmarks.photos [choosing|reporting] [section.key=value ...]

Every second photo of each set, by name, is for choosing designs and thresholds. The others are for
reporting only. A box is right

- for COCO's objects and HomeObjects' furniture: by its kind, at an IoU of 0.5. HomeObjects does not
  label everything, so it has no precision;
- for COCO's fittings and surfaces: if half of it lies in the kind's region;
- for NYU: if a fifth of it lies on the kind's mask. Here and above, a kind counts once a photo;
- on furniture: by the thing's box and kind, and its holder's kind. The supports, in fifty of the
  photos, are model-labelled, and precision is over labelled things only.
"""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.footage import DATA
from sgr3_ros.core.boxes import inside, overlap
from sgr3_ros.core.frame import FrameKey, Image, KeyFrame, Window
from sgr3_ros.core.observation import Known, Observation, ObservedObject
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.settings.loading import load_settings, parse_assignments
from sgr3_ros.evaluation.words import STRUCTURE, SUPPORTS, kind_of
from sgr3_ros.models.siglip import Siglip
from sgr3_ros.perception.embedded import EmbeddedGenerator
from sgr3_ros.perception.features import Features

SETS = ("photos", "furniture-photos", "nyu-photos")
PARTS = ("choosing", "reporting")
STATED = 0.5
"""The score from which a box counts."""

OBJECTS, FURNITURE, ON_FURNITURE = "COCO: objects", "HomeObjects: furniture", "On furniture"
COCO_OBJECTS = frozenset({
    "person", "cat", "chair", "sofa", "bed", "plant", "toilet", "tv", "laptop", "mouse", "remote",
    "keyboard", "telephone", "microwave", "oven", "sink", "refrigerator", "book", "clock", "vase",
    "stuffed animal", "cup", "bottle", "bowl", "fork", "knife", "spoon", "cake", "banana",
    "carrot", "broccoli",
})  # fmt: skip
_COCO_REGIONS = {
    "COCO: fittings": {
        "table", "cabinet", "counter", "shelf", "door", "window", "blinds", "curtain", "mirror",
        "lamp", "carpet", "towel", "blanket",
    },
    "COCO: floor, wall, ceiling": STRUCTURE,
}  # fmt: skip
"""Pictures and bins have no labels here, and pillows and boxes hardly any."""
_NYU_KINDS = {"bed": 1, "book": 2, "chair": 4, "picture": 8, "sofa": 9, "table": 10, "window": 13}
_NYU_PRESENT, _NYU_ON_IT = 0.005, 0.2
"""The shares of a photo at which a kind is present, and of a box at which it lies on its kind."""
_THEIR_WORDS = {"window-blind": "blinds", "wine glass": "cup"}
_HOLDERS = {"nightstand": "table", "tv stand": "cabinet", "wardrobe": "cabinet"}
ROWS = (OBJECTS, *_COCO_REGIONS, FURNITURE, "NYU: kinds", ON_FURNITURE)


class Photo(NamedTuple):
    set: str
    name: str

    @property
    def image(self) -> Image:
        return cv2.imread(str(DATA / self.set / self.name))[..., ::-1]

    @property
    def truth(self) -> list[tuple[str, Sequence[float]]]:
        """Kinds and boxes."""
        return [
            (kind_of(_THEIR_WORDS.get(t["label"], t["label"].split("-")[0])), t["box"])
            for t in _read(DATA / f"{self.set}-labels.json")[self.name]
        ]

    @property
    def mask(self) -> Image:
        file = DATA / "nyu-photos-labels" / Path(self.name).with_suffix(".png")
        return cv2.imread(str(file), cv2.IMREAD_UNCHANGED)


@cache
def _read(file: Path) -> Any:
    return json.loads(file.read_bytes())


def photos(part: str, sets: Sequence[str] = SETS) -> list[Photo]:
    return [
        Photo(name, file.name)
        for name in sets
        for file in sorted((DATA / name).glob("*.jpg"))[PARTS.index(part) :: 2]
    ]


def window_of(image: Image, siglip: Siglip, features: Features) -> Window:
    jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
    keyframe = KeyFrame(stamp_ns=0, key=FrameKey("photo", 0), jpeg=jpeg)
    tokens = tuple(siglip.encode([keyframe.image]))
    return features.encode(Window(keyframes=(keyframe,), tokens=tokens))


def matches(photo: Photo, found: Sequence[ObservedObject]) -> dict[int, int]:
    """The true box that each found one stands for: of its kind, at an IoU of a half, and once."""
    truth, matched = photo.truth, {}
    fits = overlap(_boxes([o.boxes[0] for o in found]), _boxes([box for _, box in truth]))
    for place in sorted(range(len(found)), key=lambda place: -found[place].score):
        row = fits[place] * [kind == kind_of(found[place].label) for kind, _ in truth]
        if row.max(initial=0) >= 0.5:
            matched[place] = int(row.argmax())
            fits[:, row.argmax()] = 0
    return matched


def tally(photo: Photo, seen: Observation, stated: float = STATED) -> Counter[Any]:
    """Counts by row of `true`, `found`, `said` and `right`."""
    found = [item for item in seen.objects if item.score >= stated]
    if photo.set == "nyu-photos":
        return _kinds_on_masks(photo.mask, found)
    hits = [kind_of(found[place].label) for place in matches(photo, found)]
    if photo.set == "furniture-photos":
        return _row(FURNITURE, len(photo.truth), len(hits)) + _supports(photo, seen, stated)
    right = sum(kind in COCO_OBJECTS for kind in hits)
    true = sum(kind in COCO_OBJECTS for kind, _ in photo.truth)
    said = sum(kind_of(item.label) in COCO_OBJECTS for item in found)
    counts = _row(OBJECTS, true, right, said, right) + _supports(photo, seen, stated)
    for row, kinds in _COCO_REGIONS.items():
        for kind in kinds:
            regions = _boxes([box for other, box in photo.truth if other == kind])
            ours = _boxes([item.boxes[0] for item in found if kind_of(item.label) == kind])
            right = int((inside(ours, regions) >= 0.5).any(1).sum())
            counts += _row(row, min(len(regions), 1), min(right, 1), len(ours), right)
    return counts


def share_on_kind(mask: Image, item: ObservedObject) -> float | None:
    """How much of a box NYU's annotators gave its kind, in units of enough. None for a kind that
    they do not tell apart."""
    if (number := _NYU_KINDS.get(kind_of(item.label))) is None:
        return None
    left, top, right, bottom = np.multiply(item.boxes[0], mask.shape[1::-1] * 2).astype(int)
    return float((mask[top : bottom + 1, left : right + 1] == number).mean() / _NYU_ON_IT)


def _kinds_on_masks(mask: Image, found: Sequence[ObservedObject]) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for kind, number in _NYU_KINDS.items():
        ours = [share_on_kind(mask, item) or 0 for item in found if kind_of(item.label) == kind]
        right, present = sum(share >= 1 for share in ours), (mask == number).mean() > _NYU_PRESENT
        counts += _row("NYU: kinds", int(present), int(present and right > 0), len(ours), right)
    return counts


def _supports(photo: Photo, seen: Observation, stated: float) -> Counter[Any]:
    """A relation needs its subject's box and kind, and the kind of its holder."""
    file = Path(__file__).with_name("photo_supports.json")
    labelled: Mapping[str, list[int]] = _read(file)["supports"].get("/".join(photo), {})
    true = {place: holder for holder, places in labelled.items() for place in places}
    matched, said = matches(photo, seen.objects), []
    for relation in (r for r in seen.relations if r.predicate in SUPPORTS):
        subject, holder = seen.objects[relation.subject], seen.objects[relation.object]
        kind = _HOLDERS.get(holder.label, kind_of(holder.label))
        is_stated = min(subject.score, holder.score) >= stated and kind not in STRUCTURE
        if is_stated and matched.get(relation.subject) in true:
            said.append(true[matched[relation.subject]] == kind)
    on_furniture = sum(holder not in STRUCTURE for holder in true.values())
    return _row(ON_FURNITURE, on_furniture, sum(said), len(said), sum(said))


def _row(row: str, true: int, found: int, said: int = 0, right: int = 0) -> Counter[Any]:
    counts = {"true": true, "found": found, "said": said, "right": right}
    return Counter({(row, key): count for key, count in counts.items()})


def _boxes(boxes: Sequence[Sequence[float]]) -> Any:
    return np.reshape(boxes, (-1, 4))


def report(counts: Counter[Any]) -> Iterator[str]:
    yield "| Labels | True | Recall | Precision |\n|---|---|---|---|"
    for row in ROWS:
        true, found, said, right = (counts[row, key] for key in ("true", "found", "said", "right"))
        precision = f"{right / said:.2f}" if said else ""
        yield f"| {row} | {true} | {found / max(true, 1):.2f} | {precision} |"


def score(settings: Settings, chosen: Sequence[Photo]) -> Counter[Any]:
    generator = EmbeddedGenerator(settings)
    siglip = Siglip(settings.retrieval.model, settings.retrieval.device, settings.runtime)
    features = Features(settings)
    counts: Counter[Any] = Counter()
    for photo in chosen:
        counts += tally(photo, generator.observe(window_of(photo.image, siglip, features), Known()))
    return counts


if __name__ == "__main__":
    part = next((word for word in sys.argv[1:] if word in PARTS), "reporting")
    overrides = parse_assignments([word for word in sys.argv[1:] if word not in PARTS])
    print(*report(score(load_settings(overrides=overrides), photos(part))), sep="\n")
