"""The stages together, with scripted models."""

import threading
from contextlib import closing
from dataclasses import replace

import pytest
from support.world import World, dining_room, labels, world_settings

from sgr3_ros.core.errors import Sgr3Error, UnavailableError
from sgr3_ros.core.frame import Window
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.perception.naming import Named, Namer
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.runtime.offline import Pipeline, map_recording


def test_a_robot_that_stops_still_gets_its_graph(tmp_path):
    world = World(dining_room())
    with Pipeline(world_settings(), tmp_path, world) as pipeline:
        revisions = [changes for _ in range(20) for changes in pipeline.add(world.frame(0))]
        assert [changes.added_objects for changes in revisions] == [(1, 2, 3, 4)]


def test_windows_in_flight_overlap_and_are_fused_in_order(tmp_path):
    class Batching(World):
        together = threading.Barrier(3, timeout=60)

        def observe(self, window, known):
            self.together.wait()
            return super().observe(window, known)

    world = Batching(dining_room())
    frames = [world.frame(step) for step in range(-2, 4)]
    graph = map_recording(frames, world_settings(generation__in_flight=3), tmp_path, world)
    assert [keyframe.index for keyframe in graph.keyframes.values()] == list(range(6))
    assert labels(graph) == ["chair", "chair", "cup", "table"]


def test_a_server_that_stays_away_ends_the_run_with_the_map_saved(tmp_path):
    class Leaving(World):
        def observe(self, window, known):
            if window.keyframes[0].index:
                raise UnavailableError("The server is away.")
            return super().observe(window, known)

    world = Leaving(dining_room())
    frames = [world.frame(step) for step in range(4)]
    with pytest.raises(Sgr3Error, match="Gave up"):
        map_recording(frames, world_settings(generation__outage_s=0.2), tmp_path, world)
    assert len(read_graph(tmp_path).objects) == 4


def test_live_a_thing_is_published_first_and_looked_at_again_later(tmp_path, monkeypatch):
    def name(self, views, voted, *_):
        return Named((("vase", 1.0),) if voted[0][0] == "cup" else voted)

    class Live(World):
        """Its frames have no index, as a camera's."""

        def observe(self, window, known):
            numbered = (replace(k, index=k.key.seq) for k in window.keyframes)
            return super().observe(replace(window, keyframes=tuple(numbered)), known)

    monkeypatch.setattr(Namer, "name", name)
    world = Live(dining_room())
    with closing(Mapper(world_settings(), tmp_path, world, names_later=True)) as mapper:
        mapper.process(
            Window(keyframes=tuple(replace(world.keyframe(n), index=None) for n in (0, 1)))
        )
        assert "cup" in labels(mapper.graph)
        revisions = []
        while mapper.has_chores:
            revisions += filter(None, [mapper.do_a_chore()])
        assert len(revisions) == 1
        assert labels(mapper.graph) == ["chair", "chair", "table", "vase"]
