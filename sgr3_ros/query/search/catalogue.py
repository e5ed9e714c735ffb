"""Every key frame's regions in one FAISS index."""

from __future__ import annotations

import hashlib
import json
import logging
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
from scipy.special import expit

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.frame import Floats, decode_jpeg
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Box
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.saved.pictures import Pictures
from sgr3_ros.mapping.store.database import read_rows
from sgr3_ros.models.cache import cache_dir
from sgr3_ros.models.detectors import OpenDetector
from sgr3_ros.models.regions import Regions
from sgr3_ros.perception.detectors.labels import Labels

log = logging.getLogger(__name__)

_SAMPLE = 300
"""So many key frames tell the range of each dimension, for the index's eight bits."""


class Hit(NamedTuple):
    keyframe: int
    box: Box
    score: float


class Catalogue:
    """Key frames from another generator, or from an earlier release, are looked at once, now."""

    def __init__(
        self, graph: SceneGraph, folder: Path, settings: Settings, dimensions: int
    ) -> None:
        self._settings, self._pictures, self._dimensions = settings, Pictures(folder), dimensions
        stored, model = read_rows(folder, "regions"), settings.embedded.open_detector
        keys = [key for key, keyframe in graph.keyframes.items() if keyframe.image]
        rows = {key: stored[key] for key in keys if key in stored and self._unpacked(stored[key])}
        if lacking := [key for key in keys if key not in rows]:
            views = read_rows(folder, "view")
            lacking = [
                k for k in lacking if json.loads(views.get(k, b"{}")).get("perception") != "spared"
            ]
            rows |= {key: row for key in lacking if (row := self._made(key, model, len(lacking)))}
        self.keyframes = len(rows)
        self._index = faiss.IndexScalarQuantizer(
            dimensions + 1, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT
        )
        sample = filter(None, map(self._unpacked, [*rows.values()][:: len(rows) // _SAMPLE + 1]))
        if vectors := [regions.vectors for regions in sample]:
            self._index.train(np.concatenate(vectors))
        places = [np.zeros((0, 5))]
        for key, row in rows.items():
            if regions := self._unpacked(row):
                self._index.add(regions.vectors)
                places.append(np.insert(regions.boxes.astype(float), 0, key, axis=1))
        self._places = np.concatenate(places)

    def best(self, phrase: Floats, count: int) -> list[Hit]:
        if not len(self._places):
            return []
        query = np.append(phrase, 1).astype(np.float32)[None]
        (logits,), (rows,) = self._index.search(query, min(count, len(self._places)))
        places = self._places[rows].round(4).tolist()
        return [
            Hit(int(key), (left, top, right, bottom), float(score))
            for (key, left, top, right, bottom), score in zip(places, expit(logits), strict=True)
        ]

    def _unpacked(self, row: bytes) -> Regions | None:
        return Regions.unpack(row, self._settings.embedded.open_detector, self._dimensions)

    def _made(self, key: int, model: str, of_so_many: int) -> bytes:
        """It is kept in the cache, since only mapping and edits write to a map."""
        jpeg = self._pictures.read_unchecked(key)
        file = cache_dir() / "regions" / hashlib.sha256(model.encode() + jpeg).hexdigest()[:32]
        with suppress(OSError):
            if self._unpacked(row := file.read_bytes()):
                return row
        if (image := decode_jpeg(jpeg)) is None:
            return b""
        if "_detector" not in vars(self):
            log.info("Looking at up to %d key frames first. That is done once.", of_so_many)
        row = self._detector.detect([image])[0][1].pack(model)
        with suppress(OSError, Sgr3Error):  # it costs time only
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, row)
        return row

    @cached_property
    def _detector(self) -> OpenDetector:
        settings, own = self._settings, self._settings.embedded
        phrases, device = Labels.of(settings.generation).phrases, settings.generation.device
        return OpenDetector(
            own.open_detector, device, settings.runtime, own.detector_pixels, phrases
        )
