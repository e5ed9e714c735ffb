"""The fixture is the scripted dining room with depth, two key frames, a record and three edits."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from support.world import Thing, World, dining_room, labels, named, triplets, world_settings

from sgr3_ros.api import open_map
from sgr3_ros.mapper import Mapper
from sgr3_ros.mapping.store.database import read_records

FORMAT_1 = Path(__file__).parents[1] / "fixtures/map-format-1"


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
        assert mapper.graph == written


def test_a_map_of_format_1_is_continued_with_its_ids_and_corrections(folder):
    things = [*dining_room(), Thing("lamp", 3, 1), Thing("box", 16, 1)]
    before, world = open_map(folder).graph, World(things, depth=True, run="second")
    with closing(Mapper(world_settings(), folder, world)) as mapper:
        mapper.process(world.window(2))
    assert mapper.graph.objects.keys() == before.objects.keys()
    assert triplets(mapper.graph) == [("mug", "lying on", "table")]
    assert len(named(mapper.graph, "mug").sightings) == 3
