"""The public API and the examples in its documentation."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.graphs import home, save

from benchmarks.questions.maps import flat
from sgr3_ros import api

ROOT = Path(__file__).resolve().parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def example(name, language="python"):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


@pytest.fixture
def kitchen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save(home(metric=True), tmp_path / "kitchen")


def test_the_example_runs_without_ros_or_any_heavy_library(kitchen):
    heavy = ["torch", "rclpy", "cv2", "scipy", "numpy", "transformers"]
    prelude = f"import sys; sys.path[:0] = {[str(ROOT)]}; sys.modules |= {dict.fromkeys(heavy)}\n"
    command = [sys.executable, "-c", prelude + example("python-api.md")]
    printed = subprocess.check_output(command, text=True)
    assert "cup standing on dining table\n" in printed
    assert "(0.4, 0.1, 0.81) map" in printed


def test_the_examples_of_questions_and_queries_are_answered():
    scene, text = api.SceneMap(flat(), "."), page("using-a-map.md")
    table = text[text.index("| Ask for |") :].partition("\n\n")[0]
    for question in re.findall(r"`([^`]+)`", table):
        assert scene.query(question, it=4).status != "not_understood", question
    assert [m.object.id for m in scene.find(example("using-a-map.md", "json")).matches] == [12]


def test_the_example_of_graph_json_opens(tmp_path):
    (tmp_path / "graph.json").write_text(example("python-api.md", "json"))
    (match,) = api.open_map(tmp_path / "graph.json").query("9 on the table").matches
    assert (match.object.label, match.image) == ("cup", str(tmp_path / "keyframes/4.jpg"))


@pytest.mark.parametrize("name", api.__all__)
def test_every_public_name_and_field_is_documented(name):
    docs, public = page("python-api.md"), getattr(api, name)
    fields = (
        [f.name for f in dataclasses.fields(public)] if dataclasses.is_dataclass(public) else []
    )
    assert [word for word in (name, *fields) if not re.search(rf"`{word}\b", docs)] == []
