"""Asks the questions: python -m benchmarks.questions.scoring [--held-out]"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.questions.maps import MAPS, NOW, ROBOT
from sgr3_ros.query.answer import Answer
from sgr3_ros.query.engine import QueryEngine


class Question(NamedTuple):
    map: str
    text: str
    expected: str
    held_out: bool


def questions() -> list[Question]:
    lines = Path(__file__).with_name("questions.txt").read_text().splitlines()
    rows = [line.split(" | ") for line in lines if not line.startswith("#")]
    return [Question(*row, held_out=place % 3 == 2) for place, row in enumerate(rows)]


def ask(question: Question) -> Answer:
    engine = QueryEngine(MAPS[question.map](), Path(), lambda *_: None)
    return engine.ask(question.text, origin=ROBOT, now=NOW)


def outcome(question: Question, answer: Answer) -> str:
    """right; refused, if it says that it cannot answer; or wrong, whatever its note says."""
    if any(_agrees(expected.split(), answer) for expected in question.expected.split(" / ")):
        return "right"
    return "refused" if answer.status in ("not_understood", "cannot_tell") else "wrong"


def _agrees(expected: list[str], answer: Answer) -> bool:
    kind, *values = expected
    if kind == "count":
        return answer.status == "found" and answer.count == int(values[0])
    if kind == "rooms":
        got = {str(room.id) if room.id > 0 else room.type for room in answer.rooms}
    elif kind == "events":
        got = {str(event.object_id) for event in answer.events}
    elif kind.isdecimal():
        got, values = {str(match.object.id) for match in answer.matches}, expected
    else:
        return answer.status == kind
    return answer.status == "found" and got == set(values)


if __name__ == "__main__":
    chosen = [q for q in questions() if q.held_out == ("--held-out" in sys.argv)]
    outcomes = []
    for question in chosen:
        answer = ask(question)
        outcomes.append(outcome(question, answer))
        if outcomes[-1] != "right":
            ids = [match.object.id for match in answer.matches]
            print(outcomes[-1], question[:3], answer.status, ids, answer.understood_as, answer.note)
    print({name: outcomes.count(name) for name in ("right", "refused", "wrong")})
