"""The served page, and who may talk to its server."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect
from support.browser import chromium, listed, new_page, search
from support.buildings import map_building
from support.world import Thing, labels

from sgr3_ros.api import open_map
from sgr3_ros.cli.main import main
from sgr3_ros.graph.graph_json import write_graph
from sgr3_ros.mapping.journal import read_journal
from sgr3_ros.servers.live_map import LiveMap
from sgr3_ros.servers.page_server import PageServer

DELETE = json.dumps({"action": "delete", "id": 2})
JSON = {"Content-Type": "application/json"}


@contextmanager
def serving(folder):
    with PageServer(LiveMap(folder, waits=True)) as started:
        threading.Thread(target=started.serve_forever, args=(0.01,), daemon=True).start()
        yield started
        started.shutdown()


@pytest.fixture
def server(folder):
    with serving(folder) as started:
        yield started


def send(server, path, body=None, headers=(), secret=None):
    connection = HTTPConnection(*server.server_address)
    address = f"/{server.secret if secret is None else secret}/{path}"
    connection.request("POST" if body else "GET", address, body, dict(headers))
    reply = connection.getresponse()
    return reply.status, reply.read()


def test_only_its_own_page_reads_or_changes_the_map(server, folder):
    before = open_map(folder).graph
    assert server.server_address[0] == "127.0.0.1"
    for others in ({"Origin": "http://other.test"}, {"Origin": "null"}, {"Host": "other.test"}):
        assert send(server, "data", headers=others)[0] == 403
        assert send(server, "edit", DELETE, JSON | others)[0] == 403
    assert send(server, "data", secret="guess")[0] == 403
    assert send(server, "edit", DELETE, JSON, secret="")[0] == 403
    assert send(server, "edit", DELETE, {"Content-Type": "text/plain"})[0] == 400
    assert send(server, "edit")[0] == send(server, "map.sqlite")[0] == 404
    for body in ("[", '{"action": "delete", "id": 99}', '{"action": "delete", "id": "cup"}'):
        assert send(server, "edit", body, JSON)[0] == 400
    assert send(server, "query?text=" + "cup+" * 200)[0] == 400
    assert open_map(folder).graph == before
    assert send(server, "edit", DELETE, JSON)[0] == 200
    assert "cup" not in labels(open_map(folder).graph)


def test_no_picture_is_served_from_outside_the_map(server, folder):
    assert send(server, "keyframe/1.jpg")[0] == 200
    graph = open_map(folder).graph
    (folder / "keyframes/1.jpg").rename(folder.parent / "private.jpg")
    graph.keyframes[1] = replace(graph.keyframes[1], image="../private.jpg")
    write_graph(graph, folder / "graph.json")
    assert send(server, "keyframe/1.jpg")[0] == 404


@pytest.mark.slow
def test_a_person_asks_follows_and_mends(server, folder, grow):
    with chromium() as browser, new_page(browser) as page:
        page.goto(server.url)
        search(page, "what is on the table")
        expect(page.locator("#answer")).to_contain_text("Understood as: Find anything on table.")
        expect(listed(page)).to_have_text(["cup 2"])
        page.keyboard.press("Enter")
        page.click("aside >> text=Rename")
        page.keyboard.type("pen pot\n")
        expect(page.locator("aside h1")).to_have_text("pen pot 2")
        page.click("#undo")
        expect(page.locator("aside h1")).to_have_text("cup 2")

        page.click("aside >> text=Rename")  # while someone else does the same
        assert main(["edit", str(folder), "rename", "2", "beaker"]) == 0
        expect(listed(page)).to_have_text(["beaker 2"])
        page.keyboard.type("vase\n")
        expect(page.locator("aside .refusal")).to_contain_text("corrected after revision")
        expect(page.locator("aside h1")).to_have_text("beaker 2")
        page.keyboard.press("Enter")  # having seen that, the person insists
        expect(page.locator("aside h1")).to_have_text("vase 2")

        search(page, "the wobbly chair")
        expect(page.locator("#answer")).to_contain_text('I do not understand "wobbly"')
        search(page, "3")
        page.keyboard.press("Enter")
        expect(page.locator("aside h1")).to_have_text("chair 3")
        page.click("aside >> text=Relate")
        page.keyboard.type("close by")
        page.keyboard.press("Tab")
        page.keyboard.type("table 1\n")
        expect(page.locator("aside")).to_contain_text("chair 3 close by table 1")
        page.click("aside >> text=Split")
        page.keyboard.press("Space")
        page.keyboard.press("Enter")
        expect(page.locator("aside h1")).to_have_text("chair 5")
        expect(page.locator("aside .doubt")).to_contain_text("its name is a guess")
        page.click("aside >> text=Merge")
        page.keyboard.type("chair\n")
        expect(page.locator("aside .refusal")).to_contain_text("fits chair 3, chair 4")
        page.click("#objects >> text=chair 3")
        page.keyboard.press("Enter")
        expect(page.locator("aside h1")).to_have_text("chair 3")

        page.click("aside .picture")
        frame = page.locator("dialog img").bounding_box()
        page.mouse.move(frame["x"] + 0.1 * frame["width"], frame["y"] + 0.1 * frame["height"])
        page.mouse.down()
        page.mouse.move(frame["x"] + 0.3 * frame["width"], frame["y"] + 0.3 * frame["height"])
        page.mouse.up()
        page.keyboard.type("clock\n")
        expect(page.locator("aside h1")).to_have_text("clock 6")
        box = open_map(folder).graph.objects[6].sightings[0].box
        assert box == pytest.approx((0.1, 0.1, 0.3, 0.3), abs=0.01)

        search(page, "plants")
        expect(page.locator("#answer")).to_contain_text("No match.")
        grow.world.things.append(Thing("plant", 20, 2, look=7))
        grow(2, 3)
        expect(listed(page)).to_have_text(["plant 7"])


@pytest.mark.slow
@pytest.mark.parametrize("width", [1400, 390])
def test_no_correction_is_dropped_or_doubled(server, folder, monkeypatch, width):
    go_on, correct = threading.Event(), server.live.correct
    monkeypatch.setattr(server.live, "correct", lambda request: go_on.wait(60) and correct(request))

    def standing():
        return [entry.summary for entry in read_journal(folder) if not entry.undone]

    with chromium() as browser, new_page(browser, width) as page:
        page.goto(f"{server.url}#object=2")
        for name in ("mug", "jar"):  # the second while the first is being saved
            page.click("aside >> text=Rename")
            page.keyboard.type(f"{name}\n\n")
        go_on.set()
        expect(page.locator("aside h1")).to_have_text("jar 2")
        expect(page.locator("aside form")).to_have_count(0)
        assert standing() == ["mug 2: renamed from cup", "jar 2: renamed from mug"]
        expect(page.locator("#undo")).to_have_text("Undo: jar 2: renamed from mug")
        page.dblclick("#undo", delay=150)
        expect(page.locator("aside h1")).to_have_text("mug 2")
        page.click("aside >> text=Rename")
        page.click("aside >> text=Cancel")
        page.click("aside >> text=Close")
        assert main(["edit", str(folder), "delete", "4"]) == 0
        page.click("#list-history")
        page.wait_for_timeout(700)
        page.click("[aria-label='Undo edit 1']")
        expect(page.locator("#objects .edit").last).to_contain_text("(undone)")
        assert standing() == ["chair 4: deleted"]


@pytest.mark.slow
def test_answers_goals_and_points_show_in_3d(server):
    with chromium() as browser, new_page(browser) as page:
        page.goto(f"{server.url}#view=3d&least=1")
        page.wait_for_function("space.points?.userData.count > 100")
        search(page, "the chair nearest the cup")
        expect(listed(page)).to_have_count(1)
        page.wait_for_function("scene.labels.some((label) => label.choice?.object === 2)")
        assert page.evaluate("[2, 1].map((id) => rankOf(objects.get(id)))") == [1, 0]


@pytest.mark.slow
def test_rooms_are_chosen_by_name_and_a_goal_lights_up(tmp_path):
    map_building(tmp_path / "map")
    with serving(tmp_path / "map") as server, chromium() as browser, new_page(browser) as page:
        assert main(["edit", str(tmp_path / "map"), "rename", "3", "lab 1", "--room"]) == 0
        page.goto(server.url)
        search(page, "go to lab 1")
        expect(page.locator("#answer")).to_contain_text("stand at")
        assert page.evaluate("currentGoal().at[0]") > 8
        search(page, "room 2")
        page.keyboard.press("Enter")
        expect(page.locator("aside h1")).to_contain_text("room 2")
        page.click("aside >> text=Merge")
        page.keyboard.type("Lab 1\n")
        expect(page.locator("aside h1")).to_have_text("lab 1 (room 3)")
        page.click("aside >> text=Rename")
        page.keyboard.press("Delete")
        page.keyboard.press("Enter")
        expect(page.locator("aside h1")).not_to_contain_text("lab")
    assert open_map(tmp_path / "map").graph.room_aliases == {2: 3}


def test_it_waits_for_a_map_and_explains_an_old_address(tmp_path, grow):
    with serving(tmp_path / "map") as server:
        assert json.loads(send(server, "data")[1])["objects"] == []
        grow(0, 1)
        assert len(json.loads(send(server, "data")[1])["objects"]) == 4
        assert b"earlier run" in send(server, "", secret="old")[1]


def test_a_page_for_sharing_has_no_pixel_of_the_camera_s_even_after_an_edit(folder):
    assert main(["view", str(folder), "--no-open", "--no-pictures"]) == 0
    assert main(["edit", str(folder), "rename", "2", "beaker"]) == 0
    page = (folder / "graph.html").read_text()
    assert "beaker" in page and "data:image" not in page
    assert '"places": "' in page and '"colours": null' in page
