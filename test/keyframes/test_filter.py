import cv2
import numpy as np
import pytest
from support.stages import PixelEncoder, frame, picture, scripted_settings

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.keyframes import KeyFrameFilter


def make(**keyframes):
    return KeyFrameFilter(scripted_settings(**{f"keyframes__{k}": v for k, v in keyframes.items()}))


def kept(filter_, seeds, step_s=0.1):
    offered = [filter_.offer(frame(picture(seed), n * step_s)) for n, seed in enumerate(seeds)]
    return [seed for seed, keyframe in zip(seeds, offered, strict=True) if keyframe]


@pytest.mark.slow
def test_a_view_is_compared_with_the_whole_buffer():
    assert kept(make(), [*range(30), 0, 17, 30]) == [*range(31)]


def test_keys_count_key_frames_and_numbers_count_frames():
    filter_ = make()
    first, _, second = (filter_.offer(frame(picture(seed))) for seed in (1, 1, 2))
    assert (first.key.seq, second.key.seq, second.frame_number) == (0, 1, 2)
    filter_.reset()
    again = filter_.offer(frame(picture(2)))
    assert again.key.seq == 0
    assert again.key.run != first.key.run == second.key.run


def test_threshold_one_keeps_every_frame_and_loads_no_encoder():
    filter_ = make(threshold=1, encoder="no.such:Encoder")
    black = np.zeros((48, 64, 3), np.uint8)
    assert all(filter_.offer(frame(image)) for image in (picture(1), picture(1), black))


def test_an_encoder_that_cannot_load_is_named():
    with pytest.raises(InputError, match=r"no\.such:Encoder"):
        make(encoder="no.such:Encoder")


def test_with_the_gate_off_or_passed_already_every_frame_is_encoded():
    plain, gated = make(min_motion=0, drop_unusable=False), make()
    for second in range(1, 6):
        plain.offer(frame(picture(1)))
        gated.offer(frame(picture(1), second), gated=True)
    assert plain.counts["encoded"] == gated.counts["encoded"] == 5
    assert plain.counts["kept"] == gated.counts["kept"] == 1


def test_a_forgotten_view_comes_back_even_from_a_still_camera():
    filter_ = make()
    filter_.forget(filter_.offer(frame(picture(1))).key)
    assert kept(filter_, [1] * 50) == [1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "seconds",
    [
        lambda n: 9 + n / 30,
        lambda n: 0,
        lambda n: 9,
        lambda n: 9 + n % 45 / 30,
        lambda n: 99 - n / 30,
    ],
    ids=["steady", "zero", "repeated", "looping", "backward"],
)
def test_a_still_camera_is_admitted_again_in_place_of_its_entry(seconds):
    filter_, image = make(readmit_s=5), picture(1, 64, 48)
    keyframes = [k for n in range(500) if (k := filter_.offer(frame(image, seconds(n))))]
    assert [k.replaces for k in keyframes] == [None, keyframes[0].key, keyframes[1].key]
    assert filter_.counts["buffered"] == 1
    assert filter_.counts["encoded"] < 10


def test_a_missing_stamp_among_real_ones_is_no_leap_in_time():
    filter_ = make(min_motion=0)
    stamps = [1.7e9, 0, 1.7e9 + 1, 0, 1.7e9 + 2]
    assert sum(bool(filter_.offer(frame(picture(1), s))) for s in stamps) == 1


def test_readmission_can_be_switched_off():
    assert kept(make(readmit_s=0), [1, 1, 1], step_s=1e6) == [1]


@pytest.mark.slow
def test_laps_of_a_patrol_do_not_grow_the_buffer():
    class Patrol:
        """Sim falls smoothly with the distance along a loop."""

        def encode(self, images):
            self.angle += random.uniform(0.01, 0.05)
            harmonics = self.angle * np.arange(1, 9)
            return [np.concatenate([np.cos(harmonics), np.sin(harmonics)])[None] / 8**0.5]

    random, patrol, image = np.random.default_rng(0), Patrol(), picture(1, 16, 12)
    patrol.angle = 0
    filter_ = KeyFrameFilter(scripted_settings(keyframes__readmit_s=100), patrol)
    sizes = []
    for n in range(4000):
        filter_.offer(frame(image, n), gated=True)
        sizes.append(filter_.counts["buffered"])
    assert filter_.counts["readmitted"] > 10 * sizes[-1]
    assert sizes[-1] <= 1.1 * sizes[2000]


