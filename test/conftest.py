from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the heavy suites")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("heavy")])
        items[:] = [i for i in items if not i.get_closest_marker("heavy")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def data():
    """The folder of real footage, which may not be redistributed."""
    if not DATA.is_dir():
        pytest.skip("needs the real footage in ../shared/data")
    return DATA
