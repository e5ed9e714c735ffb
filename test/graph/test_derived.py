import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sgr3_ros.graph.derived import DERIVED, derived_relations, frame_of_reference, holds
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation, Sighting, ViewPose

# The camera looks along -y, so its right is the world's -x.
_LOOKING_BACK = Rotation.from_matrix([[-1, 0, 0], [0, 0, -1], [0, -1, 0]]).as_quat()
VIEW = ViewPose(position=(0, 3, 1), orientation=tuple(_LOOKING_BACK))


def thing(id_, label, position, side=0.1, description="white"):
    return SceneObject(
        id=id_,
        label=label,
        description=description,
        position=position,
        size=position and (side,) * 3,
        view_pose=VIEW,
        sightings=(Sighting(keyframe=7, box=(0.1 * id_, 0.4, 0.1 * id_ + 0.1, 0.5)),),
    )


def table_with(*things):
    on = [SceneRelation(id=t.id, subject_id=t.id, predicate="on", object_id=9) for t in things]
    objects = {t.id: t for t in (*things, thing(9, "table", (0, 0, 0.4), 1))}
    return SceneGraph(
        frame_id="map", up=(0, 0, 1), objects=objects, relations={r.id: r for r in on}
    )


def triplets(*arguments):
    return {(r.subject_id, r.predicate, r.object_id) for r in derived_relations(*arguments)}


CUP, BOX = thing(1, "cup", (0, 0, 0.8)), thing(2, "box", (0.4, 0.2, 1), 0.3)


@pytest.mark.parametrize(
    ("reference", "true", "frame"),
    [
        ("world", {"left", "front"}, "map, looking along y"),
        ("viewer", {"right", "behind"}, "keyframe 7"),
    ],
)
def test_directions_follow_the_frame_of_reference(reference, true, frame):
    graph = table_with(CUP, BOX)
    said = {word for word in DERIVED if holds(graph, CUP, word, BOX, reference)}
    assert said == true | {"lower than", "smaller than"}
    assert frame_of_reference(graph, CUP, BOX, reference) == frame


def test_without_positions_a_shared_picture_tells_only_left_and_right():
    cup, box = thing(1, "cup", None), thing(2, "box", None)
    told = {word: holds(table_with(cup, box), cup, word, box) for word in DERIVED}
    assert told == dict.fromkeys(DERIVED) | {"left": True, "right": False, "same as": False}


def test_only_neighbours_and_twins_are_listed():
    far, other = thing(3, "cup", (3, 0, 0.8)), thing(4, "cup", (5, 0, 0.8), description="red")
    assert triplets(table_with(CUP, BOX, far, other)) == {
        (1, "left", 2), (2, "right", 1), (1, "same as", 3), (3, "same as", 1),
        (1, "close by", 2), (2, "close by", 1),
    }  # fmt: skip


def test_a_turn_gives_another_worlds_directions():
    quarter = Rotation.from_euler("z", np.pi / 2).as_matrix()
    assert triplets(table_with(CUP, BOX), "world", quarter) > {(1, "front", 2), (2, "behind", 1)}
