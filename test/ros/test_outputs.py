"""The topics of a map that is too large for a snapshot of each revision."""

import itertools
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.graphs import graph_of
from support.nodes import LATCHED

from sgr3_ros import msg
from sgr3_ros.graph.model import Changes, SceneObject, SceneRelation
from sgr3_ros.ros.graph_messages import read_message
from sgr3_ros.ros.nodes.outputs import Outputs
from sgr3_ros.runtime import pace

SMALL, LARGE = 10, 30


@pytest.fixture
def outputs(rig, monkeypatch):
    """On a clock that moves a second whenever it is read, so that every snapshot is slow."""
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    monkeypatch.setattr(pace, "SMALL_MAP", 20)
    outputs = Outputs(rig.node, rig.map_dir, "map")
    rig.changes = []
    rig.node.create_subscription(msg.SceneGraph, "scene_graph/changes", rig.changes.append, LATCHED)
    return outputs


def publish_revisions(rig, outputs, size, count):
    """Each adds, renames and removes an object. Returns the first graph and these."""
    chance, graphs = random.Random(0), [graph_of(["cup"] * size)]
    outputs.publish(graphs[0], Changes())
    for number in range(2, count + 2):
        objects, new = dict(graphs[-1].objects), 100 + number
        renamed, removed = chance.sample(sorted(objects), 2)
        objects[renamed] = replace(objects[renamed], label=f"cup {number}")
        objects[new] = SceneObject(id=new, label="box")
        del objects[removed]
        on = SceneRelation(id=number, subject_id=new, predicate="on", object_id=renamed)
        graphs.append(replace(graphs[-1], revision=number, objects=objects, relations={number: on}))
        rig.spin(0.02)
        outputs.publish(graphs[-1], Changes(events=(f"event {number}",)))
        rig.until(lambda: len(rig.changes) == len(graphs))
    return graphs


def follow(graph, messages):
    """What a subscriber knows who reads only what each message names."""
    for message in messages:
        told, changes = read_message(message)
        since = {a.key: a.value for a in message.attributes}.get("since", message.revision - 1)
        assert int(since) == graph.revision
        tables = {}
        for name in ("objects", "relations"):
            table = tables[name] = dict(getattr(graph, name))
            for key in getattr(changes, f"removed_{name}"):
                del table[key]
            for key in getattr(changes, f"added_{name}") + getattr(changes, f"updated_{name}"):
                table[key] = getattr(told, name)[key]
        graph = replace(graph, revision=message.revision, **tables)
    return graph


def events(messages):
    return [event for message in messages for event in read_message(message)[1].events]


def test_a_small_map_has_a_snapshot_of_every_revision(rig, outputs):
    graphs = publish_revisions(rig, outputs, SMALL, 5)
    rig.until(lambda: rig.graphs[-1].revision == 6)
    assert [read_message(message)[0] for message in rig.graphs] == graphs


def test_changes_go_at_once_and_a_later_snapshot_covers_those_skipped(rig, outputs):
    first, *_, last = publish_revisions(rig, outputs, LARGE, 24)
    assert [len(message.objects) for message in rig.changes] == [0] + [2] * 24
    assert follow(first, rig.changes[1:]) == last
    assert outputs.is_behind
    for _ in range(10):  # the node's idle steps
        outputs.snapshot()
    rig.until(lambda: rig.graphs[-1].revision == last.revision)
    assert 2 < len(rig.graphs) < 6
    assert follow(first, rig.graphs[1:]) == read_message(rig.graphs[-1])[0] == last
    assert events(rig.graphs) == events(rig.changes) == [f"event {n}" for n in range(2, 26)]


def test_a_new_map_is_published_at_once_and_inherits_no_changes(rig, outputs):
    publish_revisions(rig, outputs, LARGE, 2)
    new = replace(graph_of(["box"] * LARGE), map_id="new")
    outputs.publish(new, Changes())
    rig.until(lambda: rig.graphs[-1].map_id == rig.changes[-1].map_id == "new")
    assert read_message(rig.graphs[-1]) == (new, Changes())
