"""Takes the manual's pictures of a map that `sgr3 demo` left: python -m tools.page_pictures MAP"""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.viz.html_page import render_page

IMAGES = Path(__file__).parents[1] / "docs/images"


def take(map_dir: Path, folder: Path) -> None:
    graph = read_graph(map_dir)
    table = next(item.id for item in graph.objects.values() if item.label.endswith("table"))
    start, *_, end = graph.rooms
    views = {"3d": f"view=3d&object={table}", "plan": f"room={end}&start={start}"}
    with sync_playwright() as playwright, tempfile.NamedTemporaryFile(suffix=".html") as file:
        Path(file.name).write_text(render_page(graph, map_dir, "demo-map"), encoding="utf-8")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, address in views.items():
            page = browser.new_page(viewport={"width": 1500, "height": 760})
            page.goto(f"{Path(file.name).as_uri()}#{address}")
            page.wait_for_timeout(1000)
            page.screenshot(path=folder / f"{name}.jpg", quality=88)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.page_pictures", description=__doc__)
    parser.add_argument("map", type=Path)
    take(parser.parse_args().map, IMAGES)