def test_a_full_buffer_forgets_the_view_longest_unseen():
    filter_ = make(buffer=3)
    assert kept(filter_, [1, 2, 3, 1, 4, 1, 3, 2]) == [1, 2, 3, 4, 2]
    assert filter_.counts["buffered"] == 3


def test_a_change_of_resolution_is_not_a_new_view():
    filter_ = make(min_motion=0)
    sizes = [(320, 240), (1920, 1080), (56, 84)]
    assert [bool(filter_.offer(frame(picture(1, *s)))) for s in sizes] == [True, False, False]


def test_a_key_frame_is_bounded_and_keeps_its_geometry():
    depth = np.where(np.arange(1920) < 963, 1, 3) * np.ones((1080, 1), np.float32)
    camera = Intrinsics(1500, 1500, 959.5, 539.5, 1920, 1080)
    image, pose = picture(1, 1920, 1080), np.eye(4)
    keyframe = make(max_side_px=960).offer(
        frame(image, 2, intrinsics=camera, depth_m=depth, world_from_camera=pose, index=7)
    )
    assert keyframe.intrinsics == Intrinsics(750, 750, 479.5, 269.5, 960, 540)
    assert cv2.absdiff(keyframe.image, cv2.resize(image, (960, 540))).mean() < 8
    assert keyframe.depth_m.shape == (180, 320)
    assert set(np.unique(keyframe.depth_m)) == {1, 3}
    assert (keyframe.stamp_ns, keyframe.index) == (2_000_000_000, 7)
    assert keyframe.world_from_camera is pose


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2)])
def test_odd_shapes_do_not_break_it(shape):
    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert make(drop_unusable=False).offer(frame(image)).image.size


def test_the_encoders_own_store_holds_the_buffer():
    class NothingMatches:
        def put(self, slot, tokens):
            pass

        def similarities(self, tokens, slots):
            return np.zeros(len(slots))

    encoder = PixelEncoder()
    encoder.new_store = NothingMatches
    assert kept(KeyFrameFilter(scripted_settings(), encoder), [1, 2, 1]) == [1, 2, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("threshold", "seeds", "warning"),
    [
        (0.83, range(60), "nearly everything"),
        (0.001, range(60), "nearly nothing"),
        (0.83, [1] * 60, ""),
        (0.83, [*range(8)] * 20, ""),
    ],
    ids=["everything", "nothing", "still", "patrol"],
)
def test_it_warns_once_of_a_threshold_that_does_not_fit(threshold, seeds, warning, caplog):
    filter_ = make(threshold=threshold, min_motion=0)
    kept(filter_, list(seeds))
    assert len(caplog.records) == bool(warning)
    assert warning in caplog.text
    assert ("sgr3 calibrate" in filter_.hint()) == bool(warning)


class Turning:
    """Sim is the cosine of the angle between two views."""

    angle = 0

    def encode(self, images):
        return [np.array([[np.cos(self.angle), np.sin(self.angle)]])]


def test_a_view_beside_a_key_frame_is_not_encoded_unless_it_is_the_scene_that_changes():
    wall, encoder = picture(1, 640, 240), Turning()
    filter_ = KeyFrameFilter(scripted_settings(), encoder)

    def offer(left, seconds):
        return filter_.offer(frame(wall[:, left : left + 320].copy(), seconds), gated=True)

    assert offer(0, 1.0)
    assert not offer(6, 1.05)
    encoder.angle, encoded = 1, filter_.counts["encoded"]
    assert not any(offer(left, 1 + left / 100) for left in (12, 18, 24))
    assert filter_.counts["encoded"] == encoded
    assert offer(24, 1.3)
    encoder.angle = 2
    assert any(offer(left, 1 + left / 100) for left in range(30, 90, 6))
