"""Exact search on a GPU, where the FAISS build has that."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import faiss

if TYPE_CHECKING:
    from sgr3_ros.core.frame import Floats

log = logging.getLogger(__name__)


def gpu_index(device: str, dimensions: int, vectors: Iterable[Floats]) -> Any:
    """The filled index, if the setting, the FAISS build and the card's memory allow one."""
    number = int(device.partition(":")[2] or 0)
    if device == "cpu" or number >= faiss.get_num_gpus():
        if device.startswith("cuda"):
            log.info("FAISS searches on the CPU: it needs faiss-gpu to use %s.", device)
        return None
    try:
        resources = faiss.StandardGpuResources()
        resources.setTempMemory(256 << 20)  # the card is shared with the models
        index = faiss.index_cpu_to_gpu(resources, number, faiss.IndexFlatIP(dimensions))
        index.referenced_objects = [resources]
        for part in vectors:
            index.add(part)
    except RuntimeError as error:
        log.warning("The base does not fit the GPU, and stays on the CPU: %.200s", error)
        return None
    return index
