"""Runs `sgr3 eval paper` on a Ray cluster of two nodes, in which workers are killed.

It is started in a network namespace that has only loopback.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
from support import long_scan
from support.scripted_vlm import ScriptedVlm
from support.stages import PixelEncoder

ADDRESS = "127.0.0.1:6379"


class DyingEncoder(PixelEncoder):
    """The first worker that uses it is killed."""

    def encode(self, images):
        if not (mark := Path(os.environ["KILLS"], "encoding")).exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().encode(images)


def main(folder):
    oracle, mark = long_scan.Oracle(), Path(os.environ["KILLS"], "mapping")

    def script(asked):
        if asked.known and not mark.exists():
            for process in psutil.process_iter(["cmdline"]):
                # It sees only the processes of its own namespace.
                if "ray::_perform" in " ".join(process.info["cmdline"] or ()):
                    process.kill()
                    mark.touch()
        return oracle(asked)

    programs = Path(sys.executable).parent
    start = [programs / "ray", "start", "--disable-usage-stats", "--node-ip-address=127.0.0.1"]
    start += [f"--object-store-memory={100 << 20}"]
    head = [
        "--head",
        "--num-cpus=0",
        "--include-dashboard=false",
        f"--temp-dir={os.environ['RAY_TMPDIR']}",
    ]
    subprocess.run([*start, *head], check=True)
    subprocess.run([*start, f"--address={ADDRESS}", "--num-cpus=1"], check=True)
    with ScriptedVlm(script, models=[long_scan.MODEL]) as server:
        values = (*long_scan.SCRIPTED, f"vlm.url={server.url}")
        values += ("retrieval.encoder=support.on_a_cluster:DyingEncoder",)
        common = [*(f"--set={value}" for value in values), "--cluster", ADDRESS, "--profile=paper"]
        scans, out = long_scan.write_download(folder), folder / "out"
        graphs = folder / "3DSSG_subset/relationships_train.json"
        for command in (
            ["kb", "build", scans, "--graphs", graphs, "--kb", out / "kb"],
            ["eval", "paper", scans, "--out", out, "--variant", "full"],
        ):
            subprocess.run([sys.executable, "-m", "sgr3_ros", *command, *common], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
