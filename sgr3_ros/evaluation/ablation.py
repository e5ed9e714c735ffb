"""Maps and scores every scan of a split under each variant of the method."""

from __future__ import annotations

import fcntl
import hashlib
import json
import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sgr3_ros.core.errors import InputError, Sgr3Error, StoreError, UnavailableError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.evaluation.ablation_report import write_report
from sgr3_ros.evaluation.ablation_results import (
    Protocol,
    Result,
    read_result,
    result_file,
    write_result,
)
from sgr3_ros.evaluation.scoring import Judge, describe_truth, score_graph, timing
from sgr3_ros.evaluation.tally import Tally, pool
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.evaluation.variants import VARIANTS
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.retrieval.manifest import read_manifest
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording

log = logging.getLogger(__name__)

_MACHINE_KEYS = (".device", "runtime.threads", "vlm.url", "vlm.timeout_s", "vlm.retries")
"""Settings in which shards may differ."""
_NOT_THE_SCAN = (InputError, UnavailableError, StoreError)
"""Once a scan has been read, these would strike the next one too."""
_MAPPED = "mapped.json"


@dataclass(frozen=True)
class Ablation:
    truths: Sequence[Truth]
    variants: Sequence[str]
    settings: Settings
    profile: str
    judge: Judge
    out: Path
    rgb_only: bool = False

    def run(self, shard: slice) -> list[str]:
        """Do what is left of one shard. Gives a line for each scan that failed."""
        self._check_base()
        done = self.results()
        failures = []
        truths = self.truths[shard]
        for place, truth in enumerate(truths, start=1):
            scan = truth.graph.scan
            left = [variant for variant in self.variants if scan not in done[variant]]
            if left and (failure := _broken(truth)):
                failures.append(f"{scan}: {failure}")
                continue
            for variant in left:
                log.info("Scan %d of %d, %s: %s", place, len(truths), scan, variant)
                try:
                    self._score(variant, truth)
                except Sgr3Error as error:
                    if isinstance(error, _NOT_THE_SCAN) or isinstance(
                        error.__cause__, _NOT_THE_SCAN
                    ):
                        raise
                    failures.append(f"{scan}, {variant}: {error}")
        return failures

    def report(self) -> str:
        """Write the tables and the plot for what all shards have finished. Gives the tables."""
        with _locked(self.out / ".lock"):
            return write_report(self.results(), self.protocol, len(self.truths), self.out)

    def results(self) -> dict[str, dict[str, Result]]:
        """By variant and scan."""
        protocol = self.protocol
        return {
            variant: {
                scan: result
                for scan in (truth.graph.scan for truth in self.truths)
                if (result := read_result(result_file(self.out, variant, scan), protocol))
            }
            for variant in self.variants
        }

    @cached_property
    def protocol(self) -> Protocol:
        values = json.loads(json.dumps(self.settings.flat()))
        shared = {key: value for key, value in values.items() if not key.endswith(_MACHINE_KEYS)}
        # By its scenes and not its path, which may differ between machines.
        base = hashlib.sha256(repr(sorted(self._base_scenes)).encode()).hexdigest()[:12]
        return Protocol(
            truth=describe_truth(truth.graph for truth in self.truths),
            judge=self.judge.name,
            profile=self.profile,
            settings=shared | {"retrieval.kb": base, "rgb_only": self.rgb_only},
        )

    @cached_property
    def _base_scenes(self) -> set[str]:
        kb = self.settings.retrieval.kb
        return {scene.id for scene in read_manifest(Path(kb).expanduser()).scenes} if kb else set()

    def _check_base(self) -> None:
        folder, held = self.settings.retrieval.kb, self._base_scenes
        if not folder and set(self.variants) - {"full", "no_filter"}:
            raise InputError("These ablations vary the retrieval, so they need a base: --kb DIR.")
        if leaked := [truth.graph.scan for truth in self.truths if truth.graph.scan in held]:
            raise InputError(
                f"The base {folder} holds {len(leaked)} of the scans to be scored, such as "
                f"{leaked[0]}, and would give their answers away. Build it from other rooms."
            )

    def _score(self, variant: str, truth: Truth) -> None:
        folder = self.out / "maps" / variant / truth.graph.scan
        with _locked(folder.with_name(f".{folder.name}.lock")):
            seconds = self._map(variant, truth, folder)
            score = score_graph(read_graph(folder), truth, self.judge)
            tally = pool([score.tally, timing(folder), Tally({"seconds_per_scan": (seconds, 1)})])
            write_result(
                result_file(self.out, variant, truth.graph.scan),
                Result(protocol=self.protocol, tally=tally, right_triplets=score.right_triplets),
            )

    def _map(self, variant: str, truth: Truth, folder: Path) -> float:
        """A finished map is kept, and a half-made one is begun again. Gives the seconds it took."""
        marker, wanted = folder / _MAPPED, self.protocol.settings
        if marker.is_file() and (mapped := json.loads(marker.read_bytes()))["settings"] == wanted:
            return float(mapped["seconds"])
        shutil.rmtree(folder, ignore_errors=True)
        settings = load_settings(overrides=self.settings.flat() | VARIANTS[variant].overrides)
        recording = open_recording(str(truth.folder), settings, rgb_only=self.rgb_only)
        with Pipeline(settings, folder) as pipeline:
            started = time.perf_counter()
            for frame in recording:
                pipeline.add(frame)
            pipeline.flush()
            seconds = time.perf_counter() - started
        mapped = {"version": 1, "settings": wanted, "seconds": seconds}
        write_atomically(marker, json.dumps(mapped).encode())
        return seconds


def choose_variants(names: Sequence[str], settings: Settings) -> list[str]:
    """All that the generator can do if none is named. The full method is every table's baseline."""
    if unknown := [name for name in names if name not in VARIANTS]:
        raise InputError(f"There is no variant {unknown[0]!r}. Choose from {', '.join(VARIANTS)}.")
    chosen = [name for name in VARIANTS if name == "full" or name in (names or VARIANTS)]
    generator = settings.generation.generator
    if (
        "abstraction" in chosen
        and generator != "vlm"
        and (generator != "auto" or not settings.vlm.url)
    ):
        if names:
            raise InputError("Abstraction is an extra call to the VLM. Set vlm.url.")
        log.info("Abstraction is left out: it needs the VLM generator.")
        chosen.remove("abstraction")
    return chosen


def _broken(truth: Truth) -> str:
    try:
        _ = truth.views
    except InputError as error:
        return str(error)
    return ""


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
