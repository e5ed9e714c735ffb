import json
import math

import pytest

from sgr3_ros.cli.main import main

POSE = {"position": [0, 0, 0], "orientation": [0, 0, 0, 0]}


@pytest.mark.parametrize("command", ["view --no-open", "query cup", "export --to text"])
@pytest.mark.parametrize(
    ("item", "graph", "reason"),
    [
        ({"orientation": [0, 0, 0, 0]}, {}, "orientation of object 1"),
        ({"position": [1e308, 0, 0]}, {}, "position of object 1"),
        ({"position": [math.nan, 0, 0]}, {}, "position of object 1"),
        ({"size": [1, -1, 1]}, {}, "size of object 1"),
        ({"confidence": math.inf}, {}, "no number"),
        ({"view_pose": POSE}, {}, "view of object 1"),
        ({}, {"up": [0, 0, 0]}, "points nowhere"),
        ({}, {"keyframes": [{"id": 4, "pose": POSE}]}, "key frame 4"),
    ],
)
def test_impossible_numbers_are_refused(tmp_path, capsys, command, item, graph, reason):
    document = {"format": "sgr3-graph", "version": 1, "objects": [{"id": 1, "label": "cup"} | item]}
    (tmp_path / "graph.json").write_text(json.dumps(document | graph))
    name, *rest = command.split()
    assert main([name, str(tmp_path), *rest]) == 2
    assert reason in capsys.readouterr().err
