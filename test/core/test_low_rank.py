import numpy as np
import pytest

from sgr3_ros.core.low_rank import pack, unpack
from sgr3_ros.core.vectors import unit


def patches(shape, decay, seed=0):
    """Whose principal axes weaken by this power of their rank."""
    rng = np.random.default_rng(seed)
    strengths = np.arange(1.0, shape[-1] + 1) ** -decay
    axes = np.linalg.qr(rng.normal(size=(shape[-1],) * 2))[0]
    return unit(rng.normal(size=shape) * strengths @ axes)


@pytest.mark.parametrize("decay", [0, 1, 4])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (1, 1, 64), (1, 2, 3), (2, 3, 200), (40, 50, 2), (9, 7, 33), (12, 16, 96)]
)
def test_any_grid_keeps_its_shape_and_directions(shape, decay):
    grid = patches(shape, decay)
    back = unpack(pack(grid))
    assert (back.shape, back.dtype) == (shape, np.float32)
    assert (back * grid).sum(axis=-1).mean() > 0.985
    assert np.linalg.norm(back, axis=-1) == pytest.approx(1, abs=1e-5)


def test_patches_that_resemble_each_other_take_little_room():
    grid = patches((24, 32, 384), decay=1)
    assert len(pack(grid)) * 8 / grid.size < 2


def test_one_patch_that_is_unlike_all_others_is_kept():
    grid = np.tile(np.eye(384, dtype=np.float32)[0], (24, 32, 1))
    grid[3, 4] = np.eye(384)[1]
    assert np.allclose(unpack(pack(grid)), grid, atol=1e-3)


def test_length_is_ignored_and_zeros_stay_zeros():
    grid = patches((4, 4, 16), decay=1)
    grid[0, 0] = 0
    assert pack(grid * 1024) == pack(grid)
    assert not unpack(pack(grid))[0, 0].any()
    assert not unpack(pack(grid * 0)).any()


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-5], lambda d: b"\x09" + d[1:]])
def test_damage_is_noticed(damage):
    with pytest.raises(ValueError, match=r"damaged|reshape"):
        unpack(damage(pack(patches((4, 4, 16), decay=1))))
