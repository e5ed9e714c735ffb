import numpy as np
import pytest

from sgr3_ros.core.settings.generation import GenerationSettings
from sgr3_ros.models.detectors import Detections
from sgr3_ros.perception.detectors.colours import colour_name
from sgr3_ros.perception.detectors.evidence import Evidence, fitted_weights
from sgr3_ros.perception.detectors.labels import Labels
from sgr3_ros.perception.detectors.objects import find_objects, is_apparent, suppress_non_maxima

ROOM = [("wall", (0, 0, 1, 0.6)), ("floor", (0, 0.6, 1, 1))]
BOX = (0.3, 0.3, 0.5, 0.5)
CLASSES = ["laptop", "chair", "dining table"]


@pytest.fixture
def find(paint):
    """`detected` and `named` are what the two detectors say of BOX."""

    def objects(painted, detected=None, named=None, labels=None):
        labels = labels or Labels()
        translation = labels.translation(CLASSES)

        def scores(said, words):
            return np.float32([[(said or {}).get(word, 0) for word in words]])

        evidence = Evidence(
            paint(painted, labels),
            Detections(np.float32([BOX]), scores(detected, CLASSES) @ translation),
            translation.any(0),
            Detections(np.float32([BOX]), scores(named, labels.names)),
        )
        return {item.labels[0][0]: item for item in find_objects(evidence, fitted_weights(), 0.3)}

    return objects


def test_a_bare_room_has_only_its_surfaces(find):
    found = find(ROOM)
    assert set(found) == {"floor", "wall"}
    assert found["floor"].box == pytest.approx(ROOM[1][1])


def test_the_detector_alone_is_not_believed(find):
    assert find([*ROOM, ("book", BOX)], {"laptop": 0.95})["laptop"].score < 0.5
    assert find([*ROOM, ("laptop", BOX)], {"laptop": 0.95}, {"laptop": 0.2})["laptop"].score > 0.9


def test_the_other_models_choose_the_word_within_a_kind(find):
    found = find([*ROOM, ("desk", BOX)], {"dining table": 0.99}, {"desk": 0.3, "table": 0.2})
    assert set(found) == {"floor", "wall", "desk"}


def test_a_large_thing_that_no_detector_boxes_is_found(find):
    found = find([*ROOM, ("kitchen cabinet", (0, 0.4, 1, 0.7))])
    assert found["cabinet"].box == pytest.approx((0, 0.4, 1, 0.7))


def test_only_a_users_labels_are_reported(find, tmp_path):
    path = tmp_path / "labels.txt"
    path.write_text("Fire extinguisher\nfloor\noffice chair\n")
    labels = Labels(str(path))
    found = find([*ROOM, ("fire extinguisher", BOX)], None, {"fire extinguisher": 0.3}, labels)
    assert set(found) == {"floor", "fire extinguisher"}
    assert "office chair" in find([*ROOM, ("chair", BOX)], {"chair": 0.99}, {"chair": 0.3}, labels)
    assert set(find([*ROOM, ("laptop", BOX)], {"laptop": 0.99}, {"laptop": 0.3}, labels)) == {
        "floor"
    }


def test_more_labels_join_the_built_in_ones(find, tmp_path):
    (tmp_path / "more.txt").write_text("Theremin\n")
    labels = Labels.of(GenerationSettings(more_labels=str(tmp_path / "more.txt")))
    found = find([*ROOM, ("theremin", BOX)], None, {"theremin": 0.3}, labels)
    assert set(found) == {"floor", "wall", "theremin"}


def test_what_a_picture_shows_or_a_person_wears_is_no_thing():
    things = {
        "picture": (0, 0, 0.4, 0.5), "dog": (0.1, 0.1, 0.3, 0.5), "cup": (0.3, 0.4, 0.4, 0.6),
        "person": (0.6, 0, 0.9, 0.9), "hat": (0.7, 0, 0.8, 0.1), "chair": (0.6, 0.5, 0.9, 1),
        "shoes": (0.7, 0.85, 0.8, 0.95),
    }  # fmt: skip
    apparent = is_apparent(np.float32([*things.values()]), [*things], np.ones(len(things)))
    assert list(np.compress(apparent, [*things])) == ["dog", "hat", "shoes"]


def test_a_detectors_own_classes_join_the_labels():
    classes = ["Pallet_Jack", "mug"]
    labels = Labels(more=classes)
    kinds = [labels.kinds[row.argmax()] for row in labels.translation(classes)]
    assert kinds == ["pallet jack", "cup"]
    assert labels.wanted.all()


@pytest.mark.parametrize(
    ("boxes", "kinds", "scores", "kept"),
    [
        ([(0, 0, 4, 4), (0, 0, 4, 5)], [0, 1], [0.9, 0.8], [0]),
        ([(0, 0, 4, 4), (1, 1, 2, 2)], [0, 0], [0.9, 0.6], [0]),
        ([(0, 0, 4, 4), (1, 1, 2, 2)], [0, 1], [0.9, 0.6], [0, 1]),
        ([(0, 0, 4, 4), (0, 0, 2, 2)], [0, 0], [0.99, 0.98], [0, 1]),
        ([(0, 0, 4, 2), (0, 0, 2, 2), (2, 0, 4, 2)], [0, 0, 0], [0.8, 0.78, 0.75], [1, 2]),
    ],
    ids=["two names", "part", "on top", "one behind another", "group"],
)
def test_each_thing_has_one_box(boxes, kinds, scores, kept):
    assert suppress_non_maxima(np.float32(boxes) / 10, np.array(kinds), np.array(scores)) == kept


@pytest.mark.parametrize(
    ("rgb", "name"),
    [
        ((200, 20, 30), "red"), ((120, 70, 30), "brown"), ((240, 240, 235), "white"),
        ((20, 20, 25), "black"), ((120, 125, 125), "grey"), ((240, 220, 30), "yellow"),
    ],
)  # fmt: skip
def test_the_colour_is_the_things_not_the_backgrounds(rgb, name):
    image = np.full((40, 40, 3), (0, 0, 255), np.uint8)
    chances = np.zeros((4, 4), np.float32)
    image[:, :10], chances[:, 0] = rgb, 1
    assert colour_name(image, np.float32([0, 0, 1, 1]), chances) == name
