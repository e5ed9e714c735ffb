"""How fast a map opens, and how well free text finds things: python -m benchmarks.queries

For free text, each labelled photo is a map whose objects have their true labels and boxes. Every
photo is asked every phrase, and no phrase is a label. The phrases are model-written. The margins
were chosen on the first, third, ... photos; the figures are for the others.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from sgr3_ros.core.ontology import kind_of
from sgr3_ros.core.settings import load_settings
from sgr3_ros.graph.graph_json import write_graph
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation, Sighting
from sgr3_ros.models.siglip import Siglip, SiglipText
from sgr3_ros.perception.describing import Describer
from sgr3_ros.query.engine import QueryEngine
from sgr3_ros.query.free_text import Looks

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PHRASES = {
    "table": "a surface to put things on, Tisch",
    "person": "human being, somebody",
    "floor": "the ground, flooring",
    "window": "windowpane, something to look out of",
    "cup": "teacup, something to hold coffee",
    "tv": "telly, flatscreen",
    "lamp": "light fixture, something to light the room",
    "chair": "Stuhl, a thing with four legs and a backrest",
    "door": "way out, doorway",
    "wine glass": "goblet, stemware",
    "cabinet": "kitchen units, somewhere to keep dishes",
    "keyboard": "keypad, something to type on",
    "bed": "mattress, somewhere to spend the night",
    "knife": "blade, something to cut with",
    "sink": "washbowl, somewhere to rinse my hands",
    "refrigerator": "freezer, something to keep food cold",
    "clock": "timepiece, something that tells the time",
    "laptop": "macbook, portable computer",
    "toilet": "loo, wc",
    "towel": "washcloth, something to dry my hands",
    "microwave": "something to reheat food",
    "book": "novel, paperback",
    "plant": "greenery, something that needs watering",
    "blanket": "duvet, something to keep me warm",
    "oven": "something to bake in, hob",
    "cat": "kitten, pet",
    "sofa": "settee, loveseat",
    "mirror": "looking glass",
    "curtain": "drapes",
    "bottle": "flask",
    "remote": "clicker",
    "shelf": "shelving",
    "carpet": "mat, floor covering",
    "": (
        "giraffe, bicycle, fire extinguisher, piano, guitar, traffic light, umbrella, hammer, "
        "forklift, swimming pool, xqzt, happiness, something to fly in, ladder, suitcase, "
        "printer, robot, car keys, shoes, fireplace"
    ),
}
"""By the label that they should find. The last group should find nothing."""
_WALK = """
import sys
from sgr3_ros.api import open_map
graph = open_map(sys.argv[1]).graph
[(graph.objects[r.subject_id].label, r.predicate) for r in graph.relations.values()]
"""


def measure() -> list[tuple[str, str, str, str]]:
    return [_opening(), *_free_text()]


def _opening() -> tuple[str, str, str, str]:
    views = tuple(Sighting(keyframe=k, box=(0.1, 0.2, 0.3, 0.4)) for k in range(8))
    objects = {i: SceneObject(id=i, label="cup", sightings=views) for i in range(2000)}
    relations = {
        i: SceneRelation(id=i, subject_id=i // 3, predicate="close by", object_id=(i + 1) % 2000)
        for i in range(6000)
    }
    with tempfile.TemporaryDirectory() as folder:
        write_graph(SceneGraph(objects=objects, relations=relations), Path(folder, "graph.json"))
        seconds = min(_seconds([sys.executable, "-c", _WALK, folder]) for _ in range(3))
    what = "Start Python, open a map of 2,000 objects and walk it"
    return what, "target: 1 s", f"{seconds:.2f} s", "met" if seconds < 1 else "missed"


def _seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def _free_text() -> list[tuple[str, str, str, str]]:
    settings = load_settings()
    name = settings.retrieval.model
    tower, describer = Siglip(name, "auto", settings.runtime), Describer(settings)
    photos = list(json.loads((DATA / "photos-labels.json").read_text()).items())[1::2]
    questions = [(kind, text) for kind, texts in PHRASES.items() for text in texts.split(", ")]
    asked: Counter[bool] = Counter()
    found = {"words": Counter[bool](), "all": Counter[bool]()}
    for file, truth in photos:
        image = np.array(Image.open(DATA / "photos" / file).convert("RGB"))
        vectors = describer.vectors(image, tower.encode([image])[0], [o["box"] for o in truth])
        objects = {
            i: SceneObject(id=i, label=o["label"].split("-")[0]) for i, o in enumerate(truth)
        }
        looks = Looks(dict(enumerate(vectors)), SiglipText(name).embed)
        engines = {
            "words": QueryEngine(SceneGraph(objects=objects), DATA, lambda *_: None),
            "all": QueryEngine(SceneGraph(objects=objects), DATA, looks.find),
        }
        for kind, text in questions:
            there = any(kind_of(item.label) == kind for item in objects.values())
            asked[there] += 1
            for route, engine in engines.items():
                best = [kind_of(match.object.label) for match in engine.ask(text, 1).matches]
                found[route][there] += best == [kind] if there else bool(best)
    titles = {True: "the best match is right", False: "a thing that is not there gets a match"}
    return [
        (
            f"Free text: {title} ({asked[there]} questions)",
            f"words alone: {found['words'][there] / asked[there]:.1%}",
            f"{found['all'][there] / asked[there]:.1%}",
            "",
        )
        for there, title in titles.items()
    ]


if __name__ == "__main__":
    for row in measure():
        print(" | ".join(row))
