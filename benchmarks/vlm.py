"""The VLM's tokens for a window, and the gain from windows in flight. No VLM runs here.

Tokens: the rendered rooms are mapped, one after another, into one map, through the real generator
and a scripted server whose replies come from the truth. The baseline says the same things as a
model does unasked: indented, with long keys, a record for each relation and a box in every image.
Text is counted with SmolVLM's tokenizer, which like Qwen's spends a token on each digit.
"""

from __future__ import annotations

import json
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.quality.simulated import SimulatedVlm
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Known, KnownObject, Observation
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.perception.vlm import VlmGenerator
from sgr3_ros.perception.vlm.schema import BOX_SCALE, ReplyForm
from sgr3_ros.runtime.offline import Pipeline, map_recording
from sgr3_ros.sources import open_recording
from tools.rooms import default_root, make_rooms

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.scripted_vlm import ScriptedVlm
from support.world import World, world_settings

Row = tuple[str, str, str, str]

TOKENIZER = "HuggingFaceTB/SmolVLM-500M-Instruct"
DESCRIPTION = "light brown, wooden"
"""The truth has no descriptions, so each object gets this, in both forms."""
DELAY_S, WINDOWS = 1.0, 16


class Counted:
    """A generator that has the scripted server tell the truth, and counts what passes."""

    def __init__(self, settings: Settings, server: ScriptedVlm) -> None:
        self.simulated: SimulatedVlm
        self.pipeline: Pipeline
        self.tokens: dict[str, list[int]] = defaultdict(list)
        self._server, self._form = server, ReplyForm.of(settings)
        self._generator = VlmGenerator(settings)
        self._tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json"))

    def observe(self, window: Window, known: Known) -> Observation:
        seen, vlm = self.simulated.observe(window, known), self._form.settings
        seen = replace(seen, objects=seen.objects[: vlm.max_objects])
        relations = [
            (r.subject + 1, r.predicate, r.object + 1)
            for r in seen.relations
            if r.predicate in self._form.predicates and max(r.subject, r.object) < vlm.max_objects
        ][: vlm.max_relations]
        reply = _compact(seen, relations, vlm.max_boxes)
        self._count("reply", reply)
        self._count("reply with every box", _compact(seen, relations, len(window.keyframes)))
        self._count("verbose reply", _verbose(seen, relations))
        self._server.script = [reply]
        for name, told in (("whole prompt", _whole(self.pipeline.graph)), ("prompt", known)):
            observation = self._generator.observe(window, told)
            self._count(name, self._server.requests.pop().text)
        return observation

    def _count(self, name: str, text: str) -> None:
        self.tokens[name].append(len(self._tokenizer.encode(text, add_special_tokens=False)))


def measure() -> list[Row]:
    return [*token_rows(make_rooms("reporting")), in_flight_row()]


def token_rows(scans: Sequence[Path]) -> list[Row]:
    with ScriptedVlm(context=10**6) as server, tempfile.TemporaryDirectory() as folder:
        size = load_settings("qwen").windows.size
        overrides = {"vlm.url": server.url, "windows.size": size, "windows.wait_s": 0}
        settings = load_settings(overrides=overrides | {"retrieval.encoder": "none"})
        counted = Counted(settings, server)
        with Pipeline(settings, folder, counted) as pipeline:
            counted.pipeline = pipeline
            for scan in scans:
                truth = Truth.of(scan, default_root() / "3DSSG")
                counted.simulated = SimulatedVlm(truth, lambda: pipeline.graph)
                for frame in open_recording(scan, settings, rgb_only=True):
                    pipeline.add(frame)
                pipeline.flush()
    tokens, verbose = counted.tokens, mean(counted.tokens["verbose reply"])
    rows = [
        (what, f"{verbose:.0f}", f"{(ours := mean(tokens[name])):.0f}", f"{ours / verbose:.2f}×")
        for name, what in (
            ("reply", "VLM tokens generated per window (replies from the truth)"),
            ("reply with every box", "The same, with a box in every image"),
        )
    ]
    quarter = len(tokens["prompt"]) // 4
    whole, ours = (
        [mean(tokens[name][quarter : 2 * quarter]), mean(tokens[name][-quarter:])]
        for name in ("whole prompt", "prompt")
    )
    what = f"Prompt text tokens, second and last quarter of {len(scans)} rooms in one map"
    sizes = [f"{early:.0f} → {late:.0f}" for early, late in (whole, ours)]
    return [*rows, (what, sizes[0], sizes[1], f"grows {ours[1] / ours[0]:.2f}×")]


def in_flight_row() -> Row:
    frames = [World([], seed=seed).frame(0) for seed in range(WINDOWS)]
    several, seconds = load_settings("qwen").generation.in_flight, []
    for in_flight in (1, several):
        with ScriptedVlm(delay_s=DELAY_S) as server, tempfile.TemporaryDirectory() as folder:
            settings = world_settings(
                vlm__url=server.url,
                keyframes__threshold=1,
                windows__size=1,
                generation__in_flight=in_flight,
            )
            started = time.perf_counter()
            map_recording(frames, settings, folder)
            seconds.append(time.perf_counter() - started)
    what = f"{WINDOWS} windows, 1 and {several} in flight (scripted server, {DELAY_S:g} s each)"
    return what, f"{seconds[0]:.1f} s", f"{seconds[1]:.1f} s", f"{seconds[0] / seconds[1]:.1f}×"


def _compact(seen: Observation, relations: list[tuple[int, str, int]], max_boxes: int) -> str:
    """Without spaces, as the server of `sgr3 serve` enforces."""
    objects = [
        {"n": n, "label": o.label, "desc": DESCRIPTION}
        | {"boxes": _boxes(o.boxes, "img")[:max_boxes], "known": o.known_id}
        for n, o in enumerate(seen.objects, 1)
    ]
    lines = [" ".join(map(str, relation)) for relation in relations]
    return json.dumps({"objects": objects, "relations": lines}, separators=(",", ":"))


def _verbose(seen: Observation, relations: list[tuple[int, str, int]]) -> str:
    objects = [
        {"id": n, "label": o.label, "description": DESCRIPTION}
        | {"boxes": _boxes(o.boxes, "image"), "known_id": o.known_id}
        for n, o in enumerate(seen.objects, 1)
    ]
    records = [{"subject": s, "predicate": p, "object": o} for s, p, o in relations]
    text = json.dumps({"objects": objects, "relations": records}, indent=2)
    # No model gives each of a box's numbers a line of its own.
    return re.sub(r"\[([\d,\s]+)\]", lambda box: f"[{' '.join(box[1].split())}]", text)


def _boxes(boxes: Any, key: str) -> list[dict[str, Any]]:
    largest_first = sorted(boxes.items(), key=lambda b: (b[1][0] - b[1][2]) * (b[1][3] - b[1][1]))
    return [
        {key: place + 1, "bbox_2d": [round(side * BOX_SCALE) for side in box]}
        for place, box in largest_first
    ]


def _whole(graph: SceneGraph) -> Known:
    objects, relations = graph.objects.values(), graph.relations.values()
    return Known(
        objects=tuple(
            KnownObject(id=o.id, label=o.label, description=o.description) for o in objects
        ),
        relations=tuple((r.subject_id, r.predicate, r.object_id) for r in relations),
    )


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
