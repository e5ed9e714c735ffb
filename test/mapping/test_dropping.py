"""A command costs only what it names. The world is scripted."""

from contextlib import closing
from dataclasses import replace

import pytest
from support.days import Days, content, elsewhere
from support.world import Thing, World, dining_room, labels, named, triplets

from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.frame import Window
from sgr3_ros.graph import edits
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.mapping.journal import read_journal
from sgr3_ros.mapping.saved import savepoints
from sgr3_ros.places.edits import NameRoom
from sgr3_ros.runtime.delivery.spool import Spool
from sgr3_ros.runtime.delivery.wire import pack
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.runtime.offline import Pipeline

ROOM = ["chair", "chair", "cup", "table"]
both_ways = pytest.mark.parametrize("depth", [False, True], ids=["colour", "depth"])


@pytest.fixture
def days(tmp_path):
    return Days(tmp_path)


@pytest.fixture(params=["savepoint", "evidence"])
def drop(request, days):
    """With the savepoints, or without, as for an old session or a map of format 2."""

    def dropping(number):
        if request.param == "evidence":
            days.keep(lambda keeper: keeper.purge())
        return days.drop(number)

    return dropping


def changing_room(depth=True):
    vase, box = Thing("vase", 6, 2), Thing("box", 15, 2)
    world = World([*dining_room(), vase, box], depth=depth)

    def change():
        world.things.remove(vase)
        world.things.append(Thing("lamp", 3, 9, look=9))
        box.x, box.y = 10, 1
        world.origin = elsewhere()

    return world, change


def same(a, b):
    return replace(a, revision=0) == replace(b, revision=0)


@pytest.mark.slow
@both_ways
def test_dropping_the_latest_sessions_gives_back_each_day_exactly(days, depth):
    world, change = changing_room(depth)
    monday = days.map("monday", world, 0, 1, 2)
    change()
    tuesday = days.map("tuesday", world, 0, 1, 2, 1)
    assert "lamp" in labels(tuesday) and "vase" not in labels(tuesday)
    assert same(days.drop(2), monday)
    assert same(days.restore(2), tuesday)
    days.map("wednesday", world, 1, 2, 3)
    assert same(days.drop(3), tuesday)
    assert labels(days.drop(2)) == labels(monday)
    assert not days.drop(1).objects and not any(days.folder.glob("keyframes/*"))
    assert labels(days.restore(1)) == labels(monday)


@pytest.mark.slow
def test_later_corrections_are_kept_with_their_ids_and_can_be_undone(days):
    world, change = changing_room()
    days.map("monday", world, 0, 1, 2)
    days.edit(edits.RenameObject(1, "bench"), edits.DeleteObject(4))
    change()
    lamp = named(days.map("tuesday", world, 0, 1, 2, 1), "lamp")
    later = days.edit(
        edits.Undo(2),
        edits.RenameObject(2, "my mug"),
        edits.RenameObject(lamp.id, "torch"),
        edits.RenameRelation(1, "lying on"),
        edits.AddObject("plug", 1, (0.9, 0.8, 1.0, 1.0)),
        edits.SplitObject(3, (1,)),
        NameRoom(1, "den"),
    )
    changes = days.keep(lambda keeper: keeper.drop_session(2))
    graph = read_graph(days.folder)
    assert labels(graph) == ["bench", "box", *["chair"] * 3, "my mug", "plug", "vase"]
    assert ("my mug", "lying on", "bench") in triplets(graph) and graph.rooms[1].name == "den"
    assert graph.objects.keys() - {5} == later.objects.keys() - {lamp.id}
    assert "torch" in " ".join(changes.events)
    assert [entry.number for entry in read_journal(days.folder)] == [1, 2, 3, 5, 6, 7, 8]
    assert "cup" in labels(days.edit(edits.Undo(3)))
    assert {"cup", "torch", "plug"} <= {*labels(days.restore(2))}


@pytest.mark.slow
@both_ways
@pytest.mark.parametrize("number", [1, 2, 3])
def test_any_one_of_three_like_days_takes_no_object_with_it(days, drop, depth, number):
    world = World(dining_room(), depth=depth)
    for name in ("monday", "tuesday", "wednesday"):
        before = days.map(name, world, 0, 1, 2)
    days.edit(edits.RenameObject(2, "my mug"))
    after = drop(number)
    assert after.objects.keys() == before.objects.keys() and after.objects[2].label == "my mug"
    assert triplets(after) == [("my mug", "standing on", "table")]
    assert all(bool(item.position) == depth for item in after.objects.values())
    assert number not in {*after.sessions, *(k.session for k in after.keyframes.values())}
    for other in sorted(after.sessions):
        assert labels(after)
        after = days.drop(other)
    assert not after.objects and not after.keyframes


