"""A recording reaches the map once, however often it is given and wherever the process dies."""

import os
import shutil
import signal
import sys
from contextlib import closing

import pytest
from support.faults import in_a_child
from support.node_parts import SCRIPTED, views, write_numbered
from support.world import World, dining_room, labels, world_settings

from benchmarks.commands import try_commands
from benchmarks.kills import kill_at_random
from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import UnavailableError
from sgr3_ros.core.frame import References
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.runtime.offline import Pipeline, map_recording
from sgr3_ros.sources import pictures
from sgr3_ros.sources.identity import fingerprint


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("SGR3_TEST_SCRIPT", str(script := tmp_path / "script.json"))
    script.write_text("{}")
    options = [word for item in SCRIPTED.items() for word in ("--set", "=".join(item))]
    return lambda source, *more: main(
        ["run", str(source), "--map", str(tmp_path / "map"), *options, *more]
    )


@pytest.mark.slow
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
    assert read_graph(tmp_path / "map").objects == before.objects
    assert main(["sessions", str(tmp_path / "map"), "--drop", "1"]) == 0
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


@pytest.mark.slow
def test_a_frame_that_fails_stays_owed_until_the_same_command_maps_it(run, tmp_path, capsys):
    script, source = tmp_path / "script.json", write_numbered(tmp_path / "frames", 6)
    script.write_text(
        '{"keyframes": {"raises": 1}, "retrieval": {"raises": 3}, "generation": {"raises": 4}}'
    )
    for _ in range(2):
        assert run(source) == 1
        assert "2 accepted views could not be mapped (ValueError" in capsys.readouterr().err
        assert views(read_graph(tmp_path / "map").objects.values()) == [0, 1, 2, 5]
    script.write_text("{}")
    assert run(source) == 0
    graph = read_graph(tmp_path / "map")
    assert (list(graph.sessions), views(graph.objects.values())) == ([1], [0, 1, 2, 5, 3, 4])
    assert run(source) == 0 and "already mapped" in capsys.readouterr().out


def test_a_run_of_another_recording_maps_what_is_owed(run, tmp_path, capsys):
    (tmp_path / "script.json").write_text('{"generation": {"raises": 2}}')
    assert run(write_numbered(tmp_path / "long", 3)) == 1
    assert run(short := write_numbered(tmp_path / "short", 1)) == 1
    assert "of an earlier run, 1 accepted view could not" in capsys.readouterr().err
    (tmp_path / "script.json").write_text("{}")
    assert run(short) == 0
    assert views(read_graph(tmp_path / "map").objects.values()) == [0, 1, 0, 2]


def test_a_view_that_always_fails_can_be_given_up(run, tmp_path, capsys):
    (tmp_path / "script.json").write_text('{"generation": {"raises": 1}}')
    assert run(source := write_numbered(tmp_path / "frames", 3)) == 1
    assert main(["sessions", str(tmp_path / "map"), "--give-up"]) == 0
    assert "Gave up: 1 view." in capsys.readouterr().out
    assert run(source) == 0 and "already mapped" in capsys.readouterr().out


def test_again_replaces_nothing_until_it_is_complete(run, tmp_path):
    assert run(source := write_numbered(tmp_path / "frames", 4)) == 0
    before = read_graph(tmp_path / "map")
    (tmp_path / "script.json").write_text('{"generation": {"raises": 2}}')
    assert run(source, "--again") == 1
    assert before.objects.items() <= read_graph(tmp_path / "map").objects.items()
    (tmp_path / "script.json").write_text("{}")
    assert run(source, "--again") == 0
    graph = read_graph(tmp_path / "map")
    assert (list(graph.sessions), views(graph.objects.values())) == ([2], [0, 1, 3, 2])


def test_a_broken_filter_stops_the_run_and_blames_no_frame(run, tmp_path, monkeypatch, capsys):
    source = write_numbered(tmp_path / "frames", 14)
    with monkeypatch.context() as patch:
        patch.setattr("support.node_parts.FilterEncoder.encode", lambda *_: 1 / 0)
        assert run(source) == 1
    assert "filter fails on every frame (ZeroDivisionError" in capsys.readouterr().err
    assert run(source) == 0
    assert views(read_graph(tmp_path / "map").objects.values()) == list(range(14))


def test_a_recording_that_is_mostly_corrupt_is_not_called_mapped(run, tmp_path, capsys):
    source = write_numbered(tmp_path / "frames", 6)
    (source / "00001.png").write_bytes(b"")
    assert run(source) == 0 and "Skipped 1 corrupt frame." in capsys.readouterr().err
    for file in sorted(source.iterdir())[3:]:
        file.write_bytes(b"")
    for _ in range(2):
        assert run(source) == 1 and "4 frames of frames are corrupt" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_picture_that_kills_its_decoder_is_passed_over(run, tmp_path, monkeypatch):
    def deadly(data, name, **options):
        if name.endswith("00002.png"):
            os.kill(os.getpid(), signal.SIGKILL)
        return decode(data, name, **options)

    source, decode = write_numbered(tmp_path / "frames", 5), pictures.decode_picture
    monkeypatch.setattr(pictures, "decode_picture", deadly)
    codes = [in_a_child(lambda: sys.exit(run(source))) for _ in range(3)]
    assert codes == [-signal.SIGKILL, -signal.SIGKILL, 0]
    assert views(read_graph(tmp_path / "map").objects.values()) == [0, 1, 3, 4]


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


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("seed", range(6))
def test_after_any_fault_the_same_commands_give_the_unbroken_map(tmp_path, seed):
    assert try_commands(tmp_path, seed).total()
