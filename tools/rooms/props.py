"""Things that every room has and the CC0 library lacks, built from solids."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from tools.rooms import textures
from tools.rooms.shapes import Finish, Shape, box, grounded, lathe, moved, scaled, sheet
from tools.rooms.textures import colour

WHITE = Finish((0.9, 0.89, 0.86), gloss=0.2)
BLACK = Finish((0.09, 0.09, 0.1), gloss=0.4)
STEEL = Finish((0.62, 0.63, 0.65), gloss=0.8)


def timber(rng: Generator, painted: float = 0.3) -> Finish:
    return WHITE if rng.random() < painted else Finish(texture=textures.wood(rng), gloss=0.25)


def _frame(width: float, height: float, bar: float, depth: float, finish: Finish) -> Shape:
    shape = []
    for side in (0, 1):
        shape += box((bar, depth, height), finish, ((side - 0.5) * (width - bar), 0, 0))
        shape += box((width - 2 * bar, depth, bar), finish, (0, 0, side * (height - bar)))
    return shape


def door(rng: Generator) -> Shape:
    leaf = timber(rng, 0.5)
    shape = _frame(1.0, 2.1, 0.07, 0.07, leaf) + box((0.87, 0.01, 2.04), BLACK, (0, 0.02, 0))
    shape += box((0.845, 0.03, 2.01), leaf, (0, 0.01, 0.01))
    for z, height in ((0.2, 0.65), (1.1, 0.78)):
        for x in (-0.18, 0.18):
            shape += moved(_frame(0.26, height, 0.02, 0.03, leaf), (x, -0.005, z))
    shape += box((0.04, 0.02, 0.2), STEEL, (0.37, -0.01, 0.9))
    return shape + box((0.14, 0.02, 0.022), STEEL, (0.32, -0.05, 1.03))


def window(rng: Generator) -> Shape:
    width, height = rng.uniform(1.1, 1.5), rng.uniform(1.1, 1.3)
    daylight = (textures.landscape(rng) * 0.65 + 89).astype(np.uint8)
    shape = box((width - 0.02, 0.01, height), Finish(texture=daylight, glow=1.15), (0, 0.03, 0))
    shape += _frame(width, height, 0.07, 0.08, WHITE) + box((0.07, 0.06, height), WHITE)
    shape += box((width, 0.04, 0.03), WHITE, (0, 0, height * 0.66))
    return grounded(shape + box((width + 0.1, 0.14, 0.03), WHITE, (0, -0.03, -0.03)))


def curtain(rng: Generator) -> Shape:
    x, z = np.meshgrid(np.linspace(-0.22, 0.22, 48), np.linspace(0, 2.1, 6))
    y = 0.035 * np.sin(x * 65 + 0.5 * np.sin(z * 1.5 + x * 20))
    return sheet(np.dstack([x, y, z]), Finish(texture=textures.cloth(rng), gloss=0))


def picture(rng: Generator) -> Shape:
    width, height = rng.uniform(0.5, 0.9), rng.uniform(0.45, 0.65)
    art = textures.landscape(rng) if rng.random() < 0.55 else textures.abstract(rng)
    shape = _frame(width, height, 0.03, 0.035, BLACK if rng.random() < 0.5 else timber(rng, 0))
    shape += box((width - 0.02, 0.01, height - 0.02), WHITE, (0, 0.005, 0.01))
    return shape + box((width - 0.15, 0.01, height - 0.15), Finish(texture=art), (0, 0, 0.075))


def table(rng: Generator, width: float, depth: float, height: float) -> Shape:
    top = timber(rng, 0.1)
    legs = top if rng.random() < 0.6 else BLACK
    shape = box((width, depth, 0.035), top, (0, 0, height - 0.035))
    shape += box((width - 0.12, depth - 0.12, 0.06), legs, (0, 0, height - 0.095))
    for x, y in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        corner = (x * (width / 2 - 0.07), y * (depth / 2 - 0.07), 0)
        shape += box((0.05, 0.05, height - 0.035), legs, corner)
    return shape


def cabinet(rng: Generator, extent: tuple[float, float, float], rows: int, columns: int) -> Shape:
    """With drawers, or with doors if there is one row."""
    (width, depth, height), finish = extent, timber(rng)
    shape = box((width - 0.06, depth - 0.08, 0.06), BLACK)
    shape += box((width, depth - 0.03, height - 0.06), finish, (0, 0.015, 0.06))
    shape += box((width - 0.03, 0.004, height - 0.1), BLACK, (0, 0.029 - depth / 2, 0.08))
    across, up = (width - 0.02) / columns, (height - 0.09) / rows
    for row, column in np.ndindex(rows, columns):
        x, y, z = (column - (columns - 1) / 2) * across, 0.02 - depth / 2, 0.075 + row * up
        shape += box((across - 0.01, 0.018, up - 0.01), finish, (x, y, z))
        if rows == 1:
            x += (across / 2 - 0.05) * (-1) ** column
        handle = (0.015, 0.02, 0.14) if rows == 1 else (0.14, 0.02, 0.015)
        shape += box(handle, STEEL, (x, y - 0.02, z + up / 2))
    return shape


def shelf(rng: Generator, width: float, boards: int) -> Shape:
    """Its boards lie 0.36 m apart."""
    finish, height = timber(rng), boards * 0.36 + 0.025
    shape = _frame(width, height, 0.025, 0.3, finish)
    shape += box((width, 0.01, height), finish, (0, 0.145, 0))
    for board in range(1, boards):
        shape += box((width - 0.05, 0.29, 0.025), finish, (0, 0, board * 0.36))
    return shape


def _cover(rng: Generator) -> Finish:
    return Finish(texture=textures.printed(rng, colour(rng, 0.7, 0.55), 0.9))


def books(rng: Generator) -> Shape:
    shape, x = [], 0.0
    for thickness in rng.uniform(0.022, 0.045, rng.integers(8, 14)):
        extent = (thickness - 0.002, rng.uniform(0.15, 0.18), rng.uniform(0.19, 0.27))
        shape += box(extent, _cover(rng), (x + thickness / 2, 0, 0))
        x += thickness
    return grounded(shape)


def book(rng: Generator) -> Shape:
    cover = _cover(rng)
    shape = box((0.17, 0.24, 0.004), cover) + box((0.17, 0.24, 0.004), cover, (0, 0, 0.031))
    shape += box((0.004, 0.24, 0.035), cover, (-0.085, 0, 0))
    return shape + box((0.162, 0.23, 0.03), WHITE, (0, 0, 0.002))


def cup(rng: Generator) -> Shape:
    glaze = Finish(colour(rng, rng.choice([0.05, 0.75]), 0.85), gloss=0.6)
    wall = [(0, 0), (0.038, 0), (0.045, 0.02), (0.046, 0.105), (0.041, 0.105), (0.04, 0.07)]
    ring = [(0.028 + 0.006 * np.cos(a), 0.006 * np.sin(a)) for a in np.linspace(0, 2 * np.pi, 7)]
    shape = lathe(wall, glaze) + lathe([(0.04, 0.075), (0, 0.075)], Finish((0.2, 0.11, 0.06)))
    return grounded(shape + moved(lathe(ring, glaze), (0.052, 0, 0.055), tilt=90))


def bottle(rng: Generator) -> Shape:
    glass = Finish([(0.08, 0.25, 0.1), (0.28, 0.13, 0.05)][rng.integers(2)], gloss=1)
    body = [(0, 0), (0.038, 0), (0.038, 0.18), (0.03, 0.21), (0.015, 0.235), (0.014, 0.29)]
    label = Finish(texture=textures.printed(rng, colour(rng, 0.2, 0.9), 0.1))
    shape = lathe(body, glass) + lathe([(0.039, 0.05), (0.039, 0.14)], label)
    return shape + lathe([(0.016, 0.27), (0.016, 0.305), (0, 0.305)], Finish(colour(rng)))


def vase(rng: Generator) -> Shape:
    z = np.linspace(0, 1, 12)
    radius = 0.06 + 0.032 * np.sin(z * rng.uniform(5.5, 6.5))
    profile = [(0, 0), *zip(radius, z * rng.uniform(0.26, 0.34), strict=True), (0.02, 0.22)]
    return lathe(profile, Finish(colour(rng, 0.65), gloss=0.8))


def plate(rng: Generator) -> Shape:
    profile = [(0.06, 0), (0.12, 0.025), (0.115, 0.027), (0.07, 0.008), (0, 0.008)]
    return lathe(profile, Finish(colour(rng, 0.08, 0.92), gloss=0.6))


def lamp(rng: Generator, height: float) -> Shape:
    radius, stem = 0.12 + height * 0.055, [BLACK, STEEL][rng.integers(2)]
    foot = [(radius * 0.65, 0), (radius * 0.6, 0.02), (0.014, 0.04), (0.012, height - 0.1)]
    shade = [(radius, height - radius * 1.35), (radius * 0.62, height)]
    return lathe(foot, stem) + lathe(shade, Finish(colour(rng, 0.2, 0.95), gloss=0, glow=0.45))


def pillow(rng: Generator) -> Shape:
    u, v = np.meshgrid(*[np.sin(np.linspace(-np.pi / 2, np.pi / 2, 15))] * 2)
    x, y = 0.21 * u * (0.92 + 0.08 * v**2), 0.21 * v * (0.92 + 0.08 * u**2)
    z = 0.07 * ((1 - u**2) * (1 - v**2)).clip(0) ** 0.42
    finish = Finish(texture=textures.cloth(rng, 0.65), gloss=0)
    halves = sheet(np.dstack([x, y, z]), finish) + sheet(np.dstack([x, y, -z]), finish)
    return grounded(moved(halves, tilt=55))


def carton(rng: Generator) -> Shape:
    width, depth, height = rng.uniform([0.36, 0.28, 0.26], [0.5, 0.36, 0.38])
    card = textures.printed(rng, np.array([0.66, 0.5, 0.33]), 0.25)
    tape = box((0.05, depth + 0.004, 0.08), Finish((0.75, 0.62, 0.4)), (0, 0, height - 0.078))
    return box((width, depth, height), Finish(texture=card, gloss=0)) + tape


def waste_bin(rng: Generator) -> Shape:
    profile = [(0, 0), (0.115, 0), (0.15, 0.36), (0.158, 0.37), (0.143, 0.37), (0.11, 0.02)]
    return lathe([*profile, (0, 0.02)], Finish(colour(rng, 0.2, 0.35), gloss=0.4))


def _screen(rng: Generator, width: float, height: float, case: Finish) -> Shape:
    lit = Finish(texture=textures.desktop(rng), gloss=0.3, glow=0.7)
    panel = box((width - 0.03, 0.004, height - 0.035), lit, (0, -0.008, 0.02))
    return box((width, 0.016, height), case) + panel


def monitor(rng: Generator) -> Shape:
    stand = box((0.22, 0.17, 0.012), BLACK) + box((0.05, 0.025, 0.25), BLACK, (0, 0.025, 0))
    return stand + moved(_screen(rng, 0.55, 0.34, BLACK), (0, 0, 0.11))


def laptop(rng: Generator) -> Shape:
    shape = box((0.34, 0.235, 0.014), STEEL)
    shape += box((0.1, 0.06, 0.001), Finish((0.5, 0.5, 0.52)), (0, -0.075, 0.014))
    for row, column in np.ndindex(5, 13):
        shape += box(
            (0.02, 0.019, 0.003), BLACK, ((column - 6) * 0.0235, row * 0.023 - 0.01, 0.014)
        )
    return grounded(shape + moved(_screen(rng, 0.34, 0.23, BLACK), (0, 0.115, 0.012), tilt=-15))


def microwave(rng: Generator) -> Shape:
    shape = box((0.48, 0.33, 0.28), [WHITE, STEEL][rng.integers(2)])
    shape += box((0.32, 0.01, 0.21), BLACK, (-0.055, -0.165, 0.035))
    shape += box((0.015, 0.03, 0.2), STEEL, (0.118, -0.175, 0.04))
    shape += box((0.075, 0.006, 0.035), Finish((0.1, 0.3, 0.2), glow=0.6), (0.182, -0.165, 0.215))
    for row, column in np.ndindex(4, 3):
        shape += box(
            (0.018, 0.006, 0.018), BLACK, (0.155 + column * 0.027, -0.165, 0.05 + row * 0.037)
        )
    return shape


def clock(rng: Generator) -> Shape:
    shape = lathe([(0.16, 0), (0.16, 0.04), (0.145, 0.04), (0.145, 0.02)], BLACK)
    shape += lathe([(0.146, 0.02), (0, 0.02)], WHITE)
    for hour in range(12):
        shape += moved(box((0.008, 0.025, 0.002), BLACK, (0, 0.122, 0.02)), yaw=hour * 30)
    for length in (0.08, 0.115):
        hand = box((0.009, length, 0.002), BLACK, (0, length / 2, 0.024))
        shape += moved(hand, yaw=rng.uniform(0, 360))
    return grounded(moved(shape, tilt=90))


def bathtub() -> Shape:
    profile = [(0.9, 0), (0.97, 0.52), (1, 0.56), (0.88, 0.56), (0.75, 0.15), (0, 0.12)]
    return scaled(lathe(profile, Finish((0.93, 0.93, 0.92), gloss=0.7)), (0.82, 0.38, 1))
