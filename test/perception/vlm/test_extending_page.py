import re
import shlex
from pathlib import Path

import cv2
import pytest
from support.world import World, labels, triplets

from sgr3_ros.cli.main import main
from sgr3_ros.graph.graph_json import read_graph

MANUAL = (Path(__file__).parents[3] / "docs" / "python-api.md").read_text()
PAGE = MANUAL[MANUAL.index("## Your own generator") :]
NO_MODELS = [
    "keyframes.threshold=1",
    "retrieval.encoder=none",
    "fusion.encoder=support.world:ColourEncoder",
    "fusion.masks=",
]


@pytest.mark.slow
def test_the_example_maps_a_red_box(tmp_path, monkeypatch):
    (code,), (shell,) = (
        re.findall(rf"```{kind}\n(.*?)```", PAGE, re.S) for kind in ("python", "sh")
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_parts.py").write_text(code)
    Path("frames").mkdir()
    for step in range(4):
        image = World([]).frame(step).image
        image[64:128, 128 - 16 * step : 192 - 16 * step] = (0, 0, 220)
        cv2.imwrite(f"frames/{step}.png", image)
    arguments = shlex.split(shell.replace("\\\n", ""))[2:]
    assert main([*arguments, *(f"--set={setting}" for setting in NO_MODELS)]) == 0
    graph = read_graph(Path("m"))
    assert labels(graph) == ["floor", "red box"]
    assert triplets(graph) == [("red box", "standing on", "floor")]
