import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr3_ros.core.errors import InputError
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, Triplet, read_graphs, read_split

RELATIONS = {"scans": [{"scan": "a", "relationships": [[2, 1, 15, "standing on"]]}]}
OBJECTS = {
    "scans": [
        {"scan": "a", "objects": [{"id": "1", "label": "Floor"}, {"id": "2", "label": "bed"}]}
    ]
}


def test_subsets_of_a_scan_are_joined(data):
    scans = read_graphs(data / "3dssg/relationships_validation.json")
    assert set(scans) == set(read_split(data / "3dssg/validation_scans.txt"))
    parts = ("subsets", "objects", "triplets")
    assert [sum(len(getattr(s, part)) for s in scans.values()) for part in parts] == [
        548,
        4354,
        11246,
    ]


def test_a_folder_gives_both_splits_without_dangling_relations(data):
    scans = read_graphs(data / "3dssg")
    assert len(scans) == 1178 + 157
    assert all(
        {t.subject, t.object} <= s.objects.keys() for s in scans.values() for t in s.triplets
    )


def test_whole_scans_take_labels_from_the_objects_file(tmp_path):
    (tmp_path / "relationships.json").write_text(json.dumps(RELATIONS))
    with pytest.raises(InputError, match=r"objects\.json"):
        read_graphs(tmp_path)
    (tmp_path / "objects.json").write_text(json.dumps(OBJECTS), encoding="utf-8-sig")
    expected = ScanGraph("a", {1: "floor", 2: "bed"}, (Triplet(2, "standing on", 1),))
    assert read_graphs(tmp_path) == {"a": expected}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(RELATIONS)[:-9], "cut short"),
        ("", "cut short"),
        ("<html>Sign in</html>", "not JSON"),
        (json.dumps(OBJECTS), "not a 3DSSG relationships file"),
        ("[" * 100_000, "not JSON"),
    ],
    ids=["truncated", "empty", "web page", "mislabelled", "nested"],
)
def test_a_damaged_file_is_named(tmp_path, text, cause):
    (tmp_path / "graphs.json").write_text(text)
    with pytest.raises(InputError, match=rf"graphs\.json.*{cause}"):
        read_graphs(tmp_path / "graphs.json")


def test_a_graph_file_is_not_a_split(tmp_path):
    (tmp_path / "split.txt").write_text(json.dumps(RELATIONS))
    with pytest.raises(InputError, match="not a list of scans"):
        read_split(tmp_path / "split.txt")


@given(st.lists(st.uuids().map(str), min_size=1, unique=True), st.sampled_from(["\n", " \r\n\r\n"]))
def test_a_split_reads_the_same_however_it_was_saved(tmp_path_factory, scans, line_end):
    path = tmp_path_factory.getbasetemp() / "split.txt"
    path.write_bytes(line_end.join(["\ufeff# validation", *scans]).encode())
    assert read_split(path) == tuple(scans)
