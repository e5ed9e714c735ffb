import contextlib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted_vlm import thing
from support.vlm_cases import CUP, GOOD, MENDED, TABLE

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.settings import load_settings
from sgr3_ros.perception.vlm.reply import read_reply
from sgr3_ros.perception.vlm.schema import ReplyForm


def form(**vlm):
    return ReplyForm.of(load_settings(overrides={f"vlm.{k}": v for k, v in vlm.items()}))


FORM = form()


def read(objects, relations=(), form=FORM, images=1, known=()):
    return read_reply(json.dumps({"objects": objects, "relations": relations}), form, images, known)


def test_a_clean_reply():
    reading = read([TABLE, {**CUP, "known": 7}], ["2 standing on 1"], known={7})
    cup = reading.objects[1]
    assert (cup.label, cup.description, cup.known_id) == ("cup", "white mug", 7)
    assert cup.boxes == {0: (0.4, 0.35, 0.5, 0.48)}
    assert [(r.subject, r.predicate, r.object) for r in reading.relations] == [
        (1, "standing on", 0)
    ]
    assert not reading.repairs


@pytest.mark.parametrize("case", MENDED)
def test_a_damaged_reply_reads_as_the_clean_one(case):
    reply = MENDED[case][0]
    reading = read_reply(getattr(reply, "text", reply), FORM, 1, ())
    clean = read_reply(GOOD, FORM, 1, ())
    assert (reading.objects, reading.relations) == (clean.objects, clean.relations)


def test_an_empty_view_is_no_failure():
    assert read([]).objects == []


def test_every_cut_keeps_exactly_the_complete_objects():
    ends = [match.end() for match in re.finditer(r"null\}", GOOD)]
    for cut in range(ends[0], len(GOOD)):
        assert len(read_reply(GOOD[:cut], FORM, 1, ()).objects) == sum(end <= cut for end in ends)


def test_neighbours_of_one_kind_are_not_repeats():
    books = [thing(n, "book", (100 + 12 * n, 100, 112 + 12 * n, 400)) for n in range(1, 6)]
    assert len(read(books).objects) == 5


@pytest.mark.parametrize("step", [1, 5, 30, 80])
def test_a_sliding_loop_is_one_thing(step):
    cups = [thing(n, "cup", (step * n, 0, step * n + 70, 90)) for n in range(1, 12)]
    assert len(read(cups, form=form(max_objects=11)).objects) == 1


def test_a_loop_that_slides_unevenly_is_one_thing():
    lefts = [5 * n + n % 3 for n in range(60)]
    assert len(read([thing(1, "cup", (x, 0, x + 70, 90)) for x in lefts]).objects) == 1


def test_a_long_even_row_that_ends_is_no_loop():
    books = [thing(n, "book", (12 * n, 100, 12 + 12 * n, 400)) for n in range(1, 11)]
    assert len(read(books).objects) == 10


def test_qwens_own_list_of_boxes_is_read():
    text = '```json\n[\n\t{"bbox_2d": [1, 2, 300, 400], "label": "wooden stool"}\n]\n```'
    (found,) = read_reply(text, form(open_labels=False), 1, ()).objects
    assert (found.label, found.boxes) == ("stool", {0: (0.001, 0.002, 0.3, 0.4)})


def test_a_list_stops_at_the_limit():
    cups = [thing(n, "cup", (10 * n, 0, 10 * n + 20, 20 + n % 2)) for n in range(90)]
    reading = read(cups, form=form(max_objects=5))
    assert (len(reading.objects), reading.repairs) == (5, {"over_limit": 85})


def test_boxes_are_clipped_and_need_an_image_of_the_request():
    boxes = [{"img": img, "bbox_2d": [-20, 0, 500, 1200]} for img in (0, 2, 3)]
    assert read([{**CUP, "boxes": boxes}], images=2).objects[0].boxes == {1: (0, 0, 0.5, 1)}


def test_a_relation_may_name_a_known_id():
    reading = read([{**TABLE, "known": "#41"}, CUP], ["2 standing on #41"], known={41})
    assert reading.relations[0].object == 0


def test_a_closed_vocabulary_takes_synonyms_only():
    objects = [{**CUP, "label": "mug"}, {**TABLE, "label": "harpsichord"}]
    assert [o.label for o in read(objects).objects] == ["mug", "harpsichord"]
    assert [o.label for o in read(objects, form=form(open_labels=False)).objects] == ["cup"]


