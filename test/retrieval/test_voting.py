"""The paper's equations, against an example worked by hand, through real FAISS.

The query's patches are x, x and y, so μ = (½, ½, 0). With τ = 0.5, w = (1, 1, e) / (2 + e).
Their cosines with each base frame's patches, and each frame's best:

            patches             x      y
    a/0     x, z, z             1      0
    a/1     (.8, .6), z, z      0.8    0.6
    b/0     y, (.28, .96), z    0.28   1 and 0.96

With k = 2, x hits a/0 and a/1, and both of y's hits lie in b/0, where only the better counts.
"""

import math

import numpy as np
import pytest
from support.stages import scripted_settings

from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.retrieval import voting
from sgr3_ros.retrieval.base import KnowledgeBaseWriter
from sgr3_ros.retrieval.encoder import PatchEncoder
from sgr3_ros.retrieval.retriever import FaissRetriever

X, Y, Z = np.eye(3, dtype=np.float32)
QUERY = np.array([X, X, Y])
W_X, W_Y = 1 / (2 + math.e), math.e / (2 + math.e)
SCENES = {"a": [[X, Z, Z], [(0.8, 0.6, 0), Z, Z]], "b": [[Y, (0.28, 0.96, 0), Z]]}


@pytest.fixture
def retrieve(tmp_path):
    def run(window, **changes):
        own = {"kb": str(tmp_path), "grid": "1x3", "neighbours": 2, "temperature": 0.5} | changes
        settings = scripted_settings(**{f"retrieval__{k}": v for k, v in own.items()})
        with KnowledgeBaseWriter(tmp_path, settings) as writer:
            for name, frames in SCENES.items():
                subgraphs = [
                    (f"{n}", [ReferenceEdge(name, "on", f"{n}"), ReferenceEdge(name, "on", "all")])
                    for n in range(len(frames))
                ]
                writer.add_vectors(name, np.array([[*f, Z] for f in frames]), subgraphs)
            writer.finish()
        return FaissRetriever(settings).references(window)

    return run


def scored(*frames):
    return tuple((*name.split("/"), pytest.approx(score, abs=1e-3)) for name, score in frames)


def test_weights():
    assert voting.patch_weights(QUERY, 0.5) == pytest.approx([W_X, W_X, W_Y])
    assert voting.patch_weights(QUERY, 1e-6) == pytest.approx([0, 0, 1])
    assert voting.patch_weights(QUERY[:1], 0.1) == pytest.approx([1])


def test_scores_of_every_frame(retrieve):
    found = retrieve([QUERY], choose="best_frames")
    assert found.frames == scored(("b/0", W_Y), ("a/0", 2 * W_X), ("a/1", 2 * W_X * 0.8))


def test_the_distinctive_patch_decides_unless_votes_are_equal(retrieve):
    assert retrieve([QUERY]).frames == scored(("b/0", W_Y))
    found = retrieve([QUERY], vote="unweighted")
    assert found.frames == scored(("a/0", 2 / 3), ("a/1", 1.6 / 3))
    assert [edge.object for edge in found.edges] == ["0", "all", "1"]


def test_the_scene_is_chosen_over_the_window(retrieve):
    found = retrieve([QUERY, np.array([X, X, X])], reference_frames=1)
    assert found.frames == scored(("a/0", 2 * W_X + 1))


def test_a_scene_counts_only_its_best_frame_for_each_query():
    many_fair = {(0, frame): 0.3 for frame in range(5)}
    assert voting.best_scene([many_fair | {(1, 0): 0.5}]) == 1
    assert voting.best_scene([{(0, 0): 0.3, (1, 0): 0.5}, {(0, 1): 0.3}]) == 0


def test_a_k_beyond_the_base_invents_no_hit(retrieve):
    found = retrieve([QUERY], neighbours=50, choose="best_frames")
    b0, a1 = 2 * W_X * 0.28 + W_Y, 2 * W_X * 0.8 + W_Y * 0.6
    assert found.frames == scored(("b/0", b0), ("a/1", a1), ("a/0", 2 * W_X))


def test_patches_are_averaged_by_area():
    tokens = 5 * np.eye(9, dtype=np.float32)
    cells = PatchEncoder(scripted_settings(retrieval__grid="1 X 2")).cells(tokens)
    left = np.tile([1, 0.5, 0], 3)
    assert cells == pytest.approx(np.array([left, left[::-1]]) / np.linalg.norm(left))
    same = PatchEncoder(scripted_settings(retrieval__grid="3x3")).cells(tokens)
    assert same == pytest.approx(np.eye(9))
