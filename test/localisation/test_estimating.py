"""Up, scale and depth on made-up geometry; and the worker, on real footage and under faults."""

from dataclasses import replace
from math import dist

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.stages import picture
from support.world import World, dining_room, labels, world_settings

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import Intrinsics
from sgr3_ros.core.geometry import project, transform
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.localisation import tracker
from sgr3_ros.localisation.consensus import consensus
from sgr3_ros.localisation.depth import meet
from sgr3_ros.localisation.reconstruction import Picture, Shot
from sgr3_ros.localisation.scale import Measured, find_scale, floor_level
from sgr3_ros.localisation.up import find_up
from sgr3_ros.runtime.offline import Pipeline, map_recording

CAMERA = Intrinsics(500, 500, 319.5, 239.5, 640, 480)


@pytest.mark.parametrize("pitch", [0, -25, -45])
def test_up_is_found_from_edges_though_the_camera_looks_down(pitch):
    dice, world = np.random.default_rng(0), Rotation.random(random_state=1)
    shots = []
    for heading in (-20, 0, 20):
        pose = np.eye(4)
        turn = Rotation.from_euler("ZX", [heading, pitch - 90], degrees=True)
        pose[:3, :3] = (world * turn).as_matrix()
        starts = transform(pose, dice.uniform((-1, -1, 2), (1, 1, 3), (30, 3)))
        ends = starts + 0.4 * world.apply(np.eye(3)[dice.integers(3, size=30)])
        lines = np.hstack(
            [project(CAMERA, transform(np.linalg.inv(pose), p)) for p in (starts, ends)]
        )
        shots.append(Shot(pose=pose.tolist(), intrinsics=CAMERA, points=[], lines=lines.tolist()))
    assert find_up(shots, np.empty((0, 3))) @ world.apply([0, 0, 1]) > np.cos(np.radians(1))


def test_the_floor_is_the_lowest_level_that_holds_points():
    dice = np.random.default_rng(0)
    mistaken = np.r_[dice.normal(0, 0.02, 60), dice.normal(0.45, 0.02, 70), dice.uniform(0, 1, 40)]
    assert floor_level(mistaken, np.r_[mistaken, -0.8], 2) == pytest.approx(0, abs=0.02)
    assert floor_level(mistaken[:5], mistaken, 2) is None


def test_scale_follows_the_furniture_and_says_how_sure_it_is():
    unit_m = 0.2
    kinds = [
        ("table", 0.74, None),
        ("counter", 0.9, None),
        ("chair", 0.5, 0.86),
        ("desk", 0.4, None),
    ]
    seen = [
        Measured(kind, np.array([z / unit_m]), top and top / unit_m, None) for kind, z, top in kinds
    ] * 9
    furnished, bare = (
        find_scale(things, 0.0, 0.5 / unit_m, 2 / unit_m, 0) for things in (seen, [])
    )
    assert furnished.metres == pytest.approx(unit_m, rel=0.06)
    assert furnished.error < 0.12 < 0.25 < bare.error
    assert find_scale([], 0.0, 0.5 / unit_m, 2 / unit_m, 0.5).metres == pytest.approx(unit_m)


def test_rays_give_depth_only_where_they_meet_at_an_angle():
    spots, pose = np.array([[0.2, 0.1, 2], [0, 0, 40], [0.5, 0, 3]]), np.eye(4)
    pose[0, 3] = 0.5
    theirs = transform(np.linalg.inv(pose), spots) + np.outer([0, 0, 1], [0, 0.5, 0])
    depth, fitting = meet(spots / spots[:, 2:], theirs / theirs[:, 2:], pose)
    assert depth == pytest.approx([2, np.nan, np.nan], nan_ok=True)
    assert fitting.tolist() == [True, True, False]


