"""The real nodes under faults, with scripted models."""

from sensor_msgs.msg import Image
from support.node_parts import SCRIPTED, numbered, views, write_numbered
from support.nodes import image_message

from benchmarks.faults import kill_at_random
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.ros.description import EXECUTABLES


def mapped(rig):
    return views(read_graph(rig.map_dir).objects.values())


def test_random_kills_lose_nothing(rig):
    outcome = kill_at_random(rig, kills=10, seed=1)
    assert outcome.kills == 10
    assert outcome.views >= 20
    assert (outcome.missing, outcome.doubled, outcome.lost_revisions) == (0, 0, 0)


def test_a_frame_that_kills_or_fails_its_node_stays_owed(rig):
    rig.script(
        keyframes={"kills": 1, "raises": 3},
        retrieval={"kills": 5, "raises": 8},
        generation={"kills": 10, "raises": 13},
    )
    arguments = SCRIPTED | {"bag": write_numbered(rig.folder / "bag", 16), "exit_at_end": "true"}
    rig.finish(rig.start(**arguments), status=1, timeout_s=500)
    assert sorted(mapped(rig)) == sorted(set(range(16)) - {5, 8, 10, 13})
    assert (rig.log.count("is set aside"), rig.log.count("cannot judge")) == (4, 2)
    assert "4 accepted views could not be mapped" in rig.log
    rig.script()
    rig.finish(rig.start(**arguments))
    assert sorted(mapped(rig)) == list(range(16))


def accept_live(rig, numbers):
    camera = rig.node.create_publisher(Image, "camera/image_raw", 1)
    for count, number in enumerate(numbers, 1):
        image = image_message(numbered(number))
        rig.until(lambda: camera.publish(image) or rig.value("keyframes", "accepted") >= count)  # noqa: B023


def test_ctrl_c_maps_the_views_that_wait(rig):
    rig.start(**SCRIPTED | {"windows.size": 8, "windows.wait_s": 0})
    rig.until_ready()
    accept_live(rig, range(3))
    assert not mapped(rig)
    rig.interrupt()
    assert mapped(rig) == [0, 1, 2]


def test_what_ctrl_c_cannot_map_stays_with_the_map_for_any_later_run(rig):
    rig.script(generation={"away": True})
    rig.start(**SCRIPTED)
    rig.until_ready()
    accept_live(rig, range(4, 7))
    rig.interrupt(status=1)
    assert "lacks 3 accepted views" in rig.log
    rig.script()
    moved = rig.map_dir.rename(rig.folder / "moved")
    options = [word for item in SCRIPTED.items() for word in ("--set", "=".join(item))]
    rig.finish(rig.sgr3("run", write_numbered(rig.folder / "one", 1), "--map", moved, *options))
    assert views(read_graph(moved).objects.values()) == [4, 5, 6, 0]


def test_nodes_start_in_any_order_and_windows_in_flight_are_fused_in_order(rig):
    rig.script(generation={"delay_s": 2, "uneven": 3})
    arguments = {"bag": write_numbered(rig.folder / "bag", 12), "generation.in_flight": 4}
    for stage in ("retrieval", "camera", "keyframes", "generation"):
        rig.start(nodes=stage, **SCRIPTED | arguments)
        rig.until(lambda: EXECUTABLES[stage] in rig.diagnostics)  # noqa: B023
    rig.until(lambda: "Nothing is heard from window_node." in rig.log)
    rig.start(nodes="windows", **SCRIPTED | arguments | {"windows.size": 1})
    rig.until(lambda: rig.value("generation", "in_flight") == 4)
    rig.until(lambda: "All of bag is in the map" in rig.log)
    assert views(read_graph(rig.map_dir).objects.values()) == list(range(12))

    for folder, refusal in [(rig.map_dir, "writ"), (rig.folder / "other", "Another /gen")]:
        before = len(rig.log)
        namespace = "elsewhere" if folder == rig.map_dir else ""
        second = rig.start(nodes="generation", map_dir=folder, namespace=namespace, **SCRIPTED)
        rig.until(second.poll)
        assert refusal in rig.log[before:]
    assert [command.poll() for command in rig.commands[:5]] == [None] * 5


def test_a_damaged_map_stops_the_nodes_with_its_name(rig):
    rig.start(bag=write_numbered(rig.folder / "bag", 2), exit_at_end="true", **SCRIPTED)
    rig.finish()
    store = rig.map_dir / "map.sqlite"
    store.write_bytes(b"x" * 4096)
    rig.until(rig.start(nodes="generation", **SCRIPTED).poll)
    assert str(store) in rig.log
    assert "Traceback" not in rig.log
    assert views(read_graph(rig.map_dir).objects.values()) == [0, 1]
