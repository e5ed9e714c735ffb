"""Which word says how one thing holds another: by references, 3DSSG's counts and a user's list."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sgr3_ros.core.ontology import RESTING, normalise
from sgr3_ros.core.priors import (
    ANY_THING,
    HOLDING,
    Counts,
    by_kind,
    kind_counts,
    mixed,
    shares_of,
    smoothed,
    supports_among,
)

NEAR = "close by"
_ON = frozenset({"standing on", "lying on", "supported by", "hanging on"})
MEANINGS = {
    **{word: {word} for word in sorted({*HOLDING, NEAR})},
    **dict.fromkeys(("on", "on top of", "resting on"), _ON),
    **dict.fromkeys(("in", "inside"), frozenset({"standing in", "lying in", "build in", "inside"})),
    **dict.fromkeys(("near", "next to", "beside", "close to"), frozenset({NEAR})),
    "mounted on": {"attached to", "hanging on", "connected to"},
    "built in": {"build in"},
    "supported by": HOLDING,
}
"""The words that a user may list, and the 3DSSG predicates that each can stand for."""
_AGAINST_A_SURFACE = frozenset(
    {"attached to", "hanging on", "leaning against", "build in", "connected to"}
)


def words_for(listed: Sequence[str] = tuple(sorted({*HOLDING, NEAR}))) -> dict[str, str]:
    """For each of 3DSSG's predicates, the narrowest listed word that can stand for it."""
    usable = sorted((word for word in listed if word in MEANINGS), key=lambda w: -len(MEANINGS[w]))
    return {meaning: w for w in usable for meaning in MEANINGS[w]} | {w: w for w in usable}


def citations(edges: Iterable[tuple[str, str, str]]) -> Counts:
    """Reference edges by kind. A base made from a user's maps speaks in that user's words."""

    def meaning(word: str) -> str:
        return word if word in HOLDING else max(MEANINGS.get(word, {word}), key=len)

    return by_kind((s, meaning(normalise(p)), o, 1) for s, p, o in edges)


def support_words(
    kind: str,
    holder: str,
    upright: float,
    cited: Mapping[str, int],
    words: Mapping[str, str],
    *,
    is_on_top: bool = False,
) -> list[tuple[str, float]]:
    """The three likeliest, with their shares. `upright` is the odds of standing against lying."""
    counts: Counter[str] = Counter()
    for other in ANY_THING:
        counts.update(supports_among(kind_counts()[other].get(holder, {})))
    usual, own = dict(counts), supports_among(kind_counts().get(kind, {}).get(holder, {}))
    if is_aside := holder in ("wall", "ceiling"):  # 3DSSG has pictures "standing on" walls
        usual, own = ({w: n for w, n in c.items() if w in _AGAINST_A_SURFACE} for c in (usual, own))
    elif is_on_top:  # however 3DSSG's other things are held by such a holder
        usual = {word: count for word, count in usual.items() if word in RESTING}
    otherwise = shares_of(usual) or {"attached to" if is_aside else "standing on": 1.0}
    prior = {
        word: share * (upright if word.startswith("standing") else 1)
        for word, share in smoothed(own, otherwise).items()
    }
    shares: dict[str, float] = {}
    for meaning, share in mixed(shares_of(prior), shares_of(supports_among(cited))).items():
        if word := words.get(meaning):
            shares[word] = shares.get(word, 0) + share
    return sorted(shares.items(), key=lambda entry: (-entry[1], entry[0]))[:3]


def upright_odds(height: float, width: float) -> float:
    """Seen from above, even a flat thing has some height."""
    return min(max((height / width / 0.7) ** 6, 0.3), 15)
