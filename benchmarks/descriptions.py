"""People's descriptions of things: python -m benchmarks.descriptions [--held-out] [--show]

The sentences come without their rooms, so they test only the reading. The meanings are tested with
generated sentences on the house's true boxes.
"""

from __future__ import annotations

import csv
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.footage import DATA
from benchmarks.quality.boxes import Solid, read_inventory, rendered_inventory
from sgr3_ros.api import SceneGraph, SceneMap, SceneObject
from sgr3_ros.query.description.reading import in_words, read_description
from sgr3_ros.query.index import Index

_LEAD_M = 0.5
"""By which one thing must be the nearest or the farthest, as in Sr3D."""


def sentences(data: Path, *, held_out: bool) -> list[dict[str, str]]:
    """Every third is held out."""
    with (data / "sentences.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row for n, row in enumerate(rows) if row["target"] and (n % 3 == 0) == held_out]


def reading(data: Path, *, held_out: bool, show: bool = False) -> dict[str, Counter[str]]:
    """In a map with one thing of each kind that any sentence means."""
    kinds = sorted({r["target"] for h in (False, True) for r in sentences(data, held_out=h)})
    things = {n: SceneObject(id=n, label=kind) for n, kind in enumerate(kinds, 1)}
    index, counts = Index(SceneGraph(objects=things)), defaultdict(Counter)
    for row in sentences(data, held_out=held_out):
        said = read_description(row["sentence"], index)
        weights, is_loose = index.words.kinds_like(said.thing.kind) if said else ({}, {})
        meant = kinds.index(row["target"]) + 1
        is_right = meant in weights and not is_loose[meant]
        counts[row["source"]].update(
            sentences=1,
            kind=is_right,
            among_candidates=meant in weights,
            every_word=bool(said and not said.left_out),
        )
        if show:
            print("+" if is_right else "-", row["target"], "|", row["sentence"], "=>", end=" ")
            print(said and (in_words(said)[10:], said.left_out))
    return counts


def graph_of(things: list[Solid]) -> SceneGraph:
    objects = {}
    for number, thing in enumerate(things, 1):
        sides = thing.corners[[4, 2, 1]] - thing.corners[0]
        size = np.linalg.norm(sides, axis=1)
        objects[number] = SceneObject(
            id=number,
            label=thing.names[0],
            position=tuple(thing.corners.mean(axis=0).tolist()),
            orientation=tuple(Rotation.from_matrix((sides / size[:, None]).T).as_quat().tolist()),
            size=tuple(size.tolist()),
        )
    return SceneGraph(objects=objects, frame_id="map", up=(0, 0, 1))


def generated(things: list[Solid]) -> Iterator[tuple[str, str, int]]:
    """The kind of sentence, its text and the id that is meant. The truth comes from points all over
    the boxes, and shares no code with the answer."""
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 7)] * 3), -1).reshape(-1, 3)
    clouds = [t.corners[0] + grid @ (t.corners[[4, 2, 1]] - t.corners[0]) for t in things]
    by_kind = defaultdict(list)
    for number, thing in enumerate(things):
        by_kind[thing.names[0]].append(number)
    lone = {kind: own[0] for kind, own in by_kind.items() if len(own) == 1}
    for kind, own in ((kind, own) for kind, own in by_kind.items() if len(own) > 1):
        for other, anchor in lone.items():
            apart = [np.linalg.norm(clouds[n][:, None] - clouds[anchor], axis=2) for n in own]
            gaps = np.array([each.min() for each in apart])
            first, second, *_ = order = np.argsort(gaps)
            if gaps[second] - gaps[first] > _LEAD_M:
                yield "closest", f"choose the {kind} that is close to the {other}", own[first] + 1
            if gaps[order[-1]] - gaps[order[-2]] > _LEAD_M:
                text = f"select the {kind} that is far away from the {other}"
                yield "farthest", text, own[order[-1]] + 1
            over = [n for n in own if _is_over(clouds[n], clouds[anchor])]
            under = [n for n in own if _is_over(clouds[anchor], clouds[n])]
            for word, found in (("above", over), ("below", under)):
                if len(found) == 1:
                    yield word, f"find the {kind} that is {word} the {other}", found[0] + 1
            for third, far in (item for item in lone.items() if item[0] > other):
                line = np.linspace(clouds[anchor].mean(0), clouds[far].mean(0), 40)[4:-4, None, :2]
                off = np.array([np.linalg.norm(line - clouds[n][:, :2], axis=2).min() for n in own])
                is_short = np.linalg.norm(line[0] - line[-1]) < 4
                if is_short and off.min() < 0.1 and np.sort(off)[1] > _LEAD_M:
                    text = f"the {kind} that is in the middle of the {other} and the {third}"
                    yield "between", text, own[off.argmin()] + 1


def _is_over(a: np.ndarray, b: np.ndarray) -> bool:
    level = np.linalg.norm(a.mean(0)[:2] - b[:, :2], axis=1).min()
    return bool(level < 0.2 and a[:, 2].min() > b[:, 2].max() - 0.15)


def meanings(things: list[Solid]) -> dict[str, Counter[str]]:
    scene, counts = SceneMap(graph_of(things), "."), defaultdict(Counter)
    for kind, text, meant in generated(things):
        answer = scene.query(text)
        ids = [match.object.id for match in answer.matches] or list(answer.unsure)
        is_sole = answer.status == "found" and len(ids) == 1
        counts[kind].update(
            sentences=1,
            first_is_right=ids[:1] == [meant],
            not_found=answer.status == "not_found",
            sole=is_sole,
            sole_and_wrong=is_sole and ids != [meant],
        )
    return counts


if __name__ == "__main__":
    results = reading(DATA, held_out="--held-out" in sys.argv, show="--show" in sys.argv)
    results |= meanings(list(read_inventory(DATA / "house-boxes.json").things))
    if "--rendered" in sys.argv:
        from tools.rooms import make_rooms

        rooms = [
            meanings(list(rendered_inventory(scan).things)) for scan in make_rooms("reporting")
        ]
        results["rendered rooms"] = sum((c for room in rooms for c in room.values()), Counter())
    for name, found in results.items():
        print(name, json.dumps(found))
