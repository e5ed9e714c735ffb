"""Edits of rooms share the journal of all edits."""

import pytest
from support.buildings import map_building

from sgr3_ros.api import open_map
from sgr3_ros.cli.main import main


@pytest.mark.slow
def test_a_merge_of_rooms_is_undone_whole(tmp_path, capsys):
    map_building(tmp_path)
    before = open_map(tmp_path).graph
    first, second = map(str, next(iter(before.doorways.values())).rooms)
    edit = ["edit", str(tmp_path)]
    assert main([*edit, "merge", first, second, "--room"]) == 0
    assert len(open_map(tmp_path).graph.rooms) == 2
    stale = ["--revision", str(before.revision)]
    assert main([*edit, "rename", second, "den", "--room", *stale]) == 2
    assert "corrected after revision" in capsys.readouterr().err
    assert main([*edit, "undo"]) == 0
    after = open_map(tmp_path).graph
    assert (after.rooms, after.doorways) == (before.rooms, before.doorways)
    assert after.objects == before.objects


@pytest.mark.slow
def test_a_merge_of_rooms_is_undone_after_more_mapping(tmp_path):
    before, edit = map_building(tmp_path), ["edit", str(tmp_path)]
    first, second = map(str, next(iter(before.doorways.values())).rooms)
    assert main([*edit, "rename", first, "den", "--room"]) == 0
    assert main([*edit, "merge", first, second, "--room"]) == 0
    assert len(map_building(tmp_path).rooms) == 2
    assert main([*edit, "undo"]) == 0
    after = open_map(tmp_path).graph
    assert {key: room.name for key, room in after.rooms.items() if room.name} == {int(first): "den"}
    assert [o.room_id for o in after.objects.values()] == [
        o.room_id for o in before.objects.values()
    ]
    assert after.rooms.keys() == before.rooms.keys() and not after.room_aliases
    assert main([*edit, "undo"]) == 0
