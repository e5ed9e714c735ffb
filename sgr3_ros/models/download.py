"""Finding a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sgr3_ros.errors import InputError, Sgr3Error
from sgr3_ros.files import read_text
from sgr3_ros.settings import Settings

log = logging.getLogger(__name__)

_FILES = ["*.json", "*.txt", "*.safetensors"]


def needed_models(settings: Settings) -> list[str]:
    """The models that the pipeline loads itself with these settings."""
    names = [
        getattr(settings.keyframes, "model", "facebook/dinov2-small"),
        settings.retrieval.model,
        settings.embedded.detector,
    ]
    return list(dict.fromkeys(names))


def is_cached(name: str) -> bool:
    """Whether the model loads without a network."""
    return _local_folder(name) is not None


def download(name: str) -> Path:
    """The model's folder. Only a model that is not here yet touches the network."""
    if folder := _local_folder(name):
        return folder
    from huggingface_hub import snapshot_download

    log.info("Downloading %s, once.", name)
    with loading(name):
        return Path(snapshot_download(name, allow_patterns=_FILES))


def read_config(name: str, file: str = "config.json") -> dict[str, Any]:
    with loading(name):
        return dict(json.loads(read_text(download(name) / file, 1 << 24)))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn whatever the libraries raise into one message that names the model."""
    try:
        yield
    except Sgr3Error:
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise Sgr3Error(f"Cannot load the model {name}: {reason}") from error


def _local_folder(name: str) -> Path | None:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError as error:
        raise InputError(f"The model {name!r} is neither a folder nor a model's name.") from error
    if isinstance(config, str) and any(Path(config).parent.glob("*.safetensors")):
        return Path(config).parent
    return None
