"""Which key a server gets. A key goes only to the service that it is for."""

from __future__ import annotations

import ipaddress
import os
from typing import Any
from urllib.parse import urlsplit

import openai

from sgr3_ros.core.errors import InputError

_OPENAI_HOST = "api.openai.com"
_PLAIN_HEADERS = frozenset({
    "accept", "accept-encoding", "connection", "content-length", "content-type", "host",
    "user-agent", "x-stainless-raw-response",
})  # fmt: skip
"""All that another server is sent beside its own key. OpenAI's library adds others from the
environment, and more with each release, so they cannot be listed."""


def is_openai(url: str) -> bool:
    """OpenAI's own host, or a regional one under it, over HTTPS."""
    scheme, host, port = _origin(url)
    return scheme == "https" and port is None and f".{host}".endswith(f".{_OPENAI_HOST}")


def key_variable(url: str) -> str:
    return "OPENAI_API_KEY" if is_openai(url) else "VLLM_API_KEY"


def key_for(url: str) -> str:
    key = os.getenv(key_variable(url), "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_variable(url)} holds a character that no key has. Copy it again.")
    return key


def connect(url: str, key: str) -> openai.OpenAI:
    """Each request is checked as it leaves, so a redirect takes no secret with it."""

    def keep_secrets(request: Any) -> None:
        target = str(request.url)
        if is_openai(url) and is_openai(target):
            return
        for name in [name for name in request.headers if name not in _PLAIN_HEADERS]:
            del request.headers[name]
        if key and _origin(target) == _origin(url):
            request.headers["authorization"] = f"Bearer {key}"

    transport = openai.DefaultHttpxClient(
        event_hooks={"request": [keep_secrets]},
        trust_env=not _is_this_machine(url),  # else HTTP_PROXY would get the key and the pictures
    )
    return openai.OpenAI(base_url=url, api_key=key or "-", max_retries=0, http_client=transport)


def _origin(url: str) -> tuple[str, str, int | None]:
    parts = urlsplit(url)
    usual = {"http": 80, "https": 443}.get(parts.scheme)
    return parts.scheme, parts.hostname or "", None if parts.port == usual else parts.port


def _is_this_machine(url: str) -> bool:
    host = _origin(url)[1]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
