"""`sgr3 mcp` as a process, through the SDK's own client."""

import base64
import io
import json
import os
import sys

import anyio
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from PIL import Image
from support.graphs import awkward, save

from benchmarks.questions.maps import flat
from sgr3_ros.cli.main import main
from sgr3_ros.graph.graph_json import write_graph

pytestmark = pytest.mark.slow


def talk(conversation, folder, *flags):
    async def run():
        arguments = ["-m", "sgr3_ros", "mcp", str(folder), *flags]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with (
            stdio_client(server, sys.__stderr__) as streams,
            ClientSession(*streams) as session,
        ):
            await session.initialize()

            async def call(name, **arguments):
                result = await session.call_tool(name, arguments)
                text = result.content[0].text
                return f"error: {text}" if result.is_error else json.loads(text)

            await conversation(session, call)

    anyio.run(run)


def test_an_agent_reads_a_map_and_follows_it(tmp_path):
    async def conversation(session, call):
        names = [tool.name for tool in (await session.list_tools()).tools]
        assert names == [
            "overview",
            "find",
            "describe",
            "rooms",
            "history",
            "goal",
            "place",
            "search",
        ]
        assert (await call("overview"))["labels"]["chair"] == 3
        nearest = await call("find", text="the nearest chair", origin=[1, 1])
        assert (nearest["status"], nearest["matches"][0]["id"]) == ("found", 2)
        where = {"label": "cup", "not": {"room": "kitchen"}, "distance": {"max": 9, "to": [0, 0]}}
        (cup,) = (await call("find", query={"where": where}))["matches"]
        assert (cup["id"], cup["held_by"]) == (12, "coffee table 11")
        assert (await call("rooms"))["rooms"][3]["objects"] == {"bed": 1, "backpack": 1}
        (event,) = (await call("history", label="vase"))["events"]
        assert (event["kind"], event["from"]) == ("gone", [7, 1.6, 0.55])
        picture = (await session.call_tool("describe", {"object_id": 4})).content[1]
        assert Image.open(io.BytesIO(base64.b64decode(picture.data))).size == (320, 240)
        assert "no object 99" in await call("describe", object_id=99)
        assert "lable" in await call("find", query={"where": {"lable": "cup"}})
        assert "since" in await call("history", since="soon")
        assert "no rooms or free space" in await call("goal", target="sofa")
        assert "error" in await call("edit", request={"action": "delete", "id": 1})
        graph = awkward()
        write_graph(graph, tmp_path / "graph.json")
        found = await call("find", text="everything", limit=50)
        assert {m["label"] for m in found["matches"]} == {o.label for o in graph.objects.values()}

    talk(conversation, save(flat(), tmp_path))


def test_with_the_flag_an_agent_edits(folder):
    async def conversation(session, call):
        seen = (await call("overview"))["revision"]
        assert main(["edit", str(folder), "rename", "2", "pen pot"]) == 0
        stale = {"action": "delete", "id": 2, "revision": seen}
        assert "corrected after revision" in await call("edit", request=stale)
        assert (await call("edit", request={"action": "undo"}))["revision"] == seen + 2
        assert (await call("find", text="cup"))["count"] == 1
        goal = await call("goal", target="the cup", radius_m=0.05)
        assert (goal["frame_id"], goal["object_id"]) == ("map", 2)

    talk(conversation, folder, "--allow-edits")


def test_every_schema_is_flat_and_a_query_may_be_text(folder):
    def check(schema, depth=0):
        plain = {"type", "description", "enum", "required", "minimum", "maximum", "maxItems"}
        assert schema.keys() <= plain | {"items", "properties"} and depth <= 3
        assert isinstance(schema["type"], str)
        assert ("items" in schema) == (schema["type"] == "array")
        assert ("properties" in schema) == (schema["type"] == "object")
        for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
            check(inner, depth + 1)

    async def conversation(session, call):
        tools = {tool.name: tool.input_schema for tool in (await session.list_tools()).tools}
        for schema in tools.values():
            check(schema)
        assert "between: [Filter, Filter]" in tools["find"]["properties"]["query"]["description"]
        assert (await call("find", query='{"where": {"label": "cup"}}'))["count"] == 1
        assert "not valid JSON" in await call("find", query="{where")

    talk(conversation, folder, "--allow-edits")
