"""Descriptions are ranked, and what is not clear is not called found."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted_vlm import Fault, ScriptedVlm

from benchmarks import descriptions
from benchmarks.quality.boxes import read_inventory
from benchmarks.questions.maps import flat
from sgr3_ros.api import SceneGraph, SceneMap, SceneObject
from sgr3_ros.core.settings import load_settings

THINGS = {
    1: ("bed", (2.5, 3.9, 0.3), (1.6, 2.1, 0.6)),
    2: ("nightstand", (1.3, 4.7, 0.25), (0.45, 0.45, 0.5)),
    3: ("nightstand", (3.7, 4.7, 0.25), (0.45, 0.45, 0.5)),
    4: ("lamp", (3.7, 4.7, 0.7), (0.2, 0.2, 0.4)),
    5: ("door", (0.03, 0.8, 1.0), (0.06, 0.9, 2.0)),
    6: ("desk", (3.0, 0.35, 0.38), (1.4, 0.7, 0.76)),
    7: ("chair", (3.0, 1.1, 0.45), (0.5, 0.5, 0.9)),
    8: ("chair", (4.7, 0.3, 0.45), (0.5, 0.5, 0.9)),
    9: ("chair", (1.0, 1.9, 0.45), (0.5, 0.5, 0.9)),
    10: ("picture", (2.5, 4.98, 1.5), (1.0, 0.04, 0.7)),
    11: ("picture", (4.98, 2.0, 1.5), (0.04, 0.3, 0.3)),
    12: ("toilet", (0.4, 3.0, 0.4), (0.7, 0.4, 0.8)),
    13: ("trash can", (0.2, 3.9, 0.15), (0.25, 0.25, 0.3)),
}
BEDROOM = SceneMap(
    SceneGraph(
        frame_id="map",
        up=(0, 0, 1),
        objects={
            id_: SceneObject(id=id_, label=label, position=at, size=size, orientation=(0, 0, 0, 1))
            for id_, (label, at, size) in THINGS.items()
        },
    ),
    ".",
)


def best(answer):
    return [*(match.object.id for match in answer.matches), *answer.unsure][0]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Facing the bed, it's the nightstand on the left.", 2),
        ("when facing the bed the night stand on the right", 3),
        ("Choose the nightstand with a lamp on top of it", 3),
        ("The nightstand that does not have a lamp on it", 2),
        ("There are three chairs. Pick the one in the corner.", 8),
        ("the closest chair to the door", 9),
        ("select the chair that is furthest away from the doorway", 8),
        ("the chair between the desk and the bed", 7),
        ("The picture directly above the bed.", 10),
        ("the smaller of the two pictures", 11),
        ("Trash can next to the toilet", 13),
    ],
)
def test_the_thing_that_fits_best_comes_first(text, meant):
    answer = BEDROOM.query(text)
    assert best(answer) == meant and answer.status != "not_found"


def test_a_word_that_was_left_out_is_named_and_nothing_is_found():
    answer = BEDROOM.query("the wobbly chair closest to the door")
    assert (answer.matches, answer.unsure[0]) == ((), 9)
    assert answer.status != "found" and "wobbly" in answer.note


def test_not_found_is_for_an_absent_kind_or_a_plain_no():
    assert BEDROOM.query("the sofa in the corner").status == "not_found"
    assert BEDROOM.query("is there a lamp next to the door").status == "not_found"
    assert BEDROOM.query("the lamp next to the door").status == "cannot_tell"
    assert BEDROOM.query("Where would I find milk?").status == "not_found"


def test_two_of_a_kind_are_called_ambiguous():
    assert "ambiguous" in BEDROOM.query("the picture").note
    graph = flat()
    rooms = {key: replace(room, type="dining room") for key, room in graph.rooms.items()}
    note = (
        SceneMap(replace(graph, rooms=rooms), ".")
        .query("how many chairs are in the dining room")
        .note
    )
    assert "ambiguous" in note and "2 in dining room (room 1)" in note


def test_doubtful_objects_are_found_and_say_why():
    graph = BEDROOM.graph
    objects = graph.objects | {7: replace(graph.objects[7], confidence=0.6)}
    (match,) = SceneMap(replace(graph, objects=objects), ".").query("doubtful objects").matches
    assert match.object.id == 7 and "60% sure" in match.object.doubt


def test_the_height_of_a_top_is_from_the_floor():
    graph = flat()
    top = replace(graph.objects[11], position=(7, 1.7, 0.7), size=(1, 0.6, 0.04))
    scene = SceneMap(replace(graph, objects=graph.objects | {11: top}), ".")
    assert "0.72 m above the floor" in scene.query("how high is the coffee table").note


def test_a_route_names_its_rooms_in_order():
    scene = SceneMap(flat(), ".")
    answer = scene.query("How do I get from the kitchen to the bedroom?")
    assert [room.type for room in answer.rooms][:: len(answer.rooms) - 1] == ["kitchen", "bedroom"]
    assert all(b.id in a.neighbours for a, b in zip(answer.rooms, answer.rooms[1:], strict=False))
    assert scene.query("the way to the bed from the fridge").rooms == answer.rooms
    assert scene.query("how do I get from the kitchen to the garage").status == "not_found"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"where": {"label": "lamp"}}, "found"),
        ({"where": {"lable": "lamp"}}, "not_understood"),
        ({"where": {}}, "not_understood"),
        ("no JSON", "not_understood"),
        (Fault(503), "not_understood"),
    ],
)
def test_a_model_may_write_the_query(reply, status):
    with ScriptedVlm([reply]) as server:
        settings = load_settings(overrides={"vlm.url": server.url})
        scene = SceneMap(BEDROOM.graph, ".", None, settings)
        answer = scene.query("how might I brighten this place")
    assert answer.status == status and "VLM" in answer.note
    assert (answer.understood_as == "Find lamp.") == (status == "found")


WORDS = (
    "the it one other and not of to from facing closest far left right between with on top middle "
    "corner second two chair chairs bed lamp wall red big thing blorp , . there is entering behind"
)


@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=14))
def test_any_words_get_an_answer(words):
    answer = BEDROOM.query(" ".join([*words, "chair"][:: 1 if len(words) % 2 else -1]))
    assert bool(answer.count) == (answer.status == "found")
    assert {*answer.unsure} <= THINGS.keys()


@pytest.mark.slow
def test_peoples_sentences_and_the_houses_boxes(data):
    read = descriptions.reading(data, held_out=True)
    assert all(counts["kind"] >= 0.9 * counts["sentences"] for counts in read.values())
    meant = descriptions.meanings(list(read_inventory(data / "house-boxes.json").things)).values()
    assert sum(c["first_is_right"] for c in meant) >= 0.9 * sum(c["sentences"] for c in meant)


@pytest.mark.parametrize("text", ["the second biggest bed", "the third picture from the left"])
def test_a_rank_that_there_are_too_few_for_is_not_found(text):
    answer = BEDROOM.query(text)
    assert not answer.matches and "There are only" in answer.note
