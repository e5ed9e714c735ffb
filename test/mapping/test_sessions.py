"""A map over several days, in the scripted corridor."""

from contextlib import closing
from dataclasses import replace

import pytest
from support.days import elsewhere
from support.world import Thing, World, dining_room, labels, named, triplets, world_settings

from sgr3_ros.core.frame import Window
from sgr3_ros.graph.edits import DeleteObject, MergeObjects, RenameObject, RenameRelation
from sgr3_ros.mapping.store.database import read_events
from sgr3_ros.runtime.mapper import Mapper

ROOM = ["chair", "chair", "cup", "table"]
both_ways = pytest.mark.parametrize("depth", [False, True], ids=["colour", "depth"])


@pytest.fixture
def day(tmp_path):
    """Switches the robot on, with its clock at 0, tours, and switches it off."""
    days = iter(range(1000))

    def one(world, *steps, edits=()):
        world.run, world.seconds = f"day {next(days)}", 0
        with closing(Mapper(world_settings(), tmp_path, world)) as mapper:
            for step in steps:
                mapper.process(world.window(step))
            mapper.finish()
            for edit in edits:
                mapper.edit(edit)
        assert not mapper.counts.get("failures")
        return mapper.graph

    return one


@pytest.mark.slow
@both_ways
def test_another_room_at_the_same_origin_takes_nothing_away(day, depth, caplog):
    caplog.set_level("INFO")
    first = day(World(dining_room(), depth=depth), 0, 1, 2)
    other = World([Thing("chair", 6, 6, 2, 3, look=1), Thing("bed", 12, 2, 4)], seed=1, depth=depth)
    second = day(other, 0, 1, 2, 1, 0)
    assert labels(second) == sorted([*ROOM, "bed", "chair"])
    for key, item in first.objects.items():
        assert second.objects[key].sightings == item.sightings
    assert "cannot be related" in caplog.text


def test_a_robot_that_is_localised_keeps_all_its_positions(day):
    world = World([*dining_room(), Thing("vase", 208, 2)], depth=True)
    first = day(world, 0, 1, 2, 100, 101)
    second = day(world, 1)
    assert {o.piece for o in second.objects.values()} == {
        second.keyframes[max(second.keyframes)].piece
    }
    assert named(second, "vase").position == named(first, "vase").position
    assert second.objects.keys() == first.objects.keys()


@pytest.mark.slow
def test_a_new_origin_takes_the_place_of_what_it_cannot_vouch_for(day):
    world = World([*dining_room(), Thing("vase", 208, 2)], depth=True)
    day(world, 0, 1, 2)
    assert named(day(world, 100, 101), "vase").position
    world.origin = elsewhere()
    third = day(world, 1, 2)
    assert named(third, "cup").position == pytest.approx(world.position(world.things[1]), abs=0.1)
    assert named(third, "vase").position is None
    fourth = day(world, 2, 100)
    assert named(fourth, "vase").position == pytest.approx(world.position(world.things[4]), abs=0.1)


def test_a_kidnapped_robot_erases_nothing(open_mapper):
    world = World(dining_room(), depth=True)
    mapper = open_mapper(world)
    mapper.process(world.window(0, 1, 2))
    world.things, world.seed, world.seconds = [], 1, 3600
    mapper.process(world.window(0, 1, 2))
    assert labels(mapper.graph) == ROOM


@pytest.mark.slow
@both_ways
def test_known_views_add_nothing_and_a_new_thing_still_enters(day, depth):
    world = World(dining_room(), depth=depth)
    for _ in range(5):
        before = day(world, 0, 1, 2)
    assert len(before.keyframes) <= 5 and sorted(before.objects) == [1, 2, 3, 4]
    world.things.append(Thing("vase", 8, 1, look=9))
    after = day(world, 0, 1, 2)
    assert [(e.kind, e.label, e.session) for e in after.events[4:]] == [("added", "vase", 6)]
    assert all(o.first_seen_ns <= o.last_seen_ns for o in after.objects.values())
    assert named(after, "cup").first_seen < named(after, "cup").last_seen


@pytest.mark.slow
def test_events_say_what_went_and_what_moved_where(day, tmp_path):
    vase, box = Thing("vase", 6, 2), Thing("box", 15, 2)
    world = World([*dining_room(), vase, box], depth=True)
    first = day(world, 0, 1, 2)
    world.things.remove(vase)
    box.x, box.y = 10, 1
    second = day(world, 0, 1, 2, 1, edits=[RenameObject(2, "mug")])
    last = {event.object_id: event for event in read_events(tmp_path)}
    gone, moved = (last[named(first, label).id] for label in ("vase", "box"))
    assert (gone.kind, gone.session) == ("gone", 2)
    assert gone.origin == pytest.approx(named(first, "vase").position, abs=0.02)
    assert moved.kind == "moved"
    assert moved.origin == pytest.approx(named(first, "box").position, abs=0.02)
    assert moved.target == pytest.approx(world.position(box), abs=0.1)
    assert (last[2].kind, last[2].label) == ("corrected", "mug")
    assert list(second.events) == sorted(read_events(tmp_path), key=lambda event: event.time)


