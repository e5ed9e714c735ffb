import itertools

import pytest
from support.world import world_settings

from sgr3_ros.runtime.mapper import Mapper


@pytest.fixture
def open_mapper(tmp_path):
    opened, numbers = [], itertools.count()

    def open_one(generator, folder=None, **overrides):
        folder = folder or tmp_path / f"map{next(numbers)}"
        opened.append(Mapper(world_settings(**overrides), folder, generator))
        return opened[-1]

    yield open_one
    for mapper in opened:
        mapper.close()
