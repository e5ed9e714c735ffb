"""A longer corridor as the paper's download, and a scripted VLM that answers from its truth."""

import json
import re

import cv2
import numpy as np
from support.flat_scan import write_scan
from support.scripted_vlm import thing
from support.world import COLUMNS, ROWS, Thing, World

STEPS = range(15)
MODEL = "Qwen/Qwen3-VL-32B-Instruct"
SCRIPTED = (
    "keyframes.encoder=support.stages:PixelEncoder",
    "keyframes.threshold=0.99",
    "retrieval.encoder=support.stages:PixelEncoder",
    "retrieval.grid=4x4",
    "runtime.threads=1",
)
"""In place of ColQwen and SigLIP2. All else is the `paper` profile's."""


def corridor():
    """Odd instances are tables, and each even one is the cup on the table before it."""
    tables = [Thing("table", x, 6, 4, 3) for x in range(2, 44, 6)]
    pairs = ((table, Thing("cup", table.x + 1, 4, on=table)) for table in tables)
    return World([item for pair in pairs for item in pair], depth=True)


def write_download(root, training=("a", "b"), validation=("x", "y")):
    objects = {str(n): item.label for n, item in enumerate(corridor().things, start=1)}
    relations = [[n, n - 1, 15, "standing on"] for n in range(2, len(objects) + 1, 2)]
    (root / "3DSSG_subset").mkdir(parents=True)
    for split, scans in (("train", training), ("validation", validation)):
        graph = {"split": 1, "objects": objects, "relationships": relations}
        text = json.dumps({"scans": [{"scan": scan, **graph} for scan in scans]})
        (root / f"3DSSG_subset/relationships_{split}.json").write_text(text)
        for scan in scans:
            write_scan(root / "3RScan" / scan, corridor(), STEPS)
    return root / "3RScan"


class Oracle:
    """The script. It names a table and its cup only as they leave the view, and outlines them in
    the first image that shows them, which is often one that the window before had too."""

    def __init__(self):
        self._world = corridor()
        self._frames = np.array([_small(self._world.frame(step).image) for step in STEPS])

    def __call__(self, asked):
        if "Reported objects" in asked.text:
            named = re.findall(r'"(object_\d+)": \{.*"number (\d+)"', asked.text)
            return {name: int(instance) for name, instance in named}
        if not asked.images:
            return "Cups stand on tables."
        steps = [self._step(jpeg) for jpeg in asked.images]
        known = {int(n): int(id_) for id_, n in re.findall(r"#(\d+) \w+: number (\d+)", asked.text)}
        objects, relations = [], []
        for first in range(1, len(self._world.things), 2):
            table = self._world.things[first - 1]
            shown = [step for step in steps if 0 <= table.x - 2 * step <= COLUMNS - table.width]
            if not shown or (shown[-1] == steps[-1] != STEPS[-1]):
                continue
            for instance in (first, first + 1):
                item, n = self._world.things[instance - 1], len(objects) + 1
                corners = (
                    np.array([0, 0, item.width, item.height]) + [item.x - 2 * shown[0], item.y] * 2
                )
                box = np.rint(corners * 1000 / ([COLUMNS, ROWS] * 2)).astype(int).tolist()
                facts = {"known": known.get(instance), "desc": f"number {instance}"}
                objects.append(thing(n, item.label, box, img=steps.index(shown[0]) + 1, **facts))
            relations.append(f"{len(objects)} standing on {len(objects) - 1}")
        return {"objects": objects, "relations": relations}

    def _step(self, jpeg):
        image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        return int(np.abs(self._frames - _small(image)).sum(axis=(1, 2, 3)).argmin())


def _small(image):
    return cv2.resize(image, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA).astype(int)
