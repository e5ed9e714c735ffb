"""Numbers, superlatives and ranges, as parts of a structured query."""

from __future__ import annotations

from collections.abc import Sequence

from sgr3_ros.query.english.drafts import Draft, Part
from sgr3_ros.query.english.quantities import read_length
from sgr3_ros.query.english.syntax import Node
from sgr3_ros.query.english.tokens import NotUnderstood, Token

_ABOUT = 0.25
"""How far "about 2 m" may be off, as a share."""


def modify(draft: Draft, modifiers: list[Node]) -> None:
    given = {node.tokens()[-1].type: node.tokens() for node in modifiers}
    if len(given) < len(modifiers):
        raise NotUnderstood(" ".join(node.text for node in modifiers))
    number = given.get("NUMBER")
    if draft.noun.size and (draft.noun.plural or "BEST" in given):
        raise NotUnderstood(draft.text, 'Give a measure, as in "wider than 1 m".')
    if best := given["BEST"][0].value if "BEST" in given else draft.noun.size:
        take = whole(number[-1]) if number else int(not draft.noun.plural)
        draft.order = order_of(best, given.pop("ORDINAL", []), take)
    if "ORDINAL" in given or (best and number and (len(number) > 1 or not number[0].value)):
        raise NotUnderstood(given.get("ORDINAL", number or [])[0].text)
    if number and not best:
        value, bound = whole(number[-1]), number[0].value if len(number) > 1 else "about"
        draft.count = {
            "min": {"min": value}, "max": {"max": value}, "over": {"min": value + 1},
            "under": {"max": value - 1}, "about": {"min": value, "max": value},
        }[bound]  # fmt: skip
    if "NO" in given:
        draft.count = {"max": 0}
    if "MOST" in given:
        draft.most = given["MOST"][0].value
    if "EVENT" in given:
        if draft.noun.is_unknown:  # in "what changed suddenly", that is no thing
            raise NotUnderstood(draft.noun.label)
        draft.kinds = given["EVENT"][0].value


def whole(token: Token) -> int:
    if not isinstance(token.value, int) or token.value >= 10**9:
        raise NotUnderstood(token.text, "A length needs a unit, such as m, cm or ft.")
    return token.value


def order_of(best: tuple[str, bool], ordinals: Sequence[Token], take: int) -> Part:
    skip = ordinals[0].value if ordinals else 0
    order = {
        "by": best[0],
        "descending": best[1],
        "skip": skip,
        "take": take or int(bool(ordinals)),
    }
    return {name: value for name, value in order.items() if value}


def range_of(node: Node) -> Part:
    lengths, bounds = node.tokens("NUMBER", "LENGTH"), node.tokens("BOUND")
    value = lengths[-1].value
    if len(lengths) == 2:
        first = lengths[0]
        unit = read_length(f"1 {lengths[1].text.split()[-1]}") if first.type == "NUMBER" else None
        return dict(
            zip(
                ("min", "max"), sorted((first.value * (unit[1] if unit else 1), value)), strict=True
            )
        )
    bound = bounds[0].value if bounds else "about"
    if bound == "about":
        return {"min": value * (1 - _ABOUT), "max": value * (1 + _ABOUT)}
    return {"max" if bound in ("max", "under") else "min": value}
