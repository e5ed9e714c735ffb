"""A graph as text for a language model's prompt: room by room, within a budget of tokens."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.text import one_line
from sgr3_ros.graph.doubt import doubt_about
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRoom
from sgr3_ros.graph.names import counted
from sgr3_ros.graph.support import is_support

MIN_TOKENS = 60
_PIECES = re.compile(r"[A-Za-z]{1,6}| (?![A-Za-z])|[^ A-Za-z]")
_FULL, _SUPPORTS, _BARE = range(3)
"""How much a line says: everything; no description, and of relations only supports; no position."""


def tokens_in(text: str) -> int:
    """On the high side for the usual tokenisers: one for each digit, sign and six letters, and one
    for each byte of other scripts. SigLIP2's counted 76 to 96% of this on 16 maps."""
    return sum(1 if piece.isascii() else len(piece.encode()) for piece in _PIECES.findall(text))


def to_prompt_text(graph: SceneGraph, max_tokens: int | None = None) -> bytes:
    """Detail goes before objects do, and the text says what it leaves out."""
    if max_tokens is not None and max_tokens < MIN_TOKENS:
        raise InputError(f"Give a budget of at least {MIN_TOKENS} tokens.")
    writer, budget = _Writer(graph), math.inf if max_tokens is None else max_tokens
    for text in itertools.chain(
        map(writer.by_object, (_FULL, _SUPPORTS, _BARE)), [writer.by_label()]
    ):
        if tokens_in(text) <= budget:
            return text.encode()
    most = max((len({o.label for o in items}) for _, items in writer.rooms), default=0)
    for kinds in sorted({most, *(n for n in (40, 20, 10, 5, 3, 1) if n < most)}, reverse=True):
        if tokens_in(text := writer.by_room(kinds, budget=math.inf)) <= budget:
            return text.encode()
    return writer.by_room(0, budget).encode()


class _Writer:
    def __init__(self, graph: SceneGraph) -> None:
        self._graph = graph
        members: dict[int | str, list[SceneObject]] = {"": [], **{i: [] for i in graph.rooms}}
        for item in sorted(graph.objects.values(), key=lambda item: (item.room, item.id)):
            key = item.room_id if item.room_id in graph.rooms else item.room
            members.setdefault(key if key is not None else "", []).append(item)
        self.rooms = [
            (_heading(graph.rooms[key] if isinstance(key, int) else key), items)
            for key, items in members.items()
            if items or key != ""
        ]
        self._relations: dict[int, list[tuple[bool, str, int]]] = {i: [] for i in graph.objects}
        for r in sorted(graph.relations.values(), key=lambda r: (not is_support(r), r.object_id)):
            self._relations[r.subject_id].append((is_support(r), r.predicate, r.object_id))

    def by_object(self, detail: int) -> str:
        """One line an object, so that no label can pass for a line of its own."""
        lines = list(self._legend(detail))
        for heading, items in self.rooms:
            lines += [f"{heading}:"] * bool(heading) + [self._line(item, detail) for item in items]
        return "\n".join([*lines, ""])

    def by_label(self) -> str:
        lines = ["Scene graph, cut to each room's labels and their ids."]
        for heading, items in self.rooms:
            ids: dict[str, list[str]] = {}
            for item in items:
                ids.setdefault(item.label, []).append(str(item.id))
            kinds = "; ".join(f"{_word(label)} #{','.join(own)}" for label, own in ids.items())
            lines.append(f"{heading or 'In no known room'}: {kinds or 'nothing'}")
        return "\n".join([*lines, ""])

    def by_room(self, kinds: int, budget: float) -> str:
        lines = [f"Scene graph of {counted(len(self._graph.objects), 'object')}, cut to counts."]
        left = budget - tokens_in(f"{lines[0]}\n{len(self.rooms)} more rooms are left out.\n")
        for place, (heading, items) in enumerate(self.rooms):
            line = f"{heading or 'In no known room'}: {_tally(items, kinds)}"
            if (left := left - tokens_in(f"{line}\n")) < 0:
                lines.append(f"{len(self.rooms) - place} more rooms are left out.")
                break
            lines.append(line)
        return "\n".join([*lines, ""])

    def _legend(self, detail: int) -> Iterator[str]:
        graph, objects = self._graph, self._graph.objects.values()
        yield (
            "Scene graph. Each line: #id label (description): relations to other objects.",
            "Scene graph, cut: no descriptions or other relations. Each line: #id label: support.",
            "Scene graph, cut: no positions, descriptions or other relations. #id label: support.",
        )[detail]
        if detail != _BARE and any(item.position for item in objects):
            up = f", up is {_numbers(graph.up)}" if graph.up else ""
            frame = _word(graph.frame_id or "?")
            yield f"[x y z] is the centre in metres, in frame {frame}{up}."
            if error := graph.geometry.scale_error:
                yield f"The scale is estimated, and may be {error:.0%} off."
        if any(map(doubt_about, objects)):
            yield "A ? marks a doubtful object."

    def _line(self, item: SceneObject, detail: int) -> str:
        line = f"#{item.id} {_word(item.label)}{'?' * bool(doubt_about(item))}"
        line += f" ({_word(item.description)})" if item.description and detail == _FULL else ""
        line += f" {_numbers(item.position)}" if item.position and detail != _BARE else ""
        said: dict[str, list[str]] = {}
        for supports, predicate, other in self._relations[item.id]:
            if supports or detail == _FULL:
                said.setdefault(predicate, []).append(f"#{other}")
        relations = "; ".join(f"{_word(p)} {' '.join(ids)}" for p, ids in said.items())
        return f"{line}: {relations}" if relations else line


def _heading(room: SceneRoom | str) -> str:
    if isinstance(room, str):
        return room and f"Room {_word(room)}"
    words = [
        f"Room {room.id}",
        room.type and _word(room.type),
        room.name and f"named {_word(room.name)}",
    ]
    floor = f", floor {room.floor}" if room.floor else ""
    beside = f", next to room {' '.join(map(str, room.neighbours))}" if room.neighbours else ""
    return " ".join(filter(None, words)) + floor + beside


def _tally(items: Sequence[SceneObject], kinds: int) -> str:
    """The commonest kinds, with walls and floors last."""
    counts = Counter(item.label for item in items).most_common()
    kept = sorted(counts, key=lambda entry: entry[0] in STRUCTURE)[:kinds]
    words = [_word(label) + f" x{number}" * (number > 1) for label, number in kept]
    rest = len(items) - sum(number for _, number in kept)
    return "; ".join(
        words + [counted(rest, "more object" if kept else "object")] * (rest > 0 or not kept)
    )


def _word(text: str) -> str:
    """Bare if it is only words, and otherwise a JSON string."""
    text = one_line(text)
    return text if re.fullmatch(r"[\w ,'-]+", text) else json.dumps(text, ensure_ascii=False)


def _numbers(values: tuple[float, ...]) -> str:
    return f"[{' '.join(f'{round(value, 2) + 0.0:g}' for value in values)}]"
