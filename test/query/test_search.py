"""A search with the real weights, in real footage."""

import json
import math

import numpy as np
import pytest

from sgr3_ros.api import InputError, open_map
from sgr3_ros.cli.main import main
from sgr3_ros.mapping.store.database import read_rows
from sgr3_ros.models.regions import Regions
from sgr3_ros.query.search import catalogue


def test_packed_regions_keep_their_scores():
    dice = np.random.default_rng(0)
    regions = Regions(dice.random((5, 4)), dice.normal(size=(5, 513)))
    kept = Regions.unpack(regions.pack("a/model"), "a/model", 512)
    assert kept.vectors == pytest.approx(regions.vectors, abs=0.02)
    assert Regions.unpack(regions.pack("a/model"), "another", 512) is None


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("search")
    (path / "input").mkdir()
    for number in (300, 320, 340, 360, 380):
        for file in data.glob(f"kitchen/frame-{number:06d}.*"):
            (path / "input" / file.name).symlink_to(file)
    for file in (file for file in data.glob("kitchen/*") if not file.name.startswith("frame")):
        (path / "input" / file.name).symlink_to(file)
    words = ["--map", str(path / "map"), "--set", "keyframes.threshold=1"]
    assert main(["run", str(path / "input"), *words]) == 0
    return path / "map"


@pytest.mark.slow
def test_a_thing_without_a_label_is_found_and_kept(folder, capsys):
    scene = open_map(folder)
    assert read_rows(folder, "regions")
    assert "sgr3 search" in scene.query("game controller").note
    assert scene.search("teddy bear").status == "not_found"
    capsys.readouterr()
    assert main(["search", str(folder), "a", "game", "controller", "--add", "--json"]) == 0
    (found,) = json.loads(capsys.readouterr().out)["matches"]
    (kept,) = open_map(folder).query("game controller").matches
    assert kept.object.id == found["object"]["id"]
    assert "table" in [thing.label for thing in kept.related]
    with pytest.raises(InputError, match="over 80 characters"):
        scene.search("cup " * 100)


@pytest.mark.slow
def test_a_map_without_stored_regions_is_looked_through(folder, monkeypatch):
    (stored,) = open_map(folder).search("game controller").matches
    monkeypatch.setattr(catalogue, "read_rows", lambda *_: {})
    (fresh,) = open_map(folder).search("game controller").matches
    assert math.dist(fresh.object.position, stored.object.position) < 0.02
