"""Where the paper's data lies in a download: 3RScan's scans, and 3DSSG's subset of graphs."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.retrieval.build.building import read_source
from sgr3_ros.retrieval.build.source import Source
from sgr3_ros.sources.datasets.ssg_graphs import read_graphs

TRAINING, VALIDATION = "relationships_train.json", "relationships_validation.json"
"""The subset with 160 labels and 26 predicates, which the paper's baselines are scored on."""
_USUAL_FOLDERS = ("3DSSG_subset", "3DSSG", "3DSSG/3DSSG_subset", "")


class PaperData:
    """Nothing is read before it is asked for, so that a check can go on to other things."""

    def __init__(self, root: Path, graphs: Path | None, every: int = 1) -> None:
        self._root, self._named, self.every = root.expanduser().absolute(), graphs, every

    @cached_property
    def scans(self) -> Path:
        if not self._root.is_dir():
            raise InputError(f"{self._root} is not a folder. Give the 3RScan download.")
        return self._root / "3RScan" if (self._root / "3RScan").is_dir() else self._root

    @cached_property
    def graphs(self) -> Path:
        named = self._named and self._named.expanduser().absolute()
        near = (
            [named.parent if named.is_file() else named]
            if named
            else [self.scans, self.scans.parent]
        )
        for folder in (place / name for place in near for name in _USUAL_FOLDERS):
            if (folder / TRAINING).is_file() and (folder / VALIDATION).is_file():
                return folder
        raise InputError(
            f"There is no folder with {TRAINING} and {VALIDATION} in "
            f"{' or '.join(map(str, near))}. Unpack 3DSSG_subset.zip there, or give --graphs."
        )

    @cached_property
    def training(self) -> Source:
        return read_source(self.scans, self.graphs / TRAINING, None, self.every)

    @cached_property
    def truths(self) -> list[Truth]:
        if not (graphs := read_graphs(self.graphs / VALIDATION)):
            raise InputError(f"{self.graphs / VALIDATION} lists no scan.")
        return [Truth(graphs[scan], self.scans / scan) for scan in sorted(graphs)]
