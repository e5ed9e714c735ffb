"""The generation node: the map's one writer, and the home of its topics and services."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

from std_srvs.srv import Trigger

from sgr3_ros.api import SceneMap
from sgr3_ros.core.errors import UnavailableError
from sgr3_ros.core.frame import Window
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.graph.names import counted
from sgr3_ros.msg import StageMessage
from sgr3_ros.ros.nodes.map_services import MapServices
from sgr3_ros.ros.nodes.outputs import Outputs
from sgr3_ros.ros.nodes.places import Places
from sgr3_ros.ros.nodes.relay import RelayNode
from sgr3_ros.ros.nodes.stage import LATCHED, private
from sgr3_ros.ros.slam_path import read_poses
from sgr3_ros.runtime.corrections import AnyEdit
from sgr3_ros.runtime.delivery.inbox import Inbox
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.runtime.resume import Resume
from sgr3_ros.runtime.scheduler import Scheduler

log = logging.getLogger(__name__)
_FEEDING = ("keyframes", "retrieval")
_PRESSING = 2
"""So many key frames are being worked on. Any more are waiting."""
Result = TypeVar("Result")


class GenerationNode(RelayNode):
    """The generator works on threads of its own, so that services answer in mid-window."""

    stage = "generation"
    listens_to = ("camera", *_FEEDING)
    niceness = 5

    def __init__(self, stop: threading.Event) -> None:
        super().__init__(stop)
        self._outputs = Outputs(self, self.map_dir, self.settings.camera.world_frame)
        self._mapper: Mapper | None = None
        self._has_models = False
        self._scheduler: Scheduler | None = None
        self._owed: Iterator[Window] | None = None
        """The views that earlier runs have left, until they are dealt with."""
        self._is_finishing = self._has_waiting_views = False
        self._resume: tuple[str, Resume | None] = "", None
        self._calls: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._paths: deque[StageMessage] = deque(maxlen=1)
        self.create_subscription(StageMessage, private("camera/path"), self._on_path, LATCHED)
        self.serve(Trigger, "save", lambda *_: self._in_turn(self._save))
        self.serve(Trigger, "reset", lambda *_: self._in_turn(self._reset))
        self._latest = SceneMap(SceneGraph(), self.map_dir)
        self._places = Places(self, self._scene)
        MapServices(
            self.serve,
            self._scene,
            lambda edit: self._in_turn(lambda: self._edit(edit)),
            lambda: self.get_clock().now().to_msg(),
        )

    @property
    def mapper(self) -> Mapper:
        if self._mapper is None:
            raise UnavailableError("The map is not open yet. Try again in a moment.")
        return self._mapper

    def load(self) -> None:
        """Only the map. The models wait for a sign of the other stages or for owed work, so that
        showing a saved map needs none."""
        self._mapper = Mapper(
            self.settings,
            self.map_dir,
            names_later=self.settings.races_the_camera,
            launch=self.launch_id,
        )
        self._scheduler = Scheduler(self._mapper, self.settings.generation.in_flight, self.wake)
        log.info("The map is in %s.", self.map_dir)
        self._begin_map()

    def step(self) -> None:
        while self._calls:
            self._answer(*self._calls.popleft())
        if not self._has_models and (self._owed or self._is_fed()):
            self.ready = False
            self.mapper.load()
            self.ready = self._has_models = True
            log.info("Ready.")
            self.report()
        if self._paths:
            moved = self.mapper.move_keyframes(*read_poses(self._paths.pop().fields))
            self._outputs.publish(self.mapper.graph, moved or Changes())
        if grid := self._places.take_grid():
            self._outputs.publish(self.mapper.graph, self.mapper.use_grid(*grid) or Changes())
        assert self._scheduler is not None
        worked = self._has_models and self._work(self._scheduler)
        self._has_waiting_views = self.mapper.has_waiting_views
        if not len(self.inbox) and self.mapper.has_chores:
            self._publish(self.mapper.do_a_chore())
            worked = True
        self._follow_recording()
        self._publish(self.mapper.tick())
        if self.peers["keyframes"].status.flushing and self._is_behind():
            self._catch_up()
            self.report()
        self._outputs.snapshot()
        self._places.publish(self.mapper.graph)
        self._outputs.draw(hurried=bool(len(self.inbox)))
        if not worked:
            self.wait()

    def _scene(self) -> SceneMap:
        """Questions about one revision share its indexes."""
        if (graph := self.mapper.graph) is not self._latest.graph:
            self._latest = SceneMap(graph, self.map_dir, self.mapper.plan, self.settings)
        return self._latest

    def close(self) -> None:
        if self._mapper and self._scheduler is not None:
            try:
                if self.is_interrupted and self._has_models:
                    self._finish(self._scheduler)
            finally:
                self._mapper.close()
            self._outputs.snapshot(now=True)

    def _finish(self, scheduler: Scheduler) -> None:
        """Map the views that wait, and estimate their positions. It may be cut off at any point."""
        self._is_finishing = True
        self._keep_accepted()
        self._owed = self.mapper.debts.windows(self.settings)
        while self._owed and not scheduler.outage.error:
            if not self._work(scheduler):
                self.wait()
        if not self._owed:
            self._observe_waiting()
            self._publish(self.mapper.stop())
            self._is_finishing = False
        self.mapper.debts.take_over_spool()  # the filter may have been at one more

    def _keep_accepted(self) -> None:
        """From now on they are the map's debts, whichever host has accepted them."""
        self.mapper.debts.take_over_spool()
        while window := self.inbox.get():
            for keyframe in window.keyframes:
                self.mapper.debts.keep(keyframe)

    def left_undone(self) -> str:
        if self._mapper is None or not self._has_models:
            return ""
        held = {key for key in self.inbox.keys() if not self._mapper.has(key)}  # noqa: SIM118
        views = len(self._mapper.debts.unmapped() | held) + self._mapper.counts["unobserved"]
        lacks = [counted(views, "accepted view")] * bool(views)
        lacks += ["the last positions"] * (self._is_finishing and not views)
        return "".join(
            f"The map in {self.map_dir} lacks {what}. The next run on it takes them up."
            for what in lacks
        )

    def _on_path(self, message: StageMessage) -> None:
        self._paths.append(message)
        self.wake()

    def _is_fed(self) -> bool:
        return any(self.peers[stage].is_alive(time.monotonic()) for stage in _FEEDING)

    def _begin_map(self) -> None:
        self.inbox = Inbox(self.mapper.graph.map_id)
        self._owed = self.mapper.debts.windows(self.settings) if self.mapper.has_debts else None
        if self._scheduler is not None:
            self._scheduler.clear()
        self._outputs.publish(self.mapper.graph, Changes())
        self.report()

    def _work(self, scheduler: Scheduler) -> bool:
        """Start on the next window. Store the oldest one; then publish; then acknowledge."""
        own = self.settings
        self.mapper.is_pressed = own.races_the_camera and len(self.inbox) > _PRESSING
        has_room = len(scheduler) < own.generation.in_flight + own.reads_frames_alone
        if window := self._next_window() if has_room else None:
            scheduler.submit(window)
        elif self._owed and not len(scheduler):
            for changes in self.mapper.finish_others(but=self.launch_id):
                self._publish(changes)
            self._owed = None
            return True
        if not (outcome := scheduler.step()):
            return window is not None
        self._outputs.publish(self.mapper.graph, outcome.changes)
        self.latency_s, keys = outcome.seconds, {*outcome.stored, *outcome.set_aside}
        door = self.peers["keyframes"].status
        if not door.finished and keys & {*door.closing[-1:]}:
            self._observe_waiting()
            self._publish(self.mapper.settle())
        if keys & {*door.closing[-1:]}:
            self._catch_up()
        elif len(self.inbox) <= len(keys):
            self.mapper.save_if_due()
        self._has_waiting_views = self.mapper.has_waiting_views
        self.inbox.release(outcome.set_aside, set_aside=True)
        self.inbox.release(outcome.stored, stored=True)
        self.counts.update(sent=len(outcome.stored))
        self.report()
        return True

    def _observe_waiting(self) -> None:
        for changes in self.mapper.observe_waiting():
            self._publish(changes)

    def _next_window(self) -> Window | None:
        """What is owed was seen first."""
        return next(self._owed, None) if self._owed else self.inbox.get()

    def _publish(self, changes: Changes | None) -> None:
        if changes:
            self._outputs.publish(self.mapper.graph, changes)
            self.mapper.save_if_due()

    def _is_behind(self) -> bool:
        return self._mapper is not None and (self._outputs.is_behind or not self._mapper.is_saved)

    def _catch_up(self) -> None:
        """Put off nothing: someone waits for `graph.json` and the snapshot to be whole."""
        self._outputs.snapshot(now=True)
        self._places.publish(self.mapper.graph, now=True)
        if not self.mapper.is_saved:
            self.mapper.save()

    def _follow_recording(self) -> None:
        """Tell the camera where to go on, and close its session once the last frame is in."""
        camera, door = self.peers["camera"].status, self.peers["keyframes"].status
        before, is_over = self._resume, camera.finished and door.finished and not door.backlog
        if not camera.recording or self._owed:
            return
        if not camera.session:
            self._resume = camera.instance, self.mapper.resume(camera.recording, again=camera.again)
        elif is_over and not (before[0] == camera.instance and before[1] and before[1].finished):
            mapper = self.mapper
            self._publish(
                mapper.finish(camera.session, camera.unread) if camera.whole else mapper.settle()
            )
            self._catch_up()
            missing = mapper.missing(camera.session)
            self._resume = (
                camera.instance,
                Resume(camera.recording, camera.session, -1, True, missing),
            )
        if self._resume != before:
            self.report()

    def _in_turn(self, call: Callable[[], Result]) -> Result:
        """Have the working thread make a call, between two steps."""
        done: Future[Result] = Future()
        self._calls.append((call, done))
        self.wake()
        return done.result()

    def _answer(self, call: Callable[[], Result], done: Future[Result]) -> None:
        try:
            done.set_result(call())
        except Exception as error:
            done.set_exception(error)

    def _save(self) -> str:
        self.mapper.save()
        self._catch_up()
        return f"Saved revision {self.mapper.graph.revision} in {self.map_dir}."

    def _reset(self) -> str:
        told = f"Started a new map. The old one is kept in {self.mapper.reset()}."
        log.info("%s", told)
        self._begin_map()
        return told

    def _edit(self, edit: AnyEdit) -> SceneGraph:
        self._publish(self.mapper.edit(edit))
        self._catch_up()
        return self.mapper.graph

    def status(self) -> dict[str, Any]:
        return super().status() | {
            "ready": self._has_models,
            "behind": self._is_behind() or self._owed is not None or self._has_waiting_views,
            "resume_for": self._resume[0],
            "resume": self._resume[1],
        }

    def figures(self) -> Mapping[str, object]:
        if self._mapper is None:
            return super().figures()
        graph = self._mapper.graph
        sizes = {"revision": graph.revision, "objects": len(graph.objects)}
        return {
            **self._mapper.counts,
            **super().figures(),
            **sizes,
            "in_flight": len(self._scheduler or ()),
        }

    def problem(self) -> str:
        if not self._has_models and not self.mapper.graph.objects:
            return f"The map in {self.map_dir} is empty. {self.missing(*_FEEDING)}"
        outage = "" if self._scheduler is None else str(self._scheduler.outage)
        return outage or (self.missing(*_FEEDING) if self._has_models else "")