@pytest.mark.slow
def test_a_drop_takes_what_rests_on_it_alone_and_brings_back_what_it_found_gone(days, drop):
    world, change = changing_room()
    days.map("monday", world, 0, 1, 2)
    change()
    days.map("tuesday", world, 0, 1, 2, 1)
    with pytest.raises(InputError, match="no session 9"):
        days.drop(9)
    assert labels(drop(2)) == sorted([*ROOM, "vase", "box"])


@pytest.mark.slow
def test_a_session_is_put_back_after_the_map_has_gone_on(days, drop):
    world = World([*dining_room(), vase := Thing("vase", 24, 2)], depth=True)
    days.map("monday", world, 0, 1, 2)
    kept = named(days.map("tuesday", world, 2, 3, 4, 5), "vase")
    days.edit(edits.RenameObject(kept.id, "urn"))
    assert labels(drop(2)) == ROOM
    world.origin = elsewhere()
    for name in ("wednesday", "thursday"):
        days.map(name, world, 0, 1, 2)
    graph = days.restore(2)
    assert labels(graph) == [*ROOM, "urn"] and sorted(graph.sessions) == [1, 2, 3, 4]
    assert graph.objects[kept.id].position == pytest.approx(world.position(vase), abs=0.1)
    assert "vase" in labels(days.edit(edits.Undo()))
    with pytest.raises(InputError, match="no dropped session 2"):
        days.restore(2)


def test_no_id_is_given_twice_after_a_drop(days):
    days.map("monday", World(dining_room(), depth=True), 0, 1)
    dropped = days.map("tuesday", World([Thing("bed", 12, 2, 4)], seed=1, depth=True), 0, 1)
    days.drop(2)
    graph = days.map("friday", World([Thing("sofa", 12, 2, 4)], seed=2, depth=True), 0, 1)
    assert named(graph, "sofa").id > named(dropped, "bed").id and graph.revision > dropped.revision


@pytest.mark.slow
@both_ways
def test_a_patrol_does_not_grow_the_map(days, depth):
    world = World(dining_room(), depth=depth)
    first = days.map("day 1", world, *range(-2, 4))
    size = days.size()
    for day in range(2, 9):
        last = days.map(f"day {day}", world, *range(-2, 4))
        assert len(last.keyframes) <= len(first.keyframes) + 1 and days.size() < 2 * size
    assert content(last)[:2] == content(first)[:2]
    assert min(item.last_seen for item in last.objects.values()) > last.sessions[8].started


@pytest.mark.slow
def test_mapping_an_earlier_day_again_undoes_nothing_of_a_later_one(days):
    world, change = changing_room()
    days.map("monday", world, 0, 1, 2)
    change()
    world.origin = elsewhere(0, (0, 0, 0))
    tuesday = days.map("tuesday", world, 0, 1, 2, 1)
    again = days.map("monday", None, again=True)
    assert (again.objects.keys(), sorted(again.sessions)) == (tuesday.objects.keys(), [2, 3])
    assert named(again, "box").position == pytest.approx(named(tuesday, "box").position, abs=0.05)


@pytest.mark.slow
def test_every_kind_of_correction_outlasts_mapping_again(days):
    days.map("monday", World(dining_room() + dining_room(24), depth=True), *range(-2, 18))
    table = max(key for key, o in read_graph(days.folder).objects.items() if o.label == "table")
    views = sorted(view.keyframe for view in read_graph(days.folder).objects[table].sightings)
    before = days.edit(
        edits.SplitObject(table, tuple(views[:2])),
        edits.RenameObject(2, "my mug"),
        edits.DeleteObject(3),
        edits.AddObject("plug", 1, (0.0, 0.8, 0.1, 1.0)),
    )
    after = days.map("monday", None, again=True)
    assert {k: o.label for k, o in after.objects.items()} == {
        k: o.label for k, o in before.objects.items()
    }
    assert list(after.sessions) == [2]


def test_the_command_says_how_to_put_it_back_and_purge_frees_the_disk(days, capsys):
    days.map("monday", World(dining_room()), 0, 1, 2)
    size, folder = days.size(), str(days.folder)
    assert main(["sessions", folder, "--drop", "1"]) == 0
    assert f"`sgr3 sessions {folder} --restore 1` puts it back" in capsys.readouterr().out
    assert main(["sessions", folder, "--restore", "1"]) == 0
    assert "Put back session 1, and 4 objects" in capsys.readouterr().out
    assert [main(["sessions", folder, *o]) for o in (["--drop", "1"], ["--purge"])] == [0, 0]
    assert days.size() < size / 5 and main(["sessions", folder, "--restore", "1"]) == 2


@pytest.mark.slow
def test_savepoints_stay_few(days):
    world = World(dining_room())
    for day in range(25):
        days.map(f"day {day}", world, 0)
    with closing(days.keeper()) as keeper:
        assert len(savepoints.savepoints_of(keeper._map)) <= 21


def hall():
    return World([Thing("bed", 12, 2, 4)], seed=1, depth=True)


