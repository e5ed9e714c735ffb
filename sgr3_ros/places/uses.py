"""What a room is used for, from all its views and objects together."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sgr3_ros.core.values import Ranking
from sgr3_ros.graph.model import SceneObject

TELLING: Mapping[str, Mapping[str, float]] = {
    "kitchen": {
        **dict.fromkeys(("refrigerator", "oven", "stove", "dishwasher", "kitchen counter"), 1),
        **dict.fromkeys(("microwave", "sink", "counter", "kettle", "toaster"), 0.5),
        **dict.fromkeys(("coffee machine", "kitchen cabinet"), 0.5),
    },
    "bathroom": {"toilet": 1.5, "bathtub": 1.5, "shower": 1, "sink": 0.5, "towel": 0.5},
    "bedroom": {"bed": 1.5, "nightstand": 0.5, "wardrobe": 0.5},
    "living room": {"sofa": 1, "fireplace": 1, "coffee table": 0.5, "armchair": 0.5, "tv": 0.3},
    "dining room": {"dining table": 1, "table": 0.5, "chair": 0.25},
    "office": {
        **dict.fromkeys(("desk", "whiteboard", "printer"), 1),
        **dict.fromkeys(("monitor", "keyboard", "pc", "office chair", "laptop"), 0.5),
    },
    "laundry room": {"washing machine": 1.5, "dryer": 1},
    "staircase": {"stairs": 1},
    "garage": {"car": 1.5},
}
"""How much a thing speaks for a use: 1 for what is seldom found elsewhere."""

_WITHOUT_ITS_THINGS = 0.35
"""What is left of a use's chance if none of its telling things is there. Views through a door,
and of bare walls, give many a bathroom without a basin."""
_DOUBT = 1.0
"""The objects count as much as the views, but one thing alone only half: it may be misnamed."""
_MIN_SCORE = 0.3
_MIN_VIEWS = 0.3
"""Less than this part of one picture says too little."""


@dataclass
class Votes:
    """For one room."""

    views: float = 0.0
    chances: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    things: Counter[str] = field(default_factory=Counter)

    def add_view(self, chances: Ranking, share: float = 1.0) -> None:
        """`share` is how much of the picture shows this room. One without chances has no say."""
        self.views += share * bool(chances)
        for use, chance in chances:
            self.chances[use] += share * chance

    def add_objects(self, objects: Iterable[SceneObject]) -> None:
        self.things.update(word for thing in objects if (word := telling_word(thing)))

    def add(self, other: Votes) -> None:
        self.views += other.views
        self.things += other.things
        for use, chance in other.chances.items():
            self.chances[use] += chance

    def support(self, use: str) -> float:
        """From the objects. A second chair says less than the first."""
        weights = TELLING.get(use, {})
        return float(sum(weights.get(word, 0) * count**0.5 for word, count in self.things.items()))

    def use(self) -> str:
        """Empty if it is unknown."""
        support = {use: self.support(use) for use in TELLING}
        # Kitchens have tables and chairs too, but dining rooms have no sinks or stoves.
        support["dining room"] = max(support["dining room"] - support["kitchen"], 0.0)
        scores = {}
        for use in sorted({*self.chances, *TELLING}):
            seen = self.chances.get(use, 0.0) / max(self.views, _MIN_VIEWS)
            backing = min(support.get(use, 1.0), 1.0)
            furnished = support.get(use, 0.0) / (sum(support.values()) + _DOUBT)
            scores[use] = (
                seen * (_WITHOUT_ITS_THINGS + (1 - _WITHOUT_ITS_THINGS) * backing) + furnished
            )
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] >= _MIN_SCORE else ""


_WORDS = frozenset(word for weights in TELLING.values() for word in weights)


def telling_word(thing: SceneObject) -> str:
    return next((word for word in (thing.label, *thing.categories) if word in _WORDS), "")
