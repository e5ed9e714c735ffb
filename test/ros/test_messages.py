import hashlib
import re
from pathlib import Path

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message, serialize_message

from sgr3_ros import msg
from sgr3_ros.graph.model import Changes, SceneGraph, SceneObject, SceneRelation, ViewPose
from sgr3_ros.ros.graph_messages import GraphMessages, read_message

ROOT = Path(__file__).parents[2]
RELEASED = {
    "msg/Alias.msg": "9a427026ee01",
    "msg/Attribute.msg": "1a9ec82a8bbc",
    "msg/QueryMatch.msg": "2badf23c78da",
    "msg/SceneGraph.msg": "5044daf502b7",
    "msg/SceneObject.msg": "b5b3725c3055",
    "msg/SceneRelation.msg": "1d084f315f1d",
    "srv/Edit.srv": "26276e07118c",
    "srv/Query.srv": "07ce6c9632fb",
}


def fingerprint(name):
    words = re.sub(r"#.*", "", (ROOT / name).read_text()).split()
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]


def test_released_messages_never_change():
    """A new field would break built subscribers and recorded bags. Use `attributes`."""
    assert {name: fingerprint(name) for name in RELEASED} == RELEASED


def test_a_revision_arrives_whole_whatever_kinds_of_number_it_holds():
    cup = SceneObject(
        id=np.int64(7),
        label="Tasse ☕",
        confidence=np.float32(0.5),
        last_seen_ns=np.int64(3_000_000_004),
        position=(1, np.float32(2), 3.0),
        size=(1, 1, 2),
        view_pose=ViewPose(position=(4, 5, 6), orientation=(0, 0, 1, 0)),
        attributes={"corrected": "true"},
    )
    on = SceneRelation(id=1, subject_id=7, predicate="standing on", object_id=8)
    objects = {7: cup, 8: SceneObject(id=8, label="table")}
    graph = SceneGraph(
        map_id="m", revision=2, frame_id="map", aliases={9: 7}, objects=objects, relations={1: on}
    )
    changes = Changes(added_objects=(7,), removed_objects=(9,), events=("cup 7 has moved",))
    sent = GraphMessages().of(graph, changes, Time())
    got = deserialize_message(serialize_message(sent), msg.SceneGraph)

    placed, unplaced = got.objects
    assert (placed.position.x, placed.position.y, placed.size.z, placed.orientation.w) == (
        1,
        2,
        2,
        1,
    )
    assert (placed.view_pose.position.z, placed.view_pose.orientation.w) == (6, 0)
    assert (placed.last_seen.sec, placed.last_seen.nanosec) == (3, 4)
    assert placed.attributes == [msg.Attribute(key="corrected", value="true")]
    assert (placed.has_position, unplaced.has_position, unplaced.has_view_pose) == (
        True,
        False,
        False,
    )
    again, told = read_message(got)
    assert (again.find(9).label, again.relations, told) == ("Tasse ☕", {1: on}, changes)


def test_only_what_changed_is_converted_again():
    messages, same = GraphMessages(), SceneObject(id=1, label="table")
    first, second = (
        messages.of(
            SceneGraph(objects={1: same, 2: SceneObject(id=2, label=label)}), Changes(), Time()
        )
        for label in ("bowl", "cup")
    )
    assert second.objects[0] is first.objects[0]
    assert second.objects[1].label == "cup"
