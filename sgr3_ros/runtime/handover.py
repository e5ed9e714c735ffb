"""Corrects a map whoever is writing it.

A map has one writer. If that is another process, the request goes into the map's `edits/` folder,
and the writer answers beside it. Whoever first takes the file away, the writer to serve it or the
asker to give up, owns it. So an edit is made once or not at all, and the asker knows which.
"""

from __future__ import annotations

import fcntl
import json
import logging
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

from sgr3_ros.core.errors import InputError, Sgr3Error, UnavailableError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.graph.edit_requests import EditRequest, read_request
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.runtime.corrections import AnyEdit, Apply, Outcome, carry_out

log = logging.getLogger(__name__)

_FOLDER = "edits"
PATIENCE_S = 120.0
"""A writer serves requests between windows, and a VLM's window can take a minute."""
_LOOK_EVERY_S = 0.05


def correct_map(folder: Path, request: EditRequest, patience_s: float = PATIENCE_S) -> Outcome:
    read_graph(folder)  # a writer would start a new map in a mistyped folder
    if _is_being_written(folder) and (outcome := _hand_over(folder, request, patience_s)):
        return outcome
    from sgr3_ros.core.settings import load_settings
    from sgr3_ros.runtime.writer import MapWriter

    with closing(MapWriter(load_settings(), folder)) as writer:

        def apply(edit: AnyEdit) -> SceneGraph:
            writer.edit(edit)
            return writer.graph

        return carry_out(request, writer.graph, apply)


def serve_requests(folder: Path, graph: Callable[[], SceneGraph], apply: Apply) -> None:
    """For the writer to call often, on the thread that changes the map."""
    for file in sorted((folder / _FOLDER).glob("[!.]*")):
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
            reply = json.dumps(_reply(content, graph(), apply)).encode()
            with suppress(OSError):  # the asker says that no answer came
                write_atomically(file.with_suffix(".reply"), reply)


def _reply(content: bytes, graph: SceneGraph, apply: Apply) -> dict[str, object]:
    try:
        outcome = carry_out(read_request(content), graph, apply)
    except Exception as error:  # the map is as it was, and mapping must go on
        return {"error": str(error), "refused": isinstance(error, InputError)}
    log.info("%s", outcome.message)
    return asdict(outcome)


def _hand_over(folder: Path, request: EditRequest, patience_s: float) -> Outcome | None:
    """None if the writer stopped before it took the request."""
    file = folder / _FOLDER / f"{time.time_ns()}-{uuid.uuid4().hex}.request"
    answer, deadline = file.with_suffix(".reply"), time.monotonic() + patience_s
    file.parent.mkdir(exist_ok=True)
    write_atomically(file, request.model_dump_json().encode())
    try:
        _wait_for(answer, folder, deadline)
    finally:
        withdrawn = _remove(file)
    if withdrawn and not _is_being_written(folder):
        return None
    if withdrawn:
        raise UnavailableError(
            f"The process that is writing {folder} did not take the edit in {patience_s:.0f} s, so "
            "nothing was changed. Try again, or stop that process first."
        )
    if not _wait_for(answer, folder, time.monotonic() + patience_s):
        raise Sgr3Error("The map's writer took the edit and gave no answer. See if the map has it.")
    reply = json.loads(answer.read_bytes())
    answer.unlink()
    if "error" in reply:
        raise (InputError if reply["refused"] else Sgr3Error)(reply["error"])
    return Outcome(**reply)


def _wait_for(answer: Path, folder: Path, deadline: float) -> bool:
    while not answer.exists() and time.monotonic() < deadline and _is_being_written(folder):
        time.sleep(_LOOK_EVERY_S)
    return answer.exists()


def _remove(file: Path) -> bool:
    try:
        file.unlink()
    except FileNotFoundError:
        return False
    return True


def _is_being_written(folder: Path) -> bool:
    try:
        with (folder / ".lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
