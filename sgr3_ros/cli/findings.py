"""The result of a check, and how several are shown."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from rich.console import Console

from sgr3_ros.core.errors import Sgr3Error

_STYLES = {"ok": "green", "note": "yellow", "FAIL": "red"}


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    """A note is something that only some uses need."""
    text: str


def show(checks: Mapping[str, Iterator[Finding]], console: Console) -> bool:
    """Run the checks, by subject. Whether none has failed."""
    failures = 0
    for subject, findings in checks.items():
        for verdict, text in _guarded(findings):
            console.print(f"{verdict:<6}", style=_STYLES[verdict], end="")
            console.print(f"{subject:<10}{text}")
            failures += verdict == "FAIL"
    return not failures


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".") + "."


def _guarded(findings: Iterator[Finding]) -> Iterator[Finding]:
    """A check that breaks is one more finding, and the others still run."""
    try:
        yield from findings
    except Sgr3Error as error:
        yield Finding("FAIL", str(error))
    except Exception as error:
        fix = "Mend the failures above first; docs/install.md has more."
        yield Finding("FAIL", f"The check stopped: {first_line(error)} {fix}")
