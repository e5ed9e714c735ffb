"""Maps that releases have written. `test/fixtures/README.md` says what each holds."""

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
from support.faults import in_a_child
from support.world import Thing, World, dining_room, labels, named, triplets, world_settings

from sgr3_ros.api import open_map
from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import StoreError
from sgr3_ros.graph.edits import RenameObject, Undo
from sgr3_ros.mapping.journal import read_journal
from sgr3_ros.mapping.saved.folder import read_map
from sgr3_ros.mapping.shape import box_around
from sgr3_ros.mapping.store.database import Store, read_records
from sgr3_ros.runtime.keeper import Keeper
from sgr3_ros.runtime.mapper import Mapper

FORMAT_1 = Path(__file__).parents[1] / "fixtures/map-format-1"
FORMAT_2 = FORMAT_1.with_name("map-format-2")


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
    assert version(folder) == 3
    with closing(Mapper(world_settings(), folder)) as reopened:
        assert reopened.graph == mapper.graph
    assert mapper.graph.relations == written.relations
    for key, item in written.objects.items():
        assert mapper.graph.objects[key].position == item.position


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
        map = read_map(store)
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


@pytest.fixture
def two_days(tmp_path):
    return shutil.copytree(FORMAT_2, tmp_path / "map")


def test_a_map_of_format_2_opens_whole_and_its_first_edit_changes_only_what_it_names(two_days):
    written, history = open_map(two_days).graph, [e.summary for e in read_journal(two_days)]
    assert {"grandma's mug", "slippers"} <= {*labels(written)} and len(history) == 14
    with closing(Keeper(world_settings(), two_days)) as keeper:
        assert keeper.graph == written and version(two_days) == 2
        keeper.edit(RenameObject(29, "couch"))
    assert version(two_days) == 3
    with closing(Keeper(world_settings(), two_days)) as keeper:
        graph = keeper.graph
    assert {**graph.objects, 29: written.objects[29]} == written.objects
    assert graph.objects[29].position == written.objects[29].position
    assert (graph.relations, graph.rooms, graph.keyframes) == (
        written.relations,
        written.rooms,
        written.keyframes,
    )


def test_every_edit_of_format_2_can_be_undone(two_days):
    with closing(Keeper(world_settings(), two_days)) as keeper:
        for _ in range(12):
            keeper.edit(Undo())
    graph = keeper.graph
    assert all(entry.undone for entry in read_journal(two_days))
    assert [graph.objects[key].label for key in (9, 85, 119)] == ["cup", "box", "chair"]
    assert [room.type for room in graph.rooms.values()] == ["bedroom", "living room"]


def test_dropping_day_2_of_format_2_keeps_what_day_1_gave_up_for_it(two_days):
    written = open_map(two_days).graph
    first_day = {e.object_id for e in written.events if e.session == 1} & written.objects.keys()
    assert any(min(s.keyframe for s in written.objects[key].sightings) > 9 for key in first_day)
    with closing(Keeper(world_settings(), two_days)) as keeper:
        keeper.drop_session(2)
        assert first_day <= keeper.graph.objects.keys() and list(keeper.graph.sessions) == [1]
        assert all(keeper.graph.objects[key].position for key in (9, 29))
        keeper.restore_session(2)
    assert replace(keeper.graph, revision=0) == replace(written, revision=0)


def test_a_rename_moves_no_box_that_an_earlier_release_fitted(folder, monkeypatch):
    before = open_map(folder).graph.objects[1]
    monkeypatch.setattr(
        "sgr3_ros.mapping.space.box_around", lambda points, *_: box_around(points + 1)
    )
    rename(folder, "desk")
    after = open_map(folder).graph.objects[1]
    assert (after.position, after.size) == (before.position, before.size)
