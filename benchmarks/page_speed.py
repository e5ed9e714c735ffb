"""How fast the page of a large map opens and searches: python -m benchmarks.page_speed

Times are the CPU time of Chromium's main thread, beside those of a map of 25 objects.
"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from benchmarks.query_speed import block_of_flats
from sgr3_ros.viz.html_page import render_page

_PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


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


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for view in ("plan", "graph"):
            small, large = (seconds_for(chromium, count, view) for count in (25, 2000))
            for what, a, b in zip(("opens (3 s)", "searches (0.2 s)"), small, large, strict=True):
                figures = f"25 objects: {a:.2f} s | {b:.2f} s | {b / a:.1f}× as long"
                print(f"The {view} of 2,000 objects {what} | {figures}")
