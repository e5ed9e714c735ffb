"""Random runs, drops, `--again` and edits, each struck by a fault and then given again.

The map must come out as one that no fault struck. The world and the faults are scripted.
"""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from random import Random

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.graph import edits
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import SceneGraph

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.days import Days, content
from support.faults import KILLED, Faults, in_a_child
from support.world import Thing, World, dining_room

_COMMANDS = 7
_STEPS = {"run": 10, "again": 10, "drop": 3, "restore": 3, "edit": 2}
"""About a third of the stages and writes that each has."""
_FAILED = 1


def try_commands(folder: Path, seed: int) -> Counter[str]:
    """Counts the faults that struck, by kind. Raises if the maps differ."""
    dice, counts = Random(seed), Counter[str]()
    unbroken, broken = Days(folder / "unbroken"), Days(folder / "broken")
    _record(unbroken, depth=seed % 4 > 0)
    broken.recordings, dropped = unbroken.recordings, {unbroken: [], broken: []}
    for number in range(_COMMANDS):
        verb = dice.choice(["run", "run", "again", "drop", "restore", "edit"]) if number else "run"
        choice = dice.random()
        kinds = ["kill", "kill", "full"] + ["broken", "away"] * (verb in ("run", "again"))
        kind = dice.choice(kinds)
        when = dice.randrange(_STEPS[verb] * {"kill": 3, "full": 2}.get(kind, 0) or 5)
        if command := _command(unbroken, verb, choice, dropped[unbroken]):
            command()
            counts[kind] += _struck(
                broken, verb, _command(broken, verb, choice, dropped[broken]), kind, when
            )
            ours, theirs = (content(read_graph(days.folder)) for days in (broken, unbroken))
            assert ours == theirs, f"seed {seed}, command {number}: {verb}, {kind} at {when}"
    return counts


def _record(days: Days, *, depth: bool) -> None:
    """Monday and Tuesday overlap, Tuesday has a new thing, and Friday is another room."""
    world = World([*dining_room(), Thing("vase", 24, 2)], depth=depth)
    days.record("monday", world, 0, 1, 2)
    world.things.append(Thing("lamp", 19, 1, look=9))
    days.record("tuesday", world, 1, 2, 3, 4)
    days.record("friday", World([Thing("bed", 12, 2)], seed=1, depth=False), 0, 1)


def _command(
    days: Days, verb: str, choice: float, dropped: list[int]
) -> Callable[[], object] | None:
    """Its subject is chosen by what a user sees, since ids may differ between the two maps."""
    graph = read_graph(days.folder) if days.folder.exists() else SceneGraph()
    options = {
        "run": sorted(days.recordings),
        "again": sorted(session.source for session in graph.sessions.values()),
        "drop": sorted(graph.sessions),
        "restore": dropped,
        "edit": sorted((o.label, key) for key, o in graph.objects.items() if o.label != "chair"),
    }[verb]
    if not options:
        return None
    subject = options[int(choice * len(options))]
    if verb in ("run", "again"):
        return lambda: days.map(subject, again=verb == "again")
    if verb == "edit":
        label, key = subject
        edit = edits.DeleteObject(key) if label == "vase" else edits.RenameObject(key, f"{label}s")
        return lambda: days.edit(edit)
    (dropped.append if verb == "drop" else dropped.remove)(subject)
    return lambda: getattr(days, verb)(subject)


def _struck(days: Days, verb: str, command: Callable[[], object], kind: str, when: int) -> bool:
    """Give the command with the fault, and again if that struck."""

    def with_fault() -> None:
        logging.disable()
        Faults(kind, when)
        try:
            command()
        except Sgr3Error:
            os._exit(_FAILED)
        except Exception:
            os._exit(70)

    def stored() -> SceneGraph:
        return days.keep(lambda keeper: keeper.graph, checked=False)

    before = stored() if verb != "run" else None
    status = in_a_child(with_fault)
    assert status in (0, _FAILED, KILLED), "a fault must end in a message, not a traceback"
    if status == _FAILED and verb in ("drop", "restore", "edit"):
        assert stored() == before, "a command that fails must have changed nothing"
    # A kill may come after the work. A user who gave --again once more would then map a third time.
    if status and not (verb == "again" and before.sessions.keys() - stored().sessions.keys()):
        with suppress(*[InputError] * (status == KILLED and verb != "run")):
            command()
    return bool(status)


if __name__ == "__main__":
    total = Counter[str]()
    for seed in range(*map(int, sys.argv[1:] or [100])):
        with tempfile.TemporaryDirectory() as scratch:
            total += try_commands(Path(scratch), seed)
    print(f"Every map equals an unbroken one. Faults that struck: {dict(total)}")
