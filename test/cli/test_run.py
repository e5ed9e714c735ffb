import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter

import cv2
import pytest
from support.stages import picture
from support.world import triplets

from sgr3_ros.cli.main import main
from sgr3_ros.graph.graph_json import read_graph


def sgr3(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "sgr3_ros", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.slow
def test_the_kitchen_video_gives_its_furniture_and_what_stands_on_what(data, tmp_path, capsys):
    assert main(["run", str(data / "kitchen-30hz.mp4"), "--map", str(tmp_path)]) == 0
    graph = read_graph(tmp_path)
    found = Counter(thing.label for thing in graph.objects.values())
    for kind in json.loads((data / "kitchen-inventory.json").read_text())["counted"]:
        count = sum(found[name] for name in kind["names"])
        assert max(kind["count"] - 1, kind["names"] != ["sink"]) <= count <= kind["count"] + 1, kind
    assert (graph.frame_id, graph.geometry.poses) == ("sgr3_map", "estimated")
    assert {("cup", "standing on", "table"), ("chair", "standing on", "floor")} <= set(
        triplets(graph)
    )
    assert "cup" in capsys.readouterr().out


@pytest.mark.slow
def test_the_same_input_gives_the_same_graph(data, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for image in sorted((data / "desk").iterdir())[:4]:
        (frames / image.name).symlink_to(image)
    graphs = []
    for name in "ab":
        run = sgr3("run", frames, "--map", tmp_path / name)
        assert run.communicate()[0] and run.returncode == 0
        text = re.sub(
            r'"\d{4}-\d\d-\d\dT[^"]*"', '""', (tmp_path / name / "graph.json").read_text()
        )
        graphs.append(json.loads(text) | {"map_id": ""})
    assert graphs[0]["objects"] and graphs[0] == graphs[1]


@pytest.mark.slow
def test_ctrl_c_keeps_the_map(data, tmp_path):
    run = sgr3("run", data / "house-tour.mp4", "--map", tmp_path)
    while run.poll() is None and not any(tmp_path.glob("keyframes/*.jpg")):
        time.sleep(0.1)
    os.kill(run.pid, signal.SIGINT)
    summary, log = run.communicate()
    assert (run.returncode, "Traceback" in log) == (130, False)
    assert f"{len(read_graph(tmp_path).objects)} objects" in summary
    assert 0 < len(read_graph(tmp_path).keyframes) < 20


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("missing.mp4", [], "missing.mp4"),
        ("empty.mp4", [], "empty"),
        ("frames", ["--set", "keyframes.treshold=1"], "Did you mean keyframes.threshold"),
        ("frames", ["--set", "retrieval.kb=nowhere"], "nowhere"),
        ("frames", ["--profile", "fast"], "no profile 'fast'"),
    ],
)
def test_bad_input_is_named_before_anything_is_loaded_or_written(
    tmp_path, monkeypatch, capsys, source, options, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("sgr3_ros.models.network.Network.__init__")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "frames").mkdir()
    cv2.imwrite("frames/1.jpg", picture(1))
    assert main(["run", source, "--map", "m", *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "m").exists()
