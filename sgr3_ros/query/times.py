"""The filter that asks when a thing was seen, or changed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection

from sgr3_ros.query.history import History
from sgr3_ros.query.index import Index
from sgr3_ros.query.structured import Time
from sgr3_ros.query.verdict import Verdict, judged


def in_time(
    index: Index,
    history: History,
    remark: Callable[[str], None],
    time: Time,
    among: Collection[int],
) -> Verdict:
    why_none = f"None was {time.what.replace('_', ' ')} then."
    if time.what not in ("seen", "first_seen"):
        if not history.is_kept:
            return Verdict(unsure=dict.fromkeys(among, "no history"))
        events = history.matching([] if time.what == "changed" else [time.what], time)
        ids = set(map(history.subject_of, events))
        return judged({i: i in ids for i in among}, "", why_none)
    if time.until:
        remark("Only sightings are dated: places and relations are the present ones.")
    first, last = index.measure("first_seen"), index.measure("last_seen")
    since = time.since.timestamp() if time.since else -math.inf
    until = time.until.timestamp() if time.until else math.inf

    def was_seen(i: int) -> bool | None:
        ends = [ends[i] for ends in (first, last)[: 1 + (time.what == "seen")] if i in ends]
        if not (time.since or time.until) or any(since <= end <= until for end in ends):
            return True
        # Only the first and the latest sight are dated.
        return None if not ends or (ends[0] < since and until < ends[-1]) else False

    return judged({i: was_seen(i) for i in among}, "no date for it", why_none)
