"""A parsed question."""

from __future__ import annotations

from typing import Any, NamedTuple

from sgr3_ros.query.english.tokens import Token


class Node(NamedTuple):
    """A rule of the grammar, and what it matched."""

    rule: str
    children: list[Any]

    def tokens(self, *types: str) -> list[Token]:
        """At any depth."""
        found = [t for c in self.children for t in (c.tokens() if isinstance(c, Node) else [c])]
        return [token for token in found if not types or token.type in types]

    def nodes(self, *rules: str) -> list[Node]:
        return [c for c in self.children if isinstance(c, Node) and (not rules or c.rule in rules)]

    @property
    def text(self) -> str:
        return " ".join(token.text for token in self.tokens())
