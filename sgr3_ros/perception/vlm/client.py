"""Requests to the server, with deadlines and back-off, and what each failure means for the work."""

from __future__ import annotations

import base64
import contextlib
import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import openai
from pydantic import BaseModel, Field, ValidationError

from sgr3_ros.core.errors import InputError, Sgr3Error, UnavailableError
from sgr3_ros.core.settings.vlm import VlmSettings
from sgr3_ros.perception.vlm.credentials import connect, key_for, key_variable

log = logging.getLogger(__name__)

MAX_REPLY_BYTES = 2 << 20
FIRST_PAUSE_S = 0.5
LONGEST_PAUSE_S = 30.0
LISTING_TIMEOUT_S = 10.0

_TOO_LONG = re.compile(
    r"maximum (context|model) length|context (size|window)|context_(size|length)"
    r"|max_(completion_)?tokens.{0,40}(too large|greater than)",
    re.IGNORECASE,
)
_CONTEXT = re.compile(
    r"(?:(?:context|model) length (?:is|of)|n_ctx\W+|max_model_len\D{1,20}) ?(\d{3,9})"
)
_IMAGE_LIMIT = re.compile(r"at most (\d{1,4}) image", re.IGNORECASE)
_BLIND = re.compile(r"not a multimodal|at most 0 image|image input is not supp", re.IGNORECASE)
_NO_SCHEMA = re.compile(r"response_format|json.schema|grammar", re.IGNORECASE)

_SAMPLING = {"temperature": 0.7, "top_p": 0.8, "presence_penalty": 1.5, "seed": 0}
_TOP_K = 20
"""With the above, what Qwen3-VL's makers advise for the Instruct models, against repetition."""
_LOOP = {"max_pattern_size": 64, "min_count": 8}
"""vLLM ends a reply at eight copies of a run of tokens. A box may hold four of one number."""

T = TypeVar("T")


class TooLargeError(Sgr3Error):
    """The request must shrink. A limit is 0 where the server did not state it."""

    def __init__(self, message: str, *, context_tokens: int = 0, images: int = 0) -> None:
        super().__init__(message)
        self.context_tokens, self.images = context_tokens, images


class _StalledError(UnavailableError):
    """A hang or an internal error, which either the server or this one request may cause."""


@dataclass(frozen=True)
class Served:
    model: str
    context_tokens: int = 0
    """0 where the server does not say."""
    is_vllm: bool = False
    """Other servers may refuse the options that only it knows."""


@dataclass(frozen=True)
class Reply:
    text: str
    complete: bool
    prompt_tokens: int = 0
    reply_tokens: int = 0
    reasoned: bool = False
    """Whether the server kept a thinking model's reasoning apart from `text`."""
    looped: bool = False
    """Whether the server ended it for repeating itself."""


