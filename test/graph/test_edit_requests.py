import pytest
from support.graphs import home

from sgr3_ros.core.errors import InputError
from sgr3_ros.graph import edits
from sgr3_ros.graph.edit_requests import plan_edit, read_request


def plan(action, target, id, label="", other=0, more=()):
    fields = {"action": action, "target": target, "id": id, "label": label, "other": other}
    return plan_edit(home(), read_request(fields | dict(more)))


@pytest.mark.parametrize(
    ("request_", "edit"),
    [
        (("Rename", "", 20, " Tea_Cup\n"), edits.RenameObject(6, "tea cup")),
        (("merge", "object", 12, "", 20), edits.MergeObjects(12, 6)),
        (("delete", "object", 9), edits.DeleteObject(9)),
        (("rename", "relation", 5, "lying on"), edits.RenameRelation(5, "lying on")),
        (("merge", "relation", 13, "", 12), edits.DeleteRelation(13)),
        (("delete", "relation", 5), edits.DeleteRelation(5)),
    ],
)
def test_a_request_becomes_an_edit(request_, edit):
    assert plan(*request_)[0] == edit


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        (("paint", "", 6), "no action"),
        (("move", "", 6), "as X,Y,Z"),
        (("delete", "floor", 6), "no target"),
        (("delete", "", 99), "no object 99"),
        (("delete", "relation", 99), "no relation 99"),
        (("rename", "", 6, " _ "), "The new name is"),
        (("rename", "", 6, "x" * 81), "The new name is"),
        (("merge", "", 20, "", 6), "already name cup 6"),
        (("merge", "relation", 5, "", 6), "same two objects"),
        (("delete", "", -1), "malformed: id"),
        (("delete", "", "6"), "malformed: id"),
        (("split", "", 6, "", 0, {"keyframes": [1]}), "not all, of the key frames of cup 6: 1"),
        (("add", "", 0, "pen", 0, {"keyframes": [9], "box": [0, 0, 1, 1]}), "one key frame"),
        (("add", "", 0, "pen", 0, {"keyframes": [1], "box": [10, 20, 80, 90]}), "not in pixels"),
        (("add", "", 0, "pen", 0, {"keyframes": [1], "box": [0, 0, 1, float("nan")]}), "the box"),
        (("relate", "", 6, "on", 20), "two different objects"),
    ],
)
def test_a_wrong_request_is_explained(request_, reason):
    with pytest.raises(InputError, match=reason):
        plan(*request_)
