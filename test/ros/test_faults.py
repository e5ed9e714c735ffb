"""The real nodes under faults, with scripted models."""

from support.node_parts import SCRIPTED, views, write_numbered

from benchmarks.faults import kill_at_random
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.ros.description import EXECUTABLES


def test_random_kills_lose_nothing(rig):
    outcome = kill_at_random(rig, kills=10, seed=1)
    assert outcome.kills == 10
    assert outcome.views >= 20
    assert (outcome.missing, outcome.doubled, outcome.lost_revisions) == (0, 0, 0)


def test_a_frame_that_kills_or_fails_its_node_is_set_aside(rig):
    rig.script(
        keyframes={"kills": 1, "raises": 3},
        retrieval={"kills": 5, "raises": 8},
        generation={"kills": 10, "raises": 13},
    )
    rig.start(bag=write_numbered(rig.folder / "bag", 16), exit_at_end="true", **SCRIPTED)
    rig.finish(timeout_s=500)
    mapped = views(read_graph(rig.map_dir).objects.values())
    assert sorted(mapped) == sorted(set(range(16)) - {1, 3, 5, 8, 10, 13})
    assert rig.log.count("is set aside") == 6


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
    (store,) = rig.map_dir.glob("*.sqlite*")
    store.write_bytes(b"x" * 4096)
    rig.until(rig.start(nodes="generation", **SCRIPTED).poll)
    assert str(store) in rig.log
    assert "Traceback" not in rig.log
    assert views(read_graph(rig.map_dir).objects.values()) == [0, 1]
