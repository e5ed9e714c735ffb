import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import read_words
from sgr3_ros.core.text import checked_word, one_line
from sgr3_ros.retrieval.build.folder_source import read_table


@pytest.mark.parametrize(
    "name",
    [
        "کتاب\u200cخانه",
        "ශ්\u200dරී",
        "ᠨᠡᠷ\u180eᠡ",
        "ארון\u200f",
        "👩\u200d🍳",
        "\U00011f04",
        "冷蔵庫",
    ],
)
def test_a_name_in_any_script_is_taken_as_it_is(name):
    assert checked_word(name, "It") == one_line(name) == name


@pytest.mark.parametrize("name", ["a\x1b[2J", "a\0", "a\u202eb", "\ud800", "\u200c ", "", "a" * 81])
def test_what_is_no_name_is_refused(name):
    with pytest.raises(InputError, match=r"^It "):
        checked_word(name, "It")


@given(st.text(max_size=80))
def test_a_line_is_a_name_unless_it_shows_nothing(text):
    assert checked_word(f"x{one_line(text)}"[:80].strip(), "It").startswith("x")


def test_users_files_let_no_control_code_into_a_word(tmp_path):
    (file := tmp_path / "words").write_text("image,subject,predicate,object\n1.jpg,c\x1bup,on,bed")
    with pytest.raises(InputError, match=r"line 2: the subject holds the control code U\+001B"):
        list(read_table(file))
    with pytest.raises(InputError, match="control code"):
        read_words(file)
