"""Settings from a profile, a user's YAML file and single overrides, in that order."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text
from sgr3_ros.core.settings.tree import Settings

PROFILES = Path(__file__).resolve().parents[2] / "profiles"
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
    """The values of a YAML file by `section.key`. A ROS parameter file's wrapping is allowed."""
    try:
        # Nodes, not values: YAML would keep only the last of two equal keys, and guess at types.
        root = yaml.compose(read_text(path).replace("\N{NO-BREAK SPACE}", " "), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    values: dict[str, Any] = {}
    if root is not None:
        _collect(root, "", path, values)
    return values


def _collect(node: yaml.Node, key: str, path: Path, values: dict[str, Any], depth: int = 0) -> None:
    where = f"{path}, line {node.start_mark.line + 1}: "
    is_null = node.tag.endswith(":null")
    if isinstance(node, yaml.MappingNode) and depth < 4:
        for name, child in node.value:
            word = str(name.value)
            wrapper = not key and (word.startswith("/") or word == "ros__parameters")
            _collect(child, "" if wrapper else f"{key}.{word}".lstrip("."), path, values, depth + 1)
    elif is_null and (not key or key.lower() in Settings.model_fields):
        return
    elif not key:
        raise InputError(f"{where}expected sections such as `keyframes:`, with their keys below.")
    else:
        key = _known_key(key, where)
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise InputError(f"{where}{key} takes a plain value.")
        value = [item.value for item in items] if items is node.value else node.value
        value = "" if is_null else value
        if values.setdefault(key, value) != value:
            raise InputError(f"{where}{key} is set twice. Keep one.")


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
    same_name = [known for known in _DEFAULTS if known.endswith(f".{plain}")]
    nearest = (same_name or difflib.get_close_matches(plain, _DEFAULTS, n=1, cutoff=0))[0]
    raise InputError(f"{where}Unknown setting {key!r}. Did you mean {nearest}?")


def _as_typed(value: Any, default: Any) -> Any:
    """Lists may be typed as `a, b` or `[a, b]`; pydantic reads the other kinds from text."""
    if isinstance(default, tuple) and isinstance(value, str):
        return [word for part in re.split(r"[,\[\]]", value) if (word := part.strip(" '\""))]
    return value
