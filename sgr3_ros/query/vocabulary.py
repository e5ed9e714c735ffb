"""Which of a map's objects a noun means."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from sgr3_ros.core.ontology import categories_of, kind_of, labels_3dssg, things
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.query.verdict import Fit
from sgr3_ros.query.words import kinds_for, plain, quality, singular

_AFTER_SUBJECT = re.compile(r" (?:on|in|near|next|beside|by|under|above|behind|against|at) .*")
_EXACT, _SYNONYM = Fit(1.0, "label"), Fit(0.9, "synonym")
_ENDING, _RELATED = Fit(0.8, "label"), Fit(0.8, "related")
_NARROWER = (0.7, 0.25)
"""The weight of an armchair for "chair": for want of plain chairs, and beside them."""
_LOOSE = 0.1
"""The weight of a kind that is only mistaken for the one that is named."""
_NOT_CALLED = {("nightstand", "table")}
"""Detectors take the first for the second, and people do not."""


class Kind(NamedTuple):
    """What a set of objects is called."""

    label: str
    categories: tuple[str, ...]


class Meaning(NamedTuple):
    kinds: dict[Kind, Fit]
    loose: bool = False
    """They are only like what was asked for, which the answer must say."""


def key_of(words: str) -> str:
    return singular(plain(words))


@cache
def known_nouns() -> Mapping[str, str]:
    """The name that the ontology has for each word, by the word's key."""
    names = {key_of(word): word for word in labels_3dssg()}
    names |= {key_of(word): thing.name for thing in things().values() for word in thing.aliases}
    return names | {key_of(name): name for name in things()}


class Vocabulary:
    def __init__(self, graph: SceneGraph) -> None:
        self._graph = graph
        self.members: dict[Kind, list[int]] = {}
        for item in graph.objects.values():
            self.members.setdefault(Kind(item.label, item.categories), []).append(item.id)
        self._keys = {kind: key_of(kind.label) for kind in self.members}
        self._broader = {
            kind: {key_of(word) for word in (*kind.categories, *categories_of(kind.label))}
            for kind in self.members
        }
        self.labels = frozenset(self._keys.values())
        self.nouns = self.labels.union(known_nouns(), *self._broader.values())
        self._like: dict[tuple[str, int], tuple[dict[int, float], dict[int, bool]]] = {}

    def of_label(self, phrase: str) -> Meaning:
        """The thing itself and its narrower kinds; failing those, what people confuse it with."""
        key = key_of(phrase)
        name = known_nouns().get(key, key)
        # "Glasses" and "glass" share a key, and are different things.
        written = plain(phrase)
        name = written if written in things() else name
        firm, name_key = {}, key_of(name)
        for kind, label in self._keys.items():
            if label == key:
                firm[kind] = _EXACT
            elif label == name_key:
                firm[kind] = _SYNONYM
            elif label.endswith(f" {key}") and label not in known_nouns():
                firm[kind] = _ENDING
            elif (known_nouns().get(label), key) in _NOT_CALLED:
                continue
            elif key in self._broader[kind]:
                same = known_nouns().get(label) == name
                firm[kind] = (
                    _ENDING if label.endswith(f" {key}") else _SYNONYM if same else _RELATED
                )
            elif name_key in self._broader[kind] and _is_category(name):
                firm[kind] = _RELATED
        if firm:
            narrower = " " in key and key not in self.labels and key != name_key
            return Meaning(firm, loose=narrower)
        if uses := kinds_for(written):
            return Meaning({k: _RELATED for use in uses for k in self.of_category(use)})
        alike = {kind_of(written), kind_of(key), kind_of(name)}
        loose = {
            kind: _SYNONYM
            for kind, label in self._keys.items()
            if kind_of(kind.label) in alike
            or known_nouns().get(label) == name
            or label.endswith(f" {key}")
        }
        return Meaning(loose, loose=True)

    def noun_for(self, phrase: str) -> str:
        """The known noun that it is, however it is spaced: "book shelf", "trashcan"."""
        return self._unspaced.get(singular(phrase).replace(" ", ""), "")

    def noun_with(self, word: str) -> str:
        """Its key, if it is a part of some label, as "dispenser" is."""
        return singular(word) if len(word) > 2 and self.labels_with(singular(word)) else ""

    def labels_with(self, key: str) -> list[str]:
        return [label for label in self.labels if f" {key} " in f" {label} "]

    def kinds_like(self, key: str, enough: int = 2) -> tuple[dict[int, float], dict[int, bool]]:
        """All that someone may call so: each one's weight, and whether that is loose talk. Beside
        `enough` of that very name, a narrower kind would have been named."""
        if (key, enough) not in self._like:
            name, (meant, is_loose) = known_nouns().get(key, key), self.of_label(key)
            named = self.labels_with(key)
            akin = [
                k
                for k, own in self._keys.items()
                if own in named and (own.endswith(key) or not meant)
            ]
            exact = [kind for kind, fit in meant.items() if fit in (_EXACT, _SYNONYM)]
            narrower = _NARROWER[sum(len(self.members[kind]) for kind in exact) >= enough]
            weights = dict.fromkeys([*akin, *meant], 1.0 if is_loose else narrower)
            weights |= dict.fromkeys(exact, 1.0)
            kin = {kind_of(name), *categories_of(name)[:1]}
            others = [
                kind
                for kind, label in self._keys.items()
                if kind not in weights
                and (label in named or key in self._broader[kind] or kind_of(kind.label) in kin)
            ]
            weights |= dict.fromkeys(others, _LOOSE)
            ids = {id_: kind for kind in weights for id_ in self.members[kind]}
            self._like[key, enough] = (
                {id_: weights[kind] for id_, kind in ids.items()},
                {id_: kind in others for id_, kind in ids.items()},
            )
        return self._like[key, enough]

    @cached_property
    def _unspaced(self) -> Mapping[str, str]:
        return {noun.replace(" ", ""): noun for noun in (*sorted(self.nouns), *self.labels)}

    def of_category(self, word: str) -> dict[Kind, Fit]:
        key = key_of(word)
        keys = {key, key_of(known_nouns().get(key, key))}
        return {
            kind: _EXACT if label == key else _RELATED
            for kind, label in self._keys.items()
            if label in keys or keys & self._broader[kind]
        }

    def objects_of(self, kinds: Mapping[Kind, Fit]) -> dict[int, Fit]:
        return {id_: fit for kind, fit in kinds.items() for id_ in self.members[kind]}

    @cached_property
    def qualities(self) -> Mapping[int, frozenset[str]]:
        """What each description says of the thing itself: "mug on a red table" is not red."""
        objects = self._graph.objects.values()
        texts = {text: _qualities(text) for text in {(o.description, o.label) for o in objects}}
        return {item.id: texts[item.description, item.label] for item in objects}

    @cached_property
    def described(self) -> frozenset[str]:
        return frozenset().union(*set(self.qualities.values()))


def _qualities(texts: Iterable[str]) -> frozenset[str]:
    words = (word for text in texts for word in _AFTER_SUBJECT.sub("", plain(text)).split())
    return frozenset(map(quality, words))


def _is_category(name: str) -> bool:
    return name in things() and not things()[name].phrases
