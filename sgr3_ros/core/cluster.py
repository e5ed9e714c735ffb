"""Spreads jobs over a Ray cluster. A job takes JSON, and gives the files that it has written."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from sgr3_ros.core import errors
from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.files import write_atomically

Job = dict[str, Any]
Work = Callable[[Job, Path], None]
"""A function at a module's top level. It writes its result into the folder."""

_CORES = 4
"""For each job: what the models take by default."""
_RETRIES = 2
"""After a worker has died. A job that kills three is its own cause."""
_PORT = 6379
_BLOCK_BYTES = 64 << 20


def check_cluster(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    if not find_spec("ray"):
        raise InputError("--cluster needs Ray. Run ./sgr3 setup cluster, on every machine.")
    if address == "auto":
        return
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or parts.path:
            raise ValueError("give HOST:PORT, as `ray start --head` prints it, or auto")
        socket.create_connection((parts.hostname, parts.port or _PORT), timeout=5).close()
    except (OSError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from error


class Cluster:
    """This machine must be one of its nodes."""

    def __init__(self, address: str) -> None:
        check_cluster(address)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        self._ray: Any = ray
        if address != "auto" and urlsplit(f"//{address}").port is None:
            address += f":{_PORT}"
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"Cannot join the Ray cluster at {address}. Is this machine one of its nodes, with "
                f"the same Python and Ray? {str(error).splitlines()[0]}"
            ) from error
        self._lent: list[Any] = []

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        self._ray.shutdown()

    def lend(self, folder: Path) -> Job:
        """What `borrowed` needs to find a folder of this machine's, or to fetch a copy."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        files = [file for file in _files(folder) if not file.name.startswith(".")]
        sizes = {str(file.relative_to(folder)): file.stat().st_size for file in files}
        states = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        name = hashlib.sha256(repr(states).encode()).hexdigest()[:16]
        node = self._ray.get_runtime_context().get_node_id()
        options = {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}
        lender = self._ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=_RETRIES)(_Lender)
        self._lent.append(lender.options(name=name, **options).remote(str(folder), list(sizes)))
        return {"name": name, "node": node, "folder": str(folder), "sizes": sizes}

    def run(self, work: Work, jobs: Mapping[Any, Job]) -> Iterator[tuple[Any, Path | Sgr3Error]]:
        """Each job's key as it ends, with its files, which last until the next, or its failure."""
        ray, waiting = self._ray, iter(jobs.items())
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if not (cores := [node["CPU"] for node in nodes if node.get("CPU")]):
            raise InputError("The Ray cluster has no node with a CPU.")
        gpus = int(any(node.get("GPU") for node in nodes))
        # A process for each job, so that its models leave the memory with it.
        task = ray.remote(
            num_cpus=min(_CORES, *cores), num_gpus=gpus, max_retries=_RETRIES, max_calls=1
        )(_perform)
        running: dict[Any, Any] = {}
        while True:
            for key, job in islice(waiting, int(sum(cores)) + 1 - len(running)):
                running[task.remote(work, json.dumps(job))] = key
            if not running:
                return
            (ended,), _ = ray.wait(list(running))
            with TemporaryDirectory() as folder:
                yield running.pop(ended), self._received(ended, Path(folder))

    def _received(self, ended: Any, folder: Path) -> Path | Sgr3Error:
        try:
            files, failure = self._ray.get(ended)
        except self._ray.exceptions.RayError as error:
            return Sgr3Error(f"Its worker failed: {str(error).strip().splitlines()[-1]}")
        if failure:
            kind: type[Sgr3Error] = getattr(errors, failure[0], Sgr3Error)
            return kind(failure[1])
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder


def borrowed(loan: Job, cache: Path) -> Path:
    """In a job: the folder that `Cluster.lend` has lent. A machine fetches it once."""
    import ray

    if ray.get_runtime_context().get_node_id() == loan["node"]:
        return Path(loan["folder"])
    copy = cache / str(loan["name"])
    copy.mkdir(parents=True, exist_ok=True)
    with FileLock(copy / ".borrowing"):
        lender: Any = ray.get_actor(loan["name"])
        for name, size in loan["sizes"].items():
            if not (copy / name).exists():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                blocks = (lender.read.remote(name, at) for at in range(0, size, _BLOCK_BYTES))
                write_atomically(copy / name, b"".join(ray.get(block) for block in blocks))
    return copy


class _Lender:
    def __init__(self, folder: str, names: list[str]) -> None:
        self._files = {name: Path(folder, name) for name in names}

    def read(self, name: str, start: int) -> bytes:
        with self._files[name].open("rb") as file:
            file.seek(start)
            return file.read(_BLOCK_BYTES)


def _perform(work: Work, job: str) -> tuple[dict[str, bytes], tuple[str, str] | None]:
    with TemporaryDirectory() as folder:
        try:
            work(json.loads(job), Path(folder))
        except Sgr3Error as error:
            return {}, (type(error).__name__, f"On {socket.gethostname()}: {error}")
        return {str(f.relative_to(folder)): f.read_bytes() for f in _files(Path(folder))}, None


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())
