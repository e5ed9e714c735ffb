"""The filters that ask what a thing is: id, label, category and look."""

from __future__ import annotations

from collections.abc import Callable, Collection

from sgr3_ros.core.ontology import is_transient
from sgr3_ros.core.text import one_line
from sgr3_ros.graph.doubt import doubt_about
from sgr3_ros.graph.model import SceneObject
from sgr3_ros.graph.names import listed
from sgr3_ros.query.index import Index
from sgr3_ros.query.verdict import ANY, Fit, Verdict
from sgr3_ros.query.vocabulary import key_of, known_nouns
from sgr3_ros.query.words import (
    COLOURS,
    CONTENTS,
    DOUBTFUL,
    MATERIALS,
    SHADES,
    VISIBLE,
    is_purpose,
    kinds_for,
    plain,
    quality,
)

Finder = Callable[[str, str, Collection[SceneObject]], Verdict | None]
"""Given a phrase and its noun, if the map has that: the candidates whose pictures fit it. None if
the map has no image vectors."""

_DESCRIBED = Fit(0.85, "description")
_RIVALS = (frozenset(COLOURS) | SHADES, frozenset(MATERIALS))


class Naming:
    """Words are tried first. `looks`, which may load a model, is called only if they fail."""

    def __init__(self, index: Index, looks: Finder, remark: Callable[[str], None]) -> None:
        self._graph, self._words = index.graph, index.words
        self._looks, self._remark = looks, remark

    def by_id(self, id_: int, among: Collection[int]) -> Verdict:
        item = self._graph.find(id_)
        fits = {item.id: Fit(1.0, "id")} if item and item.id in among else {}
        return Verdict(fits, {}, f"The map has no object {id_}.")

    def by_category(self, word: str, among: Collection[int]) -> Verdict:
        return self._among(self._words.objects_of(self._words.of_category(word)), word, among)

    def by_label(self, phrase: str, among: Collection[int]) -> Verdict:
        words = self._words
        kinds, loose = words.of_label(phrase)
        if kinds:
            if loose:
                labels = listed(sorted({one_line(kind.label) for kind in kinds}))
                self._remark(f'No object is labelled "{phrase}". The nearest in meaning: {labels}.')
            return self._among(words.objects_of(kinds), phrase, among)
        if is_transient(known_nouns().get(key_of(phrase), phrase)):
            self._remark("People and pets come and go, so the map does not keep them.")
        wanted = set(map(quality, plain(phrase).split()))
        if wanted and wanted <= words.described:
            ids = [i for i in among if wanted <= words.qualities[i] and self._says(i, phrase)]
            if ids:
                self._remark(f'No object is labelled "{phrase}", but a description says so.')
                return Verdict(dict.fromkeys(ids, _DESCRIBED))
        if key_of(phrase) in words.nouns or kinds_for(plain(phrase)) or not wanted:
            return self._among({}, phrase, among)
        verdict = self._looks(plain(phrase), "", [self._graph.objects[i] for i in among])
        if verdict and verdict.fits:
            self._remark(f'No label says "{phrase}": these were matched by meaning and pictures.')
        elif verdict is None and is_purpose(plain(phrase)):
            return Verdict(unsure=dict.fromkeys(among, f'no picture to judge "{phrase}" by'))
        else:
            self._remark(f'I do not know "{phrase}", so the map may have it by another name.')
        return self._among(verdict.fits if verdict else {}, phrase, among)

    def by_look(self, look: str, noun: str, among: Collection[int]) -> Verdict:
        qualities, wanted = self._words.qualities, list(map(quality, plain(look).split()))
        verdict = Verdict(why_none=f'The map has such objects, but none is "{look}".')
        if DOUBTFUL.intersection(wanted):
            doubtful = [i for i in among if doubt_about(self._graph.objects[i])]
            if rest := " ".join(word for word in wanted if word not in DOUBTFUL):
                return self.by_look(rest, noun, doubtful)
            return Verdict(dict.fromkeys(doubtful, ANY), {}, verdict.why_none)
        rivals = [group for group in _RIVALS if group.intersection(wanted)]
        needed = frozenset(wanted)
        for i in among:
            has = qualities[i]
            if needed <= has:
                verdict.fits[i] = _DESCRIBED
            elif not any(group & has and not group & needed <= has for group in rivals):
                verdict.unsure[i] = f'nothing says whether "{look}" fits'
        if not verdict.fits and (contents := needed & CONTENTS):
            self._remark(f"The map does not say which of them are for {listed(sorted(contents))}.")
            rest = " ".join(word for word in wanted if word not in contents)
            return self.by_look(rest, noun, among) if rest else Verdict(dict.fromkeys(among, ANY))
        if verdict.fits or not needed <= VISIBLE:
            return verdict
        noun = plain(noun)
        candidates = [self._graph.objects[i] for i in among]
        if seen := self._looks(f"{' '.join(wanted)} {noun}", noun, candidates):
            self._remark(f'No description says "{look}", so that was judged from pictures.')
            verdict.fits = seen.fits
            verdict.unsure = {i: lack for i, lack in verdict.unsure.items() if i in seen.unsure}
        return verdict

    def _says(self, id_: int, phrase: str) -> bool:
        return f" {key_of(phrase)} " in f" {key_of(self._graph.objects[id_].description)} "

    def _among(self, fits: dict[int, Fit], phrase: str, among: Collection[int]) -> Verdict:
        why_none = f'It is no "{phrase}".' if fits else f'Nothing in the map matches "{phrase}".'
        if len(among) < len(self._graph.objects):
            fits = {i: fit for i, fit in fits.items() if i in among}
        return Verdict(fits, {}, why_none)
