"""`sgr3 demo`: map the bundled tour, and print the graph as it grows."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.options import Assignments
from sgr3_ros.core.errors import InputError
from sgr3_ros.demo import TOUR

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings
    from sgr3_ros.graph.model import Changes, SceneGraph

    Listener = Callable[[SceneGraph, Changes], None]

# In the root namespace, the tour would run into the map of any nodes that are already up.
_NAMESPACE = "sgr3_demo"


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    map_dir: Annotated[
        Path | None,
        typer.Option("--map", metavar="DIR", help="A new folder for the map. Default: demo-map."),
    ] = None,
    ros: Annotated[
        bool, typer.Option("--ros/--no-ros", help="Use the five nodes, where there is ROS.")
    ] = True,
    assignments: Assignments = None,
) -> None:
    """Map a bundled video of two rendered rooms, and show the graph growing."""
    from sgr3_ros.core.settings.loading import load_settings, parse_assignments
    from sgr3_ros.demo.starter import starter_base
    from sgr3_ros.graph.graph_json import read_graph
    from sgr3_ros.models.download import download, needed_models
    from sgr3_ros.ros.environment import why_no_ros
    from sgr3_ros.viz.summary import pointer, summarise

    overrides = parse_assignments(assignments or [])
    settings = load_settings(overrides=overrides)
    map_dir = _new_folder(map_dir)
    for model in needed_models(settings):  # here, since the nodes' output is not shown
        download(model)
    if settings.retrieval.retriever == "faiss" and not settings.retrieval.kb:
        overrides["retrieval.kb"] = str(starter_base(settings))
    if ros and not why_no_ros():
        _through_nodes(overrides, map_dir, _printer())
    else:
        reason = "There is no ROS here, so the" if ros else "The"
        err.print(f"{reason} five stages map a video of two rendered rooms in this one process.")
        _in_this_process(load_settings(overrides=overrides), map_dir, _printer())
    out.print(f"\n{summarise(read_graph(map_dir))}\n")
    err.print(pointer(map_dir))


def _new_folder(given: Path | None) -> Path:
    """A rendered room must not end up in a user's own map."""
    if given is None:
        names = ("demo-map" if n == 1 else f"demo-map-{n}" for n in itertools.count(1))
        return next(Path(name) for name in names if not Path(name).exists())
    if given.is_file() or any(given.glob("*")):
        raise InputError(f"{given} is in use. Give the demo a new or empty folder.")
    return given


def _printer() -> Listener:
    from sgr3_ros.viz.summary import describe_changes

    before: SceneGraph | None = None

    def show(graph: SceneGraph, changes: Changes) -> None:
        nonlocal before
        if graph.revision > (before.revision if before else 0):
            out.print(describe_changes(graph, changes, before))
            before = graph

    return show


def _through_nodes(overrides: dict[str, str], map_dir: Path, listener: Listener) -> None:
    from sgr3_ros.models.cache import cache_dir
    from sgr3_ros.ros.supervisor import map_with_nodes

    cache_dir().mkdir(parents=True, exist_ok=True)
    log_file = cache_dir() / "demo.log"
    err.print(
        f"Five ROS nodes map two rendered rooms, and publish /{_NAMESPACE}/scene_graph.\n"
        f"Their log is {log_file}."
    )
    map_with_nodes(str(TOUR), map_dir, {**overrides, "namespace": _NAMESPACE}, listener, log_file)


def _in_this_process(settings: Settings, map_dir: Path, listener: Listener) -> None:
    from sgr3_ros.runtime.offline import Pipeline
    from sgr3_ros.sources import open_recording

    with Pipeline(settings, map_dir) as pipeline:
        for frame in open_recording(TOUR, settings):
            for changes in pipeline.add(frame):
                listener(pipeline.graph, changes)
        for changes in pipeline.finish():
            listener(pipeline.graph, changes)
