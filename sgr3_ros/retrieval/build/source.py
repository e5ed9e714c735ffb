"""What a base is built from, whatever its layout on disk."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from sgr3_ros.core.examples import Specimen
from sgr3_ros.core.frame import Image, ReferenceEdge

AnnotatedFrame = tuple[str, Image, Sequence[ReferenceEdge]]


@dataclass(frozen=True)
class Scene:
    id: str
    name: str
    """As the user knows it."""
    annotations: str = field(repr=False)
    """Any text that changes when the scene has to be indexed again."""
    frames: Callable[[], Iterator[AnnotatedFrame]]
    """Raises InputError, naming the file, if the scene is broken."""
    missing: tuple[str, ...] = ()
    """Why the scene cannot be indexed, as far as is known without reading it."""
    specimens: Callable[[], Sequence[Specimen]] = tuple
    """Pictures of its objects, gathered while `frames` was read."""


@dataclass(frozen=True)
class Source:
    scenes: Sequence[Scene]
    kept_out: int = 0
    """How many scans were left out for belonging to a validation or test room."""
    recipe: tuple[str, str, str, int] = ("", "", "", 1)
    """The arguments of `read_source` that give it, for another machine."""
