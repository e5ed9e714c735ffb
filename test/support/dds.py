"""Keeps a test's DDS traffic on this machine, and apart from every other run's."""

import contextlib
import fcntl
import os
import random
import tempfile
from pathlib import Path
from unittest import mock

_DOMAINS = range(1, 70)


@contextlib.contextmanager
def isolated_dds():
    """Within the block, this process and its children have a domain and a ROS_HOME of their own,
    and talk through shared memory alone."""
    with _free_domain() as domain, tempfile.TemporaryDirectory() as home:
        variables = {
            "ROS_DOMAIN_ID": str(domain),
            "ROS_HOME": home,
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
            "FASTDDS_BUILTIN_TRANSPORTS": "SHM",
            "FASTDDS_DEFAULT_PROFILES_FILE": str(Path(__file__).with_name("shared_memory.xml")),
            "ROS_PYTHON_CHECK_FIELDS": "1",
        }
        with mock.patch.dict(os.environ, variables):
            yield domain


@contextlib.contextmanager
def _free_domain():
    for domain in random.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
        with Path(tempfile.gettempdir(), f"sgr3-test-{os.getuid()}-{domain}.lock").open(
            "w"
        ) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield domain
            return
    raise RuntimeError("every test domain is taken")
