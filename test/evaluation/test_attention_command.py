import re

import cv2
import pytest
from support.scripted_vlm import ScriptedVlm
from support.world import world_settings

from sgr3_ros.runtime.offline import map_recording
from sgr3_ros.sources import open_recording

SMOL = "HuggingFaceTB/SmolVLM-500M-Instruct"


@pytest.fixture
def recorded(download, tmp_path):
    (tmp_path / "labels.txt").write_text("cup\ntable\n")
    with ScriptedVlm() as server:
        settings = world_settings(
            vlm__url=server.url,
            vlm__record=True,
            windows__size=1,
            retrieval__retriever="support.flat_scan:OneEdge",
            generation__labels=str(tmp_path / "labels.txt"),
        )
        map_recording(open_recording(download / "room-a", settings), settings, tmp_path / "vlm")
    return tmp_path / "vlm"


@pytest.mark.slow
def test_smolvlm_draws_a_recorded_window(sgr3_eval, recorded, tmp_path):
    figure = tmp_path / "attention.png"
    status, out, _ = sgr3_eval("attention", recorded, "--model", SMOL, "--out", figure)
    assert status == 0
    tokens, attention = map(float, re.findall(r"([\d.]+)%", out))
    assert 0 < tokens < 10
    assert 0 < attention < 100
    assert cv2.imread(str(figure)).std() > 10


@pytest.mark.slow
def test_bad_input_is_refused_before_the_model_loads(sgr3_eval, recorded, mapped, tmp_path):
    cases = {
        "vlm.record=true": (mapped,),
        "key frame 99": (recorded, "--keyframe", 99),
        "ends in .png": (recorded, "--out", tmp_path / "figure.doc"),
    }
    for message, arguments in cases.items():
        status, _, err = sgr3_eval("attention", *arguments, "--model", tmp_path / "no model")
        assert status == 2
        assert message in err
