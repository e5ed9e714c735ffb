"""The served page, and who may talk to its server."""

import json
import threading
from dataclasses import replace
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect
from support.browser import chromium, listed, new_page, search
from support.world import Thing, labels

from sgr3_ros.api import open_map
from sgr3_ros.cli.main import main
from sgr3_ros.graph.graph_json import write_graph
from sgr3_ros.servers.live_map import LiveMap
from sgr3_ros.servers.page_server import PageServer

DELETE = json.dumps({"action": "delete", "id": 2})
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def server(folder):
    with PageServer(LiveMap(folder)) as started:
        threading.Thread(target=started.serve_forever, args=(0.01,), daemon=True).start()
        yield started
        started.shutdown()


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
    assert send(server, "query?text=" + "cup+" * 100)[0] == 400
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
        page.keyboard.press("Escape")

        search(page, "the wobbly chair")
        expect(page.locator("#answer")).to_contain_text('I do not understand "wobbly"')
        search(page, "3")
        page.keyboard.press("Enter")
        page.click("aside >> text=Relate")
        page.keyboard.type("close by")
        page.keyboard.press("Tab")
        page.keyboard.type("table 1\n")
        expect(page.locator("aside")).to_contain_text("chair 3 close by table 1")
        page.click("aside >> text=Split")
        page.keyboard.press("Space")
        page.keyboard.press("Enter")
        expect(page.locator("aside h1")).to_have_text("chair 5")
        page.click("aside >> text=Merge")
        page.keyboard.type("3\n")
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
