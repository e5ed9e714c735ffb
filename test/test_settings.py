import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import read_words
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.core.settings.loading import parse_assignments

CLEAN = "keyframes:\n  threshold: 0.7\nwindows:\n  size: 3\n"


def saved(folder, content):
    path = folder / "mine.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def test_the_embedded_profile_is_the_defaults():
    assert load_settings() == Settings()


def test_an_override_beats_the_file_which_beats_the_profile(tmp_path):
    settings = load_settings("paper", saved(tmp_path, CLEAN), parse_assignments(["windows.size=9"]))
    assert (settings.fusion.merge, settings.keyframes.threshold) == ("model_ids", 0.7)
    assert settings.windows.size == 9


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\n# mine\n" + CLEAN.replace("\n", "  \n\n") + "vlm:\n",
        CLEAN.upper(),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        "keyframes.threshold: '0.7'\nwindows: {size: 3}\n",
        "/**:\n  ros__parameters:\n    keyframes:\n      threshold: 0.7\n    windows.size: 3\n",
        "keyframes:\n  threshold: 0.7\nwindows:\n  size: 3\nkeyframes:\n  threshold: 0.7\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    expected = load_settings(overrides={"keyframes.threshold": 0.7, "windows.size": 3})
    assert load_settings(config=saved(tmp_path, text)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("keyframes:\n  treshold: 0.7\n", r"line 2: .*Did you mean keyframes\.threshold"),
        ("threshold: 0.7\n", r"Did you mean keyframes\.threshold"),
        ("keyframes:\n  threshold: 0,7\n", r"keyframes\.threshold.*'0,7'"),
        (CLEAN + "windows:\n  size: 4\n", "line 6: windows.size is set twice"),
        ("keyframes:\n\tthreshold: 0.7\n", "not valid YAML"),
        ("just words", "expected sections"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        ("[" * 5000, "not valid YAML"),
        ("a: &a {b: *a}", "Unknown setting"),
        ("#" * 2_000_000, "over the limit"),
    ],
    ids=range(10),
)
def test_a_wrong_file_is_explained(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_settings(config=saved(tmp_path, content))


@given(st.text("keyframes.thrld:-[]{}&*!0 \n\t'#", max_size=60))
def test_any_text_gives_settings_or_a_message(tmp_path_factory, text):
    try:
        assert isinstance(
            load_settings(config=saved(tmp_path_factory.getbasetemp(), text)), Settings
        )
    except InputError as error:
        assert "mine.yaml" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffCup\r\n\r\nFire Extinguisher \r\ncup\r\n",
        'cup, "fire_extinguisher"',
        "# mine\n- cup\n- fire extinguisher",
    ],
)
def test_a_word_list_as_people_type_it(tmp_path, text):
    assert read_words(saved(tmp_path, text)) == ("cup", "fire extinguisher")


def test_an_accent_is_the_same_however_it_is_encoded(tmp_path):
    assert read_words(saved(tmp_path, "caf\u00e9\ncafe\u0301\n")) == ("caf\u00e9",)
