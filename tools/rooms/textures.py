"""Seeded pictures for floors, walls, cloth, paintings and screens: (height, width, 3) bytes."""

from __future__ import annotations

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

from tools.rooms import library

_WOODS = (("table", "Wood_013_COLOR.jpg"), ("oakTable", "oak.jpg"), ("stool2", "american_oak.jpg"))
_PIXELS_PER_M = 220


def colour(rng: Generator, saturation: float = 0.55, value: float = 0.65) -> np.ndarray:
    hue = rng.choice([0.0, 0.04, 0.08, 0.12, 0.28, 0.48, 0.57, 0.62]) + rng.uniform(0, 0.03)
    shade = np.array([saturation, value]) * rng.uniform([0.6, 0.85], [1.25, 1.1])
    return np.array(colorsys.hsv_to_rgb(hue, *shade.clip(0, 1)))


def _bytes(image: np.ndarray) -> np.ndarray:
    return (image.clip(0, 1) * 255).astype(np.uint8)


def _noise(rng: Generator, height: int, width: int, *cells: int) -> np.ndarray:
    """(height, width, 1) blotches around 0, of each size in `cells`."""
    layers = (rng.standard_normal((height // c + 2, width // c + 2), np.float32) for c in cells)
    total = sum(cv2.resize(n, (width, height), interpolation=cv2.INTER_CUBIC) for n in layers)
    return total[..., None] / len(cells) ** 0.5


def wood(rng: Generator) -> np.ndarray:
    return _bytes(library.texture(*_WOODS[rng.integers(3)]) / 255 * rng.uniform(0.6, 1.0))


def floor(rng: Generator, kind: str, extent_m: np.ndarray) -> np.ndarray:
    width, height = (extent_m[:2] * _PIXELS_PER_M).astype(int)
    if kind == "tiles":
        return tiles(rng, extent_m, rng.uniform(0.3, 0.45), colour(rng, 0.15, 0.65))
    if kind == "carpet":
        return _bytes(colour(rng, 0.22, 0.5) * (1 + 0.07 * _noise(rng, height, width, 1, 2, 3, 60)))
    grain, image = wood(rng) / 255, np.zeros((height, width, 3), np.float32)
    if grain.std(axis=0).mean() < grain.std(axis=1).mean():
        grain = grain.swapaxes(0, 1)  # It runs along the planks.
    for top in range(0, height, 28):
        for left in range(-rng.integers(260), width, 260):
            plank = image[top + 1 : top + 28, max(left + 1, 0) : left + 260]
            strip = np.roll(grain, rng.integers(256), axis=0)[:60]
            plank[:] = cv2.resize(strip, (260, 28))[: len(plank), : plank.shape[1]]
            plank *= rng.uniform(0.8, 1.08)
    return _bytes(np.maximum(image, grain.mean(axis=(0, 1)) * 0.5))


def tiles(rng: Generator, extent_m: np.ndarray, tile_m: float, tint: np.ndarray) -> np.ndarray:
    width, height = (extent_m[:2] * _PIXELS_PER_M).astype(int)
    side = int(tile_m * _PIXELS_PER_M)
    y, x = np.ogrid[:height, :width]
    shades = rng.uniform(0.93, 1.05, (height // side + 1, width // side + 1))[y // side, x // side]
    shades[(y % side < 2) | (x % side < 2)] = 0.68
    return _bytes(tint * shades[..., None] * (1 + 0.025 * _noise(rng, height, width, 3, 9, 30)))


def plaster(rng: Generator, tint: np.ndarray) -> np.ndarray:
    return _bytes(tint * (1 + 0.012 * _noise(rng, 512, 1024, 1, 2, 5, 120)))


def cloth(rng: Generator, saturation: float = 0.5) -> np.ndarray:
    y, x = np.ogrid[:256, :256]
    band = rng.integers(10, 36)
    pattern = [0 * (x + y), (x // band + 0 * y) % 2, (x // band % 2 + y // band % 2) / 2]
    mix = pattern[rng.integers(3)][..., None] * 0.5
    image = colour(rng, saturation) * (1 - mix) + colour(rng, 0.1, 0.85) * mix
    return _bytes(image * (1 + 0.04 * _noise(rng, 256, 256, 1, 2, 30)))


def rug(rng: Generator) -> np.ndarray:
    y, x = np.ogrid[:384, :512]
    palette = np.array([colour(rng, 0.45, value) for value in (0.4, 0.55, 0.7)])
    border = np.minimum(np.minimum(x, 511 - x), np.minimum(y, 383 - y))
    diamonds = (abs(x % 64 - 32) + abs(y % 64 - 32)) // 22 % 2
    image = palette[np.where(border < 48, border // 12 % 3, diamonds)]
    return _bytes(image * (1 + 0.08 * _noise(rng, 384, 512, 1, 2, 40)))


def landscape(rng: Generator) -> np.ndarray:
    y = np.linspace(0, 1, 256)[:, None, None]
    horizon = colour(rng, 0.3, 1.0)
    image = np.array([0.35, 0.55, 0.85]) * (1 - y) + horizon * y
    image = image + 0.15 * _noise(rng, 256, 320, 20, 50).clip(0)
    for level, tint in enumerate([(0.45, 0.52, 0.62), (0.3, 0.42, 0.33), (0.3, 0.4, 0.14)]):
        ridge = 0.42 + 0.17 * level + 0.05 * _noise(rng, 1, 320, 12, 60, 90, 140)
        ground = (tint + 0.15 * colour(rng)) * (1 + 0.13 * _noise(rng, 256, 320, 2, 5, 14))
        image = np.where(y > ridge, ground, image)
    return _bytes(image)


def abstract(rng: Generator) -> np.ndarray:
    image = np.full((256, 256, 3), colour(rng, 0.15, 0.9))
    for _ in range(12):
        corners = rng.integers(0, 256, 2) + rng.integers(-80, 80, (3, 2))
        cv2.fillPoly(image, [corners.astype(np.int32)], colour(rng, 0.75, 0.7).tolist())
    return _bytes(image * (1 + 0.05 * _noise(rng, 256, 256, 2, 8)))


def printed(rng: Generator, ground: np.ndarray, ink: float) -> np.ndarray:
    """Lines of made-up words, for a label, a cover or a document."""
    image = np.full((128, 128, 3), _bytes(ground))
    for y in range(30, 110, 18):
        word = "".join(rng.choice(list("AEIOLMNRST "), rng.integers(5, 11)))
        cv2.putText(image, word, (12, y), cv2.FONT_HERSHEY_DUPLEX, 0.45, [ink * 255] * 3)
    return image


def desktop(rng: Generator) -> np.ndarray:
    image = landscape(rng)
    left, top = rng.integers(10, 150), rng.integers(10, 90)
    image[top : top + 128, left : left + 128] = printed(rng, np.full(3, 0.95), 0.2)
    image[top : top + 10, left : left + 128] = image[-14:] = (40, 50, 80)
    return image
