"""The VLM generator in front of a real map. The server and the world are scripted."""

import json
from contextlib import closing
from dataclasses import replace

import pytest
from support.scripted_vlm import CUP_ON_TABLE, DROP, HANG, Cut, Fault, ScriptedVlm, thing
from support.vlm_cases import CUP, GOOD, MENDED, TABLE, UNUSABLE
from support.world import Thing, World, labels, named, triplets, world_settings

from sgr3_ros.core.errors import UnavailableError
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.mapping.store.database import read_records
from sgr3_ros.perception.vlm.request import text_tokens
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.runtime.offline import map_recording

LAMP = {"objects": [thing(1, "lamp", (200, 200, 500, 700))], "relations": []}


def view(seed):
    """Each seed is another room."""
    return World([], seed=seed, run=f"room{seed}").window(0)


@pytest.fixture
def server():
    with ScriptedVlm([LAMP]) as server:
        yield server


@pytest.fixture
def mapper(server, tmp_path):
    """With a lamp in the map already."""
    mapper = Mapper(world_settings(vlm__url=server.url, vlm__record=True), tmp_path)
    mapper.process(view(0))
    assert labels(mapper.graph) == ["lamp"]
    yield mapper
    mapper.close()


@pytest.mark.slow
@pytest.mark.parametrize("case", MENDED)
def test_a_damaged_reply_gives_the_right_graph(server, mapper, case):
    reply, count = MENDED[case]
    server.script = [reply]
    mapper.process(view(1))
    assert labels(mapper.graph) == ["cup", "lamp", "table"]
    assert triplets(mapper.graph) == [("cup", "standing on", "table")]
    assert len(server.requests) == 2 + case.startswith("looping")  # a loop is asked about again
    assert count is None or mapper.counts[count] > 0


def test_a_reply_cut_among_its_objects_keeps_the_earlier_ones(server, mapper):
    server.script = [Cut(GOOD[: GOOD.index("white")])]
    mapper.process(view(1))
    assert labels(mapper.graph) == ["lamp", "table"] and mapper.counts["cut_off_replies"] == 1


def test_objects_outlined_in_one_image_of_two_reach_the_graph(server, mapper):
    server.script = [CUP_ON_TABLE]
    mapper.process(World([], seed=1, run="room1").window(0, 1))
    assert len(server.requests[-1].images) == 2
    assert labels(mapper.graph) == ["cup", "lamp", "table"]


def test_a_loop_that_slides_until_it_is_cut_off_gives_one_cup(server, mapper):
    lefts = [170 + 5 * n % 600 for n in range(200)]
    cups = [thing(2 + n % 97, "cup", (x, 350, x + 70, 460)) for n, x in enumerate(lefts)]
    server.script = [Cut(json.dumps({"objects": [TABLE, *cups]})[:-20])]
    mapper.process(view(1))
    assert labels(mapper.graph) == ["cup", "lamp", "table"]


