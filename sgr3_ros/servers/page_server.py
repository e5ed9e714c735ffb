"""The page, live, on loopback.

Any web page in the user's browser can send requests to loopback, and so can other users of the
machine. So every address holds a secret, and a request from another origin, or to another host name
as in DNS rebinding, is refused even with it.
"""

from __future__ import annotations

import json
import re
import secrets
import zlib
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from sgr3_ros.api import SceneMap
from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.map_files import STORE
from sgr3_ros.graph.edit_requests import read_request
from sgr3_ros.mapping.journal import read_journal
from sgr3_ros.servers.live_map import LiveMap
from sgr3_ros.servers.page_answers import answer_to, goal_for, index_of
from sgr3_ros.viz.html_page import page_data, page_of
from sgr3_ros.viz.page_points import page_points
from sgr3_ros.viz.pictures import jpeg, read_picture, thumbnail

_MAX_BODY = 100_000
_ID = re.compile(r"[0-9]{1,18}")
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
"""With any port, since ssh may forward another."""
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_JSON, _JPEG, _TEXT = "application/json", "image/jpeg", "text/plain; charset=utf-8"
_WRONG_ADDRESS = (
    b"This address is incomplete, or is from an earlier run: sgr3 view makes a new one each time "
    b"it starts. Open the one that it has printed now. To see the same thing there, add this "
    b"address's part from # on."
)

Reply = tuple[HTTPStatus, str, bytes]


class PageServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, live: LiveMap, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {error.strerror}.") from error
        self.live, self.secret = live, secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30

    def do_GET(self) -> None:
        try:
            status, kind, body = self._route()
        except (Sgr3Error, OSError) as error:
            is_wrong = isinstance(error, InputError)
            status = HTTPStatus.BAD_REQUEST if is_wrong else HTTPStatus.SERVICE_UNAVAILABLE
            kind, body = _TEXT, str(error).encode(errors="replace")
        keep = "private, max-age=3600" if kind == _JPEG else "no-store"
        own = {"Content-Type": kind, "Content-Length": str(len(body)), "Cache-Control": keep}
        with suppress(ConnectionError):  # the browser has moved on
            self.send_response(status)
            for name, value in (_HEADERS | own).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Addresses hold the secret."""

    def _route(self) -> Reply:
        address, host = urlsplit(self.path), self.headers.get("Host", "")
        secret, slash, path = address.path.removeprefix("/").partition("/")
        if not (
            slash
            and secrets.compare_digest(secret.encode(), self.server.secret.encode())
            and _OWN_HOST.fullmatch(host)
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        ):
            return HTTPStatus.FORBIDDEN, _TEXT, _WRONG_ADDRESS
        if (self.command, path) == ("POST", "edit"):
            return _as_json(asdict(self.server.live.correct(read_request(self._body()))))
        given = dict(parse_qsl(address.query))
        scene, tag = self.server.live.latest()
        if path == "":
            return HTTPStatus.OK, "text/html; charset=utf-8", page_of(_data(scene, tag)).encode()
        if path == "data":
            is_known = given.get("have") == tag
            return (HTTPStatus.NO_CONTENT, _JSON, b"") if is_known else _as_json(_data(scene, tag))
        if path == "query":
            it = int(given["it"]) if _ID.fullmatch(given.get("it", "")) else None
            text, with_models = given.get("text", ""), "models" in given
            return _as_json(answer_to(scene, text, it, with_models=with_models))
        if path == "goal" and _ID.fullmatch(given.get("id", "")):
            is_place = given.get("kind") == "place"
            return _as_json(goal_for(scene, f"object {given['id']}", is_place=is_place))
        if path == "points":
            return _as_json(page_points(scene.graph, scene.folder))
        found = re.fullmatch(r"(keyframe|object)/(\d{1,19})\.jpg", path)
        if found and (picture := _picture(scene, found[1], int(found[2]))):
            return HTTPStatus.OK, _JPEG, picture
        return HTTPStatus.NOT_FOUND, _TEXT, b"There is nothing at this address."

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > _MAX_BODY:
            raise InputError(f"An edit takes up to {_MAX_BODY:,} bytes.")
        body = self.rfile.read(int(length))
        if self.headers.get_content_type() != _JSON:
            raise InputError("An edit must be sent as application/json.")
        return body


@lru_cache(maxsize=1)
def _data(scene: SceneMap, tag: str) -> dict[str, Any]:
    """A picture's address changes with the picture, so that the browser may keep it."""
    graph = scene.graph

    def address(kind: str, id_: int, view: object) -> str:
        return f"{kind}/{id_}.jpg?v={zlib.crc32(repr((graph.map_id, view)).encode()):x}"

    pictures = {i: address("keyframe", i, k.image) for i, k in graph.keyframes.items() if k.image}
    thumbnails = {
        id_: address("object", id_, item.sightings[0])
        for id_, item in graph.objects.items()
        if item.sightings and item.sightings[0].keyframe in pictures
    }
    data = page_data(index_of(scene), scene.folder.resolve().name, pictures, thumbnails)
    journal = read_journal(scene.folder) if (scene.folder / STORE).is_file() else []
    poses = repr([(key, keyframe.pose) for key, keyframe in graph.keyframes.items()])
    return data | {
        "served": True,
        "version_tag": tag,
        "points_tag": zlib.crc32(poses.encode()),
        "edits": [{"number": e.number, "summary": e.summary, "undone": e.undone} for e in journal],
    }


def _picture(scene: SceneMap, kind: str, id_: int) -> bytes | None:
    item = scene.graph.find(id_) if kind == "object" else None
    view = item.sightings[0] if item and item.sightings else None
    if kind == "object" and view is None:
        return None
    keyframe = scene.graph.keyframes.get(view.keyframe if view else id_)
    picture = read_picture(scene.folder, keyframe.image) if keyframe else None
    return jpeg(thumbnail(picture, view.box) if view else picture, 85) if picture else None


def _as_json(value: object) -> Reply:
    return HTTPStatus.OK, _JSON, json.dumps(value, separators=(",", ":")).encode()
