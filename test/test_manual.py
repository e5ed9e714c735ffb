"""The manual's links lead somewhere, and it names every command and launch argument."""

import re
from pathlib import Path

import pytest

from sgr3_ros.ros.description import ARGUMENTS

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def anchors(text):
    titles = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(PAGES[target]), f"{name}#{anchor}"


def test_every_command_and_launch_argument_is_named():
    files = (ROOT / "sgr3_ros/cli/commands").glob("[a-z]*.py")
    names = [f"sgr3 {file.stem.replace('evaluate', 'eval')}" for file in files]
    names += [f"`{name}`" for name in ARGUMENTS]
    assert [name for name in names if not any(name in text for text in PAGES.values())] == []
