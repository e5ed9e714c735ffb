import numpy as np
import pytest

from sgr3_ros.core.geometry import turned
from sgr3_ros.places.grid import Grid
from sgr3_ros.places.plan import Floor
from sgr3_ros.places.squaring import squared

HEADING = 0.4
AXES = turned(HEADING)[:2, :2]


def floor_with(is_room):
    nothing = np.zeros((200, 200), bool)
    grid = Grid(free=nothing, occupied=nothing, cell_m=0.05, origin=(-5, -5, 0))
    x, y = (grid.places(np.argwhere(~nothing)) @ AXES).T
    return Floor(height_m=0, grid=grid, walls=nothing, rooms=is_room(x, y).reshape(200, 200) * 1)


def wall(x, y, is_along_y, length):
    return (*AXES @ (x, y), 1.2, HEADING + is_along_y * np.pi / 2, length)


WALLS = [wall(-2.5, 0, 1, 3), wall(2.5, 1, 1, 1), wall(0, -2, 0, 4), wall(1, 2, 0, 2)]


def test_a_blob_between_four_walls_is_their_rectangle():
    blob = floor_with(lambda x, y: (x / 2.4) ** 4 + (y / 1.9) ** 4 < 1)
    aslant = (0, 0, 1.2, HEADING + 0.3, 3)
    corners = np.round(squared(blob, 1, [*WALLS, aslant]) @ AXES, 1)
    assert corners.tolist() == [[-2.5, -2], [2.5, -2], [2.5, 2], [-2.5, 2]]


def test_an_inner_corner_is_kept():
    ell = floor_with(lambda x, y: (abs(x) < 2.4) & (abs(y) < 1.9) & ((x < 0.4) | (y > 0.1)))
    corners = squared(ell, 1, [*WALLS, wall(0.5, -1, 1, 2), wall(1.5, 0, 0, 2)]) @ AXES
    assert len(corners) == 6
    assert np.linalg.norm(corners - (0.5, 0), axis=1).min() == pytest.approx(0, abs=0.01)


def test_a_room_that_is_not_square_keeps_the_outline_that_was_seen():
    wedge = floor_with(lambda x, y: (x > -2.5) & (y > -2) & (x / 2.5 + y / 2 < 0))
    assert squared(wedge, 1, WALLS) is None
