"""Key frames through the tracker and the pose graph into the map, with scripted models."""

import os
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import dist

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import hall
from support.days import Days, elsewhere
from support.faults import in_a_child
from support.world import World, dining_room, labels, named, world_settings

from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.mapping.alignment import frame_fitting, locating, loops, survey
from sgr3_ros.mapping.saved.folder import MapFolder
from sgr3_ros.runtime.offline import Pipeline, map_recording
from sgr3_ros.slam.drift import in_world
from sgr3_ros.slam.tracker import Tracker

ROOM = ["chair", "chair", "cup", "table"]


class Nothing:
    def observe(self, window, known):
        return Observation(exhaustive=False)


def mapped(frames, folder, **more):
    settings = world_settings(geometry__estimate=True, keyframes__threshold=1, **more)
    with Pipeline(settings, folder, Nothing()) as pipeline:
        for frame in frames:
            pipeline.add(frame)
    assert not pipeline.mapper.counts.get("failures")
    return pipeline.graph


def path_error(graph, poses, **how):
    keyframes = graph.keyframes.values()
    return hall.path_error(
        [k.pose.position for k in keyframes], [poses[k.index][:3, 3] for k in keyframes], **how
    )


def slipping(poses):
    wheels = [poses[0]]
    for a, b in pairwise(poses):
        slip = np.eye(4)
        slip[:3, :3] = Rotation.from_rotvec(np.radians(0.4) * b[2, :3]).as_matrix()
        wheels.append(wheels[-1] @ np.linalg.inv(a) @ b @ slip)
    return wheels


@pytest.mark.slow
def test_from_colour_the_frame_is_upright_and_its_error_is_true(tmp_path):
    poses = hall.walk(14, 80)
    graph = mapped(hall.film(poses), tmp_path)
    error_m, scale = path_error(graph, poses)
    first = graph.keyframes[1]
    up = Rotation.from_quat(first.pose.orientation).inv().apply([0, 0, 1])
    assert graph.frame_id == "sgr3_map" and error_m < 0.02
    assert abs(np.log(scale)) < 2 * graph.geometry.scale_error
    assert first.pose.position[:2] == (0, 0) and up @ poses[0][2, :3] > np.cos(np.radians(1.5))
    assert (first.camera.width, first.camera.fx) == (320, pytest.approx(220, rel=0.05))


@pytest.mark.slow
def test_a_robot_s_camera_height_gives_the_scale_across_a_turn(tmp_path):
    def at(x, y, heading):
        return hall.pose(x, y, heading, height=0.4)

    poses = [at(x, -1, 0) for x in np.arange(-1.5, 0, 0.2)] + [
        at(0, -1, h) for h in range(0, 120, 15)
    ]
    poses += [at(-s / 2, s * 0.866 - 1, 120) for s in np.arange(0, 1.5, 0.2)]
    graph = mapped(hall.film(poses, lens=True), tmp_path, camera__height=0.4)
    assert path_error(graph, poses, scaled=False)[0] < 0.06
    assert all(k.pose.position[2] == pytest.approx(0.4, abs=0.03) for k in graph.keyframes.values())


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1, 1.15])
def test_another_camera_s_calibration_is_mended(tmp_path, caplog, factor):
    true = hall.CAMERA
    given = replace(true, fx=factor * true.fx, fy=factor * true.fy)
    frames = [replace(frame, intrinsics=given) for frame in hall.film(hall.walk(36, 430))]
    for keyframe in mapped(frames, tmp_path).keyframes.values():
        assert keyframe.camera.fx == pytest.approx(true.fx, rel=0.03 * (factor != 1))
    assert caplog.text.count("does not fit its pictures") == (factor != 1)


@pytest.mark.slow
def test_a_stated_height_that_cannot_be_used_is_named(tmp_path, caplog):
    mapped(hall.film(hall.walk(6, 30), lens=True), tmp_path, camera__height=1.3)
    assert "camera.height is not used" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("depth", [False, True], ids=["colour", "depth"])
