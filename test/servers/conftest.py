from contextlib import closing

import pytest
from support.world import World, dining_room, world_settings

from sgr3_ros.runtime.mapper import Mapper


@pytest.fixture
def grow(tmp_path):
    """Maps more views of a dining room: table 1, cup 2, and chairs 3 and 4."""
    world = World(dining_room(), depth=True)

    def add(*steps):
        with closing(Mapper(world_settings(), tmp_path / "map", world)) as mapper:
            mapper.process(world.window(*steps))
            mapper.finish()

    add.world = world
    return add


@pytest.fixture
def folder(grow, tmp_path):
    grow(0, 1)
    return tmp_path / "map"
