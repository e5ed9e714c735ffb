"""No request leaves this machine: OpenAI's host is only named, and its hook called by hand."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.settings.vlm import VlmSettings
from sgr3_ros.perception.vlm.client import VlmClient
from sgr3_ros.perception.vlm.credentials import key_for


@contextmanager
def listening(moved_to=""):
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(dict(self.headers))
            self.send_response(307 if moved_to else 401)
            self.send_header("Location", f"{moved_to}/models")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", heard
        server.shutdown()


def ask(url):
    with suppress(Sgr3Error):
        VlmClient(VlmSettings(url=url)).served(retries=0)


@pytest.fixture(autouse=True)
def _secrets(monkeypatch, _no_keys_and_short_pauses):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Own: for-openai\nAuthorization: for-openai")


@pytest.mark.parametrize("own_key", ["", "for-vllm"])
def test_another_server_gets_its_own_key_and_nothing_of_openai(own_key, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", own_key)
    with listening() as (url, heard):
        ask(url)
    (headers,) = heard
    assert "for-openai" not in str(headers)
    assert {k.lower(): v for k, v in headers.items()}.get("authorization") == (
        f"Bearer {own_key}" if own_key else None
    )


def test_no_key_follows_a_redirect_or_goes_through_a_proxy_to_this_machine(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "for-vllm")
    with listening() as (other, elsewhere), listening(moved_to=other) as (url, heard):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", other.removesuffix("/v1"))
        ask(url)
    assert "for-vllm" in str(heard)
    assert len(elsewhere) == 1 and "for-" not in str(elsewhere)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "for-openai"),
        ("https://EU.api.openai.com:443/v1", "for-openai"),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com:8443/v1", ""),
        ("https://api.openai.com.example/v1", ""),
        ("https://myapi.openai.com/v1", ""),
        ("https://example/api.openai.com", ""),
    ],
)
def test_openais_key_is_for_its_own_host_over_https(url, key):
    assert key_for(url) == key
