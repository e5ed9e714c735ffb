import numpy as np
import pytest
from support import hall

from sgr3_ros.core.depth_image import DepthImage
from sgr3_ros.slam.flow import Partner, choose_partners, flow_depth

PATCHES = 24, 32


def measured(poses):
    frames = hall.film(poses, lens=True)
    image, depth_m = hall.draw(poses[0])
    true, lens = DepthImage.of(depth_m, PATCHES).depth_m, frames[0].intrinsics
    partners = [
        Partner(frame.image, lens, np.linalg.inv(pose) @ poses[0])
        for frame, pose in zip(frames[1:], poses[1:], strict=True)
    ]
    presumed = 1.25 * true[2::5, 2::5]
    chosen = choose_partners(lens, presumed, [partner[1:] for partner in partners])
    return flow_depth(image, lens, presumed, partners), true, chosen


def test_flow_mends_a_wrong_guess_of_the_depth():
    found, true, chosen = measured([hall.pose(x, 0, 0) for x in (0, -0.3, 0.3, 0.45)])
    errors = np.abs(found.depth_m / true - 1)[found.is_measured]
    assert len(chosen) == 3
    assert found.is_measured.mean() > 0.5
    assert np.median(errors) < 0.02
    assert (errors < 2 * found.error[found.is_measured]).mean() > 0.9


def test_without_parallax_there_is_no_depth():
    found, _, chosen = measured([hall.pose(0, 0, degrees) for degrees in (0, -8, 8)])
    assert not chosen
    assert np.isnan(found.depth_m).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_depth_image_is_stored_to_a_fifth_of_a_percent(seed):
    dice = np.random.default_rng(seed)
    depth_m = np.exp(dice.uniform(np.log(0.05), np.log(90), (30, 40))).astype(np.float32)
    depth_m[dice.random(depth_m.shape) < 0.3] = dice.choice([0, np.nan, np.inf, -1])
    image = DepthImage.of(depth_m, (6, 8), dice.uniform(0, 0.3, depth_m.shape))
    back, is_known = DepthImage.unpack(image.pack()), np.isfinite(image.depth_m)
    assert back.depth_m == pytest.approx(image.depth_m, rel=0.0021, nan_ok=True)
    assert back.error[is_known] == pytest.approx(image.error[is_known], abs=0.003)
