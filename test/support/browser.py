"""A real Chromium, used as a person would: by keys, and by clicks at places on the screen."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def new_page(browser, width=1400, **options):
    """No script on it may fail."""
    page = browser.new_page(viewport={"width": width, "height": 850}, **options)
    page.set_default_timeout(30_000)
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error.message))
    yield page
    page.close()
    assert trouble == []


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def on_plan(page, x, y):
    """The place on the canvas of a point of the floor plan."""
    settle(page)
    return dict(zip("xy", page.evaluate("(p) => toScreen(onPlan(p))", [x, y]), strict=True))


def on_canvas(page, *ids):
    """The place of one object, or that half way between two."""
    settle(page)
    script = "(ids) => toScreen(middleOf(ids.map((id) => scene.byObject.get(id).middle)))"
    return dict(zip("xy", page.evaluate(script, ids), strict=True))


def in_space(page, *point):
    """The place on the canvas of a point of the 3D view."""
    settle(page)
    return dict(zip("xy", page.evaluate("(p) => project(p)", point), strict=True))


def search(page, text):
    page.click("#search")
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def listed(page):
    return page.locator("#objects .name")
