from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.buildings import STOREY_M, Walk, save_grid, whole_walk

from sgr3_ros.core.errors import InputError
from sgr3_ros.graph.model import GeometrySources
from sgr3_ros.places.edits import MergeRooms, NameRoom, RetypeRoom
from sgr3_ros.places.grid import at, read_grid
from sgr3_ros.places.layers import Layers
from sgr3_ros.places.roadmap import roadmap


class Stored:
    """Layers that are reopened from their rows before each step."""

    def __init__(self):
        self.rows = {}

    def __call__(self, graph, walk, *edits, settle=True, grid=None):
        self.layers = Layers({key: row for key, row in self.rows.items() if row is not None})
        for edit in edits:
            self.layers.edit(edit)
        if grid:
            self.layers.use_grid(*grid)
        result = self.layers.apply(graph, walk, settle=settle)
        self.written = self.layers.take_rows()
        self.rows |= self.written
        return result


def homes(graph):
    return {key: thing.room_id for key, thing in graph.objects.items()}


def test_rooms_doorways_and_what_is_in_them():
    walk, layers = whole_walk(), Stored()
    graph = layers(walk.graph(), walk)
    kitchen, first, second, picture = homes(graph).values()
    assert [graph.rooms[key].type for key in (kitchen, first, second)] == ["kitchen"] + 2 * [
        "bedroom"
    ]
    assert len(graph.rooms) == 3 and first != second and picture == kitchen
    assert graph.objects[4].room == "kitchen"
    assert set(graph.rooms[first].neighbours) == {kitchen, second}
    doors = sorted(doorway.position for doorway in graph.doorways.values())
    assert np.array(doors) == pytest.approx(np.array([(4, 2, 0), (8, 2, 0)]), abs=0.2)
    assert layers(walk.graph(), walk) == graph
    assert not layers.written


def test_a_room_seen_only_through_its_door_is_its_own_and_the_unseen_is_not_free():
    walk, layers = Walk().visit(0), Stored()
    graph = layers(walk.graph(), walk)
    floor = layers.layers.plan.floors[0]
    here, there, unseen = floor.grid.cells([(2, 1), (6, 2), (4.5, 0.4)])
    assert 0 != at(floor.rooms, here) != at(floor.rooms, there) != 0
    assert at(floor.grid.free, there) and not at(floor.grid.free, unseen)
    assert graph.doorways


@pytest.mark.slow
def test_ids_and_names_last_as_the_map_grows_and_its_frame_moves():
    walk, layers = Walk().visit(0).visit(1), Stored()
    early = layers(walk.graph(), walk)
    layers(
        walk.graph(),
        walk,
        NameRoom(homes(early)[2], " Lab  2 "),
        RetypeRoom(homes(early)[1], "Bar"),
    )
    turn = Rotation.from_euler("zx", (140, 90), degrees=True)
    late = layers(walk.visit(2).graph(turn, (30, -7, 2), 1.2), walk)
    assert homes(early).items() <= homes(late).items()
    assert late.rooms[homes(late)[2]].name == "Lab 2"
    assert late.objects[1].room == "bar"
    assert {k: d.rooms for k, d in early.doorways.items()} == {
        k: d.rooms for k, d in late.doorways.items()
    }


@pytest.mark.slow
def test_rooms_keep_their_ids_when_all_key_frames_are_replaced():
    walk, layers = whole_walk(), Stored()
    early = layers(walk.graph(), walk)
    old = list(walk.views)
    walk.visit(2).visit(1).visit(0)
    for key in old:
        del walk.views[key]
    assert homes(layers(walk.graph(), walk)) == homes(early)


@pytest.mark.slow
def test_a_merge_lasts_and_the_old_id_resolves():
    walk, layers = whole_walk(), Stored()
    _, first, second, _ = homes(layers(walk.graph(), walk)).values()
    merged = layers(walk.graph(), walk, NameRoom(second, "suite"), MergeRooms(second, first))
    later = layers(walk.visit(2).visit(1).graph(), walk)
    for graph in (merged, later):
        assert homes(graph)[3] == first and graph.room_aliases == {second: first}
        assert len(graph.rooms) == 2 and len(graph.doorways) == 1
        assert graph.rooms[first].name == "suite"
        assert np.ptp(graph.rooms[first].outline, axis=0)[0] > 7.5
    assert layers(walk.graph(), walk, NameRoom(second, "")).rooms[first].name == ""


@pytest.mark.slow
def test_named_rooms_stay_apart_though_the_wall_between_them_goes(tmp_path):
    walk, layers = whole_walk(), Stored()
    _, first, second, _ = homes(layers(walk.graph(), walk)).values()
    layers(walk.graph(), walk, NameRoom(first, "mine"), NameRoom(second, "yours"))
    grid = read_grid(save_grid(tmp_path))
    free = grid.free.copy()
    free[10:90, 160:180] = True
    graph = layers(walk.graph(), walk, grid=(replace(grid, free=free, occupied=~free),))
    assert [graph.rooms[homes(graph)[key]].name for key in (2, 3)] == ["mine", "yours"]
    door, opening = graph.doorways.values()
    assert (door.open, opening.open, {*opening.rooms}) == (False, True, {first, second})
    assert (door.width, opening.width) == pytest.approx((0.9, 4), abs=0.1)
    assert second in graph.rooms[first].neighbours


