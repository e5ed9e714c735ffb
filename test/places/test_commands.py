"""On a map that the real pipeline made."""

import json

import networkx
import pytest
import spark_dsg
from support.buildings import map_building

from sgr3_ros.cli.main import main
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.mapping.store.database import read_places
from sgr3_ros.places.requests import stored_plan
from sgr3_ros.viz.markers import MarkerLayout
from sgr3_ros.viz.spark import to_spark_dsg

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    map_building(path := tmp_path_factory.mktemp("building"))
    return path


def test_a_goal_with_its_route(folder, capsys):
    assert main(["goal", str(folder), "the", "fridge", "--from", "11,2", "--json"]) == 0
    goal = json.loads(capsys.readouterr().out)
    assert goal["frame_id"] == "map" and goal["position"][0] < 2.5 and len(goal["rooms"]) == 3
    assert goal["route"][0][:2] == pytest.approx([11, 2])
    assert main(["goal", str(folder), "bed", "--from", "1, 2"]) == 0
    assert "Also matched: bed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["bed", "--from", "here"], 2, "--from takes X,Y"),
        (["bed", "--from", "-0.02,1"], 2, "inside a wall"),
        (["bed", "--from", "2,2", "--radius", "0.7"], 1, "too narrow"),
        (["bed", "--topic", "/goal"], 2, "Add --send"),
        (["toilet"], 1, "No object or room matches"),
    ],
)
def test_no_goal_is_explained(folder, capsys, words, status, message):
    assert main(["goal", str(folder), *words]) == status
    assert message in capsys.readouterr().err


def test_the_rooms_of_a_map_are_listed(folder, capsys):
    assert main(["rooms", str(folder)]) == 0
    assert "Rooms: 3. Doorways: 2." in capsys.readouterr().out


def test_markers_show_outlines_names_and_doorways(folder):
    markers = MarkerLayout().draw(read_graph(folder)).markers
    spaces = [marker.ns for marker in markers]
    assert [spaces.count(name) for name in ("rooms", "room_names", "doorways")] == [3, 3, 2]
    posts = sorted(marker.points[0][0] for marker in markers if marker.ns == "doorways")
    assert posts == pytest.approx([4, 8], abs=0.2)


def test_spark_dsg_has_objects_under_places_under_rooms(folder, tmp_path):
    graph, file = read_graph(folder), tmp_path / "g.json"
    file.write_bytes(to_spark_dsg(graph, ".json", stored_plan(read_places(folder))))
    scene = spark_dsg.DynamicSceneGraph.load(file)
    rooms, places = map(scene.get_layer, (spark_dsg.DsgLayers.ROOMS, spark_dsg.DsgLayers.PLACES))
    assert (rooms.num_nodes(), rooms.num_edges()) == (3, 2)
    ways = networkx.Graph((edge.source, edge.target) for edge in places.edges)
    assert len(max(networkx.connected_components(ways), key=len)) > 0.8 * places.num_nodes() > 25
    for thing in graph.objects.values():
        place = scene.get_node(scene.get_node(spark_dsg.NodeSymbol("O", thing.id)).get_parent())
        assert spark_dsg.NodeSymbol(place.get_parent()).category_id == thing.room_id
