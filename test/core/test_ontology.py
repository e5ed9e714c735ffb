import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import categories_of, is_transient, read_words, things


@pytest.mark.parametrize(
    ("label", "broader"),
    [
        ("stool", ("seat", "furniture")),
        ("Armchair", ("chair", "seat", "furniture")),
        ("couch", ("sofa", "seat", "furniture")),
        ("cup", ("tableware", "kitchenware", "container")),
        ("wooden chair with arms", ("chair", "seat", "furniture")),
        ("bin #1", ("trash can", "container")),
        ("toy dog", ()),
        ("zorblax", ()),
        ("", ()),
    ],
)
def test_broader_words_come_nearest_first(label, broader):
    assert categories_of(label) == broader


def test_people_and_pets_are_transient_but_not_their_likenesses():
    assert all(map(is_transient, ["person", "Woman", "cat", "dog", "pet"]))
    assert not any(map(is_transient, ["teddy bear", "hot dog", "picture of a person", "chair"]))


def test_each_word_means_one_thing():
    words = [word for thing in things().values() for word in (thing.name, *thing.aliases)]
    assert len(words) == len(set(words))
    assert sum(bool(thing.phrases) for thing in things().values()) > 300


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            'bin #1\nbin #2\nscrew, M4\n27"\n1. chair\n',
            ("bin #1", "bin #2", "screw, m4", '27"', "chair"),
        ),
        ("#mine\ncup  # the blue one\nc# book\n", ("cup", "c# book")),
        ("cup, plate\nfork, knife, zorblax,\n", ("cup", "plate", "fork", "knife", "zorblax")),
        ('"screw, M4", cup', ("screw, m4", "cup")),
        ("\"screw, M4, long\"\n'cup'\n3.5 mm jack", ("screw, m4, long", "cup", "3.5 mm jack")),
    ],
)
def test_a_label_keeps_its_own_punctuation(tmp_path, text, words):
    (tmp_path / "words.txt").write_text(text)
    assert read_words(tmp_path / "words.txt") == words


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab1.#,;\"' \t\n-", max_size=30))
def test_any_list_gives_clean_words_or_a_message(tmp_path_factory, text):
    (file := tmp_path_factory.getbasetemp() / "words.txt").write_text(text)
    try:
        assert all(word and word == word.strip() for word in read_words(file))
    except InputError as error:
        assert "words.txt" in str(error)
