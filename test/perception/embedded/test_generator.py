"""The generator and the describer with the real weights."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks import photos
from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import ReferenceEdge, References
from sgr3_ros.core.observation import Known
from sgr3_ros.core.ontology import SUPPORTS, kind_of
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.siglip import Siglip, SiglipText
from sgr3_ros.perception.describing import Describer
from sgr3_ros.perception.embedded import EmbeddedGenerator
from sgr3_ros.perception.features import Features

pytestmark = pytest.mark.slow
SETTINGS = Settings()


@pytest.fixture(scope="module")
def generator():
    return EmbeddedGenerator(SETTINGS)


@pytest.fixture(scope="module")
def siglip():
    return Siglip(SETTINGS.retrieval.model, "auto", SETTINGS.runtime)


@pytest.fixture(scope="module")
def kitchen(data, siglip):
    image = cv2.imread(str(data / "kitchen" / "frame-000000.color.jpg"))[..., ::-1]
    return photos.window_of(image, siglip, Features(SETTINGS))


@pytest.fixture(scope="module")
def seen(generator, kitchen):
    return generator.observe(kitchen, Known())


def supports(observation):
    kinds = [kind_of(item.label) for item in observation.objects]
    relations = [r for r in observation.relations if r.predicate in SUPPORTS]
    return {(kinds[r.subject], kinds[r.object]): r.predicate for r in relations}


def test_a_kitchen_is_read(seen):
    assert {("cup", "table"), ("chair", "floor"), ("cabinet", "floor")} <= set(supports(seen))
    assert "red cabinet" in [item.description for item in seen.objects]
    assert not {"laptop", "microwave"} & {item.label for item in seen.objects if item.score > 0.5}


def test_a_frame_is_read_alike_again_and_in_any_place_of_a_window(generator, kitchen, seen):
    twice = replace(
        kitchen, keyframes=kitchen.keyframes * 2, tokens=kitchen.tokens * 2, grids=kitchen.grids * 2
    )
    both, count = generator.observe(twice, Known()), len(seen.objects)
    assert both.objects == (
        *seen.objects,
        *(replace(o, boxes={1: o.boxes[0]}) for o in seen.objects),
    )
    moved = [replace(r, subject=r.subject + count, object=r.object + count) for r in seen.relations]
    assert both.relations == (*seen.relations, *moved)


def test_reference_edges_change_relations_but_create_no_object(generator, kitchen, seen):
    word = "standing on" if supports(seen)["cup", "table"] != "standing on" else "lying on"
    edges = (ReferenceEdge("mug", word, "table"), ReferenceEdge("bed", "standing on", "floor"))
    guided = generator.observe(replace(kitchen, references=References(edges=edges)), Known())
    assert supports(guided)["cup", "table"] == word
    assert guided.objects == seen.objects


def test_a_blank_picture_shows_no_furniture(generator, siglip):
    blank = photos.window_of(np.full((3, 4, 3), 128, np.uint8), siglip, Features(SETTINGS))
    labels = {o.label for o in generator.observe(blank, Known()).objects if o.score >= 0.5}
    assert labels <= {"floor", "wall", "ceiling"}


def test_the_describer_names_the_room_and_tells_boxes_apart(kitchen, seen):
    describer, (tokens,) = Describer(SETTINGS), kitchen.tokens
    assert {"kitchen", "dining room"} & {room for room, _ in describer.room(tokens)}
    words = ["chair", "cup", "floor"]
    boxes = [next(o.boxes[0] for o in seen.objects if o.label == word) for word in words]
    vectors = describer.vectors(kitchen.keyframes[0].image, tokens, boxes)
    texts = SiglipText(SETTINGS.retrieval.model).embed([f"a photo of a {w}." for w in words])
    assert (texts @ vectors.T).argmax(1).tolist() == [0, 1, 2]


def test_it_needs_siglips_tokens():
    with pytest.raises(InputError, match=r"retrieval\.encoder"):
        EmbeddedGenerator(Settings(retrieval={"encoder": "none"}))


@pytest.mark.heavy
def test_a_users_own_words_are_found(kitchen, tmp_path):
    (tmp_path / "labels.txt").write_text("Coffee mug\nwooden chair\nfire extinguisher\n")
    generator = EmbeddedGenerator(Settings(generation={"labels": str(tmp_path / "labels.txt")}))
    objects = generator.observe(kitchen, Known()).objects
    assert {item.label for item in objects} == {"coffee mug", "wooden chair"}


@pytest.mark.heavy
def test_the_photos_keep_their_scores(data):
    counts = photos.score(SETTINGS, photos.photos("choosing", ["photos"]))
    for row in photos.ROWS[:3]:
        assert counts[row, "found"] > 0.5 * counts[row, "true"]
        assert counts[row, "right"] > 0.65 * counts[row, "said"]
    assert counts[photos.ON_FURNITURE, "found"] > 0.25 * counts[photos.ON_FURNITURE, "true"]
