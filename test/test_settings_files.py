"""ROS parameter files, and YAML that stands for more than it is."""

import pytest

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import load_settings

SIZE = "{ros__parameters: {use_sim_time: true, windows: {size: 7}}}"


@pytest.mark.parametrize(
    "text",
    [
        f"window_node: {SIZE}",
        f"robot1: {{window_node: {SIZE}}}",
        f"/robot1/window_node: {SIZE}\namcl: {{ros__parameters: {{alpha1: 0.2}}}}",
        f"camera: {{camera: {{ros__parameters: {{fps: 6}}}}}}\n/**: {SIZE}",
    ],
)
def test_our_nodes_parameters_are_read_and_others_passed_over(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    assert load_settings(config=tmp_path / "a.yaml").windows.size == 7


def doubled(form):
    lines = [f"/k{n + 1}: &k{n + 1} " + form.format(f"*k{n}") for n in range(6)]
    return "\n".join(["/k0: &k0 {}", *lines])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"mapper: {SIZE}", r"under `/\*\*:`"),
        (doubled("{{" + "/a: {0}, " * 40 + "}}"), "over 20,000 entries"),
        ("? [&a [x, x], *a]\n: 1", "plain name"),
        ("&a {/b: *a}", "expected sections"),
        ("#" * 2**20 + "\n", "over the limit"),
    ],
    ids=range(5),
)
def test_what_is_not_ours_or_too_large_is_refused(tmp_path, text, words):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        load_settings(config=tmp_path / "a.yaml")
