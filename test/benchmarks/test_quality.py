from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from support.flat_scan import write_download
from support.stages import keyframe, picture
from support.true_graphs import graph_of
from support.world import World, world_settings

from benchmarks.quality import changed, kitchen, simulated
from benchmarks.quality.__main__ import main
from benchmarks.quality.bench import fill
from benchmarks.quality.figures import Figure
from benchmarks.quality.memo import remembered_networks
from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Known, KnownObject
from sgr3_ros.core.settings import Settings
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.graph.model import SceneGraph, SceneKeyFrame, SceneObject, Sighting
from sgr3_ros.models.dino import Dino
from sgr3_ros.models.network import Network
from sgr3_ros.runtime.offline import Pipeline

INVENTORY = {
    "counted": [
        {"names": ["chair", "dining chair"], "count": 2, "positions": [[0, 0, 0], [0.5, 0, 0]]},
        {"names": ["table"], "count": 1},
        {"names": ["sink"], "count": 1},
    ],
    "present": [["book", "magazine"], ["wall"]],
    "absent": ["bed"],
    "supports": [["book", "table"]],
}


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.setattr("sgr3_ros.evaluation.truth.cache_dir", lambda: tmp_path / "cache")
    root = write_download(tmp_path, ("first", "second"))
    return [Truth.of(root / name, root) for name in ("first", "second")]


def seen(truth, ids, keyframe_id=0):
    """A perfect graph of a scan's first frame. `ids` gives the object id of each instance."""
    objects = {
        number: SceneObject(
            id=number,
            label=truth.graph.objects[instance],
            sightings=(Sighting(keyframe=keyframe_id, box=truth.shown_in(0)[instance]),),
        )
        for instance, number in ids.items()
    }
    return graph_of(objects, (), [SceneKeyFrame(id=keyframe_id, source=truth.graph.scan, index=0)])


@pytest.mark.parametrize(
    ("value", "target", "short"),
    [(0.7, "≥ 0.70", False), (1.151, "≤ 1.15", True), (0.05, "< 0.05", True), (None, "≤ 1", True)],
)
def test_verdicts(value, target, short):
    assert Figure("", value, target).is_short == short
    assert ("short" in str(Figure("", value, target))) == short


def test_the_inventory_check_on_a_worked_example():
    between = SceneObject(id=1, label="dining chair", position=(0.25, 0, 0))
    graph = graph_of(
        {1: between, 2: "chair", 3: "chair", 4: "table", 5: "magazine", 6: "bed", 7: "vase"},
        [(5, "lying on", 4), (1, "standing on", 4), (7, "standing on", 4), (1, "close by", 4)],
    )
    figures = kitchen.check(graph, INVENTORY, positions=True)
    assert [figure.value for figure in figures] == [2, 3 / 4, 4 / 3, 1, 1, 2, 1 / 2, 1]
    empty = kitchen.check(SceneGraph(), INVENTORY, positions=True)
    assert [figure.value for figure in empty] == [0, 0, None, 0, 0, 0, None, 0]
    assert kitchen.worsened(empty, figures) == ["objects of absent kinds"]
    assert len(kitchen.worsened(figures, empty)) == 5


def test_a_perfect_kitchen_meets_every_target(data):
    inventory = kitchen.read_inventory(data)
    things = [
        (entry["names"][-1], position)
        for entry in inventory["counted"]
        for position in entry.get("positions", [None] * entry["count"])
    ] + [(names[0], None) for names in inventory["present"]]
    objects = {n: SceneObject(id=n, label=word, position=at) for n, (word, at) in enumerate(things)}
    labels = [label for label, _ in things]
    pairs = [(chair, "carpet") for chair in range(5)] + [(n, "dining table") for n in (5, 6, 16)]
    graph = graph_of(objects, [(n, "standing on", labels.index(under)) for n, under in pairs])
    assert [f.name for f in kitchen.check(graph, inventory, positions=True) if f.is_short] == []


