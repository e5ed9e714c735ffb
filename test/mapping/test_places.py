from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.world import Thing, World, dining_room, labels, named, triplets

from sgr3_ros.core.frame import Window


def tour(mapper, world, *steps):
    return [mapper.process(world.window(step)) for step in steps]


def test_objects_get_a_position_and_a_size(open_mapper):
    world = World(dining_room(), depth=True)
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1)
    table = named(mapper.graph, "table")
    assert table.position == pytest.approx(world.position(world.things[0]), abs=0.03)
    assert sorted(table.size) == pytest.approx([0.01, 0.375, 0.5], abs=0.06)
    assert Rotation.from_quat(table.orientation).apply([0, 0, 1]) == pytest.approx(
        [0, -1, 0], abs=1e-4
    )
    assert (mapper.graph.frame_id, mapper.graph.up) == ("map", (0, -1, 0))


def test_no_position_is_invented_from_colour(open_mapper):
    world = World(dining_room())
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1)
    assert {(o.position, o.size, o.view_pose) for o in mapper.graph.objects.values()} == {
        (None,) * 3
    }
    assert mapper.graph.frame_id is None


def test_mapping_goes_on_from_colour_when_depth_stops(open_mapper):
    world = World([*dining_room(), Thing("vase", 24, 2)], depth=True)
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1)
    world.depth = False
    tour(mapper, world, 2, 3, 4)
    assert labels(mapper.graph) == ["chair", "chair", "cup", "table", "vase"]
    assert named(mapper.graph, "cup").position and not named(mapper.graph, "vase").position


@pytest.mark.parametrize(("depth", "stated"), [(False, 1), (True, 0)])
def test_geometry_rejects_a_support_that_is_far_away(open_mapper, depth, stated):
    table = Thing("table", 12, 8, 4, 3)
    world = World([table, Thing("cup", 4, 1, on=table)], depth=depth)
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1)
    assert len(triplets(mapper.graph)) == stated


def test_slow_drift_does_not_double_objects(open_mapper):
    world = World(dining_room(), depth=True)
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1, 2)
    for step in range(20, 120, 20):
        world.origin[0, 3] += 0.15
        tour(mapper, world, step)
    tour(mapper, world, 2, 1, 0)
    assert labels(mapper.graph) == ["chair", "chair", "cup", "table"]


def test_objects_follow_an_optimised_path(open_mapper):
    world = World(dining_room(), depth=True)
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1)
    before = named(mapper.graph, "cup").position
    poses = [np.eye(4), np.eye(4)]
    poses[0][:3, 3], poses[1][:3, 3] = (-0.25, 0, 1), (0.5, 0, 1)  # the views lie between these
    changes = mapper.move_keyframes([0, 1_500_000_000], poses)
    assert len(changes.updated_objects) == 4
    assert named(mapper.graph, "cup").position == pytest.approx(np.add(before, (0, 0, 1)), abs=1e-3)
    assert mapper.move_keyframes([0, 1_500_000_000], poses) is None


def test_a_continued_map_notices_that_the_origin_has_moved(open_mapper, tmp_path):
    world = World(dining_room(), depth=True)
    first = open_mapper(world, tmp_path)
    tour(first, world, 0, 1, 2)
    ids = sorted(first.graph.objects)
    first.close()
    world.run = "next day"
    world.origin[:3, :3] = Rotation.from_euler("y", 70, degrees=True).as_matrix()
    world.origin[:3, 3] = (5, 0, -3)
    second = open_mapper(world, tmp_path)
    changes = tour(second, world, 1, 0)
    assert "origin has moved" in changes[0].events[0]
    assert sorted(second.graph.objects) == ids
    assert named(second.graph, "cup").position == pytest.approx(
        world.position(world.things[1]), abs=0.1
    )


def test_poses_in_another_world_frame_are_not_mixed_in(open_mapper):
    world = World([Thing("vase", 8, 2), Thing("box", 48, 2)], depth=True)
    mapper = open_mapper(world)
    tour(mapper, world, 0)
    mapper.process(Window(keyframes=(replace(world.keyframe(20), world_frame="odom"),)))
    assert mapper.graph.frame_id == "odom"
    assert named(mapper.graph, "box").position and not named(mapper.graph, "vase").position


@pytest.mark.parametrize("depth", [False, True], ids=["colour", "depth"])
def test_gone_and_moved_objects_are_updated_and_announced(open_mapper, depth):
    vase, box = Thing("vase", 6, 2), Thing("box", 15, 2)
    world = World([*dining_room(), vase, box], depth=depth)
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1, 2)
    vase_id, box_id = named(mapper.graph, "vase").id, named(mapper.graph, "box").id
    world.things.remove(vase)
    box.x, box.y = 10, 1
    world.seconds += 3600
    events = [event for changes in tour(mapper, world, 0, 1, 2, 1) for event in changes.events]
    assert labels(mapper.graph) == ["box", "chair", "chair", "cup", "table"]
    assert {f"vase {vase_id} is gone", f"box {box_id} has moved"} <= set(events)
    moved = named(mapper.graph, "box")
    assert (moved.id, moved.attributes) == (box_id, {"moved": "true"})
    if depth:
        assert moved.position == pytest.approx(world.position(box), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("depth", [False, True], ids=["colour", "depth"])
def test_an_object_behind_a_newcomer_is_not_gone(open_mapper, depth):
    world = World([*dining_room(), vase := Thing("vase", 8, 1)], depth=depth)
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1, 2)
    world.things.remove(vase)
    world.things.append(Thing("person", 7, 0, 4, 4, look=7))
    world.seconds += 3600
    tour(mapper, world, 0, 1, 2, 1)
    assert "vase" in labels(mapper.graph)
