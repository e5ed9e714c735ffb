"""What an input gives, lacks and holds in vain: for `sgr3 inspect`, and in brief for the log."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

_NAMED_IN_BRIEF = 4


class Part(NamedTuple):
    origin: str
    """The files or the topic; empty if the input lacks this part."""
    settings: str = ""
    """What changes it."""
    remark: str = ""
    """How it is read, or why it is lacking."""


LACKING, _UNCALIBRATED = Part(""), Part("", "camera.focal_px")


@dataclass
class Report:
    kind: str
    colour: Part
    depth: Part = LACKING
    calibration: Part = _UNCALIBRATED
    poses: Part = LACKING
    ignored: dict[str, str] = field(default_factory=dict)
    """Why each topic, or each group of files, is not read."""

    @property
    def parts(self) -> dict[str, Part]:
        return {name: getattr(self, name) for name in ("colour", "depth", "calibration", "poses")}

    def without_geometry(self) -> Report:
        unused = Part("", "", "colour alone was asked for")
        return Report(self.kind, self.colour, unused, unused, unused, self.ignored)

    def brief(self) -> str:
        given = [f"{name} from {part.origin}" for name, part in self.parts.items() if part.origin]
        lacking: dict[str, list[str]] = {}
        for name, part in self.parts.items():
            if not part.origin:
                lacking.setdefault(part.remark, []).append(name)
        lacks = [" or ".join(names) + (why and f" ({why})") for why, names in lacking.items()]
        text = f"{', '.join(given)}." + (f" No {'; no '.join(lacks)}." if lacks else "")
        if self.ignored:
            text += f" Not read: {some(self.ignored)}; `sgr3 inspect` says why."
        return text


def some(names: Iterable[str], most: int = _NAMED_IN_BRIEF) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if every[most:] else "")
