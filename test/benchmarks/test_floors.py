"""The floors that CI has time for. `python -m benchmarks.quality.floors` checks all."""

import pytest

from benchmarks.quality.bench import Bench
from benchmarks.quality.floors import held_to_floors
from sgr3_ros.core.settings import Settings

RENDERED = [
    pytest.param(name, marks=pytest.mark.heavy) for name in ("living colour", "living depth")
]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kitchen colour", "kitchen depth", *RENDERED])
def test_no_score_falls_below_its_floor(data, tmp_path, name):
    figures = held_to_floors(name, Bench(Settings(), data, tmp_path, "tuning", kb="none"))
    assert [f"{f.name} {f.target}: {f}" for f in figures if f.is_short] == []
