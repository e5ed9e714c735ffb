"""The writer's side of `handover`: makes the edits that other processes have left for it."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sgr3_ros.core.errors import InputError, StoreError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.map_files import EDITS
from sgr3_ros.graph.edit_requests import read_request
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.store.locks import (
    PATIENCE_S,
)
from sgr3_ros.runtime.corrections import AnyEdit, carry_out

log = logging.getLogger(__name__)


def serve_requests(
    folder: Path, graph: Callable[[], SceneGraph], apply: Callable[[AnyEdit, str], SceneGraph]
) -> None:
    """For the writer to call often, on the thread that changes the map."""
    for file in sorted((folder / EDITS).glob("[!.]*")):
        try:
            # An asker that was killed could not take back its request, or read its reply.
            is_abandoned = time.time() - file.stat().st_mtime > 2 * PATIENCE_S
            if file.suffix != ".request" and not is_abandoned:
                continue
            content = file.read_bytes()
            file.unlink()
        except OSError:
            continue
        if not is_abandoned:
            reply = json.dumps(_reply(content, file.stem, graph(), apply)).encode()
            with suppress(StoreError):  # the asker goes by the receipt
                write_atomically(file.with_suffix(".reply"), reply)


def _reply(
    content: bytes, receipt: str, graph: SceneGraph, apply: Callable[[AnyEdit, str], SceneGraph]
) -> dict[str, object]:
    try:
        outcome = carry_out(read_request(content), graph, lambda edit: apply(edit, receipt))
    except Exception as error:  # the map is as it was, and mapping must go on
        return {"error": str(error), "refused": isinstance(error, InputError)}
    log.info("%s", outcome.message)
    return asdict(outcome)
