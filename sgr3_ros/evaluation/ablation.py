"""Maps and scores every scan of a split under each variant of the method."""

from __future__ import annotations

import fcntl
import hashlib
import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter

from sgr3_ros.core.cluster import Cluster, Job, borrowed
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
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.models.cache import cache_dir
from sgr3_ros.retrieval.manifest import read_manifest
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording

_MACHINE_KEYS = (".device", "runtime.threads", "vlm.url", "vlm.timeout_s", "vlm.retries")
"""Settings in which shards may differ."""
_NOT_THE_SCAN = (InputError, UnavailableError, StoreError)
"""Once a scan has been read, these would strike the next one too."""
_MAPPED = "mapped.json"
_TRUTH = TypeAdapter(Truth)

Step = tuple[str, str]
"""A scan, and a variant or another system."""


@dataclass(frozen=True)
class Ablation:
    truths: Sequence[Truth]
    variants: Sequence[str]
    settings: Settings
    profile: str
    judge: Judge
    out: Path
    rgb_only: bool = False
    others: Mapping[str, Path] = field(default_factory=dict)
    """Other systems' folders of graphs, by name."""

    def run(
        self,
        shard: slice,
        on_progress: Callable[[int, int, str], None] = lambda done, total, remark: None,
        cluster: Cluster | None = None,
    ) -> list[str]:
        """Do what is left of one shard. Gives a line for each scan that failed."""
        self._check_base()
        done, truths = self.results(), {truth.graph.scan: truth for truth in self.truths[shard]}
        left = [(scan, row) for scan in truths for row in done if scan not in done[row]]
        maps = [(scan, row) for scan, row in left if row in self.variants] if cluster else []
        outcomes = chain(
            self._on_cluster(cluster, maps, truths) if cluster and maps else (),
            ((step, self._attempt(step[1], truths[step[0]])) for step in left if step not in maps),
        )
        failures: dict[tuple[str, str], list[str]] = defaultdict(list)
        on_progress(0, len(left), "")
        for count, ((scan, row), error) in enumerate(outcomes, start=1):
            if isinstance(error, _NOT_THE_SCAN):
                raise error
            if error:
                failures[scan, str(error)].append(row)
            on_progress(count, len(left), f"the last was {row} of {scan}")
        return [f"{scan} ({', '.join(rows)}): {why}" for (scan, why), rows in failures.items()]

    def report(self) -> str:
        """Write the tables and the plot for what all shards have finished. Gives the tables."""
        with _locked(self.out / ".lock"):
            results, total = self.results(), len(self.truths)
            return write_report(results, self.protocol, total, self._conditions(), self.out)

    def results(self) -> dict[str, dict[str, Result]]:
        """By variant or other system, and by scan."""
        found: dict[str, dict[str, Result]] = {row: {} for row in (*self.variants, *self.others)}
        for row, scan in product(found, (truth.graph.scan for truth in self.truths)):
            if result := read_result(self._result_file(row, scan), self.protocol):
                found[row][scan] = result
        return found

    @cached_property
    def protocol(self) -> Protocol:
        values = json.loads(json.dumps(self.settings.flat()))
        shared = {key: value for key, value in values.items() if not key.endswith(_MACHINE_KEYS)}
        # By its scenes and not its path, which may differ between machines.
        base = hashlib.sha256(repr(sorted(self._base_scenes.items())).encode()).hexdigest()[:12]
        return Protocol(
            truth=describe_truth(truth.graph for truth in self.truths),
            judge=self.judge.name,
            profile=self.profile,
            settings=shared | {"retrieval.kb": base, "rgb_only": self.rgb_only},
        )

    @cached_property
    def _base_scenes(self) -> dict[str, int]:
        """How many frames each has."""
        kb = self.settings.retrieval.kb
        return {s.id: s.frames for s in read_manifest(Path(kb).expanduser()).scenes} if kb else {}

    def _conditions(self) -> str:
        settings, scenes = self.settings, self._base_scenes
        models = {
            "embedded": "this project's embedded models, and not by a VLM",
            "vlm": f"the VLM {settings.vlm.model or 'that was served'}",
        }
        return (
            f"The graphs were written by {models.get(settings.generator, settings.generator)}. Key "
            f"frames were chosen with {Path(settings.keyframes.checkpoint).name or 'a plug-in'}. "
            f"The knowledge base holds {sum(scenes.values()):,} frames of {len(scenes):,} scans; "
            "3DSSG has 1,178 for training, and 157 for validation."
        )

    def _check_base(self) -> None:
        folder, held = self.settings.retrieval.kb, self._base_scenes
        if not folder and set(self.variants) - {"full", "no_filter", "only_qwen"}:
            raise InputError("These ablations vary the retrieval, so they need a base: --kb DIR.")
        if leaked := [truth.graph.scan for truth in self.truths if truth.graph.scan in held]:
            raise InputError(
                f"The base {folder} holds {len(leaked)} of the scans to be scored, such as "
                f"{leaked[0]}, and would give their answers away. Build it from other rooms."
            )

    def _result_file(self, row: str, scan: str) -> Path:
        if row not in self.others:
            return result_file(self.out, row, scan)
        content = b""  # it is kept by its graph, so that a new graph is judged anew
        with suppress(InputError):
            content = graph_file(self.others[row], scan).read_bytes()
        return result_file(self.out, f"other-{hashlib.sha256(content).hexdigest()[:16]}", scan)

    def _attempt(self, row: str, truth: Truth) -> Sgr3Error | None:
        """A fault of the scan, or of another system's graph, is a plain `Sgr3Error`."""
        scan = truth.graph.scan
        try:
            _ = truth.views
            other = read_graph(graph_file(self.others[row], scan)) if row in self.others else None
            if other:
                self._score(row, truth, other, Tally())
                return None
        except InputError as error:
            return Sgr3Error(str(error))
        except Sgr3Error as error:
            return error
        folder = self.out / "maps" / row / scan
        try:
            with _locked(folder.with_name(f".{folder.name}.lock")):
                cost = self._map(row, truth, folder)
                self._score(row, truth, read_graph(folder), pool([timing(folder), cost]))
        except Sgr3Error as error:
            cause = error.__cause__
            return type(cause)(str(error)) if isinstance(cause, _NOT_THE_SCAN) else error
        return None

    def _score(self, row: str, truth: Truth, graph: SceneGraph, times: Tally) -> None:
        score = score_graph(graph, truth, self.judge)
        tally = pool([score.tally, times])
        write_result(
            self._result_file(row, truth.graph.scan),
            Result(protocol=self.protocol, tally=tally, right_triplets=score.right_triplets),
        )

    def _on_cluster(
        self, cluster: Cluster, steps: Sequence[Step], truths: Mapping[str, Truth]
    ) -> Iterator[tuple[Step, Sgr3Error | None]]:
        """Each result and `graph.json` comes back. The maps' pictures do not."""
        kb = self.settings.retrieval.kb
        common = {
            "kb": cluster.lend(Path(kb).expanduser()) if kb else None,
            "settings": self.settings.flat(),
            "judge": [self.judge.kind, self.judge.settings.flat()],
            "rgb_only": self.rgb_only,
        }
        jobs = {
            (scan, row): common
            | {"variant": row, "truth": _TRUTH.dump_python(truths[scan], mode="json")}
            for scan, row in steps
        }
        for (scan, row), made in cluster.run(_map_and_score, jobs):
            if isinstance(made, Path):
                result = Result.model_validate_json((made / "result.json").read_bytes())
                if result.protocol.judge != self.judge.name:
                    raise InputError(f"A worker's judge is another: {result.protocol.judge}.")
                (folder := self.out / "maps" / row / scan).mkdir(parents=True, exist_ok=True)
                write_atomically(folder / "graph.json", (made / "graph.json").read_bytes())
                result.protocol = self.protocol  # a worker knows of one scan only
                write_result(self._result_file(row, scan), result)
            yield (scan, row), None if isinstance(made, Path) else made

    def _map(self, variant: str, truth: Truth, folder: Path) -> Tally:
        """A finished map is kept, and a half-made one is begun again. Gives what it took."""
        marker, wanted = folder / _MAPPED, self.protocol.settings
        if (
            not marker.is_file()
            or (mapped := json.loads(marker.read_bytes()))["settings"] != wanted
        ):
            shutil.rmtree(folder, ignore_errors=True)
            settings = load_settings(overrides=self.settings.flat() | VARIANTS[variant].overrides)
            recording = open_recording(str(truth.folder), settings, rgb_only=self.rgb_only)
            with closing(Pipeline(settings, folder)) as pipeline:
                started = time.perf_counter()
                for frame in recording:
                    pipeline.add(frame)
                pipeline.finish()
                # A model's nonsense lowers its score. Skipping the scan for it would raise that.
                unanswered = len(pipeline.mapper.set_aside)
                if unanswered > pipeline.mapper.counts.get("unusable_replies", 0):
                    raise Sgr3Error(pipeline.mapper.missing())
            mapped = {"version": 1, "settings": wanted, "unanswered": unanswered}
            mapped["seconds"] = time.perf_counter() - started
            write_atomically(marker, json.dumps(mapped).encode())
        return Tally(
            {
                "seconds_per_scan": (mapped["seconds"], 1),
                "unanswered_per_scan": (mapped.get("unanswered", 0), 1),
            }
        )


