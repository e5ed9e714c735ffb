"""Finding a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.files import read_text
from sgr3_ros.core.settings import Settings

log = logging.getLogger(__name__)


def needed_models(settings: Settings) -> list[str]:
    """The models that the pipeline loads itself with these settings."""
    fusion = settings.fusion
    names = [settings.keyframes.checkpoint]
    if settings.retrieval.encoder == "siglip":
        names.append(settings.retrieval.model)
    if fusion.merge == "evidence" or settings.generation.known == "in_view":
        names.append(fusion.encoder)
    if fusion.merge == "evidence":
        names.append(fusion.masks)
    if settings.generator == "embedded":
        names += [fusion.encoder, settings.embedded.detector, settings.embedded.open_detector]
    return [name for name in dict.fromkeys(names) if name and ":" not in name]


def is_cached(name: str) -> bool:
    """Whether the model loads without a network."""
    folder = _local_folder(name)
    return folder is not None and all(map(_local_folder, _bases(folder)))


def download(name: str) -> Path:
    """The model's folder. Only a model that is not here yet touches the network."""
    with loading(name):
        folder = _local_folder(name) or _fetch(name)
        for base in _bases(folder):
            _local_folder(base) or _fetch(base)
    return folder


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
        raise Sgr3Error(f"Cannot load the model {name}: {_reason(error)}") from error


def _bases(folder: Path) -> list[str]:
    """The checkpoint that an adapter is laid over, if this is one."""
    if (folder / "config.json").exists() or not (folder / "adapter_config.json").exists():
        return []
    return [json.loads(read_text(folder / "adapter_config.json"))["base_model_name_or_path"]]


def _local_folder(name: str) -> Path | None:
    if (folder := Path(name).expanduser()).is_dir():
        return _checked(folder, "Copy the model again.")
    from huggingface_hub import try_to_load_from_cache

    for file in ("model.safetensors", "adapter_model.safetensors", "model.safetensors.index.json"):
        try:
            found = try_to_load_from_cache(name, file)
        except ValueError as error:
            raise InputError(f"The model {name} is neither a folder nor a hub name.") from error
        if isinstance(found, str) and _is_whole(Path(found).parent):
            stored = Path(found).parents[2]
            return _checked(Path(found).parent, f"Delete {stored}, and it is downloaded again.")
    return None


def _checked(folder: Path, fix: str) -> Path:
    """safetensors compares a file's length with its header, without reading the weights."""
    from safetensors import SafetensorError, safe_open

    for file in folder.glob("*.safetensors"):
        try:
            with safe_open(file, "numpy"):
                pass
        except SafetensorError as error:
            raise Sgr3Error(f"{file} is cut short or damaged. {fix}") from error
    return folder


def _is_whole(folder: Path) -> bool:
    """An interrupted download leaves some files, and `_fetch` takes the weights last."""
    index = folder / "model.safetensors.index.json"
    shards = json.loads(read_text(index))["weight_map"].values() if index.exists() else ()
    return all((folder / file).exists() for file in {"preprocessor_config.json", *shards})


def _fetch(name: str) -> Path:
    from huggingface_hub import snapshot_download

    log.info("Downloading %s, once.", name)
    try:
        snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.jinja"])
        folder = Path(snapshot_download(name, allow_patterns=["*.safetensors"]))
    except Exception as error:
        raise Sgr3Error(
            f"Cannot download the model {name}: {_reason(error)} Check the name and the network, "
            "or give a folder that holds the model."
        ) from error
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"The model {name} has no weights in the safetensors format.")
    return folder


def _reason(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".") + "."
