import pytest

from benchmarks.soak import soak


@pytest.mark.slow
def test_revisiting_one_building_does_not_grow_the_map():
    """A short form of benchmarks/soak.py, with scripted encoders."""
    half, end = soak(frames=360, buffer=10, laps=6, fusion__max_sightings=8)
    assert end.objects == half.objects == 12
    assert end.disk < 1.1 * half.disk
    assert end.keyframes < 1.1 * half.keyframes
    assert end.memory < 1.1 * half.memory