@pytest.mark.slow
@pytest.mark.parametrize("then", ["two more days", "more drops"])
def test_key_frames_that_passed_to_another_session_come_back_whole(days, then):
    world = World(dining_room(), depth=True)
    for name in ("monday", "tuesday"):
        days.map(name, world, 0, 1, 2)
    days.drop(1)
    for name in ("wednesday", "thursday"):
        days.map(name, world, 0, 1, 2)
    for number in (2, 3, 4) if then == "more drops" else ():
        days.drop(number)
    assert labels(days.restore(1)) == ROOM
    assert labels(days.map("friday", world, 0, 1, 2)) == ROOM


@pytest.mark.slow
@both_ways
def test_a_restored_session_joins_those_that_were_mapped_without_it(days, depth):
    world = World(dining_room(), depth=depth)
    days.map("hall", hall(), 0, 1)
    days.map("monday", world, 0, 1, 2)
    days.drop(2)
    days.map("tuesday", world, 0, 1, 2)
    assert labels(days.restore(2)) == ["bed", *ROOM]


@pytest.mark.slow
def test_a_late_restore_brings_back_its_changes_and_the_corrections_of_its_things(days, drop):
    world, change = changing_room()
    days.map("monday", world, 0, 1, 2)
    change()
    tuesday = days.map("tuesday", world, 0, 1, 2, 1)
    days.edit(edits.AddRelation(2, "belongs to", named(tuesday, "lamp").id))
    drop(2)
    days.map("hall", hall(), 0, 1)
    graph = days.restore(2)
    assert labels(graph) == sorted(["bed", *labels(tuesday)])
    assert ("cup", "belongs to", "lamp") in triplets(graph)
    assert {graph.keyframes[s.keyframe].session for s in named(graph, "box").sightings} == {2}


@pytest.mark.slow
def test_a_name_for_a_dropped_thing_does_not_pass_to_what_it_was_merged_with(days):
    world, change = changing_room()
    monday = days.map("monday", world, 0, 1, 2)
    change()
    lamp = named(days.map("tuesday", world, 0, 1, 2, 1), "lamp").id
    days.edit(edits.RenameObject(lamp, "handle"), edits.MergeObjects(lamp, 2))
    assert labels(days.drop(2)) == labels(monday)


@pytest.mark.slow
def test_giving_up_an_incomplete_new_mapping_keeps_the_old_one(days, monkeypatch):
    world, observe = World(dining_room() + dining_room(24), depth=True), days.observe
    before = days.map("monday", world, *range(0, 16, 2))
    monkeypatch.setattr(
        days, "observe", lambda w, k: 1 / 0 if w.keyframes[0].index else observe(w, k)
    )
    with pytest.raises(Sgr3Error, match="7 accepted views"):
        days.map("monday", again=True)
    assert "session 1 stays" in days.keep(lambda keeper: keeper.give_up())[0]
    assert same(read_graph(days.folder), before) and same(days.map("monday"), before)


@pytest.mark.slow
def test_a_drop_says_when_the_session_that_it_had_replaced_does_not_come_back(days):
    days.map("monday", World(dining_room(), depth=True), 0, 1, 2)
    days.map("monday", again=True)
    days.map("hall", hall(), 0, 1)
    told = days.keep(lambda keeper: keeper.drop_session(2)).events
    assert "Session 1, whose place it had taken, is no longer kept." in told
    assert labels(days.restore(2)) == ["bed", *ROOM]


@pytest.mark.slow
def test_a_drop_does_not_undo_a_repair(days):
    world = World(dining_room(), depth=True)
    for name in ("monday", "tuesday"):
        days.map(name, world, 0, 1, 2)
    (days.folder / "keyframes/1.jpg").write_bytes(b"")
    for command in (["repair"], ["sessions", "--drop", "2"], ["edit", "rename", "2", "mug"]):
        assert main([command[0], str(days.folder), *command[1:]]) == 0


@pytest.mark.slow
def test_views_that_wait_for_a_dropped_session_go_with_it(days, capsys):
    days.map("monday", World(dining_room(), depth=True), 0, 1, 2)
    world, spool = hall(), days.folder / "waiting.sqlite"
    world.run = "live"
    with closing(Mapper(days.settings, days.folder, world)) as mapper:
        mapper.process(world.window(0, 1))
    with closing(Spool(spool)) as waiting:
        waiting.add((view := world.keyframe(2)).key, pack(Window(keyframes=(view,))), view.key)
    whole, drop = spool.read_bytes(), ["sessions", str(days.folder), "--drop", "2"]
    for cut in (whole[:-100], b""):
        spool.write_bytes(cut)
        assert main(drop) != 0 and "waiting.sqlite is damaged" in capsys.readouterr().err
        assert spool.read_bytes() == cut and 2 in read_graph(days.folder).sessions
    spool.write_bytes(whole)
    assert main(drop) == 0 and days.keep(lambda keeper: keeper.purge()) == [2]
    with closing(Pipeline(days.settings, days.folder, world)) as pipeline:
        assert not list(pipeline.catch_up()) and labels(pipeline.graph) == ROOM
