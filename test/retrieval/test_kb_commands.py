from dataclasses import replace

import pytest
from support.stages import keyframe, picture, references, stage_on

from sgr3_ros.cli.main import main
from sgr3_ros.graph.graph_json import write_graph
from sgr3_ros.graph.model import SceneGraph, SceneKeyFrame, SceneObject, SceneRelation, Sighting

SCRIPTED = ["--set", "retrieval.encoder=support.stages:PixelEncoder", "--set", "retrieval.grid=4x4"]


def thing(id_, label, *keyframes):
    sightings = tuple(Sighting(keyframe=k, box=(0, 0, 1, 1)) for k in keyframes)
    return SceneObject(id=id_, label=label, sightings=sightings)


GRAPH = SceneGraph(
    map_id="first",
    objects={1: thing(1, "cup", 1), 2: thing(2, "table", 1, 2), 3: thing(3, "floor", 2)},
    relations={
        1: SceneRelation(id=1, subject_id=1, predicate="standing on", object_id=2),
        2: SceneRelation(id=2, subject_id=2, predicate="standing on", object_id=3),
    },
    keyframes={k: SceneKeyFrame(id=k, image=f"{k}.jpg") for k in (1, 2, 3)},
)


@pytest.fixture
def add(tmp_path):
    folder = tmp_path / "a map"
    folder.mkdir()
    for seed in GRAPH.keyframes:
        (folder / f"{seed}.jpg").write_bytes(keyframe(seed, picture(seed)).jpeg)

    def run(graph):
        write_graph(graph, folder / "graph.json")
        return main(["kb", "add", str(folder), "--kb", str(tmp_path / "kb"), *SCRIPTED])

    return run


def edges(tmp_path, seed):
    return references(stage_on(tmp_path / "kb", reference_frames=1), seed).edges


def test_each_frame_gets_the_relations_that_it_shows(add, tmp_path, capsys):
    assert add(GRAPH) == 0
    assert "2 key frames, 2 relations" in capsys.readouterr().out
    assert edges(tmp_path, 1) == (("cup", "standing on", "table"),)
    assert edges(tmp_path, 2) == (("table", "standing on", "floor"),)


def test_corrections_replace_the_earlier_copy(add, tmp_path, capsys):
    add(GRAPH)
    unseen = SceneRelation(
        id=3, subject_id=1, predicate="higher than", object_id=3, attributes={"corrected": "true"}
    )
    objects = GRAPH.objects | {1: thing(1, "beaker", 1)}
    add(replace(GRAPH, objects=objects, relations=GRAPH.relations | {3: unseen}))
    assert edges(tmp_path, 1) == (
        ("beaker", "higher than", "floor"),
        ("beaker", "standing on", "table"),
    )
    add(replace(GRAPH, map_id="second"))
    assert main(["kb", "info", "--kb", str(tmp_path / "kb")]) == 0
    text = capsys.readouterr().out
    assert text.count("Replaced") == 1
    assert "Scenes   2\nFrames   4\nEdges    5" in text


def test_a_map_without_relations_is_refused(add, tmp_path, capsys):
    assert add(replace(GRAPH, relations={})) == 2
    assert "no relations" in capsys.readouterr().err
    assert not (tmp_path / "kb").exists()


@pytest.mark.parametrize("image", ["missing.jpg", "graph.json", "", "../outside.jpg"])
def test_a_bad_key_frame_is_named_and_the_base_is_kept(add, tmp_path, capsys, image):
    add(GRAPH)
    (tmp_path / "outside.jpg").write_bytes(keyframe(0, picture(0)).jpeg)
    assert add(replace(GRAPH, keyframes={1: SceneKeyFrame(id=1, image=image)})) == 2
    assert "missing or damaged" in capsys.readouterr().err
    assert edges(tmp_path, 2)


def test_info_needs_a_base(tmp_path, capsys):
    assert main(["kb", "info"]) == main(["kb", "info", str(tmp_path)]) == 2
    text = capsys.readouterr().err
    assert "--kb DIR" in text
    assert "sgr3 kb build" in text
