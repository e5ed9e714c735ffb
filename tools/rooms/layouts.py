"""How each type of room is furnished. Relations are worded as 3DSSG most often words them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tools.rooms import props, textures
from tools.rooms.library import model
from tools.rooms.room import NoPlaceError, Room, Thing, turn
from tools.rooms.shapes import Finish, Shape, bounds, box, grounded, lathe, moved, scaled, size

# For each kind of furniture: the models of the base, the tuning and the reporting rooms.
_MODELS = {
    "chair": ("oakChair plasticChair thonet", "chairWithCushion chair", "chair2 osakaChair"),
    "desk chair": ("designChair sillaBlanca", "armchair", "plasticChair"),
    "sofa": ("sofa2 L_shaped_sofa", "couch", "couch2"),
    "armchair": ("armchair2", "modernArmchair", "armchair2"),
    "bed": ("bed1 bed3", "bedWithTexture", "bed2"),
    "refrigerator": ("refrigerator largeFridge", "refrigerator", "largeFridge"),
    "floor plant": ("plant decorativePlant", "plant", "decorativePlant"),
    "small plant": ("cactus orchids", "littlePlant", "orchids littlePlant"),
    "radiator": ("radiator3", "radiator", "radiator3"),
}
_SHRINK = {"bathroom": 0.72, "living": 0.88, "bedroom": 0.92}
_FLOORS = {"kitchen": "tiles", "bathroom": "tiles", "office": "carpet"}
WALL_M = 0.12
"""Between two rooms that share a doorway."""
_DOORWAY_M = (0.95, 2.05)


def furnish(kind: str, seed: int, model_set: int, doorway_in: int | None = None) -> Room:
    """The first room drawn from `seed` in which everything fits.

    The wall `doorway_in`, from 0 to 3, gets an open doorway in its middle, in place of a door.
    """
    for attempt in range(200):
        with suppress(NoPlaceError):
            furnisher = _Furnisher(
                kind, np.random.default_rng([seed, attempt]), model_set, doorway_in
            )
            getattr(furnisher, kind)()
            return furnisher.room
    raise NoPlaceError(f"The furniture of a {kind} room does not fit.")


def add_ceiling(room: Room) -> None:
    """With its lamp. The room has its walls."""
    width, depth, height = room.extent_m
    slab = box((width, depth, 0.02), Finish((0.9, 0.9, 0.88), gloss=0, glow=0.25))
    ceiling = room.add("ceiling", slab, (0, 0, height), 0, "attached to", room.things[1])
    dome = lathe([(0, 0), (0.12, 0.02), (0.19, 0.07), (0.2, 0.1)], Finish(glow=1.2))
    room.add("light", dome, (0, 0, height - 0.1), 0, "hanging on", ceiling)


def plain_wall(length: float, height: float, paint: Finish) -> Shape:
    shape = box((length, 0.02, height), paint, (0, 0.01, 0))
    return shape + box((length, 0.015, 0.09), props.WHITE, (0, -0.0075, 0))


def with_doorway(length: float, height: float, paint: Finish) -> Shape:
    """A wall, with this room's half of the frame and the sill."""
    (width, top), depth = _DOORWAY_M, WALL_M / 2 + 0.02
    pier, middle = (length - width) / 2, WALL_M / 4 - 0.01
    shape = box((width, 0.02, height - top), paint, (0, 0.01, top))
    shape += box((width + 0.14, depth, 0.07), props.WHITE, (0, middle, top - 0.005))
    shape += box((width, depth, 0.025), props.WHITE, (0, middle, -0.02))
    for side in (-1, 1):
        x = side * (width + pier) / 2
        shape += box((pier, 0.02, height), paint, (x, 0.01, 0))
        shape += box((pier, 0.015, 0.09), props.WHITE, (x, -0.0075, 0))
        shape += box((0.07, depth, top), props.WHITE, (side * (width / 2 + 0.03), middle, 0))
    return shape


