"""The page in a real Chromium that has no network."""

import math
import shutil
from dataclasses import replace

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from support.graphs import AWKWARD, awkward, building, home, save

from sgr3_ros.cli.main import main
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.viz.floor_plan import floor_plan
from sgr3_ros.viz.html_page import render_page


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def view(browser, tmp_path):
    """Opens a graph's page, moved away from its map. It may neither fail nor fetch anything."""
    page = browser.new_page(offline=True, viewport={"width": 1400, "height": 850})
    page.set_default_timeout(120_000)
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error.message))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))

    def run(graph):
        folder, file = save(graph, tmp_path / "map"), tmp_path / "page.html"
        assert main(["view", str(folder), "--no-open", "-o", str(file)]) == 0
        shutil.rmtree(folder)
        page.goto(file.as_uri())
        page.on("request", lambda r: r.url.startswith("data:") or trouble.append(r.url))
        return page

    yield run
    page.close()
    assert trouble == []


def click_between(page, *ids):
    """A real click on the canvas: on one node, or half way from one to another."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    points = [page.evaluate("(id) => network.canvasToDOM(network.getPosition(id))", i) for i in ids]
    middle = {axis: sum(point[axis] for point in points) / len(ids) for axis in "xy"}
    page.click("#canvas", position=middle)


def test_a_click_shows_the_evidence(view):
    page = view(home())
    assert page.is_disabled("#show-plan")
    assert page.evaluate("nodes.get().every((node) => node.image.startsWith('data:image/jpeg'))")
    click_between(page, 6)
    assert page.inner_text("aside h1") == "cup 6"
    page.wait_for_function("() => document.querySelector('aside figure img').naturalWidth === 320")
    assert "left: 50%; top: 25%; width: 20%" in page.get_attribute("aside .box", "style")
    click_between(page, 6, 3)
    assert page.inner_text("aside h1") == "cup 6 standing on dining table 3"
    assert page.locator("aside .box").count() == 2
    page.click("text=2 references retrieved from base-room")
    assert page.locator(".references li").all_inner_texts() == [
        "cup standing on table",
        "pan lying on stove",
    ]


def test_search_filters_and_the_floor_plan(view):
    page = view(home(metric=True))
    page.fill("#search", "CUP living")
    assert page.locator("#objects span:first-of-type").all_inner_texts() == ["cup 12"]
    page.fill("#search", "20")
    page.press("#search", "Enter")
    assert page.inner_text("aside h1") == "cup 6"
    page.uncheck("label:has-text('standing on') input")
    assert page.evaluate("edges.getIds()") == [1, 6, 8, 10, 11, 12, 13]
    page.fill("#confidence", "0.85")
    assert page.evaluate("nodes.getIds()") == [1, 2, 3, 4, 5, 6, 7]
    page.click("#show-plan")
    left, right, table = (page.evaluate("(id) => network.getPosition(id)", i) for i in (4, 5, 3))
    assert (left["y"] - table["y"]) / (right["x"] - left["x"]) == pytest.approx(0.8, abs=0.01)


def test_labels_stay_text(view):
    page = view(awkward())
    for id_, label in enumerate(AWKWARD, 3):
        page.fill("#search", str(id_))
        page.press("#search", "Enter")
        assert page.text_content("aside h1") == f"{label} {id_}"
    assert page.evaluate("window.broken") is None
    assert page.locator("b:text('bold')").count() == 0


def test_500_objects_do_not_overlap_and_a_search_zooms_in(view):
    page = view(building(500))
    places = [(p["x"], p["y"]) for p in page.evaluate("Object.values(network.getPositions())")]
    assert len(places) == 500
    nearest = min(math.dist(a, b) for i, a in enumerate(places) for b in places[:i])
    assert nearest > 120
    assert nearest * page.evaluate("network.getScale()") > 18
    page.fill("#search", "cup 318")
    page.press("#search", "Enter")
    assert page.evaluate("network.getScale()") >= 0.8
    assert page.evaluate("network.getSelectedNodes()") == [318]


def test_an_empty_map_has_a_page(view):
    assert view(SceneGraph()).inner_text("#found") == "0 of 0 objects"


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
