import numpy as np
import pytest

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.examples import Example, ExampleFile, Examples


def one(label, origin):
    return Examples([Example(label, origin)], np.ones((1, 4)), np.ones((1, 2)))


def test_a_fraction_of_the_scenes_keeps_all_that_was_taught(tmp_path):
    file = ExampleFile(tmp_path)
    for source, origin in (("b", "annotated"), ("a", "annotated"), ("z", "taught")):
        file.write(source, "dino", one(source, origin), keep=False)
    half = file.read("dino", ["annotated", "taught"], 0.5)
    assert [row.label for row in half.rows] == ["a", "z"]
    assert file.read("dino", ["corrected"]) is None


def test_another_encoder_is_refused_and_nothing_is_lost(tmp_path):
    (file := ExampleFile(tmp_path)).write("a", "dino", one("cup", "taught"), keep=False)
    with pytest.raises(InputError, match="made with dino"):
        file.write("a", "other", one("mug", "taught"), keep=True)
    with pytest.raises(InputError, match="made with dino"):
        file.read("other", ["taught"])
    assert file.counts() == {("taught", "cup"): 1}


def test_a_damaged_file_is_named(tmp_path):
    (file := ExampleFile(tmp_path)).path.write_bytes(b"no database" * 20)
    with pytest.raises(InputError, match=r"examples\.sqlite"):
        file.counts()
