"""The two parts that users can replace, by a setting of the form `module:Class`."""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from typing import Any, Protocol

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import References, Window
from sgr3_ros.core.observation import Known, Observation
from sgr3_ros.core.settings import Settings

__all__ = ["Generator", "Retriever"]


class Retriever(Protocol):
    """Finds relations in rooms that look like a window. Constructed as `Class(settings)`."""

    def retrieve(self, window: Window) -> References:
        """The window comes with its `tokens`."""


class Generator(Protocol):
    """Says what a window shows. Constructed as `Class(settings)`."""

    def observe(self, window: Window, known: Known) -> Observation:
        """Raise `UnavailableError` while a server is away, and the window is offered again."""


def load_plugin(name: str, settings: Settings, methods: Sequence[str]) -> Any:
    """Construct a user's `module:Class`, and check that it has `methods`."""
    try:
        plugin_class = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot load {name!r}: {error}. Give module:Class, with the module on PYTHONPATH."
        ) from error
    for method in methods:
        if not callable(getattr(plugin_class, method, None)):
            raise InputError(f"{name} has no {method}() method.")
    return plugin_class(settings)
