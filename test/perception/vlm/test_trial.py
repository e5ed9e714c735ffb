"""What `sgr3 doctor` says of a server, and the guard against loops. The servers are scripted."""

import json

import pytest
from support.scripted_vlm import CUP_ON_TABLE, Cut, ScriptedVlm, thing
from support.vlm_cases import CUP, TABLE, settings_for, window

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.observation import Known
from sgr3_ros.perception.vlm import VlmGenerator
from sgr3_ros.perception.vlm.trial import BOXES, try_server


def true_answer(width=1000, height=1000):
    known = json.loads(BOXES.read_text())
    scaled = [[round(v * s) for v, s in zip(b, [width, height] * 2, strict=True)] for _, b in known]
    return {
        "objects": [thing(n + 1, known[n][0], box) for n, box in enumerate(scaled)],
        "relations": [],
    }


@pytest.mark.parametrize(
    ("script", "verdicts", "words"),
    [
        ([true_answer()], [True, True, True], "fit 6 of the 6"),
        ([true_answer(544, 640)], [True, False, True], "gives pixels"),
        ([CUP_ON_TABLE], [True, False, True], "Serve a Qwen3-VL"),
        ([{"objects": [], "relations": []}], [True, False, True], "fit 0 of"),
        (["A box.", true_answer()], [False, True, True], "ignored the reply's schema"),
        ([CUP_ON_TABLE, "No."], [True, False], "could not describe"),
    ],
)
def test_schema_boxes_and_speed_are_judged(script, verdicts, words):
    with ScriptedVlm(script) as server:
        found = list(try_server(settings_for(server)))
    assert [will_do for will_do, _ in found] == verdicts
    assert words in " ".join(text for _, text in found)
    assert sum(len(asked.images) for asked in server.requests) == 1


def test_a_server_too_slow_for_a_window_will_not_do():
    with ScriptedVlm([true_answer()], delay_s=0.3) as server:
        settings = settings_for(server, also={"windows.size": 60}, timeout_s=15)
        will_do, text = list(try_server(settings))[-1]
        assert not will_do and "vlm.timeout_s" in text
        with pytest.raises(InputError, match="ends in /v1"):
            list(try_server(settings_for(server, url=server.url.replace("v1", "api"))))


LOOPS = [
    {"objects": [{**TABLE, "n": n} for n in range(1, 30)], "relations": []},
    Cut(json.dumps({"objects": [TABLE, CUP]})[:-60] + "0" * 20, "repetition"),
]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("owner", ["vllm", "library"])
def test_a_loop_is_asked_about_again_with_sampling(loop, owner):
    with ScriptedVlm([loop, CUP_ON_TABLE], owner=owner) as server:
        generator = VlmGenerator(settings_for(server))
        assert len(generator.observe(window(), Known()).objects) == 2
    first, second = (asked.body for asked in server.requests)
    assert (first["temperature"], second["temperature"], second["presence_penalty"]) == (
        0,
        0.7,
        1.5,
    )
    assert ("repetition_detection" in first) == ("top_k" in second) == (owner == "vllm")
    assert generator.counts["loops"] == 1


def test_a_worse_second_answer_is_not_taken_and_the_paper_asks_once():
    for profile, requests in (("embedded", 2), ("paper", 1)):
        with ScriptedVlm([LOOPS[0], "No."], owner="vllm") as server:
            seen = VlmGenerator(settings_for(server, profile, model="")).observe(window(), Known())
        assert len(seen.objects) == 1 and len(server.requests) == requests
        assert ("repetition_detection" in server.requests[0].body) == (profile != "paper")
