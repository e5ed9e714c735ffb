"""Whole recordings through the five nodes, with the real models unless a test says otherwise."""

import json
from collections import Counter

import psutil
import pytest
from nav_msgs.msg import Path
from support.node_parts import SCRIPTED
from support.recordings import write_sens
from support.rendered import SCAN

from sgr3_ros.cli.main import main
from sgr3_ros.core.settings import load_settings
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.msg import SceneGraph
from sgr3_ros.sources import open_recording


def test_the_kitchen_at_30_hz(rig, data):
    rig.start()
    rig.until_ready()
    nodes = psutil.Process(rig.online.pid).children()
    assert len(nodes) == 1
    rig.finish(rig.sgr3("play", data / "kitchen-30hz.mp4", "--best-effort"), timeout_s=400)
    while_playing = [graph.revision for graph in rig.graphs]
    assert len(while_playing) >= 3
    assert while_playing == list(range(len(while_playing)))
    rig.until(lambda: rig.call("flush").success, 500)

    graph = rig.latched(SceneGraph, "scene_graph")
    assert graph == rig.graphs[-1]
    assert [item.id for item in graph.objects] == list(read_graph(rig.map_dir).objects)
    labels = Counter(item.label for item in graph.objects)
    for kind in json.loads((data / "kitchen-inventory.json").read_text())["counted"]:
        found = sum(labels[name] for name in kind["names"])
        least, most = max(kind["count"] - 2, kind["names"] != ["sink"]), min(2 * kind["count"], 7)
        assert least <= found <= most, (kind["names"], labels)
    assert graph.header.frame_id == "sgr3_map"
    assert len(rig.latched(Path, "scene_graph/path").poses) > 10
    assert sum(node.memory_info().rss for node in nodes) < 3.5e9

    rig.interrupt()
    assert not any(node.is_running() for node in nodes)
    assert "Traceback" not in rig.log


def test_a_rendered_scan_goes_to_a_bag_and_through_the_nodes(rig):
    assert main(["convert", str(SCAN), str(rig.folder / "bag")]) == 0
    rig.start(bag=rig.folder / "bag", exit_at_end="true")
    rig.finish(timeout_s=500)
    graph = rig.graphs[-1]
    assert graph.header.frame_id == "map"
    assert {"chair", "floor"} <= {item.label for item in graph.objects if item.has_position}
    assert graph.revision == read_graph(rig.map_dir).revision


@pytest.mark.parametrize("route", ["bag", "topics"])
def test_a_sens_file_goes_to_a_bag_and_through_the_nodes(rig, route):
    """With scripted models: what differs from the test above is the way in."""
    frames = list(open_recording(SCAN, load_settings()))
    write_sens(rig.folder / "scene.sens", frames)
    bag = rig.folder / "bag"
    assert main(["convert", str(rig.folder / "scene.sens"), str(bag)]) == 0
    settings = SCRIPTED | {"keyframes.threshold": 1, "fusion.merge": "evidence"}
    if route == "bag":
        rig.start(bag=bag, exit_at_end="true", **settings)
        rig.finish()
        assert [k.index for k in read_graph(rig.map_dir).keyframes.values()] == [0, 1, 2, 3, 4, 5]
    else:
        rig.start(**settings)
        rig.sgr3("play", bag, "--compressed", "--loop", "--speed", "0.3")
    rig.until(lambda: rig.graphs and any(item.has_position for item in rig.graphs[-1].objects))
    places = [tuple(frame.world_from_camera[:3, 3]) for frame in frames]
    at = next(item for item in rig.graphs[-1].objects if item.has_position).view_pose.position
    assert pytest.approx((at.x, at.y, at.z), abs=1e-3) in places
