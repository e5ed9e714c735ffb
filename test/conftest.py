from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the heavy suites")
    parser.addoption("--fast", action="store_true", help="leave out what is marked slow")


def pytest_ignore_collect(collection_path, config):
    return (config.getoption("--fast") and collection_path.name == "ros") or None


def pytest_collection_modifyitems(config, items):
    left_out = set() if config.getoption("--all") else {"heavy"}
    left_out |= {"slow", "gpu"} if config.getoption("--fast") else set()
    unwanted = {item for item in items if left_out & {mark.name for mark in item.iter_markers()}}
    config.hook.pytest_deselected(items=list(unwanted))
    # The longest files first, so that the two workers end together.
    long = {item.path for item in items if item.get_closest_marker("heavy")}
    wanted = (item for item in items if item not in unwanted)
    items[:] = sorted(wanted, key=lambda i: (i.path not in long, i.path.parent.name != "ros"))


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
