import cv2
import numpy as np
import pytest
from support.stages import picture, scripted_settings

from sgr3_ros.keyframes.gate import MotionGate
from sgr3_ros.keyframes.thumbnail import Thumbnail
from sgr3_ros.keyframes.watch import ThresholdWatch
from sgr3_ros.sources import open_recording

SETTINGS = scripted_settings()
FLAWS = {
    "dark": lambda image: image // 20,
    "blown_out": lambda image: cv2.add(image, (235, 235, 235, 0)),
    "blank": lambda image: image * 0 + 128,
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), image.shape[1] / 70),
}


def passing(images, rate_hz=30):
    gate = MotionGate(SETTINGS)
    return [n for n, image in enumerate(images) if gate.passes(image, int(n * 1e9 / rate_hz))]


def noisy(image, seed=0):
    noise = np.random.default_rng(seed).normal(0, 2, image.shape)
    return np.clip(image + noise, 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def rooms(data):
    names = ("living-room", "desk", "corridor")
    return {n: [f.image for f in open_recording(str(data / n), SETTINGS)] for n in names}


@pytest.mark.parametrize("flaw", FLAWS)
def test_unusable_frames_are_counted_and_explained(rooms, flaw):
    gate = MotionGate(SETTINGS)
    for image in (images[0] for images in rooms.values()):
        assert not gate.passes(noisy(FLAWS[flaw](image)), 0)
    assert gate.counts == {flaw: 3}
    assert flaw.replace("_", " ") in gate.hint()
    assert gate.passes(image, 0)
    assert not gate.hint()


@pytest.mark.parametrize("kernel", [np.ones((1, 41)), np.ones((41, 1)), np.eye(31)])
def test_motion_blur_is_seen_in_any_direction(rooms, kernel):
    smeared = cv2.filter2D(rooms["desk"][0], -1, kernel / kernel.sum())
    assert Thumbnail(noisy(smeared)).flaw == "blurred"


def test_dim_small_and_striped_pictures_are_usable(rooms):
    image = rooms["desk"][0]
    stripes = np.repeat(picture(1)[:1], 240, axis=0)
    for usable in (image // 5, cv2.resize(image, (64, 48), interpolation=cv2.INTER_AREA), stripes):
        assert Thumbnail(usable).flaw == ""


def test_a_covered_lens_is_reported_once(caplog):
    assert passing([np.zeros((48, 64, 3), np.uint8)] * 400) == []
    assert len(caplog.records) == 1
    assert "dark" in caplog.text


def test_noise_and_exposure_are_not_motion():
    images = [noisy(picture(1, 160, 120) * (1 - n % 5 / 10), n) for n in range(60)]
    assert passing(images) == [0]


def test_a_slow_pan_is_sampled_at_its_sharp_frames():
    wall = picture(1, 1280, 240)
    views = [wall[:, n : n + 320] for n in range(200)]
    images = [view if n % 3 == 0 else cv2.blur(view, (5, 5)) for n, view in enumerate(views)]
    passed = passing(images)
    assert 8 < len(passed) < 40
    assert all(n % 3 == 0 for n in passed)


def test_sparse_recordings_lose_nothing(rooms):
    for name, images in rooms.items():
        assert len(passing(images, rate_hz=1)) == len(images), name


@pytest.mark.slow
def test_dense_video_costs_a_small_share_of_its_frames(data):
    video = open_recording(str(data / "kitchen-30hz.mp4"), SETTINGS)
    passed = passing(frame.image for frame in video)
    assert 80 <= len(passed) <= 150


def test_a_covered_lens_is_a_problem_while_it_lasts():
    gate, problems = MotionGate(SETTINGS), []
    for number, image in enumerate([picture(0) * 0] * 30 + [picture(0)]):
        gate.passes(image, number * 10**8)
        problems.append(gate.problem)
    assert not problems[5] and not problems[30]
    assert "unusable (dark)" in problems[25] and problems[25] == problems[29]


def test_passers_by_before_a_still_camera_are_no_ground_for_a_complaint():
    still, moving = ThresholdWatch(), ThresholdWatch()
    for number in range(60):
        image = picture(0).copy()
        if number % 2:
            image[:, : image.shape[1] // 2] = 255 * (number % 4 == 1)
        still.note(noisy(image, number), is_new_view=number == 0)
        moving.note(picture(number), is_new_view=number == 0)
    assert not still.complaint and "keeps nearly nothing" in moving.complaint
