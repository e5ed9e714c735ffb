"""What `sgr3 search` finds in real footage: python -m benchmarks.search MAPS

MAPS is the folder that `python -m benchmarks.quality --maps` filled, with the rows kitchen-modes,
lounge and office-loop. The best match of each phrase is drawn in `MAPS/found.png`: a phrase counts
as found only if its picture shows the thing, which takes a look.
"""

from __future__ import annotations

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sgr3_ros.api import open_map
from sgr3_ros.models.crops import crop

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


if __name__ == "__main__":
    print(dict(measure(Path(sys.argv[1]))))
