import re
from pathlib import Path

from sgr3_ros.core.settings import load_settings
from sgr3_ros.perception.vlm.reply import read_reply
from sgr3_ros.perception.vlm.schema import ReplyForm

DOCS = Path(__file__).parents[3] / "docs"


def test_each_variant_is_a_setting_that_departs_from_the_paper():
    page = (DOCS / "evaluation.md").read_text()
    table = page[page.index("| Variant |") :].partition("\n\n")[0]
    variants = re.findall(r"`(\w+\.\w+)=([^`]+)`", table)
    assert len(variants) >= 12
    for key, value in variants:
        assert load_settings("paper", overrides={key: value}) != load_settings("paper")


def test_the_example_reply_reads_cleanly():
    (reply,) = re.findall(r"```json\n(.*?)```", (DOCS / "vlm.md").read_text(), re.S)
    reading = read_reply(reply, ReplyForm.of(load_settings("qwen")), 2, {3})
    assert (len(reading.objects), len(reading.relations), reading.repairs) == (2, 1, {})