@pytest.mark.slow
@pytest.mark.parametrize("told_by_tf", [True, False])
def test_a_jump_moves_things_and_stretches_none(open_mapper, told_by_tf):
    world = World(dining_room(), depth=True)
    mapper = open_mapper(world)
    for lap in (0, 1):
        world.origin[0, 3] = lap
        for step in (0, 1, 2, 3, 2, 1):
            odometry = world.origin.copy() if told_by_tf else None
            keyframe = replace(world.keyframe(step), world_from_odometry=odometry)
            mapper.process(Window(keyframes=(keyframe,)))
    cup = named(mapper.graph, "cup")
    assert labels(mapper.graph) == ROOM
    assert cup.position == pytest.approx(world.position(world.things[1]), abs=0.1)
    assert max(cup.size) < 0.3


def test_a_path_moves_only_the_session_that_it_is_of(day, open_mapper, tmp_path):
    first = day(World(dining_room(), depth=True), 0, 1)
    other = World([Thing("bed", 12, 2, 4)], seed=1, depth=True)
    mapper = open_mapper(other, tmp_path)
    mapper.process(other.window(0))
    mapper.move_keyframes([500_000_000, 10**9], [elsewhere(0, (0, 0, 9))] * 2)
    assert named(mapper.graph, "bed").position[2] == pytest.approx(11, abs=0.01)
    assert named(mapper.graph, "cup").position == named(first, "cup").position


def test_up_is_heeded_on_a_continued_map(day, open_mapper, tmp_path):
    world = World(dining_room(), depth=True)
    day(world, 0, 1)
    world.run = "later"
    mapper = open_mapper(world, tmp_path)
    mapper.process(Window(keyframes=(replace(world.keyframe(1), up=(1.0, 0.0, 0.0)),)))
    assert mapper.graph.up == (1, 0, 0)


def test_a_deleted_thing_swallows_no_look_alike(day):
    vase = Thing("vase", 6, 2, look=5)
    world = World([*dining_room(), vase], depth=True)
    day(world, 0, 1, 2, edits=[DeleteObject(5)])
    vase.x = 208
    assert "vase" in labels(day(world, 0, 1, 2, 1, 100, 101))


@pytest.mark.slow
def test_corrections_outlast_a_move_and_an_absence(day):
    world = World(dining_room(), depth=True)
    table, cup = world.things[:2]
    day(world, 0, 1, 2, edits=[RenameObject(2, "my mug"), RenameRelation(1, "lying on")])
    world.things.remove(cup)
    assert "my mug" not in labels(day(world, 0, 1, 2, 1))
    cup.x, cup.y = 7, 1
    world.things.append(cup)
    graph = day(world, 0, 1, 2)
    assert graph.objects[2].label == "my mug"
    assert triplets(graph) == [("my mug", "lying on", table.label)]


def test_an_edit_changes_only_what_it_names(day):
    floor = Thing("floor", 4, 10, 14, 2)
    things = [
        floor,
        *(Thing(name, x, 7, 2, 3, on=floor) for name, x in [("box", 5), ("bag", 9), ("bin", 13)]),
    ]
    before = day(World(things, depth=True), 0, 1)
    after = day(World(things), edits=[RenameObject(1, "wooden floor"), MergeObjects(4, into=3)])
    assert len(before.relations) == 3
    assert after.relations == {k: r for k, r in before.relations.items() if r.subject_id != 4}
    assert after.objects[2] == before.objects[2]
    assert after.objects[1].room_id == before.objects[1].room_id


def test_plain_words_for_support_obey_its_rules(open_mapper):
    world = World([Thing("cup", 6, 2), Thing("table", 10, 5)])
    mapper = open_mapper(world)
    for number, claim in enumerate([(1, "on", 0), (0, "on", 1), (0, "on", 1)]):
        window = world.window(number)
        world.observations[number][1][:] = [claim]
        mapper.process(window)
    assert triplets(mapper.graph) == [("cup", "on", "table")]


def test_a_person_is_in_the_graph_only_while_there(open_mapper):
    world = World([*dining_room(), person := Thing("person", 6, 0, 3, 4)])
    mapper = open_mapper(world)
    mapper.process(world.window(0, 1))
    assert "person" in labels(mapper.graph)
    world.things.remove(person)
    world.seconds += 60
    mapper.process(world.window(0))
    assert labels(mapper.graph) == ROOM
    assert "person" not in {event.label for event in mapper.graph.events}


@pytest.mark.slow
def test_a_twin_that_stayed_put_is_not_the_one_that_moved(day):
    things = dining_room()
    first = day(World(things, depth=True), *range(-2, 7))
    left, right = sorted(
        (o for o in first.objects.values() if o.label == "chair"), key=lambda o: o.position
    )
    world = World([thing for thing in things if thing is not things[2]], depth=True)
    graph = day(world, *range(-2, 7))
    assert (graph.find(left.id), graph.find(right.id).id) == (None, right.id)
    assert [event.kind for event in graph.events if event.kind != "added"] == ["gone"]
