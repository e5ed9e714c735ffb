import cv2
import numpy as np
import pytest
from support import hall
from support.world import world_settings

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.geometry import back_project
from sgr3_ros.keyframes import KeyFrameFilter

(FRAME,) = hall.film([hall.pose(0, 0, 0)], depth=True)


def kept(**camera):
    own = {f"camera__{key}": value for key, value in camera.items()}
    return KeyFrameFilter(world_settings(geometry__estimate=True, **own)).offer(FRAME)


@pytest.mark.parametrize("crop", ["0.25,0,1,0.5", "[0.25, 0, 1, 0.5]", [0.25, 0, 1, 0.5]])
def test_a_crop_keeps_the_geometry(crop):
    keyframe = kept(crop=crop)
    ours = back_project(keyframe.intrinsics, keyframe.depth_m, np.array([[1 / 3, 0.5]]))
    true = back_project(FRAME.intrinsics, FRAME.depth_m, np.array([[0.5, 0.25]]))
    assert keyframe.image.shape == (120, 240, 3) and ours == pytest.approx(true, abs=0.02)


@pytest.mark.parametrize("crop", ["0 0 640 400", "0.5 0 0.5 1", "0 0 1", "nan 0 1 1", "top"])
def test_a_crop_that_is_no_part_of_a_picture_is_refused(crop):
    with pytest.raises(InputError, match="from 0 to 1"):
        kept(crop=crop)


@pytest.mark.parametrize("white", [1, 255])
def test_a_mask_of_any_size_hides_colour_depth_and_features(tmp_path, white):
    mask = np.full((60, 80), white, np.uint8)
    mask[45:] = 0
    cv2.imwrite(file := str(tmp_path / "mask.png"), mask)
    keyframe = kept(mask=file)
    assert keyframe.image[190:].std() < 1 and not keyframe.depth_m[181:].any()
    assert keyframe.depth_m[:178].all() and 0.6 < keyframe.tracked[-1].points[:, 1].max() < 0.75


@pytest.mark.parametrize(
    ("pixels", "why"),
    [(None, "cannot read"), (np.zeros((3, 4)), "everything"), (np.ones((3, 4)), "nothing"),
     (np.eye(4), "4×4, and the pictures are 320×240")],
)  # fmt: skip
def test_a_mask_that_cannot_be_meant_is_refused(tmp_path, pixels, why):
    if pixels is not None:
        cv2.imwrite(str(tmp_path / "mask.png"), (255 * pixels).astype(np.uint8))
    with pytest.raises(InputError, match=why):
        kept(mask=str(tmp_path / "mask.png"))