def test_alternatives_keep_their_rank():
    ranking = form(label_alternatives=3, predicate_alternatives=2)
    cup = {**CUP, "also": ["vase", "cup", "bowl"]}
    reading = read([TABLE, cup], ["2 standing on|lying on|close by 1"], ranking)
    cup, relation = reading.objects[1], reading.relations[0]
    assert [word for word, _ in cup.alternatives] == ["vase", "bowl"]
    assert [word for word, _ in relation.alternatives] == ["lying on", "close by"]
    assert cup.score > cup.alternatives[0][1] > cup.alternatives[1][1] > 0


@pytest.mark.parametrize(
    ("vlm", "allowed", "refused"),
    [
        ({}, "12 standing on 3", "1 left 2"),
        ({"all_predicates": True}, "1 left 2", "1 left|right 2"),
        ({"open_predicates": True}, "1 plugged into 2", '1 a"b 2'),
        ({"predicate_alternatives": 1}, "1 inside|cover 2", "1 inside|cover|cover 2"),
    ],
)
def test_the_schemas_relations(vlm, allowed, refused):
    pattern = form(**vlm).schema()["properties"]["relations"]["items"]["pattern"]
    assert re.search(pattern, allowed)
    assert not re.search(pattern, refused)


junk = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=5,
)
corners = st.lists(st.integers(-50, 1100), min_size=4, max_size=4)
boxes = st.fixed_dictionaries({"img": st.integers(0, 3) | junk, "bbox_2d": corners | junk})
objects = st.fixed_dictionaries(
    {
        "n": st.integers(1, 4) | junk,
        "label": st.just("cup") | junk,
        "desc": junk,
        "known": st.integers(6, 8) | junk,
        "boxes": st.lists(boxes, max_size=3) | junk,
    }
)
relations = st.builds("{} close by {}".format, st.integers(1, 4), st.integers(1, 4))


@given(st.lists(objects | junk, max_size=6), st.lists(relations | junk), st.integers(0, 60))
def test_whatever_is_read_is_sound(objects, relations, cut):
    text = json.dumps({"objects": [TABLE, *objects], "relations": relations})
    reading = None
    with contextlib.suppress(Sgr3Error):
        reading = read_reply(text[: len(text) - cut], FORM, 2, {7})
    assert reading or cut
    for found in reading.objects if reading else ():
        assert found.label and (found.label + found.description).isprintable()
        assert found.known_id in (None, 7) and found.boxes and set(found.boxes) <= {0, 1}
        assert all(0 <= b[0] < b[2] <= 1 and 0 <= b[1] < b[3] <= 1 for b in found.boxes.values())
    for relation in reading.relations if reading else ():
        assert relation.subject != relation.object
        assert max(relation.subject, relation.object) < len(reading.objects)


def labels_in(text, images=1):
    reading = read_reply(text, FORM, images, ())
    return [item.label for item in reading.objects], reading


def test_objects_that_are_run_together_by_repeated_keys_are_all_kept():
    run_together = ", ".join(json.dumps(item)[1:-1] for item in (TABLE, CUP))
    found, reading = labels_in(
        f'{{"objects": [{{{run_together}}}], "relations": ["2 standing on 1"]}}'
    )
    assert (found, len(reading.relations), reading.repairs) == (["table", "cup"], 1, {})


def test_a_list_that_is_given_twice_is_read_twice():
    table, cup = json.dumps(TABLE), json.dumps(CUP)
    found, reading = labels_in(
        f'{{"objects": [{table}], "relations": [], "objects": [{cup}], '
        '"relations": ["2 standing on 1"]}'
    )
    assert (found, len(reading.relations)) == (["table", "cup"], 1)


@pytest.mark.parametrize(
    "item",
    [
        '"label": "cup", "bbox_2d": [0, 0, 99, 99], "bbox_2d": [500, 0, 600, 99]',
        '"label": "cup", "boxes": [{"bbox_2d": [0, 0, 99, 99]}, {"bbox_2d": [500, 0, 600, 99]}]',
        '"label": "cup", "boxes": [{"bbox_2d": [0, 0, 99, 99], "bbox_2d": [500, 0, 600, 99]}]',
    ],
)
def test_two_boxes_in_one_image_are_two_things(item):
    assert labels_in(f'{{"objects": [{{{item}}}]}}')[0] == ["cup", "cup"]


def test_what_only_another_draft_names_is_counted():
    lamp = json.dumps({"objects": [TABLE, thing(2, "lamp", (0, 0, 99, 99))]})
    found, reading = labels_in(f"First: {lamp} Second: {GOOD}")
    assert (found, reading.repairs) == (["table", "cup"], {"objects_in_other_drafts": 1})
