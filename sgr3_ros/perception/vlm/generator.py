"""One call a window: fit the request to the server, ask, and read the reply."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sgr3_ros.core.errors import InputError, Sgr3Error, UnavailableError
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Known, Observation, ObservedObject, ObservedRelation
from sgr3_ros.core.settings import Settings
from sgr3_ros.perception.vlm.client import Reply, Served, TooLargeError, VlmClient
from sgr3_ros.perception.vlm.prompt import Prompts, edge_line, plain
from sgr3_ros.perception.vlm.reply import Reading, read_reply, without_reasoning
from sgr3_ros.perception.vlm.request import Request
from sgr3_ros.perception.vlm.schema import ReplyForm

log = logging.getLogger(__name__)

RECORD_VERSION = 1
_UNSTATED_CONTEXT = 1 << 20
_MIN_REPLY_TOKENS = 128
_RULE_TOKENS = 512
_REPEATS_OF_A_LOOP = 5
"""A sound reply may name a thing or a relation twice, but not five of them."""


@dataclass
class _Limits:
    """What a server takes: as stated, then as its refusals show. They only ever fall."""

    served: Served
    tokens: int
    images: int


class VlmGenerator:
    """Thread-safe, so that several windows can be in flight."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.vlm
        self._form = ReplyForm.of(settings)
        self._schema = self._form.schema()
        self._prompts = Prompts(self._form)
        self._client = VlmClient(settings.vlm)
        self._counts = self._client.counts
        self._limits: _Limits | None = None
        try:
            self._limits_of(self._client.served(retries=0))
        except UnavailableError as error:
            log.warning("%s Windows will wait for it.", error)

    @property
    def counts(self) -> dict[str, int]:
        return self._counts.snapshot()

    def observe(self, window: Window, known: Known) -> Observation:
        limits = self._limits_of(self._client.served())
        record: dict[str, Any] = {"version": RECORD_VERSION, "model": limits.served.model}
        record |= {"references": [list(edge) for edge in window.references.edges], "calls": []}
        edges = window.references.edges[: self._settings.max_references or None]
        references = tuple(map(edge_line, edges))
        if self._settings.abstraction and references:
            references, record["abstraction"] = self._abstract(references, limits)
        whole = Request(
            prompts=self._prompts,
            frames=tuple(enumerate(window.keyframes)),
            references=references,
            known=known,
            max_cells=self._settings.image_tokens,
        )
        objects: list[ObservedObject] = []
        relations: list[ObservedRelation] = []
        for request, reply in self._replies(whole, limits):
            reading, first = self._read(request, reply), len(objects)
            for thing in reading.objects:
                boxes = {request.frames[image][0]: box for image, box in thing.boxes.items()}
                objects.append(replace(thing, boxes=boxes))
            for r in reading.relations:
                relations.append(replace(r, subject=first + r.subject, object=first + r.object))
            record["calls"].append(_call_record(request, reply))
        kept = record if self._settings.record else {}
        return Observation(
            objects=tuple(objects), relations=tuple(relations), exhaustive=False, record=kept
        )

    def _limits_of(self, served: Served) -> _Limits:
        limits = self._limits
        if limits is None or limits.served != served:
            log.info("The VLM is %s, at %s.", served.model, self._settings.url)
            tokens = self._settings.context_tokens or served.context_tokens or _UNSTATED_CONTEXT
            self._limits = limits = _Limits(served, tokens, self._settings.max_images)
        return limits

    def _replies(self, whole: Request, limits: _Limits) -> Iterator[tuple[Request, Reply]]:
        """One reply, unless the window has to be split."""
        pending, refusal = [whole], ""
        while pending:
            request = pending.pop(0)
            if len(request.frames) > limits.images:
                pending[:0] = request.halves()
                continue
            prompt_tokens = request.tokens()
            wanted = min(self._settings.reply_tokens, limits.tokens // 2)
            reply_tokens = min(wanted, limits.tokens - prompt_tokens)
            if reply_tokens < wanted and (smaller := request.smaller()):
                pending[:0] = smaller
                continue
            if reply_tokens < min(self._settings.reply_tokens, _MIN_REPLY_TOKENS):
                self._limits = None
                raise InputError(
                    f"Even the smallest prompt, of about {prompt_tokens} tokens, leaves the VLM no "
                    f"room to reply. Give its server a longer context, or fewer labels.{refusal}"
                )
            try:
                reply = self._ask(request, reply_tokens)
            except TooLargeError as error:
                refusal = f" {error}"
                pending[:0] = self._after_refusal(error, request, reply_tokens, limits)
                continue
            if request is not whole:
                self._note(fitted_requests=1)
            yield request, reply

    def _ask(self, request: Request, reply_tokens: int) -> Reply:
        """A loop hides whatever the model had yet to list, so it is asked again, with sampling."""
        reply = self._client.ask(request.parts(), self._schema, reply_tokens)
        if not (self._settings.loop_guard and self._loops(request, reply)):
            return reply
        self._note(loops=1)
        again = self._client.ask(request.parts(), self._schema, reply_tokens, sampled=True)
        return max(reply, again, key=lambda either: self._worth(request, either))

    def _loops(self, request: Request, reply: Reply) -> bool:
        reading = self._reading(request, reply)
        return reply.looped or bool(
            reading and reading.repairs.get("repeats", 0) >= _REPEATS_OF_A_LOOP
        )

    def _worth(self, request: Request, reply: Reply) -> tuple[int, int]:
        reading = self._reading(request, reply)
        return (len(reading.objects), len(reading.relations)) if reading else (-1, -1)

    def _reading(self, request: Request, reply: Reply) -> Reading | None:
        known_ids = {thing.id for thing in request.known.objects}
        with suppress(Sgr3Error):
            return read_reply(reply.text, self._form, len(request.frames), known_ids)
        return None

    def _after_refusal(
        self, error: TooLargeError, request: Request, reply_tokens: int, limits: _Limits
    ) -> list[Request]:
        """Lower the limits below the refused request, so that later windows fit at once."""
        self._counts.add(overflows=1)
        log.warning("%s Sending less from now on.", error)
        if 0 < error.images < len(request.frames):
            limits.images = min(limits.images, error.images)
            return [request]
        asked = request.tokens() + reply_tokens
        limit = error.context_tokens if 0 < error.context_tokens < asked else asked * 4 // 5
        limits.tokens = min(limits.tokens, limit)
        return request.smaller() or [request]

    def _read(self, request: Request, reply: Reply) -> Reading:
        known_ids = {thing.id for thing in request.known.objects}
        try:
            check_answered(reply)
            self._note(cut_off_replies=not reply.complete)
            reading = read_reply(reply.text, self._form, len(request.frames), known_ids)
        except Sgr3Error:
            self._counts.add(unusable_replies=1)
            raise
        self._note(full_replies=len(reading.objects) == self._settings.max_objects)
        self._note(**reading.repairs)
        return reading

    def _abstract(
        self, references: tuple[str, ...], limits: _Limits
    ) -> tuple[tuple[str, ...], dict[str, str]]:
        """The rules, and the record of the call."""
        prompt = self._prompts.abstraction(references)
        try:
            reply = self._client.ask([prompt], None, min(_RULE_TOKENS, limits.tokens // 4))
        except TooLargeError:
            self._counts.add(overflows=1)
            if len(references) == 1:
                raise
            return self._abstract(references[: len(references) // 2], limits)
        lines = without_reasoning(reply.text).splitlines()
        rules = tuple(dict.fromkeys(rule for line in lines if (rule := plain(line, 300))))
        return rules, {"prompt": prompt, "reply": reply.text}

    def _note(self, **amounts: int) -> None:
        """Count, and explain the first of each kind."""
        for kind, amount in amounts.items():
            if amount and kind in _ADVICE and kind not in self.counts:
                log.warning(_ADVICE[kind])
        self._counts.add(**amounts)


_ADVICE = {
    "loops": "A reply of the VLM went round in a loop. Such windows are asked about again, with "
    "sampling, and counted as loops.",
    "fitted_requests": "A window was shrunk or split to fit the VLM's context or image limit.",
    "cut_off_replies": "A reply of the VLM was cut off; its complete items count. If that happens "
    "often, raise vlm.reply_tokens or lower vlm.max_objects.",
    "full_replies": "A reply of the VLM listed as many objects as it may, so it may have left some "
    "out. Raise vlm.max_objects, or lower windows.size.",
    "bad_objects": "The VLM reported an object without a usable label or box. Such objects are "
    "left out, and counted as bad_objects.",
    "broken_lists": "A list in a reply of the VLM broke off. The items before that count.",
    "objects_in_other_drafts": "A reply of the VLM held several answers. The fullest counts, and "
    "what only the others name is counted as objects_in_other_drafts.",
}


def check_answered(reply: Reply) -> None:
    if (reply.reasoned or "think>" in reply.text) and not without_reasoning(reply.text).strip():
        raise Sgr3Error(
            "The VLM only reasoned, and gave no answer. Use an Instruct model, or turn thinking "
            "off on its server."
        )


def _call_record(request: Request, reply: Reply) -> dict[str, Any]:
    return {
        "prompt": request.layout(),
        "image_sizes": [list(size) for size in request.sizes()],
        "reference_text": "\n".join(request.references),
        "known_ids": [thing.id for thing in request.known.objects],
        "reply": reply.text,
        "complete": reply.complete,
        "prompt_tokens": reply.prompt_tokens,
        "reply_tokens": reply.reply_tokens,
    }
