"""An OpenAI-compatible server on loopback that answers from a script, for faults and simulations.

    with ScriptedVlm([Fault(503), CUP_ON_TABLE]) as server:
        load_settings(overrides={"vlm.url": server.url})

A script is a list of steps, whose last repeats, or a function from `Asked` to a step. A step is a
reply (a dict, a string or `Cut`), a `Fault`, raw `bytes` for the whole body, `HANG` or `DROP`.
"""

import base64
import contextlib
import json
import re
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()
DROP = object()


@dataclass
class Cut:
    """A reply that ran into the token limit, or that the server ended for another reason."""

    text: str
    reason: str = "length"


@dataclass
class Fault:
    status: int
    message: str = "scripted fault"
    headers: dict = field(default_factory=dict)


@dataclass
class Asked:
    """One chat request."""

    body: dict

    def _parts(self, kind):
        return [part[kind] for part in self.body["messages"][-1]["content"] if part["type"] == kind]

    @property
    def text(self):
        return "".join(self._parts("text"))

    @property
    def images(self):
        """JPEG bytes. They are the key frames' own where no resizing was needed."""
        return [base64.b64decode(part["url"].split(",")[1]) for part in self._parts("image_url")]

    @property
    def known(self):
        """The labels of the known objects, by id."""
        return {int(id_): label for id_, label in re.findall(r"(?m)^#(\d+) ([^:\n]+):", self.text)}


def thing(n, label, box, *, img=1, known=None, desc=""):
    """One object of a reply. `box` runs from 0 to 1000, and `img` counts from 1."""
    boxes = [{"img": img, "bbox_2d": list(box)}]
    return {"n": n, "label": label, "desc": desc, "boxes": boxes, "known": known}


CUP_ON_TABLE = {
    "objects": [
        thing(1, "table", (100, 400, 900, 950), desc="wooden"),
        thing(2, "cup", (400, 350, 500, 480), desc="white mug"),
    ],
    "relations": ["2 standing on 1"],
}


class ScriptedVlm:
    """`stop()` and `start()` make an outage: the address stays the same."""

    def __init__(
        self,
        script=(CUP_ON_TABLE,),
        *,
        models=("scripted",),
        context=32768,
        delay_s=0,
        key=None,
        owner="",
    ):
        self.owner = owner
        self.script = script if callable(script) else list(script)
        self.models, self.context, self.delay_s, self.key = models, context, delay_s, key
        self.requests = []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        self._server = None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.owner, self._server.stopped = self, threading.Event()
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        if server := self._server:
            self._server = None
            server.stopped.set()
            server.shutdown()
            server.server_close()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    @contextlib.contextmanager
    def answering(self, asked):
        with self._lock:
            self.requests.append(asked)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            if callable(self.script):
                step = self.script(asked)
            else:
                step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        try:
            yield step
        finally:
            with self._lock:
                self.in_flight -= 1


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner = self.server.owner
        if self._admitted("/v1/models"):
            data = [
                {"id": name, "max_model_len": owner.context, "owned_by": owner.owner}
                for name in owner.models
            ]
            self._send(200, {"object": "list", "data": data})

    def do_POST(self):
        owner = self.server.owner
        asked = Asked(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if not self._admitted("/v1/chat/completions"):
            return
        if asked.body["model"] not in owner.models:
            self._refuse(Fault(404, f"The model `{asked.body['model']}` does not exist."))
            return
        with owner.answering(asked) as step:
            stopped = self.server.stopped.wait(None if step is HANG else owner.delay_s)
        if stopped or step is DROP:
            return
        if isinstance(step, Fault):
            self._refuse(step)
        else:
            self._send(200, step if isinstance(step, bytes) else _completion(step))

    def _admitted(self, path):
        key = self.server.owner.key
        if key and self.headers["Authorization"] != f"Bearer {key}":
            self._refuse(Fault(401, f"Incorrect key: {self.headers['Authorization']}"))
        elif self.path != path:
            self._refuse(Fault(404, "Not Found"))
        else:
            return True
        return False

    def _refuse(self, fault):
        error = {"message": fault.message, "type": "Error", "param": None, "code": fault.status}
        self._send(fault.status, {"error": error}, fault.headers)

    def _send(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(content)} | (
            headers or {}
        )
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def _completion(step):
    cut = isinstance(step, Cut)
    text = step.text if cut else step if isinstance(step, str) else json.dumps(step)
    message = {"role": "assistant", "content": text}
    return {"choices": [{"message": message, "finish_reason": step.reason if cut else "stop"}]}