def _map_and_score(job: Job, folder: Path) -> None:
    """On a worker."""
    kb = {"retrieval.kb": str(borrowed(job["kb"], cache_dir() / "borrowed"))} if job["kb"] else {}
    settings, truth = (
        load_settings(overrides=job["settings"] | kb),
        _TRUTH.validate_python(job["truth"]),
    )
    judge = Judge(job["judge"][0], load_settings(overrides=job["judge"][1]))
    variant, scan = job["variant"], truth.graph.scan
    with TemporaryDirectory() as scratch:
        out = Path(scratch)
        ablation = Ablation([truth], [variant], settings, "", judge, out, job["rgb_only"])
        if failures := ablation.run(slice(None)):
            raise Sgr3Error(failures[0].partition("): ")[2])
        shutil.move(result_file(out, variant, scan), folder / "result.json")
        shutil.move(out / "maps" / variant / scan / "graph.json", folder)


def graph_file(folder: Path, scan: str) -> Path:
    """Another system's graph of a scan."""
    for file in (folder / scan / "graph.json", folder / f"{scan}.json"):
        if file.is_file():
            return file
    raise InputError(f"{folder} has neither {scan}/graph.json nor {scan}.json.")


def choose_variants(names: Sequence[str], settings: Settings) -> list[str]:
    """All that the generator can do if none is named. The full method is every table's baseline."""
    if unknown := [name for name in names if name not in VARIANTS]:
        raise InputError(f"There is no variant {unknown[0]!r}. Choose from {', '.join(VARIANTS)}.")
    able = [name for name, v in VARIANTS.items() if settings.generator == "vlm" or not v.needs_vlm]
    if unable := [name for name in names if name not in able]:
        raise InputError(f"The variant {unable[0]} needs the VLM as the generator. Set vlm.url.")
    return [name for name in able if name == "full" or name in (names or able)]


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