def test_bad_edits_change_nothing():
    walk, layers = Walk().visit(0), Stored()
    graph = layers(walk.graph(), walk, settle=True)
    graph = layers(graph, walk, NameRoom(1, "lab"))
    for edit in (NameRoom(99, "x"), NameRoom(2, "LAB"), NameRoom(1, "x" * 81), MergeRooms(1, 1)):
        with pytest.raises(InputError):
            layers.layers.edit(edit)
    assert layers.layers.apply(graph, walk) == graph and not layers.layers.take_rows()


def test_an_edit_of_an_object_changes_no_room_and_reuses_the_others():
    walk, layers = Walk().visit(0).visit(1), Stored()
    graph = layers(walk.graph(), walk)
    moved = replace(graph.objects[1], label="bathtub", position=(6, 1, 0), room_id=None)
    after = layers(replace(graph, objects=graph.objects | {1: moved}), walk, settle=False)
    assert (after.rooms, homes(after)) == (graph.rooms, homes(graph))
    assert after.objects[2] is graph.objects[2]


def test_one_more_key_frame_does_not_divide_the_floor_again():
    walk, layers = Walk().visit(0).visit(1), Stored()
    layers(walk.graph(), walk)
    graph = layers(walk.look(2, 2, 45).graph(), walk, settle=False)
    assert list(layers.written) == ["keyframe/21"]
    assert graph.keyframes[21].room == "kitchen"


def test_without_positions_rooms_come_from_the_key_frames_and_keep_their_ids_with_them():
    walk, layers = Walk().visit(0).visit(1), Stored()
    graph = layers(walk.graph(poses=False), walk)
    assert [(r.type, r.outline, r.neighbours) for r in graph.rooms.values()] == [
        ("kitchen", None, (2,)),
        ("bedroom", None, (1,)),
    ]
    assert homes(layers(walk.graph(), walk)) == homes(graph) == {1: 1, 2: 2, 4: 1}


def test_without_positions_two_bedrooms_are_two():
    walk = Walk().visit(1).visit(0).visit(2)
    graph = Stored()(walk.graph(poses=False), walk)
    assert homes(graph)[2] != homes(graph)[3]


@pytest.mark.slow
def test_stairs_join_floors():
    walk = Walk().visit(0).look(2, 2, 0, STOREY_M / 2).visit(0, STOREY_M)
    graph = Stored()(walk.graph(), walk)
    joined = [[graph.rooms[key] for key in doorway.rooms] for doorway in graph.doorways.values()]
    ((low, high),) = (rooms for rooms in joined if rooms[0].floor != rooms[1].floor)
    assert (low.floor, high.floor, low.type) == (0, 1, "kitchen")
    assert high.outline[0][2] == pytest.approx(STOREY_M, abs=0.05)


def test_a_stairwell_is_neither_the_floor_nor_driven_into():
    walk, layers = Walk().visit(0), Stored()
    for position, turn, points, _ in walk.views.values():
        x, y, z = (points @ turn.T + position).T
        well = (abs(x - 3) < 0.8) & (y < 1.2) & (z < 0.01)
        points[well] *= 1.3 + 0.3 * (x[well, None] - 2.2)
    layers(walk.graph(), walk)
    floor = layers.layers.plan.floors[0]
    assert floor.height_m == pytest.approx(0, abs=0.03)
    clear = roadmap(floor.grid, 0.2).clear
    assert at(clear, floor.grid.cells([(3, 0.5), (0.7, 2)])).tolist() == [False, True]


@pytest.mark.slow
def test_noisy_depth_still_shows_the_rooms():
    walk, rng = whole_walk(), np.random.default_rng(0)
    for _, _, points, _ in walk.views.values():
        points[:] *= rng.normal(1, 0.04) + rng.normal(0, 0.06, (len(points), 1))
    estimated = GeometrySources(poses="estimated", depth="estimated")
    graph = Stored()(replace(walk.graph(), geometry=estimated), walk)
    assert len({homes(graph)[key] for key in (1, 2, 3)}) == len(graph.rooms) == 3


@pytest.mark.slow
def test_the_robots_map_is_used_only_in_its_own_frame(tmp_path, caplog):
    walk, grid = Walk().visit(0), read_grid(save_grid(tmp_path))
    for frame, is_used in (("map", True), ("other", False)):
        layers = Stored()
        layers(walk.graph(), walk, grid=(grid, frame))
        layers(walk.visit(0).graph(), walk)
        floor = layers.layers.plan.floors[0]
        assert at(floor.grid.free, floor.grid.cells((11, 3.5))) == is_used
    assert "it is in the frame other" in caplog.text
