"""The tracker, in a drawn room and on pictures that hold no geometry."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import hall
from support.stages import picture

from sgr3_ros.core.frame import Frame, FrameKey
from sgr3_ros.core.geometry import depth_at, turn_between
from sgr3_ros.slam.body import covers
from sgr3_ros.slam.bundle import View
from sgr3_ros.slam.calibration import Calibration
from sgr3_ros.slam.drift import in_own
from sgr3_ros.slam.odometry import Odometry
from sgr3_ros.slam.tracker import Tracker


def tracked(frames, every=2):
    """The last that is said of each key frame, by its number."""
    tracker, records = Tracker(), {}
    for number, frame in enumerate(frames):
        tracker.track(frame)
        if number % every == 0:
            records |= {each.key.seq: each for each in tracker.keep(frame, FrameKey("run", number))}
    return records


def error_of(records, poses, **how):
    ours = [record.pose[:3, 3] for record in records.values()]
    return hall.path_error(ours, [poses[number][:3, 3] for number in records], **how)


def sure(record):
    return record.points[record.points[:, 3] < 0.15 * record.points[:, 2]].astype(float)


@pytest.mark.slow
def test_an_unknown_lens_is_estimated_along_with_the_path():
    camera, poses = replace(hall.CAMERA, k1=-0.12), hall.walk()
    records = tracked(hall.film(poses, camera=camera))
    lens = records[22].lens
    assert error_of(records, poses)[0] < 0.02
    assert lens.fx == pytest.approx(camera.fx, rel=0.03)
    assert lens.k1 == pytest.approx(camera.k1, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("input", ["depth", "odometry"])
def test_depth_or_odometry_makes_it_metric(input):
    poses = hall.walk(12, 45)
    more = {"depth": True} if input == "depth" else {"lens": True, "given": lambda _, pose: pose}
    records = tracked(hall.film(poses, **more))
    assert error_of(records, poses, scaled=False)[0] < 0.02
    points = sure(records[6])
    true = depth_at(hall.draw(poses[6])[1], points[:, :2])
    assert len(points) > 100
    assert np.median(np.abs(records[6].usual_depth / points[:, 2] / true - 1)) < 0.04


def test_every_frame_has_a_pose_though_few_become_views():
    poses, tracker, found = hall.walk(16, 12), Tracker(), []
    for frame in hall.film(poses, depth=True):
        tracker.track(frame)
        found.append(tracker.place()[1][:3, 3])
    assert hall.path_error(found, [pose[:3, 3] for pose in poses], scaled=False)[0] < 0.01
    assert len(np.unique(found, axis=0)) == len(poses)


@pytest.mark.slow
def test_a_turn_on_the_spot_keeps_the_heading_and_owns_up_to_losing_the_scale():
    poses = [hall.pose(x, 0, 0) for x in np.arange(-1, 0, 0.15)]
    poses += [hall.pose(0, 0, heading) for heading in range(0, 130, 10)]
    poses += [hall.pose(-s / 2, s * 0.87, 120) for s in np.arange(0.15, 0.8, 0.15)]
    records = tracked(hall.film(poses, lens=True))
    first, before, after, last = (records[number] for number in (0, 4, 20, 24))
    assert first.run == last.run
    assert np.degrees(turn_between(first.pose, last.pose)) == pytest.approx(120, abs=2)
    assert in_own(before.drift, before.pose)[6, 6] < 0.4**2 < (after.drift - before.drift)[6, 6]


@pytest.mark.slow
def test_it_coasts_through_bare_frames_and_finds_its_run_again():
    poses = hall.walk(20, 60)
    frames = hall.film(poses, depth=True)
    for number in (7, 8):
        frames[number] = replace(
            frames[number], image=np.full_like(frames[0].image, 60 * number % 256)
        )
    frames[13] = replace(frames[13], image=hall.draw(poses[0], seed=1)[0])
    records = tracked(frames, every=1)
    assert records.pop(13).run != records[0].run
    assert len({record.run for record in records.values()}) == 1
    assert error_of({n: records[n] for n in records.keys() - {7, 8}}, poses, scaled=False)[0] < 0.02


@pytest.mark.parametrize(
    ("shared", "is_lost", "is_placed"), [(24, False, True), (24, True, False), (60, True, True)]
)
def test_it_takes_more_to_find_a_lost_camera_than_to_follow_one(shared, is_lost, is_placed):
    dice, lens = np.random.default_rng(0), Calibration(None, (480, 360), (0.5, 0.5))
    xy, descriptors = dice.random((200, 2)), dice.integers(0, 256, (200, 64), np.uint8)
    first, second = (
        View(
            stamp_s=at,
            xy=xy[:n],
            ids=lens.new_ids(n),
            descriptors=descriptors[:n],
            depth_m=np.full(n, 2.0),
            given=None,
        )
        for at, n in ((0, 200), (1, shared))
    )
    first.presume(0.5)
    assert Odometry(first, "run", lens).add(second, is_lost=is_lost) == is_placed


@pytest.mark.slow
def test_a_deck_is_masked_and_a_corridor_s_lines_are_not():
    poses, frames = hall.walk(), []
    for frame in hall.film(poses, lens=True):
        image = frame.image.copy()
        image[200:] = hall.draw(poses[0], seed=2)[0][200:] // 3
        frames.append(replace(frame, image=image))
    records = tracked(frames)
    deck, room = (np.array([(x, y) for x in (0.2, 0.5, 0.8)]) for y in (0.92, 0.7))
    tracker = Tracker()
    for frame in frames:
        tracker.track(frame)
    body = tracker.keep(frames[-1], FrameKey("run", 0))[-1].body
    assert covers(body, deck).all() and not covers(body, room).any()
    assert error_of(records, poses)[0] < 0.03
    straight = hall.film(
        [hall.pose(x, 0, 0, pitch_deg=0) for x in np.arange(-2, 0, 0.2)], lens=True
    )
    assert all(record.body is None for record in tracked(straight, every=9).values())


@pytest.mark.slow
@pytest.mark.parametrize("motion", ["fixed", "turning", "blank", "unrelated", "noise", "thin"])
def test_no_depth_comes_of_pictures_that_hold_none(motion):
    dice, image = np.random.default_rng(0), hall.draw(hall.pose(0, 0, 0))[0]
    images = {
        "fixed": [image] * 8,
        "turning": [hall.draw(hall.pose(0, 0, heading))[0] for heading in range(0, 60, 6)],
        "blank": [np.full_like(image, 128)] * 8,
        "unrelated": list(map(picture, range(8))),
        "noise": dice.integers(0, 256, (8, *image.shape), np.uint8),
        "thin": [cv2.resize(image, size) for size in [(1, 1), (3000, 40), (40, 33), (33, 40)] * 2],
    }
    frames = [Frame(image=each, stamp_ns=n * 10**8) for n, each in enumerate(images[motion])]
    assert all(len(sure(record)) < 30 for record in tracked(frames, every=1).values())