def test_odometry_is_kept_until_a_loop_shows_its_drift(tmp_path, depth):
    wheels = slipping(poses := hall.walk(31, 360))
    frames = hall.film(poses, lens=True, depth=depth, given=lambda n, _: wheels[n])
    half = mapped(frames[:10], tmp_path / "half")
    for keyframe in half.keyframes.values():
        assert keyframe.pose.position == pytest.approx(wheels[keyframe.index][:3, 3], abs=1e-3)
    whole = mapped(frames, tmp_path / "whole")
    alone = hall.path_error([p[:3, 3] for p in wheels], [p[:3, 3] for p in poses], scaled=False)[0]
    assert whole.frame_id == "odom" and path_error(whole, poses, scaled=False)[0] < 0.4 * alone
    assert dist(whole.keyframes[31].pose.position, wheels[-1][:3, 3]) < 0.1


@pytest.mark.slow
def test_a_look_alike_with_more_matches_does_not_keep_a_loop_open(tmp_path, monkeypatch):
    def with_a_twin_across_the_hall(map, keyframe, neighbours):
        loops.find_loops(map, keyframe, neighbours)
        for true in [x for x in map.loops.of([keyframe.id]) if x.b - x.a > 20][:1]:
            map.loops.add(replace(true, id=map.next_id("loop"), a=15, support=5000, is_sure=True))

    monkeypatch.setattr(locating, "find_loops", with_a_twin_across_the_hall)
    wheels = slipping(poses := hall.walk(31, 360))
    graph = mapped(hall.film(poses, lens=True, depth=True, given=lambda n, _: wheels[n]), tmp_path)
    alone = hall.path_error([p[:3, 3] for p in wheels], [p[:3, 3] for p in poses], scaled=False)[0]
    assert path_error(graph, poses, scaled=False)[0] < 0.4 * alone


@pytest.mark.slow
def test_a_loop_outlasts_the_key_frames_that_closed_it(tmp_path, monkeypatch):
    described = loops.described
    monkeypatch.setattr(loops, "described", lambda m, k: None if 2 < k.id < 12 else described(m, k))
    monkeypatch.setattr(loops, "_by_patches", lambda *_: None)
    wheels = slipping(poses := hall.walk(35, 408))
    frames = hall.film(poses, lens=True, depth=True, given=lambda n, _: wheels[n])
    graph = mapped([replace(f, stamp_ns=f.index * 9 * 10**9) for f in frames], tmp_path)
    assert min(graph.keyframes) > 3  # the second lap has taken their place
    with closing(MapFolder(tmp_path)) as folder:
        map = folder.read()
        closing_it = [x for x in map.loops.values() if x.b - x.a > 20 and x.is_on]
    assert closing_it
    for loop in closing_it:
        a, b = (poses[graph.keyframes[key].index] for key in (loop.a, loop.b))
        assert loop.a_from_b == pytest.approx(np.linalg.inv(a) @ b, abs=0.03)


@pytest.mark.slow
def test_a_turn_that_the_tracker_revises_is_not_held_to_the_wrong_walls(tmp_path, monkeypatch):
    tell, poses, first = Tracker._tracked, hall.walk(12, 70), {}

    def guessing(tracker, key, run, view, is_new):
        record = tell(tracker, key, run, view, is_new)
        if key.seq < 7:
            return record
        turn = Rotation.from_rotvec(np.radians(80) * poses[7][2, :3]).as_matrix()
        pose, blind = record.pose.copy(), np.diag([0.2] * 3 + [0] * 4)
        pose[:3, :3] = pose[:3, :3] @ turn if is_new and key.seq == 7 else pose[:3, :3]
        drift = record.drift + in_world(blind, first.setdefault(7, record.pose))
        return replace(record, pose=pose, drift=drift)

    def with_true_walls(map, keyframe):
        monkeypatch.setattr(survey, "wall_direction", lambda *_: poses[keyframe.index][0, :3])
        survey.survey(map, keyframe)

    monkeypatch.setattr(Tracker, "_tracked", guessing)
    for module in (locating, frame_fitting):
        monkeypatch.setattr(module, "survey", with_true_walls)
    monkeypatch.setattr(loops, "by_features", lambda *_: None)
    assert path_error(mapped(hall.film(poses, lens=True), tmp_path), poses)[0] < 0.03


