"""A small rendered scan in the layout of 3RScan and 3DSSG: six frames of a kitchen table."""

import shutil
from pathlib import Path

ROOMS = Path(__file__).parents[1] / "fixtures" / "rooms"
GRAPHS = ROOMS / "3DSSG"
(SCAN,) = (path for path in (ROOMS / "3RScan").iterdir() if path.is_dir())


def as_download(root):
    """The scan for training, and a copy of it for validation."""
    graphs = (GRAPHS / "relationships_train.json").read_text()
    for split, name in (("train", SCAN.name), ("validation", "copy")):
        shutil.copytree(SCAN, root / "3RScan" / name)
        (root / f"relationships_{split}.json").write_text(graphs.replace(SCAN.name, name))
    return root / "3RScan"
