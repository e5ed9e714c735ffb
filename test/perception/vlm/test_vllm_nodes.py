"""Kitchen frames through the five nodes, ColQwen and a real vLLM, to /scene_graph."""

import shutil

import pytest
from support import real_vllm, tiny_qwen
from support.nodes import Rig

from sgr3_ros.core.settings import load_settings
from sgr3_ros.mapping.store.database import read_records

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(2400)]

SMOL = "HuggingFaceTB/SmolVLM-500M-Instruct"
QUESTION = """Answer like this example, with the box of the table:
{"objects":[{"n":1,"label":"table","desc":"wooden","boxes":[{"img":1,"bbox_2d":[120,340,880,960]}],
"known":null}],"relations":[]}
"""
"""SmolVLM cannot place a box, and writes four zeros unless it has one to copy."""


def test_kitchen_frames_reach_the_graph_after_a_real_overflow(data, tmp_path):
    """ColQwen is tiny and random, and SmolVLM too weak to judge by: this tests the path."""
    frames = tmp_path / "frames"
    frames.mkdir()
    first, second = sorted((data / "kitchen").glob("*.color.*"))[:121:120]
    for number, file in enumerate([first, second, first]):
        shutil.copy(file, frames / f"{number}{file.suffix}")
    (tmp_path / "labels.txt").write_text("table\nchair\ncup\nfloor\n")
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/question.txt").write_text(QUESTION.replace(",\n", ","))
    overrides = {
        "vlm.prompts": str(tmp_path / "prompts"),
        "keyframes.model": str(tiny_qwen.colqwen(tmp_path / "colqwen")),
        "keyframes.threshold": 0.999,
        "keyframes.min_motion": 0,
        "generation.labels": str(tmp_path / "labels.txt"),
        "vlm.context_tokens": 8192,  # The server has less, as the generator must find out.
        "retrieval.retriever": "support.vlm_cases:ManyEdges",
        "vlm.max_references": 0,
        "vlm.reply_tokens": 400,
        "vlm.max_objects": 2,
        "vlm.max_relations": 1,
        "vlm.max_boxes": 1,
        "vlm.open_labels": False,
        "vlm.record": True,
        "vlm.timeout_s": 900,
    }
    unsplit = ["--mm-processor-kwargs", '{"do_image_splitting":false}']
    with (
        real_vllm.serve_on_cpu(tmp_path / "vllm.log", SMOL, 2048, *unsplit) as server,
        Rig(tmp_path) as rig,
    ):
        rig.start(profile="qwen", vlm_url=server.url, bag=frames, **overrides)

        def is_settled():
            assert rig.online.poll() is None, rig.log
            return rig.value("generation", "keyframes") + rig.value("generation", "set_aside") >= 2

        rig.until(is_settled, 1200)
        assert rig.value("generation", "set_aside") == 0, rig.log
        rig.until(lambda: rig.graphs and rig.graphs[-1].objects)
        assert rig.value("generation", "overflows") == 1, rig.diagnostics
        assert rig.value("keyframes", "encoded") == 3
        rig.interrupt()
    assert "maximum context length is 2048" in rig.log
    assert {thing.label for thing in rig.graphs[-1].objects} <= {"table", "chair", "cup", "floor"}
    calls = [call for _, record in read_records(rig.map_dir) for call in record["calls"]]
    assert calls
    for call in calls:
        assert call["complete"]
        real_vllm.assert_schema_valid(call["reply"], load_settings("qwen", overrides=overrides))
