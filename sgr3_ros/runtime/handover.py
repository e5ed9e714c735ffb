"""Corrects a map whoever is writing it.

A map has one writer. If that is a mapping run, the request goes into the map's `edits/` folder,
and the writer answers beside it. Whoever first takes the file away, the writer to serve it or the
asker to give up, owns it. The edit is stored with a receipt, in case no answer can be written. So
an edit is made once or not at all, and the asker knows which.
"""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from sgr3_ros.core.errors import InputError, Sgr3Error, UnavailableError
from sgr3_ros.core.files import write_atomically, writing
from sgr3_ros.core.map_files import EDITS
from sgr3_ros.graph.edit_requests import EditRequest
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.store.database import read_header
from sgr3_ros.mapping.store.locks import (
    LOOK_EVERY_S,
    PATIENCE_S,
    BeingMappedError,
    is_being_mapped,
)
from sgr3_ros.runtime.corrections import AnyEdit, Outcome, carry_out

_ANSWER_S = 2.0
"""From a stored edit to its answer, on a slow disk."""


def correct_map(folder: Path, request: EditRequest, patience_s: float = PATIENCE_S) -> Outcome:
    from sgr3_ros.core.settings import load_settings
    from sgr3_ros.runtime.writer import MapWriter

    read_graph(folder)  # a writer would start a new map in a mistyped folder
    receipt, deadline = f"{time.time_ns()}-{uuid.uuid4().hex}", time.monotonic() + patience_s
    while True:
        if is_being_mapped(folder) and (outcome := _hand_over(folder, request, receipt, deadline)):
            return outcome
        with suppress(BeingMappedError), closing(MapWriter(load_settings(), folder)) as writer:

            def apply(edit: AnyEdit) -> SceneGraph:
                writer.edit(edit)
                return writer.graph

            return _as_stored(folder, receipt) or carry_out(request, writer.graph, apply)


def _hand_over(folder: Path, request: EditRequest, receipt: str, deadline: float) -> Outcome | None:
    """None if the writer stopped before it answered."""
    file = folder / EDITS / f"{receipt}.request"
    answer = file.with_suffix(".reply")
    with writing(file.parent):
        file.parent.mkdir(exist_ok=True)
    write_atomically(file, request.model_dump_json().encode())
    try:
        _wait(folder, deadline, lambda: not file.exists())
    finally:
        withdrawn = _remove(file)
    if withdrawn and is_being_mapped(folder):
        raise UnavailableError(
            f"The process that is writing {folder} did not take the edit in time, so nothing was "
            "changed. Try again, or stop that process first."
        )
    if withdrawn:
        return None
    deadline = time.monotonic() + PATIENCE_S
    while not _wait(folder, time.monotonic() + _ANSWER_S, answer.exists):
        if not is_being_mapped(folder):
            return None
        if outcome := _as_stored(folder, receipt):
            return outcome
        if time.monotonic() > deadline:
            raise Sgr3Error("The map's writer took the edit, but has not stored it. See its log.")
    reply = json.loads(answer.read_bytes())
    answer.unlink()
    if "error" in reply:
        raise (InputError if reply["refused"] else Sgr3Error)(reply["error"])
    return Outcome(**reply)


def _as_stored(folder: Path, receipt: str) -> Outcome | None:
    header = read_header(folder)
    if receipt in header.get("receipts", ()):
        return Outcome("The edit is stored.", header["revision"])
    return None


def _wait(folder: Path, deadline: float, is_done: Callable[[], bool]) -> bool:
    while not is_done() and time.monotonic() < deadline and is_being_mapped(folder):
        time.sleep(LOOK_EVERY_S)
    return is_done()


def _remove(file: Path) -> bool:
    try:
        file.unlink()
    except FileNotFoundError:
        return False
    return True