def test_views_with_wrong_depths_do_not_stretch_a_thing():
    cup = np.random.default_rng(0).uniform(-0.05, 0.05, (40, 3))
    cameras = np.array([[2.0, 0, 1], [0, 2, 1], [-1.5, 1.5, 1], [1.5, 1.5, 1]])
    clouds = [
        at + (cup - at) * error for at, error in zip(cameras, (1.15, 0.9, 1.1, 1.2), strict=True)
    ]
    box = consensus(clouds, cameras)
    assert np.linalg.norm(box.centre) < 0.05 and box.size.max() < 0.2


def solved(images):
    worker = tracker.Tracker()
    try:
        for number, image in enumerate(images, 1):
            worker.add(cv2.imencode(".jpg", image)[1].tobytes(), Picture(file="", keyframe=number))
        worker.solve()
        return worker.models(wait=True)
    finally:
        worker.close()


@pytest.mark.slow
@pytest.mark.parametrize("motion", ["fixed", "turning", "blank", "unrelated"])
def test_no_geometry_comes_of_pictures_that_hold_none(data, motion):
    image = cv2.imread(str(data / "kitchen/frame-000000.color.jpg"))
    k = np.array([[525, 0, 320], [0, 525, 240], [0, 0, 1.0]])
    turns = [
        k @ Rotation.from_euler("y", n, degrees=True).as_matrix() @ np.linalg.inv(k)
        for n in range(-16, 16, 4)
    ]
    images = {
        "fixed": [image] * 8,
        "turning": [cv2.warpPerspective(image, turn, (640, 480)) for turn in turns],
        "blank": [np.full_like(image, 128)] * 8,
        "unrelated": list(map(picture, range(8))),
    }
    assert solved(images[motion]) == []


def test_mapping_goes_on_without_the_library(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("sgr3_ros.localisation.tracker.find_spec", lambda name: None)
    world = World(dining_room())
    settings = world_settings(geometry__estimate=True)
    graph = map_recording([world.frame(step) for step in range(4)], settings, tmp_path, world)
    assert labels(graph) == ["chair", "chair", "cup", "table"]
    assert graph.frame_id is None and "not installed" in caplog.text


def test_a_solve_that_fails_stays_owed_with_its_cause(tmp_path, monkeypatch):
    world, settings = World(dining_room(), depth=True), world_settings(geometry__estimate=True)
    frames = [replace(world.frame(step), world_from_camera=None, up=None) for step in range(4)]
    (failing := tmp_path / "python").write_text("#!/bin/sh\necho out of memory >&2\nexit 3")
    failing.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr("sgr3_ros.localisation.tracker.sys.executable", str(failing))
        with pytest.raises(Sgr3Error, match=r"positions of 4 key frames .* 3: out of memory"):
            map_recording(frames, settings, tmp_path / "map", world)
    assert labels(read_graph(tmp_path / "map")) == ["chair", "chair", "cup", "table"]
    with Pipeline(settings, tmp_path / "map", world) as pipeline:
        list(pipeline.catch_up())
    assert all(item.position for item in pipeline.graph.objects.values())


def test_a_depth_camera_is_placed_where_structure_from_motion_finds_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tracker.Tracker, "solve", lambda self: answers.append([]))
    monkeypatch.setattr(
        tracker.Tracker, "models", lambda *_, wait: answers.pop() if answers else None
    )
    answers = []
    world = World(things := dining_room(), depth=True)
    frames = [replace(world.frame(step), world_from_camera=None, up=None) for step in range(4)]
    graph = map_recording(frames, world_settings(geometry__estimate=True), tmp_path, world)
    assert labels(graph) == ["chair", "chair", "cup", "table"]
    assert graph.geometry.poses == "estimated" and graph.geometry.scale_error is None
    path = [keyframe.pose.position for keyframe in graph.keyframes.values()]
    assert dist(path[0], path[-1]) == pytest.approx(0.75, abs=0.05)
    chairs = [item.position for item in graph.objects.values() if item.label == "chair"]
    assert dist(*chairs) == pytest.approx(dist(*map(world.position, things[2:])), abs=0.1)
