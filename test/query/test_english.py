"""How questions are read, on the made-up maps of the benchmark."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.questions.maps import MAPS, NOW, ROBOT
from benchmarks.questions.scoring import ask, outcome, questions
from sgr3_ros.query.engine import QueryEngine
from sgr3_ros.query.english.lexicon import closed_phrases
from sgr3_ros.query.words import LINKS

ENGINES = {name: QueryEngine(make(), Path(), lambda *_: None) for name, make in MAPS.items()}


def asked(text, map="flat", origin=ROBOT, **more):
    return ENGINES[map].ask(text, origin=origin, now=NOW, **more)


def ids(text, *rest, **more):
    return [match.object.id for match in asked(text, *rest, **more).matches]


@pytest.mark.slow
def test_the_150_questions():
    missed = [q.text for q in questions() if outcome(q, ask(q)) != "right"]
    assert missed == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("everything on the counter but the bottle", {8}),
        ("cups on the table and books on the shelf", {4, 12, 15}),
        ("cups, bowls & bottles", {4, 5, 9, 12}),
        ("cups not in the kitchen or the bedroom", {12}),
        ("the chair in the kitchen nearest to the fridge", {3}),
        ("which is nearer, the bed or the sofa", {10}),
        ("is the nearest chair red", {2}),
        ("is the nearest chair in the bedroom", set()),
        ("is the nearest chair blue", set()),
        ("the nearest blue chair", {22}),
        ("a seat that is not a chair", {10}),
        ("what does the counter have on it", {8, 9}),
        ("tables with at least 2 things on them", {1, 11}),
        ("chairs < 2m from (1, 1)", {2}),
        ("cups not near the sofa", {4}),
        ("cups within a 2 m radius of the sofa", {12}),
        ("cups 2 m around the sofa", {12}),
        ("where did the red cup move from", {12}),
        ("the tallest piece of furniture", {14}),
        ("kitchen chairs", {2, 3}),
        ("the big table", {1}),
        ("what changed in the kitchen today", {12}),
        ("I want to sit down", {2, 3, 10, 22}),
    ],
)
def test_what_goes_with_what(text, expected):
    assert set(ids(text)) == expected


@pytest.mark.parametrize(
    ("words", "metres"),
    [
        ("1.5m", 1.5), ("1,5 m", 1.5), ("1,500 mm", 1.5), ("150cm", 1.5), (".5 meters", 0.5),
        ("a metre and a half", 1.5), ("two and a half metres", 2.5), ("½ m", 0.5), ("3'", 0.9144),
        ('12"', 0.3048), ("12 in", 0.3048), ("a foot", 0.3048), ("2 yards", 1.8288),
    ],
)  # fmt: skip
def test_lengths_as_people_type_them(words, metres):
    distance = asked(f"cups within {words} of the sofa").query["where"]["distance"]
    assert distance["max"] == pytest.approx(metres)


@pytest.mark.parametrize(
    ("words", "since", "until"),
    [
        ("since yesterday", "11T00:00", None),
        ("yesterday evening", "11T18:00", "12T00:00"),
        ("since 9:30 am", "12T09:30", None),
        ("since 4pm", "11T16:00", None),
        ("since Monday", "09T00:00", None),
        ("2 days ago", "10T00:00", "11T00:00"),
        ("in the past half an hour", "12T14:30", None),
        ("before 2025-06-10", None, "10T00:00"),
        ("on June 3rd", "03T00:00", "04T00:00"),
        ("since my last visit", "12T09:00", None),
    ],
)
def test_times(words, since, until):
    period = asked(f"what changed {words}").query["events"]
    assert [period.get(end) and period[end][8:16] for end in ("since", "until")] == [since, until]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("the wobbly chair", "wobbly"),
        ("cup quickly", "quickly"),
        ("the other cup", "other"),
        ("chiar", 'Did you mean "chair"'),
        ("chairs within 2 of the table", "needs a unit"),
        ("chairs within 2 parsecs of the table", "parsecs"),
        ("chairs within -2 m of the table", "-2"),
        ("bring the cup to the kitchen", "to the kitchen"),
        ("the chair behind me", "behind me"),
        ("is the cup within reach", "within reach"),
        ("what changed suddenly", "suddenly"),
        ("are all chairs red", "all"),
        ("what changed on 45 May", "may"),
    ],
)
def test_a_word_that_cannot_be_used_is_named(text, named):
    answer = asked(text)
    assert (answer.status, answer.matches) == ("not_understood", ())
    assert named in answer.note


@pytest.mark.parametrize(
    ("map", "text", "said"),
    [
        ("lab", "the nearest trash can", "Could not consider trash can 14: no position"),
        ("lab", "how far is the mug from the door", "10% off"),
        ("lab", "tv", 'No object is labelled "tv"'),
        ("video", "the nearest chair", "There are no positions"),
        ("old", "how many rooms are there", "cannot count rooms"),
        ("flat", "where is the vase", "vase 30 is gone from (7.00, 1.60, 0.55) in living room"),
        ("flat", "where was the red cup before", "from (1.60, 2.00, 0.81) in kitchen"),
        ("flat", "chairs within 50 cm of the dining table", "By edges, chair 2, chair 3"),
        ("flat", "the table with the most cups", "tie with coffee table 11"),
        ("flat", "are there three beds", "the map has 2"),
        ("flat", "cups not on the piano", 'Nothing in the map matches "piano"'),
        ("flat", "how far is the sofa from the tv", "sofa 10: 3.45 m"),
    ],
)
def test_the_note_says_what_the_asker_must_know(map, text, said):
    assert said in asked(text, map).note


@pytest.mark.parametrize("text", ["something to keep food cold", "a surface to put things on"])
def test_an_unknown_purpose_goes_whole_to_the_model(text):
    phrases = []
    answer = QueryEngine(MAPS["flat"](), Path(), lambda phrase, *_: phrases.append(phrase)).ask(
        text
    )
    assert (phrases, answer.status) == ([text.removeprefix("a ")], "cannot_tell")


def test_the_robot_is_at_its_last_view_unless_told():
    answer = asked("the nearest chair", origin=None)
    assert answer.matches[0].object.id == 22
    assert "latest key frame" in answer.note
    assert ids("when did you last see it", it=18) == [18]


_WORDS = [*map(" ".join, closed_phrases()), *LINKS]
_CONTENT = [
    "cup",
    "tables",
    "red",
    "kitchen",
    "room",
    "2 m",
    "3",
    "yesterday",
    "things",
    "one",
    "the",
]
SENTENCES = st.lists(
    st.sampled_from(_CONTENT) | st.sampled_from(_CONTENT) | st.sampled_from(_WORDS),
    min_size=1,
    max_size=7,
).map(" ".join)


@pytest.mark.slow
@settings(max_examples=150)
@given(SENTENCES.filter(lambda text: any(map(str.isalnum, text))), st.sampled_from(list(MAPS)))
def test_any_sentence_gets_an_answer_that_its_query_repeats(text, map):
    answer = asked(text, map)
    assert answer.status == "found" or answer.note
    if answer.query is not None:
        again = ENGINES[map].run(answer.query, origin=ROBOT)
        assert (again.status, again.matches) == (answer.status, answer.matches)


@given(st.sampled_from(questions()), st.integers(0, 12))
def test_a_stray_word_never_goes_unmentioned(question, place):
    words = question.text.split()
    answer = asked(" ".join([*words[:place], "zorp", *words[place:]]), question.map)
    assert answer.status == "not_understood" or "zorp" in answer.note
