"""Draw the README's picture from a map that `sgr3 demo` left: python -m tools.demo_picture MAP"""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.viz.annotated import annotate
from sgr3_ros.viz.colours import colour_of
from sgr3_ros.viz.floor_plan import floor_plan
from sgr3_ros.viz.summary import summarise

PICTURE = Path(__file__).parents[1] / "docs/images/demo.png"
_NAMED_M = 0.7
"""The plan has space only for the names of things this large."""


def fullest_keyframes(graph: SceneGraph, count: int) -> list[int]:
    """Each shows the most objects that those before it do not."""
    unseen, chosen = list(graph.objects.values()), []
    while unseen and len(chosen) < count:
        ((best, _),) = Counter(s.keyframe for item in unseen for s in item.sightings).most_common(1)
        unseen = [item for item in unseen if all(s.keyframe != best for s in item.sightings)]
        chosen.append(best)
    return chosen


def draw_plan(axes: Axes, graph: SceneGraph) -> None:
    plan = floor_plan(graph)
    if plan is None:
        axes.text(0.5, 0.5, "This map has no positions.", ha="center")
        return
    for id_, outline in plan["outlines"].items():
        corners, use = np.array(outline), graph.rooms[id_].type or "room"
        axes.fill(*corners.T, facecolor=(*colour_of(use), 0.12), edgecolor="0.4")
        above = (corners[:, 0].mean(), corners[:, 1].max() + 0.15)
        axes.text(*above, use, size=12, weight="bold", ha="center")
    for doorway in plan["doorways"]:
        axes.plot(*doorway["at"], "s", color="tab:green")
    axes.plot(*np.array(plan["cameras"])[:, 0].T, ".:", color="0.7", linewidth=1)
    taken: list[np.ndarray] = []
    for id_, footprint in plan["footprints"].items():
        label, corners = graph.objects[id_].label, np.array(footprint)
        if label not in STRUCTURE:
            axes.fill(*corners.T, facecolor=(*colour_of(label), 0.45), edgecolor=colour_of(label))
            if np.ptp(corners, axis=0).max() < _NAMED_M:
                continue
            place = corners.mean(axis=0)
            while any((abs(place - other) < (1.1, 0.22)).all() for other in taken):
                place[1] -= 0.03
            taken.append(place)
            axes.text(*place, f"{label} {id_}", size=9, ha="center", va="center")
    axes.set_aspect("equal", "datalim")


def draw(map_dir: Path) -> Image.Image:
    graph, figure = read_graph(map_dir), Figure((15, 7.2), dpi=100, layout="constrained")
    panels = figure.subplot_mosaic("apt;bpt", width_ratios=(1, 1.6, 0.8))
    for name, id_ in zip("ab", fullest_keyframes(graph, 2), strict=False):
        image = np.array(Image.open(map_dir / graph.keyframes[id_].image).convert("RGB"))
        panels[name].imshow(annotate(graph, id_, image))
    draw_plan(panels["p"], graph)
    tree = summarise(graph).split("\n\n")[1]
    size = min(11, 345 / len(tree.splitlines()))
    panels["t"].text(0.02, 0.99, tree, family="monospace", size=size, va="top", in_layout=False)
    panels["a"].set_title("Key frames of a rendered flat, in colour alone")
    panels["p"].set_title("The rooms from above, with the camera's path")
    panels["t"].set_title(f"{len(graph.objects)} objects, and what holds them up")
    for axes in panels.values():
        axes.set_axis_off()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.demo_picture", description=__doc__)
    parser.add_argument("map", type=Path)
    parser.add_argument("--out", type=Path, default=PICTURE)
    arguments = parser.parse_args()
    arguments.out.parent.mkdir(exist_ok=True)
    draw(arguments.map).save(arguments.out, optimize=True)
    print(arguments.out)
