"""Lets a map go on without its damaged files. They are moved aside, and nothing is deleted."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from sgr3_ros.core.errors import InputError, StoreError
from sgr3_ros.core.map_files import DAMAGED, GRAPH, SPOOL, STORE
from sgr3_ros.core.settings import load_settings
from sgr3_ros.mapping.revision import revise_after_edit
from sgr3_ros.mapping.saved.folder import MapFolder, set_aside
from sgr3_ros.runtime.delivery.spool import Spool, SpoolWriteError
from sgr3_ros.runtime.writer import MapWriter


def repair(path: Path) -> list[str]:
    """A sentence for each file. The store itself cannot be done without."""
    if not any((path / name).exists() for name in (STORE, GRAPH, SPOOL)):
        raise InputError(f"{path} holds no map. Give a folder that `sgr3 run --map` wrote.")
    told = _repair_spool(path)
    if (path / STORE).exists() or (path / GRAPH).exists():
        with closing(MapFolder(path)) as folder:
            told += _repair_map(folder)
        MapWriter(load_settings(), path).close()  # which writes graph.json
    return [*told, f"What was damaged is in {path / DAMAGED}."] if told else []


def _repair_spool(path: Path) -> list[str]:
    try:
        if (path / SPOOL).exists():
            with closing(Spool(path / SPOOL)) as spool:
                for key in spool.keys():  # noqa: SIM118
                    spool.packet(key)
    except SpoolWriteError:
        raise
    except StoreError:
        set_aside(path / SPOOL, path)
        return [f"{SPOOL} was damaged. The views that waited in it will not be mapped."]
    return []


def _repair_map(folder: MapFolder) -> list[str]:
    map, told = folder.read(), []
    try:
        is_missing = folder.saved_revision(map) is None
    except StoreError:
        is_missing = True
        for file in (folder.path / GRAPH, *folder.pictures.others(map.keyframes)):
            set_aside(file, folder.path)
    told += [f"{GRAPH} is written anew from {STORE}."] * is_missing
    lost = [
        keyframe for keyframe in map.keyframes.values() if not folder.pictures.is_sound(keyframe)
    ]
    for keyframe in lost:
        set_aside(folder.pictures.path(keyframe.id), folder.path)
        keyframe.has_picture = False
        told.append(f"Key frame {keyframe.id} goes on without its picture. Its objects stay.")
    if lost:
        revise_after_edit(map)
        map.header.revision += 1
        folder.store.write(map.take_rows())
    return told
