"""Takes the manual's pictures: python -m tools.page_pictures ROOM DEMO

ROOM is a map of a rendered room with depth, and DEMO the one that `sgr3 demo` left.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.viz.html_page import render_page

IMAGES = Path(__file__).parents[1] / "docs/images"


def take(room: Path, demo: Path, folder: Path) -> None:
    table = next(o.id for o in read_graph(room).objects.values() if o.label.endswith("table"))
    start, *_, end = read_graph(demo).rooms
    views = {"3d": (room, f"view=3d&object={table}"), "plan": (demo, f"room={end}&start={start}")}
    with sync_playwright() as playwright, tempfile.NamedTemporaryFile(suffix=".html") as file:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (map_dir, address) in views.items():
            html = render_page(read_graph(map_dir), map_dir, map_dir.name)
            Path(file.name).write_text(html, encoding="utf-8")
            page = browser.new_page(viewport={"width": 1500, "height": 760})
            page.goto(f"{Path(file.name).as_uri()}#{address}")
            page.wait_for_timeout(1000)
            page.screenshot(path=folder / f"{name}.jpg", quality=88)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.page_pictures", description=__doc__)
    parser.add_argument("room", type=Path)
    parser.add_argument("demo", type=Path)
    take(**vars(parser.parse_args()), folder=IMAGES)
