import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from sgr3_ros.retrieval.manifest import read_manifest


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces needs root")
def test_a_real_ray_cluster_builds_and_maps_though_workers_are_killed(tmp_path):
    (kills := tmp_path / "kills").mkdir()
    # With its own process ids, so that all of Ray ends with the script.
    alone = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c"]
    alone += ['ip link set lo up && exec "$@"', "sh"]
    with tempfile.TemporaryDirectory() as short:  # a socket's path is limited
        variables = {
            "KILLS": str(kills),
            "PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[1:3])),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": short,
            "RAY_USAGE_STATS_ENABLED": "0",
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
        }
        command = [*alone, sys.executable, "-m", "support.on_a_cluster", tmp_path]
        done = subprocess.run(
            command,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    assert {file.name for file in kills.iterdir()} == {"encoding", "mapping"}
    assert {scene.id for scene in read_manifest(tmp_path / "out/kb").scenes} == {"a", "b"}
    assert list(tmp_path.glob("cache/sgr3/borrowed/*/base.json"))
    result = json.loads((tmp_path / "out/figures.json").read_text())
    assert result["scans"] == ["x", "y"] and result["figures"]["full"]["relation_recall@1"] == 1
    assert (tmp_path / "out/maps/full/y/graph.json").exists()
