import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rendered import GRAPHS, SCAN

from sgr3_ros.core.ontology import PREDICATES, STRUCTURE, SUPPORTS, labels_3dssg
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.datasets.scan_labels import LabelledMesh
from sgr3_ros.sources.datasets.ssg_graphs import read_graphs
from tools.rooms import changes, props, relations
from tools.rooms.dataset import SCANS
from tools.rooms.room import Room
from tools.rooms.shapes import box


def bare_room(seed):
    room = Room(np.random.default_rng(seed), np.array([5, 4, 2.5]))
    room.add("floor", box((5, 4, 0.02), props.WHITE, (0, 0, -0.02)), (0, 0, 0))
    return room


def test_the_reporting_rooms_keep_their_seeds_and_share_none():
    rooms = [scan for scan in SCANS if not scan.rescan_of]
    assert Counter(scan.split for scan in rooms) == {"base": 12, "tuning": 4, "reporting": 4}
    assert len({scan.seed for scan in rooms}) == 20
    reporting = {scan.kind: scan.seed for scan in rooms if scan.split == "reporting"}
    assert reporting == {"living": 301, "kitchen": 302, "bedroom": 303, "office": 304}


def test_stored_depth_poses_boxes_and_mesh_describe_one_room():
    groups = json.loads((SCAN / "semseg.v2.json").read_text())["segGroups"]
    frame = open_recording(SCAN, Settings()).frame(0)
    ids = LabelledMesh.read(SCAN).instance_image(frame, 960)
    height, width = frame.depth_m.shape
    camera, (v, u) = frame.intrinsics.resized(width, height), np.mgrid[:height, :width]
    rays = np.dstack([(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, np.ones(u.shape)])
    pose = frame.world_from_camera
    points = (rays * frame.depth_m[..., None]) @ pose[:3, :3].T + pose[:3, 3]
    ids = ids[((v + 0.5) * 960 / height).astype(int), ((u + 0.5) * 540 / width).astype(int)]
    large = [group for group in groups if (ids == group["objectId"]).sum() > 300]
    assert {"floor", "table", "chair"} <= {group["label"] for group in large}
    for group in large:
        obb = group["obb"]
        axes = np.reshape(obb["normalizedAxes"], (3, 3))
        local = (points[ids == group["objectId"]] - obb["centroid"]) @ axes.T
        assert (abs(local) < np.array(obb["axesLengths"]) / 2 + 0.04).all(axis=1).mean() > 0.85


def test_the_graph_speaks_3dssg_and_its_subsets_are_part_of_it():
    whole, cut = (read_graphs(p)[SCAN.name] for p in (GRAPHS, GRAPHS / "relationships_train.json"))
    assert set(whole.objects.values()) <= set(labels_3dssg())
    assert {triplet.predicate for triplet in whole.triplets} <= set(PREDICATES)
    assert cut.objects == whole.objects
    assert set(cut.triplets) < set(whole.triplets)
    assert max(map(len, cut.subsets)) == 9


@given(st.integers(0, 10**6))
def test_things_land_on_their_support_and_not_in_each_other(seed):
    room = bare_room(seed)
    table = room.add("table", box((1, 0.6, 0.7), props.WHITE), (1, 1, 0), yaw=90)
    cups = [room.put_on(table, "cup", box((0.1, 0.1, 0.1), props.WHITE)) for _ in range(3)]
    for number, cup in enumerate(cups):
        assert cup.position[2] == pytest.approx(0.7)
        assert (abs(cup.position[:2] - 1) < (0.3, 0.5)).all()
        assert all(np.linalg.norm(cup.position - c.position) > 0.09 for c in cups[:number])


def test_relations_follow_the_layout():
    room, chair = bare_room(0), box((0.4, 0.4, 0.9), props.WHITE)
    for x in (0, 0.6, 2):
        room.add("chair", chair, (x, 0, 0))
    stated = {
        (a, word, b) for a, b, _, word in relations.graph_of("s", room.things)["relationships"]
    }
    assert {t for t in stated if t[1] not in ("same as", "standing on")} == {
        (2, "close by", 3), (3, "close by", 2), (2, "left", 3), (3, "right", 2),
    }  # fmt: skip
    assert {(2, "same as", 4), (4, "standing on", 1)} < stated


def test_the_record_of_a_change_takes_each_thing_to_its_new_place():
    room = bare_room(1)
    for x, label in enumerate(["armchair", "plant", "lamp", "tv", "vase"]):
        room.add(label, box((0.4, 0.4, 0.8), props.WHITE), (x * 0.9 - 2, 1.5, 0))
    before = {thing.id: thing.position for thing in room.things}
    record = changes.change(room)
    after = {thing.id: thing.position for thing in room.things}
    assert record["removed"] == sorted(before.keys() - after.keys()) == [5, 6]
    assert len(record["rigid"]) == 3
    for move in record["rigid"]:
        id_, motion = move["instance_reference"], np.reshape(move["transform"], (4, 4)).T
        assert motion @ [*before[id_], 1] == pytest.approx([*after[id_], 1])
        assert np.linalg.norm(after[id_] - before[id_]) > 1.2


@pytest.mark.heavy
def test_a_rendered_room_is_the_same_twice_and_wholly_labelled(tmp_path):
    pytest.importorskip("moderngl", reason="needs the `rooms` extra and sweethome3d-furniture")
    from tools.rooms.dataset import make_scans

    scan = next(scan for scan in SCANS if scan.name == "base-office-1")
    first, second = (make_scans([scan], tmp_path / name)[0] for name in "ab")
    assert all(file.read_bytes() == (second / file.name).read_bytes() for file in first.iterdir())
    graph = read_graphs(tmp_path / "a/3DSSG")[scan.id]
    assert set(graph.objects.values()) <= set(labels_3dssg())
    held = {t.subject for t in graph.triplets if t.predicate in SUPPORTS | {"connected to"}}
    assert held >= {id_ for id_, label in graph.objects.items() if label not in STRUCTURE}
