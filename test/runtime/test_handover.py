"""Edits while another writer holds the map."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial

import pytest
from support.world import World, dining_room, labels, world_settings

from sgr3_ros.api import open_map
from sgr3_ros.core.errors import InputError, StoreError, UnavailableError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.graph import edits
from sgr3_ros.graph.edit_requests import read_request
from sgr3_ros.mapping.journal import read_journal
from sgr3_ros.places.edits import NameRoom
from sgr3_ros.runtime.handover import correct_map
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.runtime.writer import MapWriter

RENAME = read_request({"action": "rename", "id": 2, "label": "pen pot"})


@pytest.fixture
def writer(tmp_path):
    world = World(dining_room())
    with closing(Mapper(world_settings(), tmp_path, world)) as mapper:
        mapper.process(world.window(0, 1))
        mapper.save()
        yield mapper


def served(writer, folder, request):
    with ThreadPoolExecutor(1) as pool:
        asked, changes = pool.submit(correct_map, folder, request), []
        while wait([asked], 0.01).not_done:
            changes += filter(None, [writer.tick()])
        return asked.result(), changes


def test_the_writer_makes_the_edit_and_reports_what_changed(writer, tmp_path):
    outcome, (changes,) = served(writer, tmp_path, RENAME)
    assert (outcome.message, changes.updated_objects) == ("Renamed cup 2 to pen pot 2.", (2,))
    assert open_map(tmp_path).graph.objects[2].label == "pen pot"
    with pytest.raises(InputError, match="no object 99"):
        served(writer, tmp_path, read_request({"action": "delete", "id": 99}))
    assert list((tmp_path / "edits").iterdir()) == []


def test_an_edit_that_was_given_up_is_never_made(writer, tmp_path):
    with pytest.raises(UnavailableError, match="nothing was changed"):
        correct_map(tmp_path, RENAME, patience_s=0.1)
    left = tmp_path / "edits" / "1.request"  # by an asker that was killed
    left.write_text(RENAME.model_dump_json())
    os.utime(left, (0, 0))
    assert writer.tick() is None
    assert "cup" in labels(writer.graph)
    assert not left.exists()


def test_the_asker_takes_over_if_the_writer_stops(writer, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(correct_map, tmp_path, RENAME)
        while not any(tmp_path.glob("edits/*.request")):
            assert wait([asked], 0.01).not_done
        writer.close()
        asked.result()
    assert "pen pot" in labels(open_map(tmp_path).graph)


def test_an_edit_whose_answer_cannot_be_written_is_still_reported_as_made(
    writer, tmp_path, monkeypatch
):
    def full_for_replies(path, content):
        if path.suffix == ".reply":
            raise StoreError("The disk is full.")
        write_atomically(path, content)

    monkeypatch.setattr("sgr3_ros.runtime.handover.write_atomically", full_for_replies)
    monkeypatch.setattr("sgr3_ros.runtime.handover._ANSWER_S", 0.05)
    outcome, _ = served(writer, tmp_path, RENAME)
    assert outcome.revision == writer.graph.revision and len(read_journal(tmp_path)) == 1


def test_parallel_edits_wait_their_turn(writer, tmp_path):
    writer.close()
    requests = [
        read_request({"action": "rename", "id": n % 4 + 1, "label": f"{n}"}) for n in range(8)
    ]
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(partial(correct_map, tmp_path), requests))
    assert len({outcome.revision for outcome in outcomes}) == len(read_journal(tmp_path)) == 8


def test_a_run_waits_for_an_edit(writer, tmp_path):
    writer.close()
    with ThreadPoolExecutor(1) as pool:
        with closing(MapWriter(world_settings(), tmp_path)):
            starting = pool.submit(Mapper, world_settings(), tmp_path)
            assert wait([starting], 0.7).not_done
        starting.result().close()


def test_an_edit_without_room_for_the_graph_changes_nothing(writer, tmp_path):
    writer.close()
    (tmp_path / ".graph.json.partial").symlink_to("/dev/full")
    with pytest.raises(StoreError, match=r"graph\.json: No space left"):
        correct_map(tmp_path, RENAME)
    assert not read_journal(tmp_path) and "cup" in labels(open_map(tmp_path).graph)


@pytest.mark.parametrize(
    "edit",
    [
        edits.RenameObject(99, "mug"),
        edits.RenameObject(2, ""),
        edits.AddRelation(1, "standing on", 2),
        edits.SplitObject(2, (1, 2)),
        edits.Undo(),
        NameRoom(9, "den"),
    ],
)
def test_a_refused_edit_does_not_read_the_map_again(writer, edit, monkeypatch):
    monkeypatch.delattr(MapWriter, "_read")
    with pytest.raises(InputError):
        writer.edit(edit)
