"""What `sgr3 search` finds in real footage: python -m benchmarks.search MAPS

MAPS is the folder that `python -m benchmarks.quality --maps` filled, with the rows kitchen-modes,
lounge and office-loop. The best match of each phrase is drawn in `MAPS/found.png`: a phrase counts
as found only if its picture shows the thing, which takes a look.
"""

from __future__ import annotations

import json
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw

from sgr3_ros.api import SceneMap, open_map
from sgr3_ros.mapping.saved.pictures import Pictures
from sgr3_ros.mapping.store.database import read_rows
from sgr3_ros.models.crops import crop
from sgr3_ros.query.search import catalogue

_MAPS = {
    "kitchen": "kitchen-frames-colour",
    "lounge": "lounge-frames-colour",
    "office-loop": "office-loop-colour",
}
_PX, _COLUMNS = 150, 8


def measure(maps: Path) -> Counter[str]:
    sought = json.loads(Path(__file__).with_name("sought_things.json").read_bytes())
    counts, sheet = Counter[str](), Image.new("RGB", (_COLUMNS * _PX, 4 * _PX))
    for name, folder in _MAPS.items():
        scene = open_map(maps / folder)
        for kind, phrases in sought[name].items():
            for phrase in phrases:
                matches = scene.search(phrase).matches
                print(name, kind, phrase, [match.score for match in matches], sep=" | ")
                counts[kind] += 1
                for match in matches[:1]:
                    assert match.box
                    row, column = divmod(counts["matched"], _COLUMNS)
                    picture = Image.fromarray(crop(np.array(Image.open(match.image)), match.box))
                    sheet.paste(picture.resize((_PX, _PX)), (column * _PX, row * _PX))
                    ImageDraw.Draw(sheet).text((column * _PX, row * _PX), phrase, "yellow")
                    counts.update(["matched", f"{kind}, matched"])
                    counts[f"{kind}, with a position"] += match.object.position is not None
    sheet.save(maps / "found.png")
    return counts


def at_scale(folder: Path, keyframes: int = 12_000) -> str:
    """The map's regions, copied as for so many key frames, which hold about 20,000 objects."""
    small, seconds = open_map(folder), []
    own = list(small.graph.keyframes)
    small.search("faucet")  # an earlier map gets its regions
    stored = read_rows(folder, "regions")
    copies = {max(own) + 1 + n: own[n % len(own)] for n in range(keyframes - len(own))}
    copies = {new: old for new, old in copies.items() if old in stored}
    more = {new: replace(small.graph.keyframes[old], pose=None) for new, old in copies.items()}
    large = SceneMap(replace(small.graph, keyframes=small.graph.keyframes | more), folder)
    rows = stored | {new: stored[old] for new, old in copies.items()}
    read = Pictures.read_unchecked
    with (
        patch.object(catalogue, "read_rows", lambda _, kind: rows if kind == "regions" else {}),
        patch.object(Pictures, "read_unchecked", lambda self, k: read(self, copies.get(k, k))),
    ):
        for scene in (small, large, large):
            started = time.perf_counter()
            scene.search("faucet")
            seconds.append(time.perf_counter() - started)
    return "A search takes {:.2f} s; {:.1f} s to load the large map, and then {:.2f} s.".format(
        *seconds
    )


if __name__ == "__main__":
    print(dict(measure(Path(sys.argv[1]))))
    print(at_scale(Path(sys.argv[1], _MAPS["kitchen"])))
