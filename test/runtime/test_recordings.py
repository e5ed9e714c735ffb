"""A recording reaches the map once, however often it is given and wherever the process dies."""

import shutil
from contextlib import closing

import pytest
from support.node_parts import SCRIPTED, views, write_numbered
from support.world import World, dining_room, labels, world_settings

from benchmarks.kills import kill_at_random
from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import UnavailableError
from sgr3_ros.core.frame import References
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.runtime.offline import Pipeline, map_recording
from sgr3_ros.sources.identity import fingerprint


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("SGR3_TEST_SCRIPT", str(script := tmp_path / "script.json"))
    script.write_text("{}")
    options = [word for item in SCRIPTED.items() for word in ("--set", "=".join(item))]
    return lambda source, *more: main(
        ["run", str(source), "--map", str(tmp_path / "map"), *options, *more]
    )


def test_a_recording_is_known_by_its_content(run, tmp_path, capsys):
    first = write_numbered(tmp_path / "first", 4)
    assert run(first) == 0
    before = read_graph(tmp_path / "map")
    assert run(shutil.copytree(first, tmp_path / "renamed")) == 0
    assert "already mapped" in capsys.readouterr().out
    assert read_graph(tmp_path / "map") == before

    assert run(first, "--again") == 0
    again = read_graph(tmp_path / "map")
    assert (list(again.sessions), views(again.objects.values())) == ([2], [0, 1, 2, 3])

    assert main(["sessions", str(tmp_path / "map")]) == 0
    assert "first: 4 key frames, 4 objects" in capsys.readouterr().out
    assert main(["sessions", str(tmp_path / "map"), "--drop", "2"]) == 0
    assert not read_graph(tmp_path / "map").objects
    assert run(first) == 0
    assert views(read_graph(tmp_path / "map").objects.values()) == [0, 1, 2, 3]


def test_a_run_that_gave_up_goes_on_where_it_stopped(run, tmp_path, monkeypatch, capsys):
    def away_from_4(self, window):
        if window.keyframes[0].index >= 4:
            raise UnavailableError("The retriever is away.")
        return References()

    source = write_numbered(tmp_path / "frames", 8)
    with monkeypatch.context() as patch:
        patch.setattr("support.node_parts.Retriever.retrieve", away_from_4)
        assert run(source, "--set", "generation.outage_s=0.1") == 1
    assert run(source) == 0
    assert "after frame 3" in capsys.readouterr().err
    graph = read_graph(tmp_path / "map")
    assert (list(graph.sessions), views(graph.objects.values())) == ([1], list(range(8)))


def test_a_frame_that_fails_in_any_stage_is_set_aside(run, tmp_path):
    (tmp_path / "script.json").write_text(
        '{"keyframes": {"raises": 1}, "retrieval": {"raises": 3}}'
    )
    assert run(write_numbered(tmp_path / "frames", 6)) == 0
    assert views(read_graph(tmp_path / "map").objects.values()) == [0, 2, 4, 5]


def test_only_content_changes_a_fingerprint(tmp_path):
    frames = write_numbered(tmp_path / "frames", 3)
    before = fingerprint(frames)
    (frames / ".DS_Store").write_text("x")
    with closing(Pipeline(world_settings(), frames / "map")):
        assert fingerprint(frames) == before != fingerprint(frames, "/other_camera")
    shutil.copy(frames / "00000.png", frames / "00002.png")
    assert fingerprint(frames) != before


class Blinking:
    calls = 0

    def __init__(self, settings):
        pass

    def retrieve(self, window):
        Blinking.calls += 1
        if Blinking.calls == 2:
            raise UnavailableError("The retriever is away.")
        return References()


def test_a_retrievers_outage_is_waited_out(tmp_path, monkeypatch):
    monkeypatch.setattr("support.world.Blinking", Blinking, raising=False)
    world, settings = (
        World(dining_room()),
        world_settings(retrieval__retriever="support.world:Blinking"),
    )
    graph = map_recording([world.frame(step) for step in range(4)], settings, tmp_path, world)
    assert (labels(graph), len(graph.keyframes), Blinking.calls) == (
        ["chair", "chair", "cup", "table"],
        4,
        3,
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_kills_while_migrating_joining_and_mapping_lose_nothing(tmp_path):
    assert kill_at_random(tmp_path, kills=12, seed=1) == {
        "kills": 12,
        "lost": 0,
        "twice": 0,
        "damaged": 0,
    }
