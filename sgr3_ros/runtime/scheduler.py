"""Keeps several windows at the generator, commits them in order, and waits out an outage."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from sgr3_ros.core.errors import UnavailableError
from sgr3_ros.core.frame import FrameKey, Window
from sgr3_ros.graph.model import Changes
from sgr3_ros.runtime.delivery.inbox import keys_of
from sgr3_ros.runtime.mapper import Job, Mapper
from sgr3_ros.runtime.outage import Outage


class Outcome(NamedTuple):
    """What became of a window."""

    changes: Changes
    stored: list[FrameKey]
    set_aside: list[FrameKey]
    seconds: float


@dataclass(eq=False)
class _Flight:
    window: Window
    since_s: float = field(default_factory=time.monotonic)
    job: Job | None = None
    observed: Future[None] | None = None


class Scheduler:
    """For one thread. The generator works on others, and `on_observed` is called from those."""

    def __init__(
        self, mapper: Mapper, in_flight: int, on_observed: Callable[[], None] = lambda: None
    ) -> None:
        self._mapper, self._on_observed = mapper, on_observed
        self._observers = ThreadPoolExecutor(in_flight)
        self._flights: deque[_Flight] = deque()
        self.outage = Outage()

    def __len__(self) -> int:
        return len(self._flights)

    def submit(self, window: Window) -> None:
        self._flights.append(_Flight(window))

    def step(self, *, wait: bool = False, commit: bool = True) -> Outcome | None:
        """Start what can start, and `commit` the oldest window if it has been observed.

        With `wait`, only an outage gives None while a window is under way.
        """
        if not self._flights or self.outage.pause_s:
            return None
        try:
            oldest = self._flights[0]
            job, observed = self._start(oldest)
            if not self.outage.error:  # else one window is enough to find out
                for flight in self._flights:
                    self._start(flight)
            if not commit or not (wait or observed.done()):
                return None
            if isinstance(observed.exception(), UnavailableError):
                oldest.observed = None
            observed.result()
            changes = self._mapper.commit(job)
        except UnavailableError as error:
            self.outage.note(error)
            return None
        self.outage.end()
        keys = keys_of(self._flights.popleft().window)
        aside = [key for key in keys if key in self._mapper.set_aside]
        stored = [key for key in keys if key not in aside]
        return Outcome(changes, stored, aside, time.monotonic() - oldest.since_s)

    def clear(self) -> None:
        self._flights.clear()
        self.outage.end()

    def close(self) -> list[Window]:
        """Gives the windows that have not landed."""
        self._observers.shutdown(wait=False, cancel_futures=True)
        return [flight.window for flight in self._flights]

    def _start(self, flight: _Flight) -> tuple[Job, Future[None]]:
        flight.job = flight.job or self._mapper.prepare(flight.window)
        if flight.observed is None:
            flight.observed = self._observers.submit(self._mapper.observe, flight.job)
            flight.observed.add_done_callback(lambda _: self._on_observed())
        return flight.job, flight.observed
