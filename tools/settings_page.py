"""Writes docs/settings.md from the settings' definitions: python -m tools.settings_page"""

from __future__ import annotations

import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.core.settings.loading import PROFILES

PAGE = Path(__file__).resolve().parents[1] / "docs" / "settings.md"
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPES = {"boolean": "true or false", "string": "text", "array": "list"}
_OPENING = """\
# Settings

<!-- Generated from sgr3_ros/core/settings/ by `python -m tools.settings_page`. Edit there. -->

Each setting has one name, `section.key`, in YAML, on the command line and as a ROS parameter.
A later source overrides an earlier one:

| Source | Commands | Launch file and `sgr3 online` |
|---|---|---|
| 1. A profile | `--profile qwen` | `profile:=qwen` |
| 2. Your YAML file | `--config my.yaml` | `params_file:=my.yaml` |
| 3. Single values | `--set keyframes.threshold=0.7` | the launch arguments, such as `kb:=DIR` |

```yaml
keyframes:
  threshold: 0.7
retrieval:
  kb: ~/my-base
```

An unknown key is an error that suggests the nearest one. The defaults below are those of the
`embedded` profile. Where another profile differs, its value follows.
"""


def render() -> str:
    names = sorted(file.stem for file in PROFILES.glob("*.yaml"))
    profiles = {name: load_settings(name).flat() for name in names}
    sections = (
        line for name, section in Settings() for line in _section(name, type(section), profiles)
    )
    return "\n".join([_OPENING, *sections])


def _section(name: str, model: Any, profiles: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    about = inspect.getdoc(sys.modules[model.__module__])
    yield f"## {name}\n\n{about}\n\n| Setting | Default | Values | Meaning |\n|---|---|---|---|"
    for field, schema in model.model_json_schema()["properties"].items():
        key = f"{name}.{field}"
        default = profiles["embedded"][key]
        others = [
            f"{p}: {_code(values[key])}" for p, values in profiles.items() if values[key] != default
        ]
        cells = (
            f"`{key}`",
            "; ".join([_code(default), *others]),
            _values(schema),
            schema.get("description", ""),
        )
        yield f"| {' | '.join(map(_cell, cells))} |"
    yield ""


def _values(schema: Mapping[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(map(_code, schema["enum"]))
    bounds = [f"{sign} {schema[bound]:.12g}" for bound, sign in _BOUNDS.items() if bound in schema]
    return ", ".join([_TYPES.get(schema["type"], schema["type"]), *bounds])


def _code(value: Any) -> str:
    if value in ("", ()):
        return "empty"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
