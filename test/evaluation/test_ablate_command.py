import json
import shutil

import cv2
import numpy as np
import pytest
from support.flat_scan import corridor
from support.stages import scripted_settings

from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.core.settings import load_settings
from sgr3_ros.evaluation import ablation
from sgr3_ros.evaluation.variants import VARIANTS
from sgr3_ros.perception import describing
from sgr3_ros.retrieval.base import KnowledgeBaseWriter
from sgr3_ros.sources.datasets.scan_labels import MESH_NAME

SCRIPTED = (
    "keyframes.encoder=support.stages:PixelEncoder",
    "retrieval.encoder=support.stages:PixelEncoder",
    "retrieval.grid=4x4",
    "retrieval.device=cpu",
    "fusion.encoder=support.world:ColourEncoder",
    "fusion.masks=",
    "geometry.estimate=false",
    "generation.generator=support.flat_scan:Copyist",
)
TWO = ("--variant", "no_retrieval")


class NoDescriber:
    def __init__(self, settings):
        pass

    def room(self, tokens):
        return ()

    def vectors(self, image, tokens, boxes):
        return np.ones((len(boxes), 1))


def add_scene(folder, scene):
    edge = ReferenceEdge("cup", "standing on", "table")
    with KnowledgeBaseWriter(folder, scripted_settings()) as writer:
        writer.add_scene(scene, [("0", corridor().frame(0).image, [edge])])
        writer.finish()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def ablate(sgr3_eval, download, out, tmp_path, monkeypatch):
    monkeypatch.setattr(describing, "Describer", NoDescriber)
    add_scene(tmp_path / "kb", "elsewhere")
    options = ["--graphs", download, "--split", download / "split.txt", "--out", out]
    options.append("--rgb-only")  # with depth, contact would find the cup's support by itself
    options += ["--kb", tmp_path / "kb", *(word for s in SCRIPTED for word in ("--set", s))]
    return lambda *more: sgr3_eval("ablate", download, *options, *more)


@pytest.mark.slow
def test_one_command_gives_the_tables_the_plot_and_the_copy_ratios(ablate, out):
    status, text, _ = ablate()
    assert status == 0
    result = json.loads((out / "figures.json").read_text())
    recalls = {name: figures["relation_recall@1"] for name, figures in result["figures"].items()}
    assert recalls.keys() == VARIANTS.keys() - {"abstraction", "only_qwen"}
    assert (recalls["full"], recalls["image"], recalls["no_retrieval"]) == (1, 1, 1 / 2)
    assert result["copy_ratios"] == {"triplets": 1, "pairs": 1}
    assert text == (out / "tables.md").read_text()
    assert text.count("\n## ") == 5
    assert "whole-scan truth of 2 scans, 2 of 2 finished; judge: box overlap" in text
    assert "profile: embedded" in text
    assert cv2.imread(str(out / "ablations.png")).std() > 10


@pytest.mark.slow
def test_shards_add_up_and_finished_work_is_not_repeated(ablate, out, monkeypatch):
    assert "1 of 2 finished" in ablate(*TWO, "--shard", "2/2")[1]
    assert [file.stem for file in out.glob("results/full/*")] == ["room-b"]
    assert "2 of 2 finished" in ablate(*TWO, "--shard", "1/2")[1]
    tables = (out / "tables.md").read_text()
    (out / "results/full/room-a.json").unlink()
    monkeypatch.delattr(ablation, "Pipeline")
    assert ablate(*TWO)[:2] == (0, tables)


@pytest.mark.slow
def test_a_half_made_map_is_begun_again(ablate, out):
    ablate(*TWO, "--shard", "1/2")
    graph = out / "maps/full/room-a/graph.json"
    before = json.loads(graph.read_text())
    shutil.rmtree(out / "results/full")
    graph.with_name("mapped.json").unlink()
    ablate(*TWO, "--shard", "1/2")
    after = json.loads(graph.read_text())
    assert after["map_id"] != before["map_id"]
    for item in (*before["objects"], *after["objects"]):
        del item["first_seen"], item["last_seen"]  # by the wall clock
    assert after["objects"] == before["objects"]


@pytest.mark.slow
def test_results_of_another_protocol_are_not_mixed_in(ablate, tmp_path):
    ablate(*TWO, "--shard", "1/2")
    status, _, err = ablate(*TWO, "--set", "windows.size=3")
    assert status == 2
    assert "windows.size was" in err
    add_scene(tmp_path / "kb", "one more")
    assert "retrieval.kb was" in ablate(*TWO)[2]


def test_a_broken_scan_is_skipped_and_named(ablate, download):
    (download / "room-a" / MESH_NAME).unlink()
    status, text, err = ablate(*TWO)
    assert status == 1
    assert "1 of 2 finished" in text
    assert f"room-a/{MESH_NAME}" in err


def test_a_base_that_holds_the_answers_is_refused(ablate, tmp_path):
    add_scene(tmp_path / "kb", "room-b")
    status, _, err = ablate()
    assert status == 2
    assert "such as room-b" in err


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--shard", "0/2", "is not I/N"),
        ("--variant", "fast", "no variant 'fast'"),
        ("--variant", "abstraction", "needs the VLM"),
    ],
)
def test_bad_options_are_explained(ablate, out, option, value, message):
    status, _, err = ablate(option, value)
    assert status == 2
    assert message in err
    assert not out.exists()


def test_each_variant_changes_the_papers_settings():
    paper = load_settings("paper")
    assert ablation.choose_variants([], paper) == list(VARIANTS)
    varied = {load_settings("paper", None, variant.overrides) for variant in VARIANTS.values()}
    assert len(varied) == len(VARIANTS)
