import re
import subprocess
import sys

import pytest
from PIL import Image
from support.dds import isolated_dds
from support.stages import PixelEncoder, scripted_settings

from sgr3_ros.cli.main import main
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.core.ontology import kind_of
from sgr3_ros.demo.starter import starter_base
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.retrieval.manifest import read_manifest
from tools import page_pictures


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The real thing: five nodes and the real models."""
    folder = tmp_path_factory.mktemp("demo")
    with isolated_dds():
        command = [sys.executable, "-m", "sgr3_ros", "demo"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done, folder / "demo-map"


@pytest.mark.slow
def test_the_graph_grows_on_the_screen_and_a_map_is_left(demo):
    done, map_dir = demo
    counts = [int(n) for n in re.findall(r"^Revision \d+: (\d+) object", done.stdout, re.MULTILINE)]
    assert len(set(counts)) > 3
    assert counts[0] < counts[-1] == len(read_graph(map_dir).objects)
    assert "Five ROS nodes" in done.stderr
    assert "sgr3 view demo-map" in done.stderr


@pytest.mark.slow
def test_the_map_shows_both_rooms(demo):
    graph = read_graph(demo[1])
    kinds = {id_: kind_of(item.label) for id_, item in graph.objects.items()}
    assert {"floor", "table", "chair", "bed", "laptop", "cup", "bottle"} <= set(kinds.values())
    homes = {kinds[id_]: graph.rooms[item.room_id] for id_, item in graph.objects.items()}
    assert homes["laptop"].type in ("dining room", "living room")  # It has a table and a sofa.
    assert (homes["bed"].type, homes["bed"].neighbours) == ("bedroom", (homes["laptop"].id,))
    said = {
        (kinds[r.subject_id], r.predicate, kinds[r.object_id]) for r in graph.relations.values()
    }
    assert {("cup", "standing on", "table"), ("chair", "standing on", "floor")} <= said
    assert all(keyframe.references for keyframe in graph.keyframes.values())
    assert not [e for e in graph.events if e.kind in ("gone", "moved") and not e.detail]


@pytest.mark.slow
def test_the_manual_s_pictures_are_taken_of_the_map(demo, tmp_path):
    page_pictures.take(demo[1], demo[1], tmp_path)
    assert len(Image.open(tmp_path / "3d.jpg").getcolors(1 << 24)) > 10_000


class TableGenerator:
    def __init__(self, settings):
        pass

    def observe(self, window, known):
        boxes = dict.fromkeys(range(len(window.keyframes)), (0.3, 0.6, 0.7, 0.9))
        return Observation(objects=(ObservedObject(label="table", boxes=boxes),))


@pytest.mark.slow
def test_without_ros_it_runs_in_one_process_and_keeps_an_earlier_map(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sgr3_ros.ros.environment.why_no_ros", lambda: "no rclpy")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo-map").mkdir()
    scripted = [
        "keyframes.encoder=support.stages:PixelEncoder",
        "retrieval.encoder=support.stages:PixelEncoder",
        "retrieval.grid=4x4",
        "geometry.estimate=false",
        "fusion.encoder=support.world:ColourEncoder",
        "fusion.masks=",
        f"generation.generator={__name__}:TableGenerator",
    ]
    assert main(["demo", *(f"--set={setting}" for setting in scripted)]) == 0
    printed = capsys.readouterr()
    assert "no ROS here" in printed.err
    assert "new: table" in printed.out
    assert read_graph(tmp_path / "demo-map-2").objects
    assert not any((tmp_path / "demo-map").iterdir())


def test_a_users_map_is_left_alone(tmp_path, capsys):
    (tmp_path / "graph.json").write_text("{}")
    assert main(["demo", "--map", str(tmp_path)]) == 2
    assert "new or empty folder" in capsys.readouterr().err


def test_the_starter_base_is_built_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = starter_base(scripted_settings())
    assert (len(read_manifest(folder).scenes), read_manifest(folder).frames) == (12, 36)
    monkeypatch.setattr(PixelEncoder, "encode", lambda *_: pytest.fail("encoded again"))
    assert starter_base(scripted_settings()) == folder