@pytest.mark.parametrize(
    "message",
    [
        {"content": "", "reasoning": "First I look."},
        {"content": None, "reasoning_content": "First I look."},
        {"content": "<think>First I look."},
    ],
)
def test_a_model_that_only_reasons_is_named_as_the_cause(server, mapper, message, caplog):
    choice = {"message": message, "finish_reason": "length"}
    server.script = [json.dumps({"choices": [choice]}).encode()]
    mapper.process(view(1))
    (reason,) = mapper.set_aside.values()
    assert "only reasoned" in reason and "Instruct" in reason
    assert "reply_tokens" not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_reply_is_counted_and_explained_and_mapping_goes_on(server, mapper, case):
    (reply, explanation), before = UNUSABLE[case], mapper.graph
    server.script = [reply]
    mapper.process(view(1))
    assert mapper.graph == before and mapper.counts["failures"] > 0
    (reason,) = mapper.set_aside.values()
    assert explanation in reason
    server.script = [CUP_ON_TABLE]
    mapper.process(view(2))
    assert labels(mapper.graph) == ["cup", "lamp", "table"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", [Fault(429), Fault(500), Fault(503), DROP])
def test_an_outage_costs_no_frame(server, mapper, fault):
    server.script, before = [fault], mapper.graph
    for _ in range(6):
        with pytest.raises(UnavailableError):
            mapper.process(view(1))
    assert mapper.graph == before and mapper.counts["server_faults"] >= 6
    server.script = [CUP_ON_TABLE]
    mapper.process(view(1))
    assert labels(mapper.graph) == ["cup", "lamp", "table"] and not mapper.set_aside


@pytest.mark.slow
def test_a_run_outlasts_a_hang_with_windows_in_flight(tmp_path):
    frames = [World([], seed=seed).frame(0) for seed in range(4)]
    with ScriptedVlm([HANG, CUP_ON_TABLE]) as server:
        settings = world_settings(
            vlm__url=server.url,
            vlm__timeout_s=3,
            keyframes__threshold=1,
            windows__size=1,
            generation__in_flight=4,
            fusion__merge="model_ids",
        )
        graph = map_recording(frames, settings, tmp_path)
    assert labels(graph) == ["cup"] * 4 + ["table"] * 4 and server.most_in_flight > 1


def test_the_record_is_kept_in_the_map(mapper, tmp_path):
    ((keyframes, record),) = read_records(tmp_path)
    assert keyframes == tuple(mapper.graph.keyframes)
    assert json.loads(record["calls"][0]["reply"]) == LAMP


def test_the_papers_merge_trusts_the_models_ids(server, tmp_path):
    paper = {"fusion__merge": "model_ids", "generation__known": "whole_graph"}
    mapper = Mapper(world_settings(vlm__url=server.url, **paper), tmp_path)
    server.script = [CUP_ON_TABLE]
    mapper.process(view(0))
    table = named(mapper.graph, "table")
    server.script = [{**CUP_ON_TABLE, "objects": [{**TABLE, "known": table.id}, CUP]}]
    mapper.process(view(1))
    mapper.close()
    assert server.requests[-1].known[table.id] == "table"
    assert labels(mapper.graph) == ["cup", "cup", "table"]


class Storeroom(World):
    """Twenty-five described boxes, in five stacks."""

    def __init__(self, number):
        boxes = []
        for i in range(25):
            below = boxes[-1] if i % 5 else None
            boxes.append(
                Thing("box", 1 + 3 * (i // 5), 9 - 2 * (i % 5), look=25 * number + i, on=below)
            )
        super().__init__(boxes, seed=number, run=f"store{number}")

    def observe(self, window, known):
        seen = super().observe(window, known)
        described = (replace(box, description="brown cardboard, taped") for box in seen.objects)
        return replace(seen, objects=tuple(described))


@pytest.mark.slow
def test_the_prompt_hardly_grows_from_50_objects_to_2000(server, tmp_path):
    class Rooms:
        def observe(self, window, known):
            return self.current.observe(window, known)

    def grow(numbers):
        mapper = Mapper(world_settings(), tmp_path, rooms := Rooms())
        for number in numbers:
            rooms.current = Storeroom(number)
            mapper.process(rooms.current.window(0))
        mapper.close()
        return len(mapper.graph.objects)

    def prompt_tokens():
        mapper = Mapper(world_settings(vlm__url=server.url), tmp_path)
        revisit = Storeroom(0)
        revisit.run = f"again{len(server.requests)}"
        mapper.observe(mapper.prepare(revisit.window(0)))
        mapper.close()
        assert server.requests[-1].known.keys() >= first_room
        return text_tokens(server.requests[-1].text)

    server.context = 10**6  # so that fitting cannot be what keeps it small
    first_room = set(range(1, 26))
    assert grow(range(2)) == 50
    small = prompt_tokens()
    assert grow(range(2, 80)) == 2000
    assert prompt_tokens() <= 1.5 * small


@pytest.mark.parametrize("merge", ["model_ids", "evidence"])
def test_what_is_outlined_only_in_a_windows_overlap_is_kept_once(server, tmp_path, merge):
    first, second, third = World([]).window(0, 30, 60).keyframes
    with closing(
        Mapper(
            world_settings(vlm__url=server.url, fusion__merge=merge, windows__cut="raw"), tmp_path
        )
    ) as mapper:
        mapper.process(Window(keyframes=(first,)))
        server.script = [CUP_ON_TABLE]
        mapper.process(Window(keyframes=(first, second)))
        assert triplets(mapper.graph) == [("cup", "standing on", "table")]
        known = [{**o, "known": named(mapper.graph, o["label"]).id} for o in (TABLE, CUP)]
        server.script = [{**CUP_ON_TABLE, "objects": known}]
        mapper.process(Window(keyframes=(first, third)))
    assert labels(mapper.graph) == ["cup", "lamp", "table"]
    assert [view.keyframe for view in named(mapper.graph, "cup").sightings] == [1]


def test_an_object_that_cannot_be_used_is_counted(tmp_path, caplog):
    class Careless:
        def observe(self, window, known):
            return Observation(objects=(ObservedObject(label="cup", boxes={7: (0, 0, 1, 1)}),))

    with closing(Mapper(world_settings(), tmp_path, Careless())) as mapper:
        mapper.process(view(0))
    assert mapper.counts["unusable_objects"] == 1 and "unusable_objects" in caplog.text