@pytest.mark.slow
def test_shelves_without_upright_edges_do_not_pass_for_up(tmp_path):
    poses = hall.walk(8, 50)
    first = mapped(hall.film(poses, lens=True, seed=hall.SHELVED), tmp_path).keyframes[1]
    up = Rotation.from_quat(first.pose.orientation).inv().apply([0, 0, 1])
    assert up @ poses[0][2, :3] > np.cos(np.radians(10))  # they leave the camera's pitch open


@pytest.mark.slow
def test_a_second_day_from_colour_joins_the_first_and_moves_no_origin(tmp_path):
    poses = hall.walk(16, 100)
    first = mapped([replace(f, session="a") for f in hall.film(poses[:10], lens=True)], tmp_path)
    later = hall.film(poses[8:], lens=True, first=8)
    both = mapped([replace(frame, session="b") for frame in later], tmp_path)
    assert both.keyframes[1].pose.position == pytest.approx(
        first.keyframes[1].pose.position, abs=0.01
    )
    assert path_error(both, poses)[0] < 0.03


def test_a_fixed_camera_gets_its_graph_and_the_reason_for_no_positions(tmp_path, caplog):
    caplog.set_level("INFO")
    world, settings = (
        World(dining_room()),
        world_settings(geometry__estimate=True, keyframes__threshold=1),
    )
    graph = map_recording([world.frame(0) for _ in range(4)], settings, tmp_path, world)
    assert labels(graph) == ROOM and graph.frame_id is None
    assert "No positions can be estimated" in caplog.text


