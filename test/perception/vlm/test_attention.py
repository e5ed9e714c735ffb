"""With a tiny random Qwen3-VL, whose tokens are single bytes."""

import numpy as np
import pytest
from support import tiny_qwen
from support.scripted_vlm import CUP_ON_TABLE, ScriptedVlm
from support.vlm_cases import settings_for, window

from sgr3_ros.core.observation import Known
from sgr3_ros.models.attention import reply_attention
from sgr3_ros.perception.vlm import VlmGenerator
from sgr3_ros.perception.vlm.attention import predicate_attention


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(tiny_qwen.qwen3_vl(tmp_path_factory.mktemp("qwen3-vl")))


def test_a_recorded_window_is_replayed_with_its_references_marked(model, tmp_path):
    (tmp_path / "instructions.txt").write_text("Look.")
    seen = window(2, [("lamp", "standing on", "desk"), ("rug", "lying on", "floor")])
    reply = {**CUP_ON_TABLE, "relations": ["2 standing on|lying on 1", "1 close by 2"]}
    with ScriptedVlm([reply]) as server:
        generator = VlmGenerator(settings_for(server, record=True, prompts=str(tmp_path)))
        record = generator.observe(seen, Known()).record
    attention = predicate_attention(model, record, [f.image for f in seen.keyframes], "cpu")
    assert attention.predicates == ("standing on", "close by")
    marked = "".join(attention.tokens[slice(*attention.reference_span)])
    assert marked == "lamp standing on desk\nrug lying on floor"
    assert sum(attention.is_image) == 2 * 80
    assert attention.weights.shape == (2, len(attention.tokens))


def test_a_row_is_the_attention_with_which_its_token_is_chosen(model):
    weights = reply_attention(model, ["Look.", window().keyframes[0].image], "abc", "cpu").weights
    # Only the first token is chosen with nothing but the prompt to look at.
    assert len(weights) == 3
    np.testing.assert_allclose(weights[0].sum(), 1, atol=1e-5)
    assert weights[1].sum() < 0.999