@pytest.mark.slow
def test_the_simulated_vlm_has_the_faults_that_it_claims(scans):
    ids = {1: 11, 2: 12, 3: 13}
    graph = seen(scans[0], ids)
    window = Window(keyframes=(replace(keyframe(0, index=1), source=scans[0].graph.scan),))
    known = Known(objects=tuple(KnownObject(id=number, label="") for number in ids.values()))

    def reply(seed, known=known):
        return simulated.SimulatedVlm(scans[0], lambda: graph, seed).observe(window, known)

    replies = [reply(seed) for seed in range(400)]
    claims = [
        (o.known_id, n) for r in replies for o, n in zip(r.objects, (11, 12, 13), strict=False)
    ]
    assert fmean(claim is None for claim, _ in claims) == pytest.approx(1 / 3, abs=0.04)
    assert fmean(claim not in (None, n) for claim, n in claims) == pytest.approx(0.1, abs=0.03)
    assert fmean(len(r.objects) - 3 for r in replies) == pytest.approx(0.5, abs=0.07)
    for seed in range(20):
        without_ids = tuple(replace(item, known_id=None) for item in replies[seed].objects)
        assert reply(seed, Known()) == replace(replies[seed], objects=without_ids)


def test_the_simulated_vlm_knows_no_object_of_another_room(scans):
    graph = seen(scans[0], {1: 11, 2: 12, 3: 13})
    window = Window(keyframes=(replace(keyframe(0, index=1), source="the next room"),))
    known = Known(objects=tuple(KnownObject(id=number, label="") for number in graph.objects))
    for seed in range(5):
        reply = simulated.SimulatedVlm(scans[0], lambda: graph, seed).observe(window, known)
        assert {item.known_id for item in reply.objects} == {None}


@pytest.mark.parametrize(
    ("ids", "position", "story", "followed", "lost"),
    [
        ({1: 1, 3: 3}, None, "chair: moved; cup: removed", 2, 0),
        ({1: 1, 3: 3}, (0.1, 0, 0), "chair: still at its old place; cup: removed", 1, 0),
        ({1: 1, 2: 2, 3: 9}, (1.9, 0, 0), "chair: moved, under a new id; cup: still there", 1, 0),
        ({}, None, "chair: not found again; cup: removed", 1, 1),
    ],
)
def test_changes_are_judged(scans, ids, position, story, followed, lost):
    before, after = seen(scans[0], {1: 1, 2: 2, 3: 3}), seen(scans[1], ids, keyframe_id=1)
    after.objects.update({n: replace(item, position=position) for n, item in after.objects.items()})
    change = changed.Change(removed=[2], moved={3: ((0, 0, 0), (2, 0, 0))})
    figures = changed.check(before, after, *scans, change)
    assert (figures[0].detail, figures[0].value, figures[1].value) == (story, followed, lost)


def test_remembered_networks_give_the_same_outputs_and_run_once(tmp_path, monkeypatch):
    def encode():
        dino = Dino("facebook/dinov2-small", "cpu", Settings().runtime, 224 * 168)
        return dino.encode([picture(1), picture(2)])

    plain = encode()
    with remembered_networks(tmp_path):
        np.testing.assert_array_equal(encode(), plain)
    monkeypatch.setattr(Network, "_runner", None)
    with remembered_networks(tmp_path):
        np.testing.assert_array_equal(encode(), plain)


def test_a_map_with_failed_windows_gives_no_figures(tmp_path):
    settings = world_settings(keyframes__threshold=1)
    without_observations = World([])
    with pytest.raises(Sgr3Error, match="failed"):
        fill(Pipeline(settings, tmp_path, without_observations), [World([]).frame(0)])


def test_missing_footage_is_explained(tmp_path, capsys):
    assert main(["--data", str(tmp_path)]) == 2
    assert "--data DIR" in capsys.readouterr().err
