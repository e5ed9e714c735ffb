import json
import os
import resource
import signal
import sqlite3
from contextlib import closing

import pytest
from support.faults import in_a_child
from support.world import World, dining_room, labels, named, world_settings

from sgr3_ros.core.errors import InputError, Sgr3Error, StoreError, UnavailableError
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Observation
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.mapping.store.database import read_records
from sgr3_ros.runtime.mapper import Mapper

ROOM = ["chair", "chair", "cup", "table"]


class Faulty(World):
    """Calls `fault` with each window's frame numbers first."""

    def __init__(self, fault):
        super().__init__(dining_room())
        self.fault, self.asked = fault, []

    def observe(self, window, known):
        self.asked.append([frame.index for frame in window.keyframes])
        self.fault(self.asked[-1])
        return super().observe(window, known)


def opened(folder, generator=None):
    return closing(Mapper(world_settings(), folder, generator))


def test_a_key_frame_counts_once_however_the_windows_are_cut(tmp_path):
    world = World(dining_room())
    a, b, c = world.window(0, 1, 2).keyframes
    with opened(tmp_path, world) as mapper:
        for frames in [(a, b), (a, b), (b, c), (c,)]:
            mapper.process(Window(keyframes=frames))
    assert mapper.graph.revision == 2
    assert len(named(mapper.graph, "cup").sightings) == 3


def test_a_map_is_continued_with_its_ids(tmp_path):
    world = World(dining_room())
    with opened(tmp_path, world) as first:
        first.process(window := world.window(0, 1))
    with opened(tmp_path, world) as second:
        assert second.graph == first.graph and second.has(window.keyframes[1].key)
        changes = second.process(world.window(2))
    assert (changes.added_objects, changes.updated_objects) == ((), (1, 2, 3, 4))
    assert all((tmp_path / frame.image).is_file() for frame in second.graph.keyframes.values())


def test_a_failing_frame_is_set_aside_and_the_rest_are_mapped(tmp_path):
    world = Faulty(lambda frames: 1 / (1 not in frames))
    with opened(tmp_path, world) as mapper:
        changes = mapper.process(window := world.window(0, 1, 2))
    assert world.asked == [[0, 1, 2], [0, 1, 2], [0], [1], [2]]
    assert list(mapper.set_aside) == [window.keyframes[1].key]
    assert changes.added_objects == (1, 2, 3, 4)
    assert [frame.index for frame in mapper.graph.keyframes.values()] == [0, 2]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_frame_that_kills_the_process_is_set_aside(tmp_path):
    world = Faulty(lambda frames: 1 in frames and os.kill(os.getpid(), signal.SIGKILL))
    window = world.window(0, 1, 2)

    def work():
        Mapper(world_settings(), tmp_path, world).process(window)

    assert [in_a_child(work) for _ in range(6)] == [-signal.SIGKILL] * 5 + [0]
    world.fault = lambda frames: None
    with opened(tmp_path, world) as mapper:
        assert "1 accepted view could not be mapped (the process died)" in mapper.missing("run")
        assert [frame.index for frame in mapper.graph.keyframes.values()] == [0, 2]
        (owed,) = mapper.debts.windows(world_settings())
        assert mapper.process(owed).keyframes == (3,) and not mapper.missing("run")


def test_an_outage_uses_no_attempts(tmp_path):
    def away(_):
        if len(world.asked) <= 10:
            raise UnavailableError("away")

    world = Faulty(away)
    window = world.window(0, 1)
    with opened(tmp_path, world) as mapper:
        for _ in range(10):
            with pytest.raises(UnavailableError):
                mapper.process(window)
        mapper.process(window)
    assert world.asked == [[0, 1]] * 11
    assert (labels(mapper.graph), mapper.set_aside) == (ROOM, {})


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_full_disk_leaves_the_last_revision(tmp_path):
    world = World(dining_room())
    with opened(tmp_path, world) as good:
        good.process(world.window(0, 1))
    window = world.window(2, 3)

    def work():
        mapper = Mapper(world_settings(), tmp_path, world)
        resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "map.sqlite").stat().st_size,) * 2)
        with pytest.raises(StoreError, match="free space"):
            mapper.process(window)
        assert mapper.graph == good.graph

    assert in_a_child(work) == 0
    with opened(tmp_path, world) as mapper:
        assert mapper.graph == good.graph
        assert mapper.process(window).keyframes == (3, 4)


