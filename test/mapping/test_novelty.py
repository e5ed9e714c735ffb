"""Views that the detectors are spared, and those that wait for them. The world is scripted."""

from contextlib import closing
from dataclasses import replace

import pytest
from support.world import Thing, World, dining_room, labels, named, world_settings

from sgr3_ros.core.frame import Window
from sgr3_ros.perception import embedded
from sgr3_ros.runtime.keeper import Keeper
from sgr3_ros.runtime.mapper import Mapper

ROOM = ["chair", "chair", "cup", "table"]


@pytest.fixture
def detectors(monkeypatch):
    """In the embedded generator's place. It notes the key frames that it is shown."""

    class Scripted:
        def __init__(self):
            self.worlds, self.shown, self.failing = {}, [], set()

        def observe(self, window, known):
            (keyframe,) = window.keyframes
            self.shown.append(keyframe.key)
            if keyframe.key in self.failing:
                raise ValueError("scripted failure")
            numbered = Window(keyframes=(replace(keyframe, index=keyframe.key.seq),))
            return self.worlds[keyframe.key.run].observe(numbered, known)

        def day(self, run, things):
            self.worlds[run] = World(things, depth=True, run=run)
            return self.worlds[run]

    scripted = Scripted()
    monkeypatch.setattr(embedded, "EmbeddedGenerator", lambda settings: scripted)
    return scripted


def tour(folder, world, steps=(-1, 0, 1, 2, 1, 0), **settings):
    with closing(Mapper(world_settings(**settings), folder)) as mapper:
        for step in steps:
            mapper.process(world.window(step))
        mapper.finish()
        return mapper.graph


@pytest.mark.slow
def test_an_unchanged_room_needs_no_detectors_and_yet_was_seen(detectors, tmp_path):
    first = tour(tmp_path, detectors.day("monday", dining_room()))
    detectors.shown.clear()
    second = tour(tmp_path, detectors.day("tuesday", dining_room()))
    assert [key.seq for key in detectors.shown] == [0, 1]  # until the days are tied together
    assert second.objects.keys() == first.objects.keys()
    assert named(second, "cup").last_seen > named(first, "cup").last_seen
    with closing(Keeper(world_settings(), tmp_path)) as keeper:
        keeper.drop_session(1)
        assert labels(keeper.graph) == ROOM


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "result"),
    [
        (lambda things: [*things, Thing("vase", 13, 1)], [*ROOM, "vase"]),
        (lambda things: [t for t in things if t.label != "cup"], ["chair", "chair", "table"]),
    ],
    ids=["added", "removed"],
)
def test_a_change_is_detected(detectors, tmp_path, change, result):
    tour(tmp_path, detectors.day("monday", things := dining_room()))
    assert labels(tour(tmp_path, detectors.day("tuesday", change(things)))) == result


@pytest.mark.slow
def test_other_settings_see_the_room_anew(detectors, tmp_path):
    tour(tmp_path, detectors.day("monday", dining_room()))
    detectors.shown.clear()
    tour(tmp_path, detectors.day("tuesday", dining_room()), (-1, 0, 1), embedded__min_score=0.2)
    assert len(detectors.shown) == 3


def pressed(folder, world, steps):
    mapper = Mapper(world_settings(embedded__skip_known=False), folder, names_later=True)
    mapper.is_pressed = True
    for step in steps:
        mapper.process(Window(keyframes=(replace(world.keyframe(step), index=None),)))
    return closing(mapper)


@pytest.mark.slow
def test_under_load_a_familiar_view_waits_and_outlasts_the_process(detectors, tmp_path):
    world = detectors.day("live", [*dining_room(), Thing("vase", 21, 1)])
    with pressed(tmp_path, world, (0, 0, 0, 0, 1, 2, 2)) as mapper:
        assert (mapper.counts["unobserved"], labels(mapper.graph)) == (3, ROOM)
        mapper.do_a_chore()
        assert detectors.shown[-1].seq == 5  # the first that shows the vase
    with closing(Mapper(world_settings(embedded__skip_known=False), tmp_path)) as mapper:
        assert mapper.has_debts
        mapper.finish_others()
        assert labels(mapper.graph) == [*ROOM, "vase"]
    assert sorted(key.seq for key in detectors.shown) == list(range(7))


@pytest.mark.slow
def test_a_waiting_view_that_fails_stays_owed(detectors, tmp_path):
    world = detectors.day("live", dining_room())
    detectors.failing = {("live", 4)}
    with pressed(tmp_path, world, (0, 0, 0, 0, 1, 1)) as mapper:
        mapper.stop()
        assert "1 accepted view could not be observed" in mapper.missing()
    detectors.failing = set()
    with closing(Mapper(world_settings(), tmp_path)) as mapper:
        mapper.finish_others()
        assert not mapper.has_debts
        assert mapper.counts["unobserved"] == 0
