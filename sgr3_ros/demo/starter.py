"""The small knowledge base that the demo retrieves from."""

from __future__ import annotations

import hashlib
import logging
from dataclasses import replace
from pathlib import Path

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.settings import Settings
from sgr3_ros.demo import STARTER
from sgr3_ros.models.cache import cache_dir
from sgr3_ros.retrieval.build.building import build_base, read_source
from sgr3_ros.retrieval.manifest import VERSION, encoder_name

log = logging.getLogger(__name__)


def starter_base(settings: Settings) -> Path:
    """The base's folder in the cache, built on first use for each encoder and patch grid."""
    # Named without this installation's path, so that all installations share one base.
    scenes = [replace(scene, id=scene.name) for scene in read_source(STARTER).scenes]
    recipe = (VERSION, encoder_name(settings), settings.retrieval.grid, [s.id for s in scenes])
    folder = cache_dir() / f"starter-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    if not folder.exists():
        log.info("Building the starter base from %d rendered rooms, once.", len(scenes))
    if broken := build_base(scenes, folder, settings).broken:
        raise Sgr3Error(f"{next(iter(broken.values()))} Install sgr3_ros again.")
    return folder