def test_a_second_writer_is_refused(tmp_path):
    with opened(tmp_path), pytest.raises(InputError, match="Another process"):
        opened(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"x" * len(data),
     lambda data: data.replace(b'"detections":', b'"detections";')],
    ids=["empty", "cut", "overwritten", "row"],
)  # fmt: skip
def test_a_damaged_store_is_named_and_the_graph_is_left_readable(tmp_path, damage):
    world = World(dining_room())
    with opened(tmp_path, world) as mapper:
        mapper.process(world.window(0, 1))
    store = tmp_path / "map.sqlite"
    store.write_bytes(damage(store.read_bytes()))
    with pytest.raises(Sgr3Error, match=r"map\.sqlite is damaged"):
        opened(tmp_path)
    assert labels(read_graph(tmp_path)) == ROOM


def test_a_newer_format_is_refused_by_name(tmp_path):
    with opened(tmp_path):
        pass
    with closing(sqlite3.connect(tmp_path / "map.sqlite")) as database:
        database.execute("PRAGMA user_version = 7")
    with pytest.raises(InputError, match="format version 7"):
        opened(tmp_path)
    (tmp_path / "graph.json").write_text(json.dumps({"format": "sgr3-graph", "version": 7}))
    with pytest.raises(InputError, match="format version 7"):
        read_graph(tmp_path)


def test_reset_keeps_the_old_map_and_drops_work_in_flight(tmp_path):
    world = World(dining_room())
    with opened(tmp_path, world) as mapper:
        mapper.process(world.window(0, 1))
        old, stale = mapper.graph, mapper.prepare(world.window(2))
        mapper.observe(stale)
        kept = mapper.reset()
        mapper.commit(stale)
        assert mapper.graph.map_id != old.map_id and not mapper.graph.objects
        mapper.process(world.window(1))
    assert labels(read_graph(tmp_path)) == ROOM
    with opened(kept) as archived:
        assert archived.graph == old
    assert (kept / "keyframes/2.jpg").is_file()


def test_a_view_admitted_again_replaces_its_key_frame(tmp_path):
    world = World(dining_room())
    latest = dict.fromkeys(range(3))
    with opened(tmp_path, world) as mapper:
        for step in [0, 1, 2] * 6:
            frame = world.keyframe(step, replaces=latest[step])
            latest[step] = frame.key
            mapper.process(Window(keyframes=(frame,)))
    assert sorted(mapper.graph.objects) == [1, 2, 3, 4]
    assert sorted(image.name for image in tmp_path.glob("keyframes/*")) == [
        "16.jpg",
        "17.jpg",
        "18.jpg",
    ]


def test_a_generators_record_is_kept_with_its_key_frames(tmp_path):
    class Recorder:
        def observe(self, window, known):
            return Observation(record={"reply": "nothing here"})

    world = World([])
    with opened(tmp_path, Recorder()) as mapper:
        mapper.process(world.window(0, 1))
        mapper.process(world.window(2))
    assert list(read_records(tmp_path)) == [
        ((1, 2), {"reply": "nothing here"}),
        ((3,), {"reply": "nothing here"}),
    ]
    assert sorted(mapper.graph.keyframes) == [1, 2, 3]


def test_a_key_frame_that_is_sent_again_beside_a_new_one_is_not_observed_again(tmp_path):
    world = Faulty(lambda frames: None)
    a, b = world.window(0, 1).keyframes
    with closing(Mapper(world_settings(fusion__merge="model_ids"), tmp_path, world)) as mapper:
        mapper.process(Window(keyframes=(a,)))
        mapper.process(Window(keyframes=(b, a)))
    assert (world.asked, len(mapper.graph.objects)) == ([[0], [1]], 8)
