"""Settings from a profile, a user's YAML file and single overrides, in that order."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text
from sgr3_ros.core.settings.tree import Settings

PROFILES = Path(__file__).resolve().parents[2] / "profiles"
MAX_ENTRIES = 20_000
"""Aliases can make a small file stand for billions."""
_MAX_DEPTH = 8
_OUR_NODES = re.compile(r"\*+|(camera|keyframe|window|retrieval|generation)_node")
_DEFAULTS = Settings().flat()


def load_settings(
    profile: str = "embedded",
    config: Path | str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """`profile` is a name or a YAML file; `overrides` maps `section.key` to a value."""
    values = read_settings_file(_profile_file(profile))
    if config:
        values |= read_settings_file(Path(config).expanduser())
    values |= {_known_key(key, ""): value for key, value in (overrides or {}).items()}
    sections: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = _as_typed(value, _DEFAULTS[key])
    try:
        return Settings.model_validate(sections)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][:2]))
        given = f" (got {first['input']!r:.80})" if key in _DEFAULTS and key != "vlm.url" else ""
        reason = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"Setting {key}: {reason}{given}.") from error


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Overrides from words of the form `section.key=value`."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment} has no value. Write --set section.key=value.")
        overrides[key] = value.strip()
    return overrides


def read_settings_file(path: Path) -> dict[str, Any]:
    """The values of a YAML file by `section.key`.

    It may be a ROS parameter file. What stands under `/**` or under any of our nodes is for all
    stages, and other nodes' parameters are passed over.
    """
    try:
        # Nodes, not values: YAML would keep only the last of two equal keys, and guess at types.
        root = yaml.compose(read_text(path).replace("\N{NO-BREAK SPACE}", " "), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    reader = _Reader(path)
    if root is not None:
        reader.collect(root, "")
    if reader.other_nodes and not reader.values:
        raise InputError(
            f"{path} holds parameters only for {reader.other_nodes[0]:.60}, which is no node of "
            "sgr3_ros. Put its settings under `/**:`."
        )
    return reader.values


class _Reader:
    def __init__(self, path: Path) -> None:
        self.values: dict[str, Any] = {}
        self.other_nodes: list[str] = []
        self._path = path
        self._entries_left = MAX_ENTRIES

    def collect(self, node: yaml.Node, key: str, depth: int = 0) -> None:
        is_null = node.tag.endswith(":null")
        if isinstance(node, yaml.MappingNode) and depth < _MAX_DEPTH:
            for word, child in self._entries(node):
                if key:
                    self.collect(child, f"{key}.{word}".lstrip("."), depth + 1)
                else:
                    self._collect_outer(word, child, depth + 1)
        elif is_null and (not key or key.lower() in Settings.model_fields):
            return
        elif not key:
            raise self._error(
                node, "expected sections such as `keyframes:`, with their keys below."
            )
        else:
            key = _known_key(key, self._where(node))
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            self._count(node, len(items))
            if not all(isinstance(item, yaml.ScalarNode) for item in items):
                raise self._error(node, f"{key} takes a plain value.")
            value = [item.value for item in items] if items is node.value else node.value
            value = "" if is_null else value
            if self.values.setdefault(key, value) != value:
                raise self._error(node, f"{key} is set twice. Keep one.")

    def _collect_outer(self, word: str, node: yaml.Node, depth: int) -> None:
        """An entry outside any section: a ROS namespace, a node or a setting's whole name."""
        is_node = isinstance(node, yaml.MappingNode) and any(
            inner == "ros__parameters" for inner, _ in self._entries(node)
        )
        if is_node and not _OUR_NODES.fullmatch(word.rpartition("/")[2]):
            self.other_nodes.append(word)
        elif is_node or word == "ros__parameters" or word[:1] == "/" or self._has_nodes(node):
            self.collect(node, "", depth)
        elif word != "use_sim_time":  # ROS's own, which shared files give to all nodes
            self.collect(node, word, depth)

    def _has_nodes(self, node: yaml.Node, depth: int = 0) -> bool:
        return (
            isinstance(node, yaml.MappingNode)
            and depth < _MAX_DEPTH
            and any(
                word == "ros__parameters" or self._has_nodes(child, depth + 1)
                for word, child in self._entries(node)
            )
        )

    def _entries(self, node: yaml.MappingNode) -> Iterator[tuple[str, yaml.Node]]:
        self._count(node, len(node.value))
        for name, child in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise self._error(name, "a key must be a plain name.")
            yield name.value, child

    def _count(self, node: yaml.Node, entries: int) -> None:
        self._entries_left -= entries
        if self._entries_left < 0:
            raise self._error(node, f"with its aliases, it has over {MAX_ENTRIES:,} entries.")

    def _where(self, node: yaml.Node) -> str:
        return f"{self._path}, line {node.start_mark.line + 1}: "

    def _error(self, node: yaml.Node, text: str) -> InputError:
        return InputError(self._where(node) + text)


def _profile_file(profile: str) -> Path:
    names = sorted(file.stem for file in PROFILES.glob("*.yaml"))
    if profile.lower() in names:
        return PROFILES / f"{profile.lower()}.yaml"
    if Path(profile).expanduser().is_file():
        return Path(profile).expanduser()
    raise InputError(f"There is no profile {profile!r}. Give {', '.join(names)} or a YAML file.")


def _known_key(key: str, where: str) -> str:
    plain = key.strip().lower().replace("-", "_")
    if plain in _DEFAULTS:
        return plain
    plain = plain[:100]  # comparing takes quadratic time
    same_name = [known for known in _DEFAULTS if known.endswith(f".{plain}")]
    nearest = (same_name or difflib.get_close_matches(plain, _DEFAULTS, n=1, cutoff=0))[0]
    raise InputError(f"{where}Unknown setting {key!r:.100}. Did you mean {nearest}?")


def _as_typed(value: Any, default: Any) -> Any:
    """Lists may be typed as `a, b` or `[a, b]`; pydantic reads the other kinds from text."""
    if isinstance(default, tuple) and isinstance(value, str):
        return [word for part in re.split(r"[,\[\]]", value) if (word := part.strip(" '\""))]
    return value
