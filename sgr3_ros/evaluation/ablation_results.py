"""An ablation's folder: a file for each variant and scan, so that runs resume and shards merge."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.evaluation.metrics import RightTriplet
from sgr3_ros.evaluation.tally import Tally


class Protocol(BaseModel):
    """What must be the same for results to share a table."""

    truth: str
    judge: str
    profile: str
    settings: dict[str, Any]

    def difference(self, other: Protocol) -> str:
        ours, theirs = ({**p.model_dump(exclude={"settings"}), **p.settings} for p in (self, other))
        changed = (key for key in ours if key in theirs and ours[key] != theirs[key])
        return ", ".join(f"{key} was {theirs[key]!r} and is {ours[key]!r}" for key in changed)


class Result(BaseModel):
    format: Literal["sgr3-ablation"] = "sgr3-ablation"
    version: Literal[1] = 1
    protocol: Protocol
    tally: Tally
    right_triplets: list[RightTriplet]


def result_file(out: Path, variant: str, scan: str) -> Path:
    return out / "results" / variant / f"{scan}.json"


def write_result(file: Path, result: Result) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, result.model_dump_json().encode())


def read_result(file: Path, protocol: Protocol) -> Result | None:
    """None if it has yet to be made."""
    if not file.is_file():
        return None
    try:
        result = Result.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{file} is damaged, or from a newer sgr3_ros. Delete it to have it made again."
        ) from error
    if difference := protocol.difference(result.protocol):
        raise InputError(f"{file} has another protocol: {difference}. Choose another --out.")
    return result
