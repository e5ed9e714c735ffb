import json
import re
from dataclasses import replace

import pytest
from scipy.spatial.transform import Rotation
from support.scripted_vlm import Cut, ScriptedVlm
from support.true_graphs import graph_of

from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.graph.graph_json import read_graph, write_graph
from sgr3_ros.sources.datasets.scan_labels import MESH_NAME, LabelledMesh
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, read_graphs


@pytest.fixture
def score(sgr3_eval, download):
    return lambda *more: sgr3_eval("score", "--graphs", download, "--scans", download, *more)


@pytest.fixture
def foreign(tmp_path):
    """Another system's graph, which cites no frames."""
    graph = graph_of({7: "table", 8: "cup", 9: "cup", 10: "piano"}, [(9, "standing on", 7)])
    write_graph(graph, tmp_path / "room-a.json")
    return tmp_path / "room-a.json"


def by_label(asked):
    boxes = {"table": 1, "cup": 2, "chair": 3}
    listed = re.findall(r'\{"(object_\d+)": \{"label": "(\w+)"', asked.text)
    return {name: boxes.get(label, 0) for name, label in listed}


def test_a_map_is_scored_by_box_overlap(score, mapped):
    status, out, _ = score(mapped, "--json", "--faults")
    result = json.loads(out)
    assert status == 0
    assert "whole-scan truth of 1 scan; judge: box overlap" in result["protocol"]
    figures = result["figures"]
    assert (figures["object_recall@10"], figures["kind_recall"]) == (3 / 4, 1)
    assert figures["object_precision"] == figures["redundancy"] == 1
    assert figures["relation_recall@1"] == 1 / 2
    assert figures["seconds_per_window"] > 0
    assert result["faults"] == {"room-a": ["missed support: true cup 2 on true table 1"]}


def test_the_table_leads_with_the_new_recall(score, mapped):
    rows = [line for line in score(mapped / "graph.json")[1].splitlines() if line.startswith("|")]
    assert re.fullmatch(r"\| Relation R@1, new +\| 0.500 \|", rows[2])


def test_true_boxes_are_cached_until_the_scan_changes(download, monkeypatch):
    views = Truth.of(download / "room-a", download).views
    assert views[1][1].box == pytest.approx((8 / 20, 6 / 12, 12 / 20, 9 / 12), abs=0.01)
    with monkeypatch.context() as patch:
        patch.delattr(LabelledMesh, "read")
        assert Truth.of(download / "room-a", download).views == views
    (download / "room-a/sequence/frame-000002.pose.txt").unlink()
    assert Truth.of(download / "room-a", download).views.keys() == {0, 1}


def test_real_truth_scores_1_by_ids(sgr3_eval, data, tmp_path):
    file = data / "3dssg/relationships_validation.json"
    for name, scan in list(read_graphs(file).items())[:3]:
        write_graph(graph_of(scan.objects, scan.triplets), tmp_path / f"{name}.json")
    out = sgr3_eval("score", *tmp_path.iterdir(), "--graphs", file, "--judge", "ids", "--json")[1]
    assert "subset truth of 3 scans" in json.loads(out)["protocol"]
    assert json.loads(out)["figures"]["relation_recall@1"] == 1


def test_the_vlm_judge_scores_a_graph_without_boxes(score, foreign):
    with ScriptedVlm(by_label) as server:
        out = score(foreign, "--judge", "vlm", "--judge-url", server.url, "--json")[1]
    result = json.loads(out)
    assert "judge: VLM (scripted)" in result["protocol"]
    names = ("object_recall@1", "redundancy", "object_precision", "relation_recall@1")
    assert [result["figures"][name] for name in names] == [2 / 4, 3 / 2, 3 / 4, 1 / 2]
    (asked,) = server.requests
    assert len(asked.images) == 1
    assert "\n1: [500, 500, 700, 750]\n" in asked.text
    assert "chair" not in asked.text


def test_the_vlm_judge_gets_further_views_of_what_it_did_not_find(score, mapped):
    nothing = {f"object_{n}": 0 for n in (1, 2, 3)}
    with ScriptedVlm(lambda a: by_label(a) if a is not server.requests[0] else nothing) as server:
        out = score(mapped, "--judge", "vlm", "--set", f"vlm.url={server.url}", "--json")[1]
    assert json.loads(out)["figures"]["kind_recall"] == 1
    assert len({asked.images[0] for asked in server.requests}) > 1


def test_a_chatty_judge_is_understood_and_an_unknown_box_is_no_match(score, foreign):
    reply = 'Sure:\n```json\n{"object_1": "1", "object_2": 77, "object_3": null, "object_4": 0}```'
    with ScriptedVlm([Cut('{"object_1": 1, "obj'), reply]) as server:
        out = score(foreign, "--judge", "vlm", "--judge-url", server.url, "--json")[1]
    assert json.loads(out)["figures"]["object_precision"] == 1 / 4


def test_a_judge_that_does_not_answer_gives_no_score(score, foreign):
    with ScriptedVlm(["What a nice room."]) as server:
        status, out, err = score(foreign, "--judge", "vlm", "--judge-url", server.url)
    assert (status, out) == (1, "")
    assert "left objects unanswered" in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "use --judge vlm"),
        (("--judge", "vlm"), "needs a server"),
        (("--scan", "room-z"), "no graph for the scan room-z"),
    ],
)
def test_what_cannot_be_scored_is_explained(score, foreign, options, message):
    status, _, err = score(foreign, *options)
    assert status == 2
    assert message in err


def test_an_unnamed_scan_and_a_scan_given_twice_are_refused(score, foreign):
    assert "Two of the maps" in score(foreign, foreign)[2]
    assert "Give --scan" in score(foreign.rename(foreign.with_name("mine.json")))[2]


def test_a_truncated_mesh_is_named(score, mapped, download):
    mesh = download / "room-a" / MESH_NAME
    mesh.write_bytes(mesh.read_bytes()[:-40])
    status, _, err = score(mapped)
    assert status == 2
    assert str(mesh) in err


def test_an_estimated_frame_is_aligned_with_the_truths_by_the_cameras_path(download, mapped):
    graph, turn = read_graph(mapped), Rotation.from_euler("z", 70, degrees=True)
    truth = Truth(ScanGraph("room-a", {}, ()), download / "room-a")

    def turned(pose):
        orientation = (turn * Rotation.from_quat(pose.orientation)).as_quat()
        return replace(pose, position=turn.apply(pose.position), orientation=tuple(orientation))

    keyframes = {id_: replace(k, pose=turned(k.pose)) for id_, k in graph.keyframes.items()}
    found = truth.turn_from(replace(graph, keyframes=keyframes))
    assert found == pytest.approx(turn.inv().as_matrix(), abs=1e-3)
