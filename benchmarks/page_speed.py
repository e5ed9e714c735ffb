"""How fast the page of a large map opens and searches: python -m benchmarks.page_speed [MAP]

Times are the CPU time of Chromium's main thread, beside those of a map of 25 objects. Given a
map, it times the 3D view of that, and of ten copies side by side, by the clock.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from benchmarks.query_speed import block_of_flats
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.saved.volume import Cloud, StoredVolume
from sgr3_ros.viz.html_page import render_page

_PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_TURNING = """async () => {
  const times = [];
  for (let last = performance.now(); times.length < 80; last += times.at(-1)) {
    move(8, 0);
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - last);
  }
  return times;
}"""


def seconds_for(browser: Browser, count: int, view: str) -> tuple[float, float]:
    """To open the page, and for the slowest key of a search."""
    graph, page = block_of_flats(count), browser.new_page()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "keyframes").mkdir()
        for keyframe in graph.keyframes.values():
            Image.effect_noise((640, 480), 40).save(folder / keyframe.image)
        (folder / "page.html").write_text(render_page(graph, folder, "flats"))
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent() -> float:
            page.evaluate(_PAINTED)
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        page.goto(f"{(folder / 'page.html').as_uri()}#view={view}")
        opening, keys = spent(), []
    page.focus("#search")
    for key in "red mugs":
        before = spent()
        page.keyboard.type(key)
        keys.append(spent() - before)
    assert page.inner_text("#found") == f"{count // 25} of {count} objects"
    page.close()
    return opening, max(keys)


def tiled(graph: SceneGraph, cloud: Cloud, copies: int) -> tuple[SceneGraph, Cloud]:
    """Copies share their pictures' files, but the page holds each copy's own."""
    pitch_m, parts = np.ptp(cloud.points, axis=0) + 1, []
    tables: dict[str, dict] = {
        n: {} for n in ("objects", "relations", "keyframes", "rooms", "doorways")
    }
    for copy in range(copies):
        shift, more = pitch_m * (copy % 4, copy // 4, 0), 100_000 * copy

        def moved(point, shift=shift):
            return point and tuple((shift + point).tolist())

        changes = {
            "objects": lambda o, more=more: {
                "position": moved(o.position),
                "room_id": o.room_id and o.room_id + more,
                "sightings": tuple(replace(s, keyframe=s.keyframe + more) for s in o.sightings),
            },
            "relations": lambda r, more=more: {
                "subject_id": r.subject_id + more,
                "object_id": r.object_id + more,
            },
            "keyframes": lambda k, copy=copy: {
                "pose": k.pose and replace(k.pose, position=moved(k.pose.position)),
                "session": copy,
            },
            "rooms": lambda r, more=more: {
                "outline": r.outline and tuple(map(moved, r.outline)),
                "neighbours": tuple(key + more for key in r.neighbours),
            },
            "doorways": lambda d, more=more: {
                "position": moved(d.position),
                "rooms": tuple(key + more for key in d.rooms),
            },
        }
        for name, table in tables.items():
            for key, item in getattr(graph, name).items():
                table[key + more] = replace(item, id=key + more, **changes[name](item))
        parts.append(cloud._replace(points=cloud.points + shift))
    return replace(graph, **tables), Cloud(*map(np.concatenate, zip(*parts, strict=True)))


def in_3d(browser: Browser, folder: Path, copies: int) -> str:
    graph = read_graph(folder)
    graph, cloud = tiled(graph, StoredVolume(graph, folder).cloud(0.03), copies)
    with mock.patch.object(StoredVolume, "cloud", return_value=cloud):
        html = render_page(graph, folder, "copies")
    page = browser.new_page(viewport={"width": 1400, "height": 850})
    with tempfile.NamedTemporaryFile(suffix=".html") as file:
        Path(file.name).write_text(html, encoding="utf-8")
        started = time.perf_counter()
        page.goto(f"{Path(file.name).as_uri()}#view=3d")
        page.wait_for_function("space.points")
        page.evaluate(_PAINTED)
        opening_s = time.perf_counter() - started
    frames_ms = page.evaluate(_TURNING)[20:]
    page.close()
    size = f"{len(graph.objects):,} objects, {len(html) / 1e6:.1f} MB"
    speed = f"opens in {opening_s:.1f} s | turns at {1000 / np.mean(frames_ms):.0f} Hz"
    return f"{copies} × the map in 3D | {size} | {speed}"


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for copies in (1, 10) if sys.argv[1:] else ():
            print(in_3d(chromium, Path(sys.argv[1]), copies))
        for view in () if sys.argv[1:] else ("plan", "graph"):
            small, large = (seconds_for(chromium, count, view) for count in (25, 2000))
            for what, a, b in zip(("opens (3 s)", "searches (0.2 s)"), small, large, strict=True):
                figures = f"25 objects: {a:.2f} s | {b:.2f} s | {b / a:.1f}× as long"
                print(f"The {view} of 2,000 objects {what} | {figures}")
