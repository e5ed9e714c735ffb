"""Chooses a Qwen3-VL that fits the cards, and the command that starts vLLM with it."""

from __future__ import annotations

import json
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.cache import cache_dir

log = logging.getLogger(__name__)

VLLM_VERSION = "0.35.0"
_OLDEST_PYTHON = (3, 11)
_LEAST_DRIVER, _LEAST_CAPABILITY = 580, 7.5
"""That release's wheel is built for CUDA 13."""
_LEAST_CONTEXT = 8192
"""In tokens: a window and its reply. vLLM gives the context whatever room is left."""
_SPLITS = (1, 2, 4, 8)
"""Qwen3-VL has 8 key-value heads, and 16 heads in its vision tower."""
_WORKING_GIB = 1.5
"""Activations and CUDA graphs, on each card."""
_MOST_OF_A_CARD = 0.92


@dataclass(frozen=True)
class _Size:
    weights_gib: float
    layers: int
    most_cards: int = 8
    """Past it, a card's part of a layer is no multiple of FP8's blocks of 128."""

    @property
    def need_gib(self) -> float:
        """A layer caches, for a token, a key and a value of 8 heads by 128 two-byte numbers."""
        return self.weights_gib + _LEAST_CONTEXT * self.layers * 4096 / 2**30


# Best first. Weights are worked out from the parameter counts.
_SIZES = {
    "Qwen/Qwen3-VL-32B-Instruct": _Size(62.2, 64),
    "Qwen/Qwen3-VL-32B-Instruct-FP8": _Size(33.1, 64),
    "Qwen/Qwen3-VL-8B-Instruct": _Size(16.4, 36),
    "Qwen/Qwen3-VL-8B-Instruct-FP8": _Size(9.9, 36),
    "Qwen/Qwen3-VL-4B-Instruct-FP8": _Size(5.7, 36, most_cards=4),
    "Qwen/Qwen3-VL-2B-Instruct-FP8": _Size(3.3, 28),
}


@dataclass(frozen=True)
class Plan:
    model: str
    gpus: int
    share: float
    """Of each card's memory."""


@dataclass(frozen=True)
class Card:
    gib: float
    driver: str
    capability: float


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
    if model and model not in _SIZES and room_gib > 0 and "qwen3-vl" not in model.lower():
        return Plan(model, gpus, share)
    splits = [n for n in _SPLITS if model not in _SIZES or n <= _SIZES[model].most_cards]
    if gpus not in splits:
        raise InputError(
            f"{model or 'Qwen3-VL'} cannot be split over {gpus} cards. Give --gpus "
            f"{max(n for n in splits if n < gpus)}."
        )
    if model and model not in _SIZES and room_gib > 0:
        return Plan(model, gpus, share)
    for name, size in _SIZES.items():
        if model in ("", name) and size.need_gib <= room_gib and gpus <= size.most_cards:
            return Plan(name, gpus, share)
    raise InputError(
        f"{model or 'Even the smallest Qwen3-VL'} does not fit {gpus} × {card_gib:g} GiB with "
        f"{reserve_gib:g} GiB left for the encoders. Try --profile embedded, whose encoders are "
        "small; --reserve-gb 0 if they run elsewhere; more --gpus; or a smaller --model."
    )


def fewest_cards(model: str, card_gib: float, most: int, reserve_gib: float) -> Plan:
    *fewer, all_usable = (gpus for gpus in _SPLITS if gpus <= most)
    for gpus in fewer:
        with suppress(InputError):
            return plan(model, card_gib, gpus, reserve_gib)
    return plan(model, card_gib, all_usable, reserve_gib)


def cards(wanted: int | None = None) -> list[Card]:
    """The first ones that CUDA may use."""
    fields = "memory.total,driver_version,compute_cap"
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    if visible := os.getenv("CUDA_VISIBLE_DEVICES"):
        query.append(f"--id={visible}")
    try:
        lines = subprocess.check_output(query, timeout=60, text=True).strip().split("\n")
        rows = (line.replace(" ", "").split(",") for line in lines)
        found = [Card(round(float(mib) / 1024, 1), v, float(cc)) for mib, v, cc in rows]
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise InputError(
            "nvidia-smi reports no GPU here that vLLM could use. Run the server on the machine "
            "with the GPU. `sgr3 serve --print --card-gb 24` shows its command for such a card."
        ) from error
    if len(found) < (wanted or 0):
        raise InputError(f"--gpus {wanted} asks for more than the {len(found)} that are here.")
    return found[:wanted]


def check_cards(found: Sequence[Card]) -> None:
    """Raises unless the vLLM that would be installed can run on them."""
    for card in found:
        if card.capability < _LEAST_CAPABILITY:
            raise InputError(
                f"vLLM {VLLM_VERSION} needs compute capability {_LEAST_CAPABILITY} (a T4, an RTX "
                f"20 or newer), and this card has {card.capability}. Use the embedded profile, or "
                "another server, such as llama.cpp."
            )
        if int(card.driver.partition(".")[0]) < _LEAST_DRIVER:
            raise InputError(
                f"vLLM {VLLM_VERSION} needs NVIDIA's driver {_LEAST_DRIVER}, and this machine has "
                f"{card.driver}. Upgrade it, or give a vLLM built for it with --vllm."
            )


def arguments(chosen: Plan, settings: Settings, host: str, port: int) -> list[str]:
    """What follows `vllm`."""
    flags = {
        "--host": host,
        "--port": port,
        "--max-model-len": settings.vlm.context_tokens or -1,  # as long as fits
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