class Counts:
    """Tallies that several threads add to."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def add(self, **amounts: int) -> None:
        with self._lock:
            self._counts.update(amounts)

    def snapshot(self) -> dict[str, int]:
        with self._lock:
            return dict(+self._counts)


class _Message(BaseModel):
    content: str | None = None
    reasoning: object = None
    reasoning_content: object = None
    """Its name in llama.cpp and older vLLM."""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Model(BaseModel):
    id: str
    max_model_len: int | None = None
    owned_by: object = None


class _Models(BaseModel):
    data: list[_Model] | None


class VlmClient:
    """Thread-safe. Raises `InputError` for a wrong address, model or key, `UnavailableError`
    while the server is away, `TooLargeError`, and `Sgr3Error` when one request fails by itself.
    """

    def __init__(self, settings: VlmSettings) -> None:
        if not settings.url:
            raise InputError(
                "The VLM has no address. Start a server with `sgr3 serve`, and set vlm.url to "
                "http://127.0.0.1:8000/v1."
            )
        self._settings = settings
        self._key = key_for(settings.url)
        self._api = connect(settings.url, self._key)
        self._served: Served | None = None
        self.counts = Counts()

    def served(self, retries: int | None = None) -> Served:
        """Ask what the server runs now; a restart may have changed it."""
        self._served = served = self._patiently(self._list_models, retries)
        return served

    def ask(
        self,
        parts: Sequence[str | bytes],
        schema: Mapping[str, Any] | None = None,
        max_tokens: int = 1024,
        *,
        sampled: bool = False,
    ) -> Reply:
        """One user message of texts and JPEG images."""
        served = self._served or self.served()
        request = partial(self._complete, served, parts, schema, max_tokens, sampled)
        try:
            return self._patiently(request)
        except _StalledError:
            # Without this test, a request that always fails would pass for an endless outage.
            self._patiently(partial(self._complete, served, ["Say yes."], None, 1), retries=0)
        try:
            return self._patiently(request, retries=0)
        except _StalledError as error:
            raise Sgr3Error(f"{error} It does answer other requests.") from error

    def _patiently(self, call: Callable[[], T], retries: int | None = None) -> T:
        retries = self._settings.retries if retries is None else retries
        tries = 0
        while True:
            try:
                return call()
            except (openai.APIError, TimeoutError, ConnectionError) as error:
                failure = self._explain(error)
                pause_s = max(FIRST_PAUSE_S * 2**tries, _retry_after_s(error))
            if not isinstance(failure, UnavailableError):
                raise failure
            self.counts.add(server_faults=1)
            if (tries := tries + 1) > retries:
                raise failure
            log.debug("%s Trying again.", failure)
            time.sleep(min(pause_s, LONGEST_PAUSE_S))

    def _list_models(self) -> Served:
        url, wanted = self._settings.url, self._settings.model
        timeout_s = min(LISTING_TIMEOUT_S, self._settings.timeout_s)
        try:
            body = _read(self._api.models.with_streaming_response.list, timeout_s)
            listed = _Models.model_validate_json(body).data or []
        except (openai.NotFoundError, ValidationError):
            if wanted:  # Some gateways keep no list. A wrong name then fails at the first request.
                return Served(wanted)
            raise InputError(
                f"{url} has no list of models. Check that vlm.url ends in /v1, or set vlm.model."
            ) from None
        if not listed:
            raise ConnectionError("it has loaded no model")
        fitting = [m for m in listed if not wanted or m.id in (wanted, f"{wanted}:latest")]
        if len(fitting) != 1:
            problem = f"does not serve {wanted!r}" if wanted else "serves several models"
            names = ", ".join(model.id for model in listed[:20])
            raise InputError(f"{url} {problem}. Set vlm.model to one of: {names}.")
        return Served(fitting[0].id, fitting[0].max_model_len or 0, fitting[0].owned_by == "vllm")

    def _complete(
        self,
        served: Served,
        parts: Sequence[str | bytes],
        schema: Mapping[str, Any] | None,
        max_tokens: int,
        sampled: bool = False,
    ) -> Reply:
        options: dict[str, Any] = {
            "model": served.model,
            "messages": [{"role": "user", "content": [_content(part) for part in parts]}],
            "max_tokens": max_tokens,
            "temperature": self._settings.temperature,
        } | (_SAMPLING if sampled else {})
        if served.is_vllm and self._settings.loop_guard:
            options["extra_body"] = {"repetition_detection": _LOOP}
            options["extra_body"] |= {"top_k": _TOP_K} if sampled else {}
        if schema and self._settings.structured:
            json_schema = {"name": "reply", "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        self.counts.add(requests=1)
        create = partial(self._api.chat.completions.with_streaming_response.create, **options)
        body = _read(create, self._settings.timeout_s)
        try:
            completion = _Completion.model_validate_json(body)
        except ValidationError:
            start = self._excerpt(body.decode(errors="replace"))
            raise Sgr3Error(f"{self._settings.url} sent no chat reply, but: {start}") from None
        choice, usage = completion.choices[0], completion.usage or _Usage()
        self.counts.add(prompt_tokens=usage.prompt_tokens, reply_tokens=usage.completion_tokens)
        text, complete = choice.message.content or "", choice.finish_reason == "stop"
        # Newer vLLM accepts a prompt that leaves too little room, and shortens the reply instead.
        full = 0 < served.context_tokens <= usage.prompt_tokens + usage.completion_tokens
        if full and not complete and usage.completion_tokens < max_tokens:
            message = f"The VLM's context of {served.context_tokens} tokens ran out in its reply."
            raise TooLargeError(message, context_tokens=served.context_tokens)
        reasoned = bool(choice.message.reasoning or choice.message.reasoning_content)
        looped = choice.finish_reason == "repetition"
        return Reply(text, complete, usage.prompt_tokens, usage.completion_tokens, reasoned, looped)

    def _explain(self, error: Exception) -> Sgr3Error:
        server = f"The VLM server at {self._settings.url}"
        if isinstance(error, openai.APITimeoutError | TimeoutError):
            return _StalledError(f"{server} did not answer in time (see vlm.timeout_s).")
        if not isinstance(error, openai.APIStatusError):
            cause = self._excerpt(str(error.__cause__ or error))
            return UnavailableError(f"{server} is away ({cause}). `sgr3 serve` starts one.")
        status, detail = error.status_code, str(error.body)
        message = error.body.get("message", detail) if isinstance(error.body, dict) else detail
        said = f"{server} answered {status}: {self._excerpt(str(message))}."
        if status in (401, 403):
            return InputError(f"{said} Put its key in {key_variable(self._settings.url)}.")
        if status in (404, 405):
            self._served = None
            return InputError(f"{said} Check vlm.model, and that vlm.url ends in /v1.")
        if status in (408, 429) or status > 500:
            return UnavailableError(said)
        if _BLIND.search(detail):
            return InputError(f"{said} Serve a model that takes images.")
        if limit := _IMAGE_LIMIT.search(detail):
            return TooLargeError(said, images=int(limit[1]))
        if status == 413 or _TOO_LONG.search(detail):
            context = _CONTEXT.search(detail)
            return TooLargeError(said, context_tokens=int(context[1]) if context else 0)
        if status == 500:
            return _StalledError(said)
        if _NO_SCHEMA.search(detail):
            return InputError(f"{said} If it cannot enforce a schema, set vlm.structured=false.")
        return Sgr3Error(said)

    def _excerpt(self, text: str) -> str:
        """The start of a server's words, which may repeat the key."""
        text = text.replace(self._key, "[key]") if self._key else text
        return "".join(c if c.isprintable() else " " for c in text[:300]).rstrip(". ")


def _read(call: Callable[..., Any], timeout_s: float) -> bytes:
    """The body of a response. The library's own timeout would restart with every byte."""
    deadline = time.monotonic() + timeout_s
    body = bytearray()
    with call(timeout=openai.Timeout(timeout_s, connect=min(timeout_s, 5))) as response:
        try:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                    break
        except Exception as error:  # Its transport's errors, whose classes vary by release.
            if time.monotonic() < deadline:
                raise ConnectionError(f"the reply broke off: {error}") from error
    if len(body) > MAX_REPLY_BYTES:
        raise Sgr3Error(f"The VLM's reply is over the limit of {MAX_REPLY_BYTES:,} bytes.")
    if time.monotonic() > deadline:
        raise TimeoutError
    return bytes(body)


def _content(part: str | bytes) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    url = f"data:image/jpeg;base64,{base64.b64encode(part).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _retry_after_s(error: Exception) -> float:
    if isinstance(error, openai.APIStatusError):
        with contextlib.suppress(ValueError):
            return float(error.response.headers.get("retry-after", ""))
    return 0
