"""Numbers, lengths and times as people type them. Each reader takes the rest of a question, and
returns how many characters it used and their value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from sgr3_ros.graph.model import SceneSession
from sgr3_ros.query.index import moment_of

Span = tuple[datetime | None, datetime | None]

_COUNTING = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
NUMBERS = {word: number for number, word in enumerate(_COUNTING.split())} | {
    "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90,
}  # fmt: skip
_AMOUNTS = {"half a": 0.5, "half an": 0.5, "a half": 0.5, "a couple of": 2, "a": 1, "an": 1}
_AMOUNT = (
    rf"(?P<amount>\d+ / [1-9]\d*|\d*[.,]?\d+|{'|'.join([*_AMOUNTS, *NUMBERS])})"
    r"(?P<half> and a half)?"
)
_METRES = {
    "m|met(?:er|re)s?": 1.0, "cms?|centimet(?:er|re)s?": 0.01, "mm|millimet(?:er|re)s?": 0.001,
    "km|kilomet(?:er|re)s?": 1000.0, "ft|foot|feet|'": 0.3048, "yds?|yards?": 0.9144,
    'inch(?:es)?|"|in(?= (?:of|from|away|tall|high|wide|long)\\b|$)': 0.0254,
}  # fmt: skip
_SECONDS = {
    "sec(?:ond)?": 1, "min(?:ute)?": 60, "h|hr|hour": 3600, "day": 86400, "week": 604800,
    "month": 2592000,
}  # fmt: skip
_END = r"(?= |$)"
_LENGTH = re.compile(rf"{_AMOUNT} (?P<unit>{'|'.join(_METRES)})(?P<more> and a half)?{_END}")
_DURATION = rf"(?:{_AMOUNT} )?(?P<unit>{'|'.join(_SECONDS)})s?"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_PARTS_OF_DAY = {"morning": (0, 12), "afternoon": (12, 18), "evening": (18, 24), "night": (18, 30)}
_CLOCK = r"(?:at )?(?:(\d\d?)(?::(\d\d))? ([ap]m)|(\d\d?):(\d\d)(?::\d\d)?|(noon|midnight))"
_DAY = timedelta(days=1)


def read_length(text: str) -> tuple[int, float] | None:
    if not (found := _LENGTH.match(text)):
        return None
    unit = text[found.start("unit") :]
    scale = next(size for units, size in _METRES.items() if re.match(f"(?:{units}){_END}", unit))
    return found.end(), (_amount(found) + 0.5 * bool(found["more"])) * scale


def read_period(
    text: str, now: datetime, sessions: Sequence[SceneSession]
) -> tuple[int, Span] | None:
    if found := re.match(
        rf"recently|lately|(?:in|within|over|during|for) (?:the )?(?:last|past) {_DURATION}{_END}",
        text,
    ):
        return found.end(), (now - (_duration(found) if found["unit"] else _DAY), None)
    lead = re.match(r"(?:(since|from|after|before|until|on|in|during) )?", text)
    assert lead
    try:
        point = _read_point(text[lead.end() :], now, sessions)
    except (ValueError, OverflowError):  # the 45th of May
        return None
    if point is None or ("previous" in text[: lead.end() + point[0]] and lead[1] != "since"):
        return None
    used, (start, end) = point
    spans: dict[str, Span] = {
        "since": (start, None), "from": (start, None),
        "after": (end, None), "before": (None, start), "until": (None, end),
    }  # fmt: skip
    return lead.end() + used, spans.get(lead[1], (start, end))


def _read_point(
    text: str, now: datetime, sessions: Sequence[SceneSession]
) -> tuple[int, tuple[datetime, datetime]] | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if found := re.match(rf"{_DURATION} ago{_END}", text):
        moment = now - _duration(found)
        day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
        whole_days = _duration(found) >= _DAY
        return found.end(), (day, day + _DAY) if whole_days else (
            moment,
            moment + (now - moment) / 2,
        )
    if found := re.match(
        rf"(?:the |my |your |our )?(?:last|previous|this|latest) (?:visit|session|time|run){_END}",
        text,
    ):
        starts = sorted(filter(None, (moment_of(session.started) for session in sessions)))
        # What is new since the previous visit is what the latest one found.
        start = starts[-1] if starts else today - 3650 * _DAY
        return found.end(), (start, max(now, start) + _DAY)
    if found := re.match(rf"(this|last) (week|month){_END}", text):
        weekly = found[2] == "week"
        start = today - today.weekday() * _DAY if weekly else today.replace(day=1)
        earlier = start - 7 * _DAY if weekly else (start - _DAY).replace(day=1)
        return found.end(), (start, now) if found[1] == "this" else (earlier, start)
    used, day = _read_day(text, today)
    rest = text[used:].lstrip()
    if (found := re.match(rf"({'|'.join(_PARTS_OF_DAY)}){_END}", rest)) and used:
        first, last = (day + timedelta(hours=hour) for hour in _PARTS_OF_DAY[found[1]])
        return len(text) - len(rest) + found.end(), (first, last)
    if found := re.match(_CLOCK + _END, rest):
        hour = int(found[1]) % 12 + 12 * (found[3] == "pm") if found[1] else int(found[4] or 0)
        moment = day.replace(
            hour=hour + 12 * (found[6] == "noon"), minute=int(found[2] or found[5] or 0)
        )
        moment -= _DAY * (not used and moment > now)
        return len(text) - len(rest) + found.end(), (moment, moment + timedelta(minutes=1))
    return (used, (day, day + _DAY)) if used else None


def _read_day(text: str, today: datetime) -> tuple[int, datetime]:
    """No characters are used if it names no day."""
    if found := re.match(rf"(?:today|this(?= morning| afternoon| evening)){_END}", text):
        return found.end(), today
    if found := re.match(rf"(the day before )?(?:yesterday|last(?= night)){_END}", text):
        return found.end(), today - _DAY * (1 + bool(found[1]))
    if found := re.match(rf"(last )?({'|'.join(_WEEKDAYS)}){_END}", text):
        back = (today.weekday() - _WEEKDAYS.index(found[2])) % 7
        return found.end(), today - _DAY * (back or 7 * bool(found[1]))
    if found := re.match(rf"(\d{{4}})-(\d\d)-(\d\d){_END}", text):
        return found.end(), today.replace(*map(int, found.groups()))  # type: ignore[arg-type]
    number, month = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", rf"(?P<month>{_MONTH})"
    for date in (rf"(?:the )?{number} (?:of )?{month}", rf"{month} {number}"):
        if found := re.match(rf"{date}(?: (?:, )?(?P<year>\d{{4}}))?{_END}", text):
            index = [name[:3] for name in _MONTHS].index(found["month"][:3])
            day = today.replace(int(found["year"] or today.year), index + 1, int(found["day"]))
            return found.end(), day.replace(day.year - (day > today and not found["year"]))
    return 0, today


def _amount(found: re.Match[str]) -> float:
    text = found["amount"] or "1"
    if " / " in text:
        above, below = map(float, text.split(" / "))
        return above / below
    known = (_AMOUNTS | NUMBERS).get(text)
    # "1,500 mm" has a thousands mark, and "1,5 m" a decimal one.
    digits = text.replace(",", "" if re.fullmatch(r"[1-9]\d*,\d{3}", text) else ".")
    return (float(digits) if known is None else known) + 0.5 * bool(found["half"])


def _duration(found: re.Match[str]) -> timedelta:
    size = next(size for units, size in _SECONDS.items() if re.fullmatch(units, found["unit"]))
    return timedelta(seconds=min(_amount(found) * size, 1e9))
