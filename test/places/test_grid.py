import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from PIL import Image
from support.buildings import picture_of_plan, save_grid

from benchmarks.places import floor_plans
from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import InputError
from sgr3_ros.places.grid import Grid, read_grid
from sgr3_ros.places.nav2 import rooms_of_grid

PLAN = picture_of_plan()


def rooms(path, capsys):
    assert main(["rooms", str(path), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def doors(result):
    return np.array(sorted(doorway["position"][:2] for doorway in result["doorways"]))


def test_three_rooms_in_a_row_and_their_picture(tmp_path, capsys):
    result = rooms(save_grid(tmp_path), capsys)
    assert [room["neighbours"] for room in result["rooms"]] == [[2], [1, 3], [2]]
    assert doors(result) == pytest.approx(np.array([(4, 2), (8, 2)]), abs=0.1)
    assert np.ptp(result["rooms"][1]["outline"], axis=0) == pytest.approx((4, 4, 0), abs=0.15)
    assert main(["rooms", str(tmp_path / "plan.yaml"), "--draw", str(tmp_path / "a.png")]) == 0
    assert "room 2: 15." in capsys.readouterr().out
    assert len(Image.open(tmp_path / "a.png").getcolors(9999)) > 5


@pytest.mark.parametrize(
    ("pixels", "fields"),
    [
        (255 - PLAN, {"negate": 1}),
        (255 - PLAN, {"negate": True, "mode": "Trinary"}),
        (np.dstack([PLAN] * 3), {"name": "plan.png"}),
        (PLAN.astype(np.uint16) * 257, {"name": "plan.png"}),
        (np.select([PLAN == 0, PLAN == 205], [100, 255]).astype(np.uint8), {"mode": "raw"}),
        (
            np.dstack([np.where(PLAN == 205, 254, PLAN), 255 * (PLAN != 205)]).astype(np.uint8),
            {"mode": "scale", "name": "plan.png"},
        ),
        (
            np.dstack([np.where(PLAN == 205, 254, PLAN), 255 - (PLAN == 205)]).astype(np.uint8),
            {"name": "plan.png"},
        ),
        (PLAN, {"free_thresh": 0.25}),  # as Humble's map_saver writes it
        (PLAN.repeat(2, 0).repeat(2, 1), {"resolution": 0.025}),
    ],
)
def test_every_way_to_write_a_grid_gives_the_same(tmp_path, pixels, fields):
    grid = read_grid(save_grid(tmp_path, pixels, **fields))
    assert (grid.free[::-1] == (PLAN == 254)).all()
    assert (grid.occupied[::-1] == (PLAN == 0)).all()


def test_a_turned_origin_turns_the_rooms(tmp_path, capsys):
    result = rooms(save_grid(tmp_path, origin=[10, 0, math.pi / 2]), capsys)
    assert sorted(doors(result)[:, 1]) == pytest.approx([4.5, 8.5], abs=0.1)
    assert doors(result)[:, 0] == pytest.approx([7.5, 7.5], abs=0.1)


def test_furniture_makes_no_rooms(tmp_path, capsys):
    pixels = PLAN.copy()
    pixels[35:55, 30:60] = 0
    pixels[20:80:9, 110:150:9] = 0
    pixels[10:22, 200:220] = 0
    assert len(rooms(save_grid(tmp_path, pixels), capsys)["rooms"]) == 3


def test_a_ring_of_corridors_does_not_cover_the_room_within():
    free = np.zeros((200, 200), bool)
    free[2:-2, 2:-2] = True
    free[40:160, 40:160] = False
    free[42:158, 42:158] = free[40:42, 90:108] = True
    graph, _ = rooms_of_grid(Grid(free=free, occupied=~free, cell_m=0.05, origin=(0, 0, 0)))
    polygons = [Polygon(np.array(room.outline)[:, :2]) for room in graph.rooms.values()]
    holds = sorted(polygon.contains_points([(5, 5), (1, 5)]).tolist() for polygon in polygons)
    assert holds == [[False, True], [True, False]]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"image": "gone.pgm"}, "gone.pgm, which"),
        ({"image": "plan.yaml"}, "not a whole PGM"),
        ({"resolution": 0}, "resolution"),
        ({"origin": [0, 0]}, "origin"),
        ({"mode": "fancy"}, "mode"),
        ({"free_thresh": 0.9}, "free_thresh"),
    ],
)
def test_a_bad_description_is_named(tmp_path, capsys, fields, message):
    assert main(["rooms", str(save_grid(tmp_path, **fields))]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("side", "message"), [(9000, "limit"), (50000, "limit"), (90, "whole")])
def test_a_huge_or_cut_image_is_refused(tmp_path, side, message):
    path = save_grid(tmp_path)
    (tmp_path / "plan.pgm").write_bytes(b"P5\n%d %d\n255\nabc" % (side, side))
    with pytest.raises(InputError, match=message):
        read_grid(path)


@given(st.integers(0, 10**6), st.integers(1, 70), st.sampled_from([0, 0.02, 0.4, 1]))
def test_any_grid_gives_a_sound_graph(seed, side, share):
    free = np.random.default_rng(seed).random((side // 6 + 1, 8)) >= share
    free = free.repeat(6, 0).repeat(6, 1)[:side]
    graph, plan = rooms_of_grid(Grid(free=free, occupied=~free, cell_m=0.25, origin=(0, 0, 0)))
    assert set(np.unique(plan.floors[0].rooms)) - {0} == graph.rooms.keys()
    for room in graph.rooms.values():
        assert len(room.outline) >= 3
        assert all(room.id in graph.rooms[other].neighbours for other in room.neighbours)
    assert all(
        b in graph.rooms[a].neighbours for a, b in (d.rooms for d in graph.doorways.values())
    )


@pytest.mark.slow
def test_real_floor_plans(data):
    precision, recall = floor_plans(data / "floor-plans").mean(axis=0)
    assert precision >= 0.9 and recall >= 0.88
