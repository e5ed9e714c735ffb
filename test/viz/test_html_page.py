"""The saved page, in a Chromium that has no network."""

import shutil
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from support.browser import chromium, in_space, listed, new_page, on_canvas, on_plan, search, settle
from support.graphs import AWKWARD, awkward, building, home, save

from benchmarks.questions.maps import flat, lab
from sgr3_ros.api import SceneMap
from sgr3_ros.cli.main import main
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.viz.floor_plan import floor_plan
from sgr3_ros.viz.html_page import render_page

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def view(browser, tmp_path):
    """Opens a graph's page, moved away from its map. It may fetch nothing."""
    fetched = []
    with ExitStack() as stack:

        def run(graph, address="", **options):
            folder, file = save(graph, tmp_path / "map"), tmp_path / "page.html"
            assert main(["view", str(folder), "--no-open", "-o", str(file)]) == 0
            shutil.rmtree(folder)
            page = stack.enter_context(new_page(browser, offline=True, **options))
            page.on(
                "request", lambda r: r.url.startswith(("data:", "file:")) or fetched.append(r.url)
            )
            page.goto(file.as_uri() + address)
            return page

        yield run
    assert fetched == []


@slow
def test_a_click_shows_the_evidence(view):
    page = view(home())
    assert page.is_disabled("#show-plan")
    page.click("#canvas", position=on_canvas(page, 6))
    expect(page.locator("aside h1")).to_have_text("cup 6")
    assert "left: 50%; top: 25%; width: 20%" in page.get_attribute("aside .box", "style")
    page.click("#canvas", position=on_canvas(page, 6, 3))
    expect(page.locator("aside h1")).to_have_text("cup 6 standing on dining table 3")
    expect(page.locator("aside .box")).to_have_text(["cup 6", "dining table 3"])
    page.click("text=Examples from similar rooms")
    expect(page.locator(".references li")).to_have_text(
        ["cup standing on table", "pan lying on stove"]
    )
    page.click("aside .picture")
    assert page.locator("dialog img").bounding_box()["width"] > 700
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator("aside")).to_be_visible()


@slow
def test_the_plan_opens_first_and_back_retraces_each_step(view):
    page = view(flat())
    scale = page.locator("#scale")
    metres = float(scale.inner_text().removesuffix(" m"))
    across = on_plan(page, metres, 0)["x"] - on_plan(page, 0, 0)["x"]
    assert scale.bounding_box()["width"] == pytest.approx(across, abs=1)
    page.click("#canvas", position=on_plan(page, 7.9, 0.3))  # a corner of the sofa
    assert page.url.endswith("#object=10")
    panel, canvas = (page.locator(name).bounding_box() for name in ("aside", "#canvas"))
    assert canvas["x"] + on_plan(page, 7.9, 0.3)["x"] < panel["x"]
    page.click("#canvas", position=on_plan(page, 3.4, 0.8))
    expect(page.locator("aside h1")).to_have_text("kitchen (room 1)")
    page.click("#show-graph")
    expect(scale).to_be_hidden()
    page.go_back()
    expect(page.locator("#show-plan")).to_have_attribute("aria-pressed", "true")
    expect(scale).to_be_visible()
    page.go_back()
    expect(page.locator("aside h1")).to_have_text("sofa 10")
    page.reload()
    expect(page.locator("aside h1")).to_have_text("sofa 10")
    page.go_back()
    expect(page.locator("aside")).to_be_hidden()


@slow
def test_keys_alone_do_everything(view):
    page = view(home(metric=True))
    page.keyboard.press("Tab")
    page.keyboard.type("Mugs")
    expect(listed(page)).to_have_text(["cup 6", "cup 12"])
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("aside h1")).to_have_text("cup 12")
    expect(page.locator("aside")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("aside")).to_be_hidden()
    expect(page.locator("#objects .row").last).to_be_focused()
    for _ in range(6):  # past the three views, Show all and Filters
        page.keyboard.press("Tab")
    before = on_plan(page, 0, 0)
    page.keyboard.press("ArrowRight")
    assert on_plan(page, 0, 0)["x"] < before["x"]
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()


