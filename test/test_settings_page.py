from sgr3_ros.core.settings import Settings
from tools.settings_page import PAGE, render


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == render(), "run python -m tools.settings_page"


def test_every_setting_has_a_row_with_a_meaning():
    rows = [line.split(" | ") for line in render().splitlines() if line.startswith("| `")]
    assert [row[0].strip("| `") for row in rows] == list(Settings().flat())
    assert [row[0] for row in rows if not row[-1].strip("| ")] == []
