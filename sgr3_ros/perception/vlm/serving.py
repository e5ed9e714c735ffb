"""Chooses a Qwen3-VL that fits the cards, and the command that starts vLLM with it."""

from __future__ import annotations

import json
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.cache import cache_dir

log = logging.getLogger(__name__)

VLLM_VERSION = "0.35.0"
_OLDEST_PYTHON = (3, 11)
CONTEXTS = (32_768, 16_384, 8192)
_WORKING_GIB = 1.5
"""Activations and CUDA graphs, on each card."""
_MOST_OF_A_CARD = 0.92


@dataclass(frozen=True)
class _Size:
    weights_gib: float
    layers: int

    def need_gib(self, context_tokens: int) -> float:
        """A layer caches, for a token, a key and a value of 8 heads by 128 two-byte numbers."""
        return self.weights_gib + context_tokens * self.layers * 4096 / 2**30


# Best first. Weights are worked out from the parameter counts.
_SIZES = {
    "Qwen/Qwen3-VL-32B-Instruct": _Size(62.2, 64),
    "Qwen/Qwen3-VL-32B-Instruct-FP8": _Size(33.1, 64),
    "Qwen/Qwen3-VL-8B-Instruct": _Size(16.4, 36),
    "Qwen/Qwen3-VL-8B-Instruct-FP8": _Size(9.9, 36),
    "Qwen/Qwen3-VL-4B-Instruct-FP8": _Size(5.7, 36),
    "Qwen/Qwen3-VL-2B-Instruct-FP8": _Size(3.3, 28),
}


@dataclass(frozen=True)
class Plan:
    model: str
    context_tokens: int
    gpus: int
    share: float
    """Of each card's memory."""


def encoders_gib(settings: Settings) -> float:
    """What the pipeline's own models take on a card, with a CUDA context for each node."""
    name = settings.keyframes.checkpoint.lower()
    if settings.keyframes.encoder != "colqwen" or not name:
        return 2.5
    return 10 if "2.5" in name else 7


def plan(model: str, card_gib: float, gpus: int, reserve_gib: float) -> Plan:
    """vLLM takes the same share of every card, so the reserve comes off each."""
    usable_gib = min(card_gib - reserve_gib, card_gib * _MOST_OF_A_CARD)
    room_gib = gpus * (usable_gib - _WORKING_GIB)
    share = round(usable_gib / card_gib, 2)
    if model and model not in _SIZES and room_gib > 0:
        return Plan(model, CONTEXTS[1], gpus, share)
    for name, size in _SIZES.items():
        for context_tokens in CONTEXTS:
            if model in ("", name) and size.need_gib(context_tokens) <= room_gib:
                return Plan(name, context_tokens, gpus, share)
    raise InputError(
        f"{model or 'Even the smallest Qwen3-VL'} does not fit {gpus} × {card_gib:g} GiB with "
        f"{reserve_gib:g} GiB left for the encoders. Try --profile embedded, whose encoders are "
        "small; --reserve-gb 0 if they run elsewhere; more --gpus; or a smaller --model."
    )


def smallest_card_gib(gpus: int) -> float:
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    if visible := os.getenv("CUDA_VISIBLE_DEVICES"):
        query.append(f"--id={visible}")
    try:
        sizes_mib = [float(size) for size in subprocess.check_output(query, timeout=60).split()]
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise InputError(
            "nvidia-smi reports no GPU memory here. Run this on the machine with the GPU, or give "
            "a card's size, as in --card-gb 24."
        ) from error
    if len(sizes_mib) < gpus:
        raise InputError(f"--gpus {gpus} asks for more than the {len(sizes_mib)} that are here.")
    return round(min(sizes_mib[:gpus]) / 1024, 1)


def arguments(chosen: Plan, settings: Settings, host: str, port: int) -> list[str]:
    """What follows `vllm`."""
    flags = {
        "--host": host,
        "--port": port,
        "--max-model-len": settings.vlm.context_tokens or chosen.context_tokens,
        "--gpu-memory-utilization": chosen.share,
        "--tensor-parallel-size": chosen.gpus,
        "--max-num-seqs": max(8, settings.generation.in_flight),
        "--limit-mm-per-prompt": _json(image=settings.vlm.max_images, video=0),
        # Otherwise vLLM sets memory aside for images of 16 megapixels.
        "--mm-processor-kwargs": _json(max_pixels=max(1024, settings.vlm.image_tokens) * 32 * 32),
        # Otherwise a reply can pad itself with spaces up to the token limit.
        "--structured-outputs-config": _json(backend="xgrammar", disable_any_whitespace=True),
    }
    return ["serve", chosen.model, *(str(word) for pair in flags.items() for word in pair)]


VARIABLES = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
"""No telemetry, and vLLM's internal sockets stay on this machine whatever `--host` says."""


def own_vllm() -> Path:
    return cache_dir() / f"vllm-{VLLM_VERSION}" / "bin" / "vllm"


def install(environment: Path, requirements: Sequence[str]) -> None:
    """vLLM pins another torch than the encoders do, so it gets an environment of its own."""
    finished = environment / ".installed"
    if finished.exists():
        return
    log.info("Installing vLLM in %s, once. It takes about 10 GB.", environment)
    uv = [sys.executable, "-m", "uv", "--no-config"]
    # Where this Python is too old, as Ubuntu 22.04's is, uv finds or fetches another.
    python = sys.executable if sys.version_info[:2] >= _OLDEST_PYTHON else "3.12"
    steps = (
        ["venv", "--allow-existing", "--python", python, str(environment)],
        ["pip", "install", "--python", str(environment), *requirements],
    )
    for step in steps:
        if subprocess.run([*uv, *step], stdout=sys.stderr, check=False).returncode:
            raise Sgr3Error("Installing vLLM failed; see above. --vllm takes one that you have.")
    finished.touch()


def _json(**values: object) -> str:
    return json.dumps(values, separators=(",", ":"))
