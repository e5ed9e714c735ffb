from dataclasses import replace

import pytest
from support.world import Thing, World, dining_room, labels, named, triplets

from sgr3_ros.mapping.association.tracks import merge
from sgr3_ros.mapping.revision import revise

ROOM = ["chair", "chair", "cup", "table"]
both_ways = pytest.mark.parametrize("depth", [False, True], ids=["colour", "depth"])


def tour(mapper, world, *steps):
    return [mapper.process(world.window(step)) for step in steps]


def altered(world, step, change):
    """A window whose observed objects are passed through `change`."""
    window = world.window(step)
    objects, _ = world.observations[window.keyframes[0].index]
    objects[:] = [change(seen) for seen in objects]
    return window


@pytest.mark.slow
@both_ways
def test_each_thing_is_one_object_and_identical_chairs_stay_two(open_mapper, depth):
    world = World(dining_room(), depth=depth)
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1, 2, 3, 4, 2, -1, 0)
    assert labels(mapper.graph) == ROOM
    assert triplets(mapper.graph) == [("cup", "standing on", "table")]
    assert len(named(mapper.graph, "cup").sightings) == 8


@pytest.mark.slow
@both_ways
def test_a_look_alike_in_another_room_is_another_object(open_mapper, depth):
    world = World(
        [Thing("chair", 8, 6, 2, 3, look=1), Thing("chair", 208, 6, 2, 3, look=1)], depth=depth
    )
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1, *range(20, 100, 12), 100, 101, *range(85, 10, -12), 0)
    assert sorted(len(o.sightings) for o in mapper.graph.objects.values()) == [2, 3]


def test_a_cup_once_called_a_bowl_is_one_cup(open_mapper):
    world = World(dining_room())
    mapper = open_mapper(world)
    mapper.process(altered(world, 0, lambda o: replace(o, label="bowl") if o.label == "cup" else o))
    first = named(mapper.graph, "bowl").id
    tour(mapper, world, 1, 2)
    cup = named(mapper.graph, "cup")
    assert (labels(mapper.graph), cup.id) == (ROOM, first)
    assert cup.labels == (("cup", 0.6667), ("bowl", 0.3333))


def test_an_object_that_later_views_do_not_confirm_fades(open_mapper):
    world = World(dining_room())
    mapper = open_mapper(world)
    window = world.window(0)
    objects, _ = world.observations[0]
    objects.append(replace(objects[0], label="laptop", boxes={0: (0.4, 0.0, 0.6, 0.25)}, score=0.9))
    mapper.process(window)
    ghost = named(mapper.graph, "laptop").id
    changes = tour(mapper, world, 1, 2, 0, 1, 2, 0, 1)
    assert labels(mapper.graph) == ROOM
    assert ghost in [key for step in changes for key in step.removed_objects]


def test_the_same_weak_sighting_on_every_lap_does_not_add_up(open_mapper):
    world = World([Thing("box", 10, 4, score=0.6), *dining_room(-4)[2:]])
    mapper = open_mapper(world)
    for _ in range(5):
        tour(mapper, world, 0)
        world.seconds += 600
    assert labels(mapper.graph) == ["chair", "chair"]
    tour(mapper, world, 0, 1, 2, 0, 1, 2, 0, 1)
    assert labels(mapper.graph) == ["box", "chair", "chair"]


def test_weak_sightings_add_up(open_mapper):
    world = World([Thing("box", 10, 4, score=0.5)])
    mapper = open_mapper(world)
    tour(mapper, world, 0)
    assert labels(mapper.graph) == []
    tour(mapper, world, 1, 2, 3, 4)
    assert labels(mapper.graph) == ["box"]


@pytest.mark.parametrize(("how", "expected"), [("evidence", 4), ("model_ids", 7)])
def test_a_wrong_claim_is_checked_unless_the_ids_are_trusted(open_mapper, how, expected):
    world = World(dining_room())
    mapper = open_mapper(world, fusion__merge=how)
    tour(mapper, world, 0)
    left, right = (o for o in mapper.graph.objects.values() if o.label == "chair")
    mapper.process(
        altered(world, 1, lambda o: replace(o, known_id=right.id) if o.boxes[0][0] == 0.2 else o)
    )
    lefts = sorted(s.box[0] for s in mapper.graph.objects[right.id].sightings)
    assert len(mapper.graph.objects) == expected
    assert lefts == ([0.7, 0.8] if how == "evidence" else [0.2, 0.8])
    assert left.id in mapper.graph.objects


def test_duplicates_merge_once_a_view_links_them_and_the_old_id_resolves(open_mapper):
    world = World([Thing("vase", 17, 4)])
    mapper = open_mapper(world)
    tour(mapper, world, 4)
    world.seed, world.run = 1, "another day"  # and another wall, so nothing ties the views
    tour(mapper, world, 4)
    assert labels(mapper.graph) == ["vase", "vase"]
    window = world.window(4)
    world.seed = 0
    keyframe = window.keyframes[0]
    keyframe.image[:80] = world.frame(4).image[:80]  # half of each wall
    changes = mapper.process(window)
    assert changes.removed_objects == (2,)
    assert mapper.graph.aliases == {2: 1}
    assert len(mapper.graph.find(2).sightings) == 3


def test_a_wrong_merge_is_undone_and_the_id_is_given_back(open_mapper):
    world = World([Thing("chair", 6, 6, 2, 3, look=1), Thing("chair", 14, 6, 2, 3, look=1)])
    mapper = open_mapper(world)
    tour(mapper, world, 0, 1)
    map = mapper._map
    merge(map, map.tracks[2], into=map.tracks[1])
    revise(map)
    mapper._store()
    assert mapper.graph.aliases == {2: 1}
    tour(mapper, world, 2)
    assert (sorted(mapper.graph.objects), mapper.graph.aliases) == ([1, 2], {})
    assert [len(chair.sightings) for chair in mapper.graph.objects.values()] == [3, 3]


def test_a_box_reported_twice_is_one_object(open_mapper):
    world = World([Thing("sofa", 6, 6, 5, 3)])
    mapper = open_mapper(world)
    window = world.window(0)
    objects, _ = world.observations[0]
    objects.append(replace(objects[0], label="bed", score=0.9))
    mapper.process(window)
    assert labels(mapper.graph) == ["sofa"]


@pytest.mark.slow
def test_a_merge_keeps_the_boxes_that_speak_against_it(open_mapper):
    """One view has a second box, on a part of the table. It counts once, and stays as evidence."""
    table = Thing("table", 10, 6, 4, 3)
    world = World([table], depth=True)
    mapper = open_mapper(world)
    tour(mapper, world, *[0, 1] * 6)
    window = world.window(0)
    objects, _ = world.observations[window.keyframes[0].index]
    left, top, _, bottom = objects[0].boxes[0]
    objects.append(replace(objects[0], boxes={0: (left, top, left + 0.1, bottom)}, score=0.8))
    mapper.process(window)
    (track,) = mapper._map.tracks.values()
    assert (len(track.detections), len(named(mapper.graph, "table").sightings)) == (14, 13)
