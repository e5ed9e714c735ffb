"""A real vLLM with a tiny random Qwen3-VL, which writes whatever the schema lets it."""

import contextlib

import pytest
from support import real_vllm, rendered, tiny_qwen
from support.vlm_cases import keyframe, settings_for, window

from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.observation import Known
from sgr3_ros.perception.vlm import VlmGenerator
from sgr3_ros.perception.vlm.client import TooLargeError, VlmClient
from sgr3_ros.perception.vlm.prompt import Prompts
from sgr3_ros.perception.vlm.request import Request, image_tokens
from sgr3_ros.perception.vlm.schema import ReplyForm
from sgr3_ros.perception.vlm.trial import try_server

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]

CONTEXT = 6144
UNGUARDED = {"loop_guard": False}
"""Random weights do little but loop, and would never get to the end of a reply."""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tiny_qwen.qwen3_vl(tmp_path_factory.mktemp("qwen3-vl"))
    with real_vllm.serve_on_cpu(folder / "vllm.log", folder, CONTEXT) as server:
        yield server


@pytest.mark.parametrize("size", [(640, 480), (540, 960), (1920, 1080), (1296, 968), (160, 120)])
def test_image_tokens_are_those_that_vllm_counts(server, size):
    settings = settings_for(server)
    request = Request(
        prompts=Prompts(ReplyForm.of(settings)),
        frames=((0, keyframe(0, size)),),
        references=(),
        known=Known(),
        max_cells=settings.vlm.image_tokens,
    )
    (jpeg,) = (part for part in request.parts() if isinstance(part, bytes))
    client = VlmClient(settings.vlm)
    without, with_image = (client.ask(p, None, 1).prompt_tokens for p in (["a"], ["a", jpeg]))
    assert with_image - without == image_tokens(*request.sizes()[0])


@pytest.mark.parametrize(
    ("profile", "vlm"),
    [("qwen", {}), ("paper", {"model": ""}), ("qwen", {"open_predicates": True})],
)
def test_the_schemas_are_enforced_and_bounded(server, profile, vlm):
    settings = settings_for(
        server, profile, max_objects=1, max_relations=2, max_boxes=2, **vlm, **UNGUARDED
    )
    client, schema = VlmClient(settings.vlm), ReplyForm.of(settings).schema()
    for items in schema["properties"].values():
        items["minItems"] = 1  # Otherwise the model may well write two empty lists.
    reply = client.ask(["Go."], schema, 1000)
    assert reply.complete
    real_vllm.assert_schema_valid(reply.text, settings)


def test_vllms_refusals_are_understood(server):
    client = VlmClient(settings_for(server, **UNGUARDED).vlm)
    for parts, max_tokens in [(["a" * 7000], 9), (["a" * (CONTEXT - 40)], 99), (["a"], 9000)]:
        with pytest.raises(TooLargeError) as caught:
            client.ask(parts, None, max_tokens)
        assert caught.value.context_tokens == CONTEXT
    with pytest.raises(TooLargeError) as caught:
        client.ask([keyframe(i).jpeg for i in range(9)], None, 1)
    assert caught.value.images == 8


def test_a_window_is_refitted_when_our_estimate_is_too_low(server):
    """This tokenizer spends a token on every letter, about four times what we reckon with."""
    few = {"max_objects": 1, "max_relations": 1, "max_boxes": 1, "reply_tokens": 400}
    generator = VlmGenerator(settings_for(server, max_references=0, **few))
    with contextlib.suppress(Sgr3Error):  # The reply is noise, and may hold no box.
        generator.observe(window(2, [("lamp", "standing on", "desk")] * 200), Known())
    assert generator.counts["overflows"] >= 1 and generator.counts["reply_tokens"] > 0


def test_the_doctor_finds_the_schema_enforced_and_random_weights_unfit(server):
    few = {"max_objects": 1, "max_relations": 1, "max_boxes": 1, "reply_tokens": 400}
    schema, boxes, *_ = try_server(settings_for(server, **few))
    assert schema[0] and "6,144 tokens" in schema[1] and not boxes[0]


def test_vllm_ends_a_loop_unless_the_guard_is_off(server):
    schema = {"type": "array", "items": {"enum": [0]}, "minItems": 60, "maxItems": 60}
    guarded, free = (
        VlmClient(settings_for(server, loop_guard=on).vlm).ask(["Go."], schema, 400, sampled=on)
        for on in (True, False)
    )
    assert guarded.looped and not guarded.complete and free.complete


def test_the_papers_tables_from_a_rendered_scan(server, tmp_path, capsys):
    """ColQwen and the VLM are tiny and random, so this tests the path, and the figures are 0."""
    scans = rendered.as_download(tmp_path)
    values = {"keyframes.model": tiny_qwen.colqwen(tmp_path / "colqwen", "2.5"), "vlm.model": ""}
    values |= {"vlm.url": server.url, "vlm.max_objects": 2, "vlm.max_relations": 1}
    values |= {"vlm.image_tokens": 64, "vlm.reply_tokens": 700, "vlm.max_boxes": 1}
    values |= {"vlm.label_alternatives": 1}
    options = [f"--set={key}={value}" for key, value in values.items()]
    options += ["--variant", "no_retrieval", "--out", str(tmp_path / "out")]
    status = main(["eval", "paper", str(scans), *options])
    text, told = capsys.readouterr()
    assert status == 0, told
    assert "1 of 1 finished; judge: VLM" in text and "## Table IV" in text
