"""Measured figures beside their targets."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sgr3_ros.evaluation.tables import markdown

_SIGNS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None
    target: str = ""
    """A sign and a bound, such as `≥ 0.70`."""
    detail: str = ""

    @property
    def is_short(self) -> bool:
        """A figure that could not be measured is short of any target."""
        if not self.target:
            return False
        sign, bound = self.target.split()
        return self.value is None or not _SIGNS[sign](self.value, float(bound))

    def __str__(self) -> str:
        value = f"{self.value:.3f}" if isinstance(self.value, float) else self.value
        verdict = "" if not self.target else ": **short**" if self.is_short else ": pass"
        return f"{'–' if value is None else value}{verdict}{self.detail and f' ({self.detail})'}"


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    columns: Mapping[str, Sequence[Figure]]
    """The same figures, in the same order, under each condition."""

    def __str__(self) -> str:
        rows = [
            (row[0].name, max(figure.target for figure in row), *map(str, row))
            for row in zip(*self.columns.values(), strict=True)
        ]
        table = markdown(("Figure", "Target", *self.columns), rows)
        return f"## {self.title}\n\n{self.note}\n\n{table}"
