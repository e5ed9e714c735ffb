"""Edits while another writer holds the map."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
from support.world import World, dining_room, labels, world_settings

from sgr3_ros.api import open_map
from sgr3_ros.core.errors import InputError, UnavailableError
from sgr3_ros.graph.edit_requests import read_request
from sgr3_ros.runtime.handover import correct_map
from sgr3_ros.runtime.mapper import Mapper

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
