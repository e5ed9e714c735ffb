from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.graphs import AWKWARD, POSE, awkward, graph_of, home

from sgr3_ros.core.errors import InputError
from sgr3_ros.query.engine import QueryEngine
from sgr3_ros.query.verdict import Fit, Verdict
from sgr3_ros.query.words import LINKS, plain


def no_model(phrase, noun, candidates):
    raise AssertionError(f"{phrase!r} should need no model")


def sees_nothing(phrase, noun, candidates):
    return Verdict()


def ask(text, graph=None, looks=no_model, limit=0):
    return QueryEngine(graph or home(), Path("/maps/home"), looks).ask(text, limit)


def ids(*arguments):
    return {match.object.id for match in ask(*arguments).matches}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cup", {6, 12}),
        ("Where are the CUPS?", {6, 12}),
        ("where's my mug", {6, 12}),
        ("couch", {10}),
        ("shelves", {11}),
        ("table", {3}),
        ("dining_table", {3}),
        ("how many chairs are there", {4, 5}),
        ("is there a tv in the house?", {9}),
        ("6", {6}),
        ("#20", {6}),
        ("cup_12", {12}),
        ("chair 12", set()),
        ("99", set()),
        ("red cabinet", {8}),
        ("blue mug", {12}),
        ("something to sit on", {4, 5, 10}),
        ("somewhere to sit", {4, 5, 10}),
        ("where can I sit?", {4, 5, 10}),
        ("what can I sit on", {4, 5, 10}),
        ("seats", {4, 5, 10}),
        ("something to drink from on the shelf", {12}),
        ("something to sit on near the table", {4}),
        ("something to sit on in the lounge", {10}),
        ("cup on table", {6}),
        ("table on cup", set()),
        ("what is on the table", {6, 7}),
        ("what's on top of the table?", {6, 7}),
        ("things on table 3", {6, 7}),
        ("what is lying on the table", {7}),
        ("what is the white mug standing on", {3}),
        ("what is under the book", {3}),
        ("table with a cup on it", {3}),
        ("what is next to the book", {6}),
        ("chair to the right of chair 4", {5}),
        ("chair left of chair 4", set()),
        ("book near the cup on the table", {7}),
        ("book near the cup on the shelf", set()),
        ("mug in the kitchen", {6}),
        ("mug in the living room on the shelf", {12}),
        ("what is on the shelf in the kitchen", set()),
        ("what is in the living room", {10, 11, 12, 13}),
        ("living room", {10, 11, 12, 13}),
        ("what is in the kitchen cabinet", set()),
        ("mug in the garage", set()),
        ("everything", set(range(1, 14))),
    ],
)
def test_questions_that_need_no_model(text, expected):
    assert ids(text) == expected


def test_an_answer_has_what_a_robot_needs():
    answer = ask("mug next to the book", home(metric=True))
    (match,) = answer.matches
    assert (answer.map_id, answer.revision, answer.frame_id, answer.note) == ("m", 1, "map", "")
    assert (match.object.position, match.object.view_pose) == ((0.4, 0.1, 0.81), POSE)
    assert (match.score, match.matched_by) == (0.792, "synonym")
    assert [r.predicate for r in match.relations] == ["close by", "standing on", "higher than"]
    assert [other.label for other in match.related] == ["book", "dining table"]
    assert (match.keyframe, match.image) == (1, "/maps/home/keyframes/1.jpg")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("cup", "no positions"),
        ("giraffe", 'Nothing in the map matches "giraffe"'),
        ("cup on the piano", 'Nothing in the map matches "piano"'),
        ("cup on the sofa", "not in that relation"),
        ("sofa in the kitchen", "Elsewhere: 1 object (living room)"),
    ],
)
def test_the_note_says_what_is_missing(text, reason):
    assert reason in ask(text, looks=sees_nothing).note


def test_a_label_ranks_above_a_synonym_and_a_limit_is_announced():
    answer = ask("sofa", graph_of(["couch", "sofa", "corner sofa"]), limit=2)
    assert [match.object.id for match in answer.matches] == [2, 1]
    assert "best 2 of 3" in answer.note


def test_labels_and_predicates_of_an_open_vocabulary():
    labels = ["walk-in closet", "can", "coat", "lamp", "socket", "left luggage", "table lamp"]
    graph = graph_of(labels, [(3, "hanging in", 1), (4, "plugged into", 5), (2, "on", 6)])
    assert ids("where is the walk in closet", graph) == {1}
    assert ids("coat in the walk-in closet", graph) == {3}
    assert ids("find a can", graph) == {2}
    assert ids("can on the left luggage", graph) == {2}
    assert ids("what is plugged into the socket", graph) == {4}
    assert ids("table", graph, sees_nothing) == set()


def test_a_thing_is_in_the_room_of_its_furniture_but_not_of_its_floor():
    graph = home()
    for id_ in (4, 6):
        graph.objects[id_] = replace(graph.objects[id_], room="office")
    assert ids("cup in the kitchen", graph) == {6}
    assert ids("chair in the kitchen", graph) == {5}


def test_a_description_speaks_only_of_its_own_object():
    graph = graph_of(["cup"])
    graph.objects[1] = replace(graph.objects[1], description="white mug on a red table")
    assert ids("white cup", graph) == {1}
    assert ids("red cup", graph, sees_nothing) == ids("table", graph, sees_nothing) == set()


def test_appearance_is_asked_only_about_the_things_named():
    def looks(phrase, noun, candidates):
        assert (phrase, noun, [c.id for c in candidates]) == ("wooden chairs", "chairs", [4, 5])
        return Verdict({4: Fit(0.5, "appearance"), 5: Fit(0.7, "appearance")})

    (match,) = ask("wooden chairs near the table", looks=looks).matches
    assert (match.object.id, match.matched_by) == (4, "appearance")


@pytest.mark.parametrize("label", AWKWARD)
def test_any_label_finds_its_object(label):
    assert ids(label, awkward()) == {AWKWARD.index(label) + 3}


@pytest.mark.parametrize("text", ["", "  ?! ", "cup " * 200])
def test_an_empty_or_endless_question_is_refused(text):
    with pytest.raises(InputError, match="Give a question"):
        ask(text)


WORDS = st.sampled_from([*LINKS, "cup", "table", "kitchen", "what", "is", "to", "sit", "6", "it"])


@given(st.lists(WORDS | st.text(max_size=5), max_size=12).map(" ".join).filter(plain))
def test_any_words_get_ranked_matches_or_a_reason(text):
    answer = ask(text, looks=sees_nothing)
    scores = [match.score for match in answer.matches]
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 1 for score in scores)
    assert answer.matches or answer.note