@slow
def test_the_search_knows_the_names_that_query_does(view):
    page, scene = view(flat()), SceneMap(flat(), ".")
    for text in (
        "cups",
        "couch",
        "fridge",
        "the tables",
        "seats",
        "red mug",
        "12",
        "piano",
        "shelves",
    ):
        search(page, text)
        found = {int(name.split()[-1]) for name in listed(page).all_inner_texts()}
        assert found == {match.object.id for match in scene.query(text).matches}, text
    search(page, "dining table")
    assert page.evaluate("[4, 2].map((id) => isLit(objects.get(id)))") == [True, False]


@slow
def test_doubtful_objects_are_led_through_and_filters_follow_the_address(view):
    graph = home()
    graph.objects[7] = replace(graph.objects[7], confidence=0.5)
    graph.objects[4] = replace(graph.objects[4], attributes={"corrected": "true"})
    page = view(graph)
    page.click("text=Doubtful (2)")
    expect(listed(page)).to_have_text(["book 7", "cabinet 13"])
    page.click("#objects img")
    page.click("aside >> text=Next")
    expect(page.locator("aside .doubt")).to_contain_text("2 of 2")
    page.click("#list-objects")
    page.click("#objects >> text=chair 4")
    assert "true" not in page.inner_text("aside")
    page.click("text=Filters")
    page.uncheck("label:has-text('standing on') input")
    page.reload()
    assert page.evaluate("scene.lines.map((l) => l.relation.id)") == [1, 6, 8, 10, 11, 12, 13]


@slow
def test_on_a_phone_and_with_things_that_have_no_place(view):
    page = view(lab(), width=390, has_touch=True, is_mobile=True)
    assert page.locator("#canvas").bounding_box()["width"] == 390
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    place = on_canvas(page, 11)
    assert place["x"] > on_plan(page, 8, 0)["x"]
    page.tap("#canvas", position=place)
    expect(page.locator("aside")).to_contain_text("not tied to this floor plan")
    panel, canvas = (page.locator(name).bounding_box() for name in ("aside", "#canvas"))
    assert canvas["y"] + canvas["height"] <= panel["y"] + 1


@slow
def test_labels_stay_text_and_merged_ids_resolve(view):
    page = view(awkward(), "#object=20")
    for id_, label in enumerate(AWKWARD, 3):
        assert id_ != 3 or page.text_content("aside h1").endswith(" 6")
        search(page, str(id_))
        page.keyboard.press("Enter")
        page.wait_for_url(f"**object={id_}")
        assert page.text_content("aside h1") == f"{label} {id_}"
    assert page.evaluate("window.broken") is None
    assert page.locator("b:text('bold')").count() == 0


@slow
def test_a_large_map_zooms_to_a_result_and_its_names_do_not_overlap(view):
    page = view(building(500, metric=True))
    search(page, "cup 318")
    page.keyboard.press("Enter")
    expect(page.locator("aside h1")).to_have_text("cup 318")
    search(page, " ")
    settle(page)
    boxes = page.evaluate("scene.labels.map((label) => label.box)")
    assert len(boxes) > 3
    for place, a in enumerate(boxes):
        assert not any(
            a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for b in boxes[:place]
        )


@slow
@pytest.mark.parametrize("width", [1400, 390])
def test_the_3d_view_turns_and_is_clicked(view, width):
    page = view(flat(), width=width)
    page.click("#show-space")
    before = in_space(page, 7, 0.6, 0.4)
    frame = page.locator("#canvas").bounding_box()
    page.mouse.move(frame["x"] + 20, frame["y"] + 20)
    page.mouse.down()
    page.mouse.move(frame["x"] + 80, frame["y"] + 40, steps=3)
    page.mouse.up()
    assert in_space(page, 7, 0.6, 0.4) != before and "object" not in page.url
    for point, name in (((7.7, 0.6, 0.4), "sofa 10"), ((6.3, 0.6, 0.6), "pillow 17")):
        page.click("#fit")
        page.click("#canvas", position=in_space(page, *point))
        expect(page.locator("aside h1")).to_have_text(name)
    page.click("aside >> text=Look from here")
    settle(page)
    keyframe = flat().keyframes[flat().objects[17].sightings[0].keyframe]
    assert page.evaluate("space.camera.position.toArray()") == pytest.approx(
        keyframe.pose.position, abs=0.01
    )


