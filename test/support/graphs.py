"""Small made-up graphs for the tests of queries and views."""

import random
from dataclasses import replace

from PIL import Image, ImageDraw

from sgr3_ros.graph.graph_json import write_graph
from sgr3_ros.graph.model import (
    SceneGraph,
    SceneKeyFrame,
    SceneObject,
    SceneRelation,
    Sighting,
    ViewPose,
)

AWKWARD = [
    'the "good" cup',
    "<b>bold</b> & </script><script>window.broken = 1</script>",
    "two\nlines",
    "back\\slash \\N\\",
    "чашка 杯子 كوب",
    "bell\x07 escape\x1b[2J",
]
POSE = ViewPose(position=(0.0, -2.0, 1.2), orientation=(-(0.5**0.5), 0.0, 0.0, 0.5**0.5))
"""Level, and looking along +y."""

_HOME = [  # label, room, description, position, size
    ("floor", "kitchen", "", (0, 0, 0), (5, 4, 0.02)),
    ("wall", "kitchen", "", (0, 2, 1.2), (5, 0.05, 2.4)),
    ("dining table", "kitchen", "", (0, 0, 0.38), (1.8, 0.9, 0.76)),
    ("chair", "kitchen", "", (-0.5, -0.8, 0.45), (0.45, 0.45, 0.9)),
    ("chair", "kitchen", "", (0.5, -0.8, 0.45), (0.45, 0.45, 0.9)),
    ("cup", "kitchen", "white mug", (0.4, 0.1, 0.81), (0.08, 0.08, 0.1)),
    ("book", "kitchen", "", (-0.4, 0, 0.78), (0.2, 0.3, 0.04)),
    ("cabinet", "kitchen", "red cabinet", (-1.5, 1.7, 0.45), (1.2, 0.6, 0.9)),
    ("tv", "kitchen", "", (1, 1.95, 1.5), (1, 0.06, 0.6)),
    ("sofa", "living room", "", (5, 0, 0.4), (2, 0.9, 0.8)),
    ("shelf", "living room", "", (5, 1.8, 0.9), (1, 0.3, 1.8)),
    ("cup", "living room", "blue cup", (5, 1.7, 1.2), (0.08, 0.08, 0.1)),
    ("cabinet", "living room", "white cabinet", (6.5, 1.7, 0.45), (1, 0.5, 0.9)),
]
_HOME_RELATIONS = [
    (2, "attached to", 1), (3, "standing on", 1), (4, "standing on", 1), (5, "standing on", 1),
    (6, "standing on", 3), (7, "lying on", 3), (8, "standing on", 1), (9, "hanging on", 2),
    (12, "standing on", 11), (4, "close by", 3), (4, "left", 5), (6, "close by", 7),
    (6, "higher than", 7),
]  # fmt: skip


def graph_of(labels, triples=(), **fields):
    """Objects and relations are numbered from 1."""
    objects = {i: SceneObject(id=i, label=label) for i, label in enumerate(labels, 1)}
    relations = {
        i: SceneRelation(id=i, subject_id=s, predicate=p, object_id=o, keyframes=(1,))
        for i, (s, p, o) in enumerate(triples, 1)
    }
    return SceneGraph(map_id="m", revision=1, objects=objects, relations=relations, **fields)


def home(metric=False):
    """A kitchen (key frame 1) and a living room (2). Object 20 was merged into cup 6."""
    graph = graph_of([row[0] for row in _HOME], _HOME_RELATIONS, aliases={20: 6})
    objects = {}
    for id_, (label, room, description, position, size) in enumerate(_HOME, 1):
        x, y = (id_ % 4) / 4, (id_ // 4) / 4
        objects[id_] = SceneObject(
            id=id_,
            label=label,
            confidence=1 - id_ / 50,
            room=room,
            description=description,
            last_seen_ns=id_ * 10**9,
            sightings=(Sighting(keyframe=1 + (room != "kitchen"), box=(x, y, x + 0.2, y + 0.2)),),
            position=tuple(map(float, position)) if metric else None,
            size=tuple(map(float, size)) if metric else None,
            orientation=(0.0, 0.0, 0.0, 1.0) if metric else None,
            view_pose=POSE if metric else None,
        )
    keyframes = {
        i: SceneKeyFrame(
            id=i,
            image=f"keyframes/{i}.jpg",
            references=(("cup", "standing on", "table"), ("pan", "lying on", "stove")),
            reference_scenes=("base-room",),
        )
        for i in (1, 2)
    }
    world = {"frame_id": "map", "up": (0.0, 0.0, 1.0)} if metric else {}
    return replace(graph, objects=objects, keyframes=keyframes, **world)


def awkward():
    """Every text field holds something that a format could take for syntax."""
    graph = home(metric=True)
    objects, relations = dict(graph.objects), dict(graph.relations)
    for id_, text in enumerate(AWKWARD, 3):
        objects[id_] = replace(objects[id_], label=text, description=text, room=text)
        relations[id_] = replace(relations[id_], predicate=text)
    return replace(graph, objects=objects, relations=relations)


def building(count, metric=False):
    """As many homes, side by side, as it takes to have `count` objects."""
    one, chance = home(metric), random.Random(0)
    objects, relations = {}, {}
    for copy in range(count // len(one.objects) + 1):
        first = copy * len(one.objects)
        for item in one.objects.values():
            if first + item.id <= count:
                shift = (copy % 6 * 10, copy // 6 * 5, 0)
                position = metric and tuple(map(sum, zip(item.position, shift, strict=True)))
                objects[first + item.id] = replace(
                    item, id=first + item.id, position=position or None
                )
        for relation in one.relations.values():
            subject, other = first + relation.subject_id, first + relation.object_id
            if max(subject, other) <= count:
                id_ = len(relations) + 1
                relations[id_] = replace(
                    relation,
                    id=id_,
                    subject_id=subject,
                    object_id=other,
                    confidence=chance.uniform(0.3, 1),
                )
    return replace(one, objects=objects, relations=relations, aliases={})


def save(graph, folder):
    """A map's folder, without the store: graph.json and the key frames."""
    (folder / "keyframes").mkdir(parents=True, exist_ok=True)
    for keyframe in graph.keyframes.values():
        picture = Image.new("RGB", (320, 240), "gray")
        for item in list(graph.objects.values())[:13]:
            box = [v * s for v, s in zip(item.sightings[0].box, (320, 240) * 2, strict=True)]
            ImageDraw.Draw(picture).ellipse(box, f"hsl({item.id * 40}, 70%, 50%)")
        picture.save(folder / keyframe.image)
    write_graph(graph, folder / "graph.json")
    return folder
