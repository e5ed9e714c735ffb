"""The key frames' intrinsics, which `graph.json` does not hold."""

from __future__ import annotations

import json
from pathlib import Path

from sgr3_ros.core.values import Intrinsics
from sgr3_ros.mapping.store.database import read_rows


def read_lenses(folder: Path) -> dict[int, Intrinsics]:
    """Of those key frames that have them."""
    rows = (
        (key, json.loads(row).get("intrinsics")) for key, row in read_rows(folder, "view").items()
    )
    return {key: Intrinsics(**lens) for key, lens in rows if lens}