@slow
def test_without_webgl_the_other_views_remain(browser, tmp_path):
    (tmp_path / "a.html").write_text(render_page(flat(), tmp_path, "flat"))
    code = """const own = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind) {
            return kind === "2d" ? own.call(this, kind) : null;
        };"""
    with new_page(browser) as page:
        page.add_init_script(code)
        page.goto((tmp_path / "a.html").as_uri())
        page.click("#show-space")
        expect(page.locator("#notice")).to_contain_text("no WebGL")
        assert page.is_disabled("#show-space")
        page.click("#canvas", position=on_plan(page, 7.9, 0.3))
        expect(page.locator("aside h1")).to_have_text("sofa 10")


@slow
@pytest.mark.parametrize("width", [1400, 390])
def test_rooms_are_named_inside_found_by_name_and_joined_by_a_way(view, width):
    page = view(flat(), width=width)
    settle(page)
    inside = """scene.labels.filter((l) => l.choice.room).map(({ box, choice }) => encloses(
        scene.areas.find((a) => a.room.id === choice.room).points,
        toDrawing([(box[0] + box[2]) / 2, (box[1] + box[3]) / 2])))"""
    assert page.evaluate(inside) == [True] * 4
    expect(page.locator("#caption")).to_be_visible()
    for text, name in (("room 2", "living room (room 2)"), ("Kitchen", "kitchen (room 1)")):
        search(page, text)
        page.keyboard.press("Enter")
        expect(page.locator("aside h1")).to_have_text(name)
    page.click("#fit")
    page.click("#canvas", position=on_plan(page, 7.6, 5.5))
    steps = [
        "through the doorway into living room (room 2)",
        "through the doorway into guest room (room 4)",
    ]
    expect(page.locator(".way li")).to_have_text(steps)
    corners = [point[:2] for point in page.evaluate("wayPoints()")]
    assert [4, 2] in corners and [8.5, 4] in corners


@slow
def test_a_few_keys_reach_the_map_past_a_long_list(view):
    page = view(building(500, metric=True))
    for _ in range(9):
        page.keyboard.press("Tab")
    expect(page.locator("#canvas")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("m")
    expect(page.locator("#canvas")).to_be_focused()


@slow
def test_an_empty_map_has_a_page(view):
    page = view(SceneGraph(), "#object=4")
    expect(page.locator("aside")).to_contain_text("no object 4")
    assert page.inner_text("#found") == "0 of 0 objects"


def test_missing_pictures_and_those_outside_the_map_are_left_out(tmp_path, caplog):
    Image.new("RGB", (8, 8)).save(tmp_path / "private.jpg")
    (tmp_path / "map").mkdir()
    graph = home()
    graph.keyframes[1] = replace(graph.keyframes[1], image="../private.jpg")
    assert "data:image/jpeg" not in render_page(graph, tmp_path / "map", "map")
    assert "lacks 2 key frames" in caplog.text


def test_the_plan_looks_down_whichever_way_is_up():
    graph = replace(home(metric=True), up=(0.0, -1.0, 0.0))
    turned = (0.5**0.5, 0.0, 0.0, 0.5**0.5)
    graph.objects[3] = replace(graph.objects[3], position=(1.0, -0.4, 2.0), orientation=turned)
    corners = [[0.1, 1.55], [1.9, 1.55], [1.9, 2.45], [0.1, 2.45]]
    assert floor_plan(graph)["footprints"][3] == corners


def test_walls_are_straight_and_open_at_doors_and_openings():
    graph, noise = flat(), np.random.default_rng(0)
    ring = np.array(graph.rooms[1].outline)
    wobbly = np.concatenate(
        [np.linspace(a, b, 20, False) for a, b in zip(ring, np.roll(ring, -1, 0), strict=True)]
    )
    wobbly[:, :2] += noise.uniform(-0.04, 0.04, (80, 2))
    graph.rooms[1] = replace(graph.rooms[1], outline=tuple(map(tuple, wobbly)))
    graph.doorways[1] = replace(graph.doorways[1], width=1.0)
    graph.doorways[2] = replace(graph.doorways[2], position=(5.5, 4, 0), width=3.0, open=True)
    plan = floor_plan(graph)
    sides = np.diff(plan["outlines"][1], axis=0)
    assert len(plan["outlines"][1]) == 4 and np.abs(sides).min(axis=1).max() < 0.02
    lengths = {
        key: np.linalg.norm(np.diff(ends, axis=1), axis=2).sum()
        for key, ends in plan["walls"].items()
    }
    assert (lengths[1], lengths[3]) == pytest.approx((16 - 1, 14 - 3), abs=0.35)
