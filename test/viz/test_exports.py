import io
import json
import subprocess
import sys

import networkx
import pytest
import spark_dsg
from hypothesis import given
from hypothesis import strategies as st
from support.graphs import awkward, graph_of, home, save

from benchmarks.query_speed import block_of_flats
from benchmarks.questions.maps import flat
from sgr3_ros.cli.main import main
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.sources.datasets.ssg_graphs import read_graphs
from sgr3_ros.viz.exports import EXPORTS, to_graphml
from sgr3_ros.viz.prompt_text import to_prompt_text, tokens_in

GRAPH = awkward()
LABELS = {item.id: item.label for item in GRAPH.objects.values()}
TRIPLES = {(r.subject_id, r.predicate, r.object_id) for r in GRAPH.relations.values()}


@pytest.fixture
def export(tmp_path):
    def run(to, name, graph=GRAPH):
        assert (
            main(["export", str(save(graph, tmp_path / "m")), "--to", to, str(tmp_path / name)])
            == 0
        )
        return tmp_path / name

    return run


def without_codes(text):
    return text.replace("\x07", "\ufffd").replace("\x1b", "\ufffd")


def test_networkx_reads_the_graphml(export):
    network = networkx.read_graphml(export("GraphML", "g.graphml"), node_type=int)
    assert dict(network.nodes(data="label")) == {i: without_codes(t) for i, t in LABELS.items()}
    edges = {(s, p, o) for s, o, p in network.edges(data="predicate")}
    assert edges == {(s, without_codes(p), o) for s, p, o in TRIPLES}
    assert (network.nodes[6]["position_z"], network.graph["frame_id"]) == (0.81, "map")


@given(st.text())
def test_graphml_is_well_formed_whatever_the_label(label):
    network = networkx.read_graphml(io.BytesIO(to_graphml(graph_of([label]))))
    assert len(network.nodes["1"].get("label", "")) == len(label.replace("\r\n", "\n"))


def test_graphviz_draws_every_label_as_it_is(export):
    def drawn(part):
        return "\n".join(step["text"] for step in part["_ldraw_"] if step["op"] == "T")

    picture = json.loads(subprocess.check_output(["dot", "-Tjson", export("dot", "g.dot")]))
    ids = [int(node["name"]) for node in picture["objects"]]
    assert [drawn(node) for node in picture["objects"]] == [
        without_codes(f"{label} {id_}") for id_, label in LABELS.items()
    ]
    edges = {(ids[e["tail"]], drawn(e), ids[e["head"]]) for e in picture["edges"]}
    assert edges == {(s, without_codes(p), o) for s, p, o in TRIPLES}


def test_3dssg_json_is_laid_out_as_the_authors_files_are(export, data):
    (scan,) = json.loads(export("3dssg", "r.json").read_text())["scans"]
    real = json.loads((data / "3dssg/relationships_validation.json").read_text())["scans"][0]
    assert {k: type(v) for k, v in scan.items()} == {k: type(v) for k, v in real.items()}
    assert scan["objects"] == {str(id_): label for id_, label in LABELS.items()}
    derived = {(7, "left", 6), (6, "right", 7), (4, "front", 3), (3, "behind", 4)}
    derived |= {(7, "close by", 6), (3, "close by", 4)}  # 3DSSG lists it both ways
    assert {(s, p, o) for s, o, _, p in scan["relationships"]} == TRIPLES | derived
    names = (data / "3dssg/relationships.txt").read_text().splitlines()
    assert all(names[i] == (p if p in names else "none") for _, _, i, p in scan["relationships"])


def test_the_data_set_reader_takes_the_3dssg_json(export):
    scan = read_graphs(export("3dssg", "r.json", home()))["m"]
    assert scan.objects[6] == "cup"
    assert (6, "standing on", 3) in scan.triplets


@pytest.mark.parametrize("name", ["g.json", "g.sparkdsg"])
def test_spark_dsg_reads_every_relation_from_its_edges(export, name):
    scene = spark_dsg.DynamicSceneGraph.load(export("spark-dsg", name))
    nodes = {node.id.category_id: node.attributes for node in scene.nodes}
    assert {id_: node.name for id_, node in nodes.items()} == LABELS
    assert nodes[6].position.tolist() == [0.4, 0.1, 0.81]
    assert nodes[3].bounding_box.dimensions == pytest.approx((1.8, 0.9, 0.76))
    listed = [r for edge in scene.edges for r in edge.info.metadata.get()["relations"]]
    assert {(r["subject_id"], r["predicate"], r["object_id"]) for r in listed} == TRIPLES
    assert scene.num_edges() == len(TRIPLES) - 1


def test_spark_dsg_tells_a_missing_position_from_the_origin(export):
    scene = spark_dsg.DynamicSceneGraph.load(export("spark-dsg", "g.json", home()))
    assert {node.attributes.metadata.get()["has_position"] for node in scene.nodes} == {False}


def test_the_prompt_text_is_compact():
    text = to_prompt_text(home(metric=True)).decode()
    assert (
        "#6 cup (white mug) [0.4 0.1 0.81]: standing on #3; close by #7; higher than #7\n" in text
    )
    assert "Room living room:\n#10 sofa" in text


def test_no_label_can_pass_for_a_line_or_a_relation_of_the_prompt_text():
    text = to_prompt_text(graph_of(['x\n#9 "gold": on #1'])).decode()
    (line,) = text.splitlines()[1:]
    assert json.loads(line.removeprefix("#1 ")) == 'x #9 "gold": on #1'


@pytest.mark.parametrize("budget", [60, 150, 400, 800, 2000, 5000])
def test_the_prompt_text_keeps_its_budget_and_says_that_it_was_cut(budget):
    text = to_prompt_text(block_of_flats(200), budget).decode()
    assert budget / 3 < tokens_in(text) <= budget
    assert "cut" in text.splitlines()[0]
    assert "Room 1 kitchen, next to room 2:" in text or budget == 60
    assert ("Room 32 " in text) != ("more rooms are left out" in text)


@pytest.mark.slow
def test_rerun_takes_the_recording(export):
    file = export("rerun", "map.rrd", flat())
    rerun = [sys.executable, "-m", "rerun", "rrd"]
    subprocess.run([*rerun, "verify", file], check=True, capture_output=True)
    printed = subprocess.check_output([*rerun, "print", file], text=True)
    for path in ("objects/12", "relations/1", "rooms/4", "doorways/3", "camera", "path/2"):
        assert f"/world/{path}" in printed
    assert "EncodedImage" in printed


@pytest.mark.slow
@pytest.mark.parametrize("to", [*EXPORTS, "rerun"])
def test_an_empty_map_exports(export, to):
    assert export(to, "g.json", SceneGraph()).stat().st_size > 0