def test_a_depth_camera_is_placed_by_its_patches_where_the_tracker_fails(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("Indeterminant linear system")

    monkeypatch.setattr("sgr3_ros.slam.odometry.Odometry.add", fail)
    monkeypatch.setattr("sgr3_ros.mapping.alignment.loops.by_features", lambda *_: None)
    world = World(things := dining_room(), depth=True)
    frames = [replace(world.frame(step), world_from_camera=None, up=None) for step in range(4)]
    graph = map_recording(frames, world_settings(geometry__estimate=True), tmp_path, world)
    assert labels(graph) == ROOM
    assert graph.geometry.poses == "estimated" and graph.geometry.scale_error is None
    path = [keyframe.pose.position for keyframe in graph.keyframes.values()]
    assert dist(path[0], path[-1]) == pytest.approx(0.75, abs=0.05)
    chairs = [item.position for item in graph.objects.values() if item.label == "chair"]
    assert dist(*chairs) == pytest.approx(dist(*map(world.position, things[2:])), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("days", [1, 2])
def test_a_room_that_looks_like_another_stays_where_the_robot_says(open_mapper, days):
    world = World(dining_room(), depth=True)
    mapper = open_mapper(world)
    mapper.process(world.window(0, 1, 2, 3))
    before = mapper.graph
    world.origin[0, 3], world.run, world.seconds = 10, f"run{'2' * (days - 1)}", 60
    mapper.process(world.window(0, 1, 2, 3))
    assert labels(mapper.graph) == sorted(ROOM * 2)
    for key, item in before.objects.items():
        assert mapper.graph.objects[key].position == item.position
    cups = [item.position for item in mapper.graph.objects.values() if item.label == "cup"]
    assert dist(*cups) == pytest.approx(10, abs=0.01)


@pytest.mark.slow
def test_a_robot_that_was_carried_and_found_again_moves_only_what_it_saw_while_lost(open_mapper):
    world, carried = World(dining_room(), depth=True), elsewhere(60, (1.5, 0, 0))
    mapper = open_mapper(world)

    def drive(steps, correction):
        for step in steps:
            keyframe = replace(world.keyframe(step), world_from_odometry=correction)
            mapper.process(Window(keyframes=(keyframe,)))

    drive((0, 1, 2, 3, 2, 1), np.eye(4))
    before = mapper.graph
    world.origin = np.linalg.inv(carried)
    drive((0, 1), np.eye(4))
    world.origin = np.eye(4)
    drive((2, 3), carried)
    assert labels(mapper.graph) == ROOM and mapper.graph.frame_id == "map"
    assert all(mapper.graph.keyframes[key].pose == k.pose for key, k in before.keyframes.items())
    assert named(mapper.graph, "cup").position == pytest.approx(
        named(before, "cup").position, abs=0.02
    )


@pytest.mark.slow
def test_loops_are_stored_and_go_with_their_key_frames(tmp_path):
    days = Days(tmp_path)
    for day in ("monday", "tuesday"):
        days.map(day, World(dining_room(), depth=True), 0, 1, 2)
    days.drop(1)
    with closing(MapFolder(tmp_path)) as folder:
        map = folder.read()
        assert map.loops and all({x.a, x.b} <= map.keyframes.keys() for x in map.loops.values())


def test_a_position_says_how_far_off_it_may_be(open_mapper):
    world = World(dining_room(), depth=True)
    mapper = open_mapper(world)
    mapper.process(world.window(0, 1, 2))
    cup, table = (named(mapper.graph, label) for label in ("cup", "table"))
    assert dist(cup.position, world.position(world.things[1])) < cup.position_error < 0.2
    assert cup.position_error < table.position_error


@pytest.mark.slow
def test_key_frames_that_format_2_had_yet_to_track_get_their_poses(tmp_path):
    class Lamp:
        def observe(self, window, known):
            boxes = dict.fromkeys(range(len(window.keyframes)), (0.4, 0.4, 0.6, 0.6))
            return Observation(objects=(ObservedObject(label="lamp", boxes=boxes),))

    poses = hall.walk(8, 45)
    frames = [replace(frame, session="a") for frame in hall.film(poses, lens=True)]
    with closing(Pipeline(world_settings(keyframes__threshold=1), tmp_path, Lamp())) as pipeline:
        for frame in frames[:6]:
            pipeline.add(frame)
        pipeline.flush()
    with closing(MapFolder(tmp_path)) as folder:
        map = folder.read()
        for keyframe in map.keyframes.values():
            assert keyframe.pose is None
            keyframe.awaits_geometry = True
        folder.store.write(map.take_rows())
    graph = mapped(frames[6:], tmp_path)
    assert len(graph.keyframes) == 8 and path_error(graph, poses)[0] < 0.02


@pytest.mark.slow
def test_a_frame_that_kills_the_tracker_costs_no_other(tmp_path, monkeypatch):
    track, poses = Tracker.track, hall.walk(8, 45)
    monkeypatch.setattr(Tracker, "track", lambda s, f: os._exit(9) if f.index == 4 else track(s, f))
    settings = world_settings(geometry__estimate=True, keyframes__threshold=1, windows__size=1)

    def run(last):
        with closing(Pipeline(settings, tmp_path, Nothing())) as pipeline:
            resume = pipeline.mapper.resume("walk")
            for frame in pipeline.unmapped(hall.film(poses[:last], lens=True), resume):
                pipeline.add(frame)
            pipeline.flush()

    for last in (6, 8):  # the second is resumed past that frame
        assert 0 in (in_a_child(partial(run, last)) for _ in range(6))
    graph = read_graph(tmp_path)
    assert {0, 1, 2, 3, 5, 6, 7} <= {k.index for k in graph.keyframes.values() if k.pose}