class _Furnisher:
    def __init__(
        self, kind: str, rng: np.random.Generator, model_set: int, doorway_in: int | None
    ) -> None:
        extent = rng.uniform([4.8, 4.2, 2.5], [5.8, 5.0, 2.7])
        extent[:2] *= _SHRINK.get(kind, 1)
        self.rng, self.model_set, self.room = rng, model_set, Room(rng, extent)
        self._build_shell(kind, doorway_in)

    def _build_shell(self, kind: str, doorway_in: int | None) -> None:
        room, rng, (width, depth, height) = self.room, self.rng, self.room.extent_m
        boards = Finish(texture=textures.floor(rng, _FLOORS.get(kind, "planks"), room.extent_m))
        room.add("floor", box((width, depth, 0.02), boards, (0, 0, -0.02)), (0, 0, 0))
        tint = textures.colour(rng, 0.13, 0.86)
        for side in range(4):
            length, away = (depth, width) if side % 2 else (width, depth)
            paint = textures.plaster(rng, tint)
            if kind == "bathroom":
                paint = textures.tiles(rng, np.array([length, height]), 0.22, tint)
            build = with_doorway if side == doorway_in else plain_wall
            shape = build(length, height, Finish(texture=paint, gloss=0.03))
            room.add("wall", shape, turn(90 * side) @ (0, away / 2, 0), 90 * side, "attached to")
        add_ceiling(room)
        room.taken.clear()
        if doorway_in is None:
            room.hang("door", props.door(rng), 0, "hanging on")
        else:
            wall = room.things[1 + doorway_in]
            way = np.array([wall.to_world((-0.7, 0, 0)), wall.to_world((0.7, -1.1, height))])
            room.taken.append(np.sort(way, axis=0))
        window = room.hang("window", props.window(rng), 0.95, "attached to", beside_m=0.48)
        if kind in ("living", "bedroom", "dining"):
            drape = props.curtain(rng)
            for side in (-1, 1):
                place = window.to_world((side * (size(window.shape)[0] / 2 + 0.23), 0, -0.7))
                room.add("curtain", drape, place, window.yaw, "hanging on", window.support)
        if kind != "kitchen":
            radiator = self._pick("radiator")
            radiator = scaled(radiator, np.array([0.9, 0.13, 0.62]) / size(radiator))
            place = window.to_world((0, 0, -0.8))
            room.add("radiator", radiator, place, window.yaw, "connected to", window.support)

    def _pick(self, kind: str) -> Shape:
        return model(self.rng.choice(_MODELS[kind][self.model_set].split()))

    def _bare(self, kind: str) -> Shape:
        """A bed or sofa without the pillows that it comes with, which would have no label."""
        return [part for part in self._pick(kind) if bounds([part])[0, 2] < 0.35]

    def _scatter(self, support: Thing, *labels: str) -> None:
        for label in labels:
            if label == "plant":
                shape = self._pick("small plant")
            elif label == "lamp":
                shape = props.lamp(self.rng, self.rng.uniform(0.4, 0.5))
            else:
                shape = getattr(props, label)(self.rng)
            self.room.put_on(support, label, shape)

    def _pictures(self, count: int) -> None:
        for _ in range(count):
            self.room.hang("picture", props.picture(self.rng), 1.25, "hanging on")

    def _pillows(self, seat: Thing, front: float = -1) -> None:
        for _ in range(2):
            pillow = props.pillow(self.rng)
            self.room.put_on(
                seat, "pillow", pillow, "lying on", uneven_m=0.05, front=front, highest_m=0.72
            )

    def _bookshelf(self) -> None:
        boards = int(self.rng.integers(3, 6))
        shelf = self.room.by_wall("shelf", props.shelf(self.rng, self.rng.uniform(0.8, 1), boards))
        for board in self.rng.choice(range(1, boards), 2, replace=False):
            row = props.books(self.rng)
            self.room.put_on(shelf, "books", row, below=board * 0.36 + 0.1, twist=0)

    def _sideboard(self, label: str, rows: int, *things: str) -> None:
        extent = (self.rng.uniform(0.9, 1.3), 0.44, self.rng.uniform(0.75, 0.9))
        self._scatter(self.room.by_wall(label, props.cabinet(self.rng, extent, rows, 2)), *things)

    def _table_with_chairs(self, chairs: int, *things: str) -> None:
        room, rng, chair = self.room, self.rng, self._pick("chair")
        width, depth = (1.8 if chairs > 4 else rng.uniform(1.25, 1.45)), rng.uniform(0.8, 0.9)
        top = props.table(rng, width, depth, 0.75)
        table = room.add("table", top, room.floor_place((width + 0.1, depth + 1.0, 1)))
        per_side = (chairs + 1) // 2
        for seat in range(chairs):
            side, x = (-1) ** seat, ((seat // 2 + 0.5) / per_side - 0.5) * width
            place = table.to_world((x, side * (depth / 2 + rng.uniform(0.1, 0.25)), 0))
            room.add("chair", chair, place, 90 - 90 * side + rng.uniform(-12, 12))
        self._scatter(table, *things)

    def _desk(self, chair: Shape, *things: str) -> None:
        top = props.table(self.rng, self.rng.uniform(1.3, 1.6), 0.7, 0.74)
        desk = self.room.by_wall("desk", top, clear_m=0.7)
        place = desk.to_world((self.rng.uniform(-0.3, 0.3), -0.65, 0))
        self.room.add("chair", chair, place, desk.yaw + 180 + self.rng.uniform(-30, 30))
        self._scatter(desk, *things)

    def _kitchen_units(self) -> None:
        """A row of five cupboards under one counter, with a sink, an oven and a hob."""
        room = self.room
        position, wall = room.wall_place((3.0, 0.62, 2.2), clear_m=0.45)
        slots = self.rng.permutation(np.arange(-2, 3) * 0.6)
        names = ("sinkCabinet", "lowerCabinet", "drawersCabinet", "lowerCabinet")
        parts = [
            p for x, n in zip(slots[:4], names, strict=True) for p in moved(model(n), (x, 0, 0))
        ]
        top = [part for part in parts if bounds([part])[1, 2] > 0.88]
        stone = [part for part in top if part.finish.texture is not None]
        basin = [part for part in top if part not in stone]
        body = [part for part in parts if part not in top]
        body += box((0.6, 0.5, 0.27), props.WHITE, (slots[4], 0.03, 0))
        stone += box((0.6, 0.61, 0.035), stone[0].finish, (slots[4], 0, 0.85))
        units = room.add("kitchen cabinet", body, position, wall.yaw)
        counter = room.add("kitchen counter", stone, position, wall.yaw, "part of", units)
        room.add("sink", basin, position, wall.yaw, "build in", counter)
        oven_place, hob_place = (units.to_world((slots[4], -0.02, z)) for z in (0.27, 0.885))
        room.add("oven", model("oven"), oven_place, wall.yaw, "build in", units)
        room.add("stove", model("mano_cooktop"), hob_place, wall.yaw, "build in", counter)
        upper = [p for x in (-0.6, 0, 0.6) for p in moved(model("upperCabinet"), (x, 0, 0))]
        place = units.to_world((self.rng.choice([-0.6, 0.6]), 0.1, 1.45))
        room.add("kitchen cabinet", upper, place, wall.yaw, "attached to", wall)
        room.put_on(counter, "microwave", props.microwave(self.rng), twist=0)
        room.put_on(counter, "coffee machine", model("coffeeBrewer"), twist=10)
        self._scatter(counter, "bottle")

    def living(self) -> None:
        room, rng = self.room, self.rng
        sofa = room.by_wall("sofa", self._bare("sofa"), clear_m=1.0)
        place = sofa.to_world((0, -size(sofa.shape)[1] / 2 - 0.65, 0))
        rug = box((1.8, 1.2, 0.008), Finish(texture=textures.rug(rng), gloss=0))
        room.add("carpet", rug, place, sofa.yaw, "lying on")
        table = room.add("coffee table", props.table(rng, 1.05, 0.58, 0.44), place, sofa.yaw)
        self._pillows(sofa)
        self._scatter(table, "cup", "book", "bottle")
        stand = room.by_wall("tv stand", props.cabinet(rng, (1.4, 0.42, 0.5), 2, 2))
        tv = scaled(model("led_tv"), 1.35)
        room.add("tv", tv, stand.to_world((0, 0, 0.5)), stand.yaw, support=stand)
        room.by_wall("armchair", self._pick("armchair"))
        self._bookshelf()
        self._sideboard("cabinet", 1, "vase", "plant")
        room.by_wall("lamp", props.lamp(rng, 1.55), 0)
        room.by_wall("plant", self._pick("floor plant"), 0)
        self._pictures(2)

    def kitchen(self) -> None:
        self._kitchen_units()
        self.room.by_wall("refrigerator", scaled(self._pick("refrigerator"), (0.9, 0.8, 1)))
        self._table_with_chairs(4, "cup", "cup", "bottle", "plate")
        self.room.by_wall("trash can", props.waste_bin(self.rng), 0.1)
        self._sideboard("cabinet", 1, "plant")
        self.room.hang("clock", props.clock(self.rng), 1.6, "hanging on")
        self._pictures(1)

    def bedroom(self) -> None:
        room, rng = self.room, self.rng
        bed = room.by_wall("bed", self._bare("bed"), beside_m=0.55)
        width, depth, _ = size(bed.shape)
        for side, things in ((-1, ["lamp"]), (1, ["book", "cup"])):
            place = bed.to_world((side * (width / 2 + 0.29), depth / 2 - 0.26, 0))
            self._scatter(room.add("nightstand", model("bedsideTable2"), place, bed.yaw), *things)
        self._pillows(bed, front=0.75)
        room.put_on(bed, "stuffed animal", model("teddyBear"), "lying on", uneven_m=0.05)
        room.by_wall("wardrobe", props.cabinet(rng, (rng.uniform(1, 1.4), 0.58, 2.0), 1, 2))
        self._sideboard("commode", 3, "vase", "plant")
        self._desk(self._pick("chair"), "laptop")
        room.by_wall("box", props.carton(rng), 0)
        self._pictures(2)

    def office(self) -> None:
        room, chair = self.room, self._pick("desk chair")
        self._desk(chair, "monitor", "lamp", "cup")
        self._desk(chair, "monitor", "book")
        self._table_with_chairs(3, "laptop", "bottle", "cup")
        self._bookshelf()
        self._sideboard("cabinet", 1, "plant")
        room.by_wall("trash can", props.waste_bin(self.rng), 0.1)
        room.by_wall("box", props.carton(self.rng), 0)
        room.hang("clock", props.clock(self.rng), 1.6, "hanging on")
        self._pictures(1)

    def dining(self) -> None:
        self._table_with_chairs(4, "laptop", "bottle", "cup", "cup")
        self._pillows(self.room.by_wall("sofa", model("sofa2")))
        self._sideboard("cabinet", 1, "vase", "lamp")
        self._bookshelf()
        self.room.by_wall("plant", self._pick("floor plant"), 0)
        self.room.hang("clock", props.clock(self.rng), 1.6, "hanging on")
        self._pictures(2)

    def bathroom(self) -> None:
        room = self.room
        room.by_wall("bathtub", props.bathtub()).predicate = "build in"
        toilet = room.by_wall("toilet", model("toiletsUnit"), beside_m=0.25)
        room.add("toilet brush", model("toiletBrush"), toilet.to_world((0.32, 0.25, 0)))
        room.by_wall("sink", model("washbasin"))
        self._sideboard("bath cabinet", 1, "bottle", "plant")
        cloth = Finish(texture=textures.cloth(self.rng), gloss=0)
        towel = grounded([replace(part, finish=cloth) for part in model("towel3")])
        room.hang("towel", towel, 1.0, "attached to")
        room.by_wall("trash can", model("dustbin"), 0)
