"""Figures kept as counts, so that scans pool by adding them up."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean


@dataclass
class Tally:
    counts: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Numerator and denominator by name. `name/class` is one class's part of a mean."""

    def add(self, name: str, part: float, whole: float = 1) -> None:
        before = self.counts.get(name, (0, 0))
        self.counts[name] = (before[0] + part, before[1] + whole)

    def figure(self, name: str) -> float | None:
        """The ratio, or the unweighted mean of its classes; None if nothing was counted."""
        names = (
            [name] if name in self.counts else [n for n in self.counts if n.startswith(f"{name}/")]
        )
        ratios = [part / whole for part, whole in map(self.counts.__getitem__, names) if whole]
        return fmean(ratios) if ratios else None

    def figures(self) -> dict[str, float | None]:
        names = dict.fromkeys(name.partition("/")[0] for name in self.counts)
        return {name: self.figure(name) for name in names}


def pool(tallies: Iterable[Tally]) -> Tally:
    total = Tally()
    for tally in tallies:
        for name, (part, whole) in tally.counts.items():
            total.add(name, part, whole)
    return total
