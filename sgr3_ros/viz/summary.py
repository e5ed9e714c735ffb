"""A graph, and what a revision changed, as text for a terminal or a log."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from sgr3_ros.core.text import one_line
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.graph.names import counted, listed, name_of, totals_of
from sgr3_ros.graph.support import support_tree

MAX_TREE_LINES = 60


def summarise(graph: SceneGraph) -> str:
    """The totals, then each object under the one that holds it up."""
    lines = [f"{totals_of(graph)} from {counted(len(graph.keyframes), 'key frame')}."]
    if not graph.objects:
        return lines[0]
    objects = graph.objects.values()
    if placed := sum(item.position is not None for item in objects):
        lines.append(
            f"Positions: {placed} of them, in the frame {one_line(graph.frame_id or '?')}."
        )
    else:
        lines.append(
            "Positions: none, since the camera's poses and depth were neither given nor found."
        )
    if rooms := _tally(item.room for item in objects if item.room):
        lines.append(f"Objects by room: {rooms}.")
    tree = _tree(graph)
    if len(tree) > MAX_TREE_LINES:
        lines.append(f"Objects by label: {_tally(item.label for item in objects)}.")
        tree[MAX_TREE_LINES:] = [f"… and {counted(len(tree) - MAX_TREE_LINES, 'more line')}"]
    lines += ["", *tree]
    drawn = {support.id for _, _, support in support_tree(graph) if support}
    if others := _tally(r.predicate for r in graph.relations.values() if r.id not in drawn):
        lines += ["", f"Other relations: {others}."]
    return "\n".join(lines)


def describe_changes(graph: SceneGraph, changes: Changes, before: SceneGraph | None = None) -> str:
    """One line for a revision. `before`, the revision before it, names what was removed."""
    parts = []
    if added := [name_of(graph.objects[i]) for i in changes.added_objects if i in graph.objects]:
        parts.append(f"new: {listed(added)}")
    gone = []
    for id_ in changes.removed_objects:
        name = name_of(before.objects[id_]) if before and id_ in before.objects else f"object {id_}"
        into = graph.find(id_)
        gone.append(f"{name} (now {name_of(into)})" if into else name)
    if gone:
        parts.append(f"removed: {listed(gone)}")
    parts += map(one_line, changes.events)
    return "; ".join([f"Revision {graph.revision}: {totals_of(graph)}", *parts])


def pointer(map_dir: Path | str) -> str:
    """What to do next with a map."""
    folder = shlex.quote(str(map_dir))
    return (
        f'Look at it:  sgr3 view {folder}\nAsk it:      sgr3 query {folder} "what is on the table"'
    )


def _tree(graph: SceneGraph) -> list[str]:
    """Neighbouring leaves that read the same share a line: "chair 4, 5, 9 (standing on)"."""
    rows = support_tree(graph)
    holders = {support.object_id for _, _, support in rows if support}
    groups: dict[tuple[object, ...], tuple[int, str, str, list[str]]] = {}
    for id_, depth, support in rows:
        label = one_line(graph.objects[id_].label)
        how = f"  ({one_line(support.predicate)})" if support else ""
        key = (id_,) if id_ in holders else (support and support.object_id, label, how)
        groups.setdefault(key, (depth, label, how, []))[3].append(str(id_))
    lines = []
    continues: set[int] = set()  # the depths at which a later sibling follows
    for depth, label, how, ids in reversed(groups.values()):
        stems = "".join(
            "│  " if level in continues else "   " for level in range(1, min(depth, 12))
        )
        twig = "" if depth == 0 else "├─ " if depth in continues else "└─ "
        lines.append(f"{stems}{twig}{label} {listed(ids, 12)}{how}")
        continues = {level for level in continues if level < depth} | {depth}
    return lines[::-1]


def _tally(words: Iterable[str]) -> str:
    return listed([f"{one_line(word)} ×{n}" for word, n in Counter(words).most_common()], 30)
