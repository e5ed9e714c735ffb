"""The options of `sgr3 eval` that name the truth, and the judge that matches objects to it."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.core.errors import InputError

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings
    from sgr3_ros.evaluation.scoring import Judge


class Judges(str, Enum):
    boxes = "boxes"
    vlm = "vlm"
    ids = "ids"


SCANS_HELP = "A 3RScan download, or one scan's folder."
Graphs = Annotated[Path, typer.Option(help="A 3DSSG relationships file, or its folder.")]
JudgeKind = Annotated[
    Judges,
    typer.Option(help="Match objects by box overlap, by a VLM, or by ids that are the truth's."),
]
JudgeUrl = Annotated[str, typer.Option(help="The judge's server. The default is vlm.url.")]
JudgeModel = Annotated[str, typer.Option(help="The judge's model, if its server has several.")]


def judge_from(kind: Judges, url: str, model: str, settings: Settings) -> Judge:
    from sgr3_ros.core.settings import load_settings
    from sgr3_ros.evaluation.scoring import Judge

    if kind is not Judges.vlm and (url or model):
        raise InputError("--judge-url and --judge-model are for --judge vlm.")
    if kind is Judges.vlm and not (url or settings.vlm.url):
        raise InputError("The VLM judge needs a server. Give --judge-url http://127.0.0.1:8000/v1.")
    own = (
        {"vlm.url": url, "vlm.model": model} if url else {"vlm.model": model or settings.vlm.model}
    )
    return Judge(kind.value, load_settings(overrides=settings.flat() | own))
