"""The fixture is the scripted dining room with depth, two key frames, a record and three edits."""

import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.world import Thing, World, dining_room, labels, named, triplets, world_settings

from sgr3_ros.api import open_map
from sgr3_ros.cli.main import main
from sgr3_ros.graph.edits import RenameObject
from sgr3_ros.mapping.store.database import Store, StoreError, read_records
from sgr3_ros.mapping.store.folder import read_map
from sgr3_ros.runtime.mapper import Mapper

FORMAT_1 = Path(__file__).parents[1] / "fixtures/map-format-1"


def without_sessions(graph):
    """What format 1 had."""
    return (
        (graph.map_id, graph.revision, graph.frame_id, graph.up, graph.aliases, graph.relations),
        [replace(item, piece=0, room="", room_id=None) for item in graph.objects.values()],
        [replace(keyframe, session=0, piece=0, room="") for keyframe in graph.keyframes.values()],
    )


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "map")


def test_a_map_of_format_1_opens_whole(folder):
    written = open_map(folder).graph
    assert labels(written) == ["chair", "chair", "lamp", "mug", "table"]
    assert written.find(6) == named(written, "lamp")
    assert all((folder / keyframe.image).is_file() for keyframe in written.keyframes.values())
    assert list(read_records(folder)) == [((1, 2), {"calls": [{"prompt": "p", "reply": "r"}]})]
    with closing(Mapper(world_settings(), folder)) as mapper:
        assert without_sessions(mapper.graph) == without_sessions(written)
        assert [session.id for session in mapper.graph.sessions.values()] == [1]


def test_a_map_of_format_1_is_continued_with_its_ids_and_corrections(folder):
    things = [*dining_room(), Thing("lamp", 3, 1), Thing("box", 16, 1)]
    before, world = open_map(folder).graph, World(things, depth=True, run="second")
    with closing(Mapper(world_settings(), folder, world)) as mapper:
        mapper.process(world.window(2))
    assert mapper.graph.objects.keys() == before.objects.keys()
    assert triplets(mapper.graph) == [("mug", "lying on", "table")]
    assert 3 in {sighting.keyframe for sighting in named(mapper.graph, "mug").sightings}


def version(folder):
    with closing(sqlite3.connect(folder / "map.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_reading_changes_nothing_and_the_first_write_migrates(folder):
    def content():
        return {file: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}

    before, written = content(), open_map(folder).graph
    assert main(["sessions", str(folder)]) == 0
    with closing(Mapper(world_settings(), folder)) as mapper:
        assert content() == before
        mapper.edit(RenameObject(1, "desk"))
    assert version(folder) == 2
    with closing(Mapper(world_settings(), folder)) as reopened:
        assert reopened.graph == mapper.graph
    assert mapper.graph.relations == written.relations
    for key, item in written.objects.items():
        assert mapper.graph.objects[key].position == item.position


def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    return child.exitcode


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_full_disk_leaves_a_map_of_format_1_as_it_was(folder):
    def work():
        mapper = Mapper(world_settings(), folder)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
        with pytest.raises(StoreError, match="free space"):
            mapper.edit(RenameObject(1, "desk"))

    before = (folder / "map.sqlite").read_bytes()
    assert (in_a_child(work), version(folder)) == (0, 1)
    assert (folder / "map.sqlite").read_bytes() == before


def grids(folder):
    with closing(Store(folder, create=False)) as store:
        map = read_map(store, folder)
        return np.array([map.patches(key).grid for key in map.keyframes])


def rename(folder, label):
    with closing(Mapper(world_settings(), folder)) as mapper:
        mapper.edit(RenameObject(1, label))


def size(folder):
    return (folder / "map.sqlite").stat().st_size


def test_a_migrated_map_shrinks_and_its_patches_read_the_same(folder):
    before = grids(folder)
    rename(folder, "desk")
    assert size(folder) < size(FORMAT_1)
    assert np.array_equal(grids(folder), before)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("fault", "code"), [(die, -signal.SIGKILL), (fill_the_disk, 0)])
def test_shrinking_that_was_stopped_loses_nothing_and_is_finished_later(folder, fault, code):
    def work():
        repack = Store._repack

        def failing(store, kind, key):
            repack(store, kind, key)
            if (kind, key) == ("patches", 2):
                fault()

        Store._repack = failing
        Mapper(world_settings(), folder).edit(RenameObject(1, "desk"))

    before = grids(folder)
    assert in_a_child(work) == code
    assert size(folder) >= size(FORMAT_1)
    with closing(Mapper(world_settings(), folder)) as mapper:
        assert mapper.graph.objects[1].label == "desk"
    rename(folder, "bench")
    assert size(folder) < size(FORMAT_1)
    assert np.array_equal(grids(folder), before)


def test_the_space_of_deleted_rows_is_given_back(tmp_path):
    with closing(Store(tmp_path)) as store:
        empty = size(tmp_path)
        store.write({("lead_in", 1): bytes(200_000)})
        store.write({("lead_in", 1): None})
    assert size(tmp_path) == empty
