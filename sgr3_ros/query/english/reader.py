"""Reads a question as a structured query. Every word is used, or the question is refused."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from sgr3_ros.core.errors import InputError
from sgr3_ros.query.english.drafts import HOLDING, Clause, Draft, Part, object_filter, room_filter
from sgr3_ros.query.english.nouns import Noun, is_known
from sgr3_ros.query.english.phrases import PhraseReader
from sgr3_ros.query.english.syntax import Node
from sgr3_ros.query.english.tokens import NotUnderstood, Token, tokenise
from sgr3_ros.query.index import Index
from sgr3_ros.query.structured import Query, read_query
from sgr3_ros.query.vocabulary import key_of

_EXAMPLES = (
    'Ask as in "the nearest chair", "how many cups are in the kitchen" or "what moved today".'
)


def read_english(text: str, index: Index, now: datetime, it: int | None = None) -> Query:
    """`it` is the id of the object that the asker has in mind, if any."""
    if key_of(text) in index.words.labels - {"", "object"}:
        return read_query({"where": {"label": text.strip()}})
    tree = _parse(tokenise(text, index, now), text, index)
    document = _query(tree, PhraseReader(index, it))
    try:
        return read_query(document)
    except InputError as error:  # such as a length of light years
        raise NotUnderstood(text, str(error)) from error


@cache
def _parser() -> Any:
    from lark import Lark
    from lark import Token as Terminal
    from lark.lexer import Lexer

    class Given(Lexer):
        """Terminals carry their places in the list of tokens."""

        def __init__(self, _: Any) -> None:
            pass

        def lex(self, types: str) -> Iterator[Terminal]:  # type: ignore[override]
            return (Terminal(type_, str(place)) for place, type_ in enumerate(types.split()))

    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="earley", lexer=Given, maybe_placeholders=False)


def _parse(tokens: Sequence[Token], text: str, index: Index) -> Node:
    from lark import Tree
    from lark.exceptions import UnexpectedInput

    def convert(tree: Any) -> Any:
        if isinstance(tree, Tree):
            return Node(str(tree.data), list(map(convert, tree.children)))
        return tokens[int(tree)]

    try:
        node: Node = convert(_parser().parse(" ".join(token.type for token in tokens)))
    except UnexpectedInput as error:
        place = str(getattr(error, "token", ""))
        raise _refusal(tokens, int(place) if place.isdecimal() else None, text, index) from error
    return node


def _refusal(tokens: Sequence[Token], place: int | None, text: str, index: Index) -> NotUnderstood:
    """Words that mean nothing to us are a likelier cause than the one at which parsing stopped."""
    strange = [
        token.text
        for token in tokens
        if token.type == "FOREIGN" or (token.type == "WORD" and not is_known(token, index))
    ]
    pairs = zip(tokens, tokens[1:], strict=False)  # noqa: RUF007
    if bare := [
        b.text for a, b in pairs if (a.type, b.type) == ("BOUND", "NUMBER") and not strange
    ]:
        return NotUnderstood(bare[0], "A length needs a unit, such as m, cm or ft.")
    if strange:
        return NotUnderstood('", "'.join(dict.fromkeys(strange)), _EXAMPLES)
    if place is None:
        return NotUnderstood(
            tokens[-1].text if tokens else text.strip(), "Something must follow it."
        )
    return NotUnderstood(" ".join(token.text for token in tokens[place:]), _EXAMPLES)


def _query(tree: Node, reader: PhraseReader) -> Part:
    (question, *recall) = tree.nodes()
    opening = {t.type: t.value for n in question.nodes("opening", "asking") for t in n.tokens()}
    if question.rule == "where_am_i":
        return {"rooms": {"here": True}}
    if question.rule == "apart":
        head, other = map(reader.noun, question.nodes("noun"))
        head.order, head.order_target = {"by": "distance"}, other
        return {"where": object_filter(head), "report": "distance"}
    report = "count" if "HOW_MANY" in opening else opening.get("REPORT")
    heads = _heads(question, reader, report)
    if recall:
        opening |= {"WHEN": None, "SEEN": recall[0].tokens("SEEN")[0].value}
    if report == "from me":
        heads[0].order_target, report = heads[0].order_target or Draft("me", place=[]), "distance"
    query: Part = {"report": report} if report else {}
    if opening.keys() == {"BE"} and heads[0].is_definite and heads[0].order and heads[0].noun.label:
        heads[0] = _claim(heads[0])
    first = next((t for phrase in question.nodes("phrase") for t in phrase.tokens()), None)
    if opening.keys() == {"BE"} and first and first.text.split()[0] in ("all", "every", "each"):
        raise NotUnderstood(first.text, 'Ask for the exceptions, as in "which chairs are not red".')
    if heads[0].count:
        query["expect"] = heads[0].count
    if heads[0].is_room:
        return _about_rooms(heads, opening, query, reader.formerly)
    return _about_things(heads, opening, query, reader.formerly)


def _heads(question: Node, reader: PhraseReader, report: str | None) -> list[Draft]:
    phrases = question.nodes("phrase")
    if question.rule == "about_anything":
        events = [c for c in question.children if isinstance(c, Token) and c.type == "EVENT"]
        head = Draft("what", kinds=events[0].value if events else None)
        return reader.read(head, question.nodes("conditioned", "joined"))
    noun, *tails = phrases[0].nodes()
    first = reader.noun(noun)
    if report in ("distance", "from me") and not (first.order and first.order["by"] == "distance"):
        if first.order:
            raise NotUnderstood(first.text, "Ask for that thing first, and then for its distance.")
        first.order = {"by": "distance"}
    inner = reader.read(first, tails)
    if question.rule == "about_things":
        return inner
    # "Which table is the cup on" asks for the far end of the relation.
    ending = (question.nodes("stranded") or [question])[0]
    links = [c for c in ending.children if isinstance(c, Token) and c.type in ("LINK", "HAVE")]
    link, inverse = links[-1].value or HOLDING, len(links) == 1
    head = next(map(reader.noun, question.nodes("noun")), Draft("what"))
    for place, other in enumerate(inner):
        head.clauses.append(
            Clause("link", links[-1].text, other, link, inverse, is_alternative=place > 0)
        )
    return [head]


def _claim(head: Draft) -> Draft:
    """ "Is the nearest chair red" asks about the nearest of all chairs, and not of the red ones."""
    claimed = Noun(head.noun.label, [] if head.clauses else head.noun.looks_after)
    looks = [look for look in head.noun.looks if look not in claimed.looks]
    last = max((i for i, c in enumerate(head.clauses) if not c.is_alternative), default=0)
    subject = replace(head, noun=replace(head.noun, looks=looks), clauses=head.clauses[:last])
    clauses = [Clause("is", head.text, subject), *head.clauses[last:]]
    return Draft(head.text, claimed, clauses=clauses)


def _about_rooms(heads: list[Draft], opening: Part, query: Part, formerly: bool) -> Part:
    head = heads[0]
    if (
        formerly
        or opening.keys() & {"WHEN", "WHERE_WAS"}
        or query.get("report") not in (None, "count", "size")
    ):
        raise NotUnderstood(head.text, "The map cannot say that of a room.")
    rooms = _either(list(map(room_filter, heads)))
    if not opening and not head.noun.plural and rooms.keys() == {"name"}:
        return {"where": {"room": rooms["name"]}}  # a room's name alone asks what is in it
    return query | {"rooms": rooms}


def _about_things(heads: list[Draft], opening: Part, query: Part, formerly: bool) -> Part:
    head = heads[0]
    beside_a_room = head.clauses[:1] and (target := head.clauses[0].target) and target.is_room
    if (
        beside_a_room
        and head.text == "what"
        and head.clauses[0].link in ("next to", "near", "beside")
    ):
        return query | {"rooms": room_filter(replace(head, noun=replace(head.noun, room="")))}
    head.seen = head.seen or opening.get("SEEN", "")
    asks_when = "WHEN" in opening or (head.seen in ("last_seen", "first_seen") and not head.period)
    was = formerly or ("WHERE_WAS" in opening and not head.seen and not head.kinds)
    if (was or asks_when) and (head.never or "report" in query):
        raise NotUnderstood(head.text, "Ask one thing at once.")
    if was and (head.seen or "WHERE_WAS" not in opening):
        raise NotUnderstood("before", 'Ask as in "where was the cup before".')
    if was or (head.kinds is not None and not head.never):
        events: Part = head.bounds() | ({"kinds": head.kinds} if head.kinds else {})
        if was:
            # Where it was then is where its next move began.
            since = head.period and (head.period[0] if head.period[1] else None)
            events = {"kinds": ["moved", "gone"]} | ({"since": since} if since else {})
            query["report"] = "before"
        query["events"] = events
        head.kinds, head.period, head.seen = None, None, ""
    elif asks_when:
        if not head.seen:
            raise NotUnderstood(
                "when", "The map knows when things were seen, moved, added or gone."
            )
        query["report"] = "first_seen" if head.seen == "first_seen" else "last_seen"
    if not head.period and not head.never:
        head.seen = ""
    return query | {"where": _either(list(map(object_filter, heads)))}


def _either(parts: list[Part]) -> Part:
    return parts[0] if len(parts) == 1 else {"any": parts}
