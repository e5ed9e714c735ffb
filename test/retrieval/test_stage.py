import logging

import pytest
from support.stages import (
    keyframe,
    picture,
    references,
    scripted_settings,
    stage_on,
    write_base,
)

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import ReferenceEdge, Window
from sgr3_ros.core.settings import load_settings
from sgr3_ros.retrieval import RetrievalStage, check_base
from sgr3_ros.retrieval.base import KnowledgeBaseWriter
from sgr3_ros.sources import open_recording


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    write_base(folder, range(8))
    return folder


@pytest.mark.parametrize("vote", ["weighted", "unweighted", "image"])
def test_a_window_gets_the_edges_of_the_frames_like_it(base, vote):
    found = references(stage_on(base, vote=vote, reference_frames=2), 301, 302)
    assert {frame[:2] for frame in found.frames} == {("s3", "f1"), ("s3", "f2")}
    assert sorted(edge.object for edge in found.edges) == ["3.1", "3.2", "floor"]


def test_the_best_frames_may_come_from_any_scene(base):
    found = references(stage_on(base, choose="best_frames", reference_frames=2), 301, 502)
    assert {frame[:2] for frame in found.frames} == {("s3", "f1"), ("s5", "f2")}


def test_fractions_of_the_base_are_nested(base):
    def searched(fraction):
        stage = stage_on(base, fraction=fraction)
        return {f[0] for scene in range(8) for f in references(stage, 100 * scene).frames}

    none, quarter, half, whole = map(searched, (0, 0.25, 0.5, 1))
    assert none < quarter < half < whole
    assert [len(none), len(quarter), len(half), len(whole)] == [0, 2, 4, 8]


@pytest.mark.parametrize("switched_off", [False, True])
def test_without_retrieval_it_says_so_and_still_encodes(base, switched_off, caplog):
    caplog.set_level(logging.INFO, "sgr3_ros")
    stage = stage_on(base, retriever="none") if switched_off else stage_on("")
    window = stage.process(Window(keyframes=(keyframe(0, picture(1)),)))
    assert window.tokens[0].shape == (16, 147)
    assert not window.references.edges
    assert ("switched off" if switched_off else "No knowledge base") in caplog.text


def test_it_runs_with_no_encoder_but_not_on_a_base(base):
    assert stage_on("", encoder="none").process(Window(keyframes=(keyframe(0),))).tokens == ()
    with pytest.raises(InputError, match="cannot be used with none"):
        stage_on(base, encoder="none")


def test_overlapping_windows_encode_a_frame_once():
    stage, first = stage_on(""), keyframe(1, picture(1))
    before = stage.process(Window(keyframes=(keyframe(0, picture(0)), first)))
    after = stage.process(Window(keyframes=(first, keyframe(2, picture(2)))))
    assert after.tokens[0] is before.tokens[1]


def test_a_users_own_retriever(tmp_path, monkeypatch):
    (tmp_path / "own_retriever.py").write_text(
        "from sgr3_ros.core.frame import ReferenceEdge, References\n"
        "class Counting:\n"
        "    def __init__(self, settings): self.kb = settings.retrieval.kb\n"
        "    def retrieve(self, window):\n"
        "        return References(edges=(ReferenceEdge(self.kb, 'x', str(len(window.tokens))),))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    settings = scripted_settings(retrieval__retriever="own_retriever:Counting", retrieval__kb="db")
    check_base(settings)
    assert references(RetrievalStage(settings), 1, 2).edges == (("db", "x", "2"),)
    with pytest.raises(InputError, match="no retrieve"):
        stage_on("", retriever="pathlib:Path")


@pytest.mark.slow
def test_siglip_finds_the_same_real_room(data, tmp_path):
    settings = load_settings(overrides={"retrieval.kb": str(tmp_path), "retrieval.neighbours": 3})
    rooms = {
        name: [frame.image for frame in open_recording(str(data / name), settings)]
        for name in ("desk", "living-room", "corridor")
    }
    with KnowledgeBaseWriter(tmp_path, settings) as writer:
        for name, images in rooms.items():
            edges = [ReferenceEdge("thing", "inside", name)]
            writer.add_scene(name, [(f"{n}", images[n], edges) for n in (0, 8)])
        writer.finish()
    queries = {
        name: Window(keyframes=(keyframe(0, images[2], run=name),))
        for name, images in rooms.items()
    }
    for vote in ("weighted", "image"):
        own = settings.retrieval.model_copy(update={"vote": vote})
        stage = RetrievalStage(settings.model_copy(update={"retrieval": own}))
        queries = {name: stage.process(window) for name, window in queries.items()}
        assert [w.references.edges[0].object for w in queries.values()] == [*rooms]
