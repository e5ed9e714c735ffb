"""The generation node: the map's one writer, and the home of its topics and services."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from std_srvs.srv import Trigger

from sgr3_ros.api import SceneMap
from sgr3_ros.core.errors import InputError, UnavailableError
from sgr3_ros.core.frame import FrameKey
from sgr3_ros.graph.edit_requests import plan_edit
from sgr3_ros.graph.model import Changes
from sgr3_ros.mapper import Job, Mapper
from sgr3_ros.msg import StageMessage
from sgr3_ros.ros.description import new_launch_id
from sgr3_ros.ros.environment import home
from sgr3_ros.ros.graph_messages import match_message
from sgr3_ros.ros.nodes.outputs import Outputs
from sgr3_ros.ros.nodes.relay import RelayNode
from sgr3_ros.ros.nodes.stage import LATCHED, private
from sgr3_ros.ros.slam_path import read_poses
from sgr3_ros.runtime.delivery.inbox import Inbox, keys_of
from sgr3_ros.srv import Edit, Query

log = logging.getLogger(__name__)
_RETRY_S = 2.0


class _Flight(NamedTuple):
    job: Job
    keys: list[FrameKey]
    observed: Future[None]
    since_s: float


class GenerationNode(RelayNode):
    """The generator works on threads of its own, so that services answer in mid-window."""

    stage = "generation"
    listens_to = ("keyframes", "retrieval")

    def __init__(self, stop: threading.Event) -> None:
        super().__init__(stop)
        given = self.settings.nodes.map_dir or home() / "maps" / (self.launch_id or new_launch_id())
        self._map_dir = Path(given).expanduser().absolute()
        self._outputs = Outputs(self, self._map_dir, self.settings.camera.world_frame)
        self._mapper: Mapper | None = None
        self._has_models = False
        self._pool = ThreadPoolExecutor(self.settings.generation.in_flight)
        self._flights: deque[_Flight] = deque()
        self._calls: deque[tuple[Callable[[], str], Future[str]]] = deque()
        self._paths: deque[StageMessage] = deque(maxlen=1)
        self._outage = ""
        self.create_subscription(StageMessage, private("camera/path"), self._on_path, LATCHED)
        self.serve(Trigger, "save", lambda *_: self._in_turn(self._save))
        self.serve(Trigger, "reset", lambda *_: self._in_turn(self._reset))
        self.serve(Edit, "edit", lambda *call: self._in_turn(lambda: self._edit(*call)))
        self.serve(Query, "query", self._query)

    @property
    def mapper(self) -> Mapper:
        if self._mapper is None:
            raise UnavailableError("The map is not open yet. Try again in a moment.")
        return self._mapper

    def load(self) -> None:
        """Only the map. The models wait for a sign of the other stages, so that showing a saved
        map needs none."""
        self._mapper = Mapper(self.settings, self._map_dir)
        log.info("The map is in %s.", self._map_dir)
        self._begin_map()

    def step(self) -> None:
        while self._calls:
            self._answer(*self._calls.popleft())
        if not self._has_models and self._is_fed():
            self.ready = False
            self.mapper.load()
            self.ready = self._has_models = True
            log.info("Ready.")
            self.report()
        if self._paths:
            moved = self.mapper.move_keyframes(*read_poses(self._paths.pop().fields))
            self._outputs.publish(self.mapper.graph, moved or Changes())
        worked = self._has_models and (self._land() or self._launch())
        self._outputs.draw(hurried=bool(len(self.inbox)))
        self.mapper.tick()
        if not worked:
            self.wait()

    def close(self) -> None:
        if self._mapper:
            self._mapper.close()

    def _on_path(self, message: StageMessage) -> None:
        self._paths.append(message)
        self.wake()

    def _is_fed(self) -> bool:
        return any(peer.is_alive(time.monotonic()) for peer in self.peers.values())

    def _begin_map(self) -> None:
        self.inbox = Inbox(self.mapper.graph.map_id)
        self._flights.clear()
        self._outputs.publish(self.mapper.graph, Changes())
        self.report()

    def _launch(self) -> bool:
        """Start on the next window, if there is one and room for it."""
        has_room = len(self._flights) < self.settings.generation.in_flight
        window = self.inbox.get() if has_room else None
        if window is not None:
            since_s = time.monotonic()
            job = self.mapper.prepare(window)
            observed = self._pool.submit(self._observe, job)
            observed.add_done_callback(lambda _: self.wake())
            self._flights.append(_Flight(job, keys_of(window), observed, since_s))
        return window is not None

    def _observe(self, job: Job) -> None:
        while self.running and job.map_id == self.inbox.map_id:
            try:
                self.mapper.observe(job)
                self._outage = ""
                return
            except UnavailableError as error:
                self._wait_out(error)

    def _land(self) -> bool:
        """Store the oldest window if it has been observed; then publish; then acknowledge."""
        if not (self._flights and self._flights[0].observed.done() and self.running):
            return False
        job, keys, observed, since_s = self._flights[0]
        observed.result()
        try:
            changes = self.mapper.commit(job)
        except UnavailableError as error:  # it was trying the frames one by one
            self._wait_out(error)
            return True
        self._flights.popleft()
        self._outputs.publish(self.mapper.graph, changes)
        self._outage, self.latency_s = "", time.monotonic() - since_s
        if len(self.inbox) <= len(keys) or set(keys) & set(self.peers["keyframes"].status.closing):
            self.mapper.save()  # so that graph.json is whole when a flush returns
        aside = [key for key in keys if key in self.mapper.set_aside]
        self.inbox.release(aside, set_aside=True)
        self.inbox.release((key for key in keys if key not in aside), stored=True)
        self.counts.update(sent=len(keys) - len(aside), dropped=len(aside))
        self.report()
        return True

    def _wait_out(self, error: UnavailableError) -> None:
        self._outage = f"{error} The key frames are kept, and the map will catch up."
        self.pause(_RETRY_S)

    def _in_turn(self, call: Callable[[], str]) -> str:
        """Have the working thread make a call, between two steps."""
        done: Future[str] = Future()
        self._calls.append((call, done))
        self.wake()
        return done.result()

    def _answer(self, call: Callable[[], str], done: Future[str]) -> None:
        try:
            done.set_result(call())
        except Exception as error:
            done.set_exception(error)

    def _save(self) -> str:
        self.mapper.save()
        return f"Saved revision {self.mapper.graph.revision} in {self._map_dir}."

    def _reset(self) -> str:
        told = f"Started a new map. The old one is kept in {self.mapper.reset()}."
        log.info("%s", told)
        self._begin_map()
        return told

    def _edit(self, request: Any, response: Any) -> str:
        graph = self.mapper.graph
        if request.map_id not in ("", graph.map_id):
            raise InputError(
                f"The edit is for the map {request.map_id}, and this is {graph.map_id}."
            )
        words = (request.action, request.target, request.id, request.label, request.into)
        edit, told = plan_edit(graph, *words)
        changes = self.mapper.edit(edit)
        self._outputs.publish(self.mapper.graph, changes)
        self.mapper.save()
        response.revision = self.mapper.graph.revision
        return told

    def _query(self, request: Any, response: Any) -> str:
        answer = SceneMap(self.mapper.graph, self._map_dir).query(request.text, request.limit)
        response.header.stamp = self.get_clock().now().to_msg()
        response.header.frame_id = answer.frame_id or ""
        response.map_id, response.revision = answer.map_id, answer.revision
        response.matches = list(map(match_message, answer.matches))
        return answer.note

    def status(self) -> dict[str, Any]:
        return super().status() | {"ready": self._has_models}

    def figures(self) -> Mapping[str, object]:
        if self._mapper is None:
            return super().figures()
        graph = self._mapper.graph
        sizes = {"revision": graph.revision, "objects": len(graph.objects)}
        return {
            **self._mapper.counts,
            **super().figures(),
            **sizes,
            "in_flight": len(self._flights),
        }

    def problem(self) -> str:
        if not self._has_models and not self.mapper.graph.objects:
            return f"The map in {self._map_dir} is empty. {self.missing('keyframes', 'retrieval')}"
        return self._outage or (self.missing(*self.listens_to) if self._has_models else "")
